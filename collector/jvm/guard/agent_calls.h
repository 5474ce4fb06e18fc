/* The system calls that an attach and the agent make a JVM run. */
#pragma once

#include "collector/jvm/guard/seccomp_filter.h"

enum { AGENT_CALL_ANY_ERRNO = -1 };

struct agent_call {
    const char *name;
    /* The `enum agent_step` bits of those steps that may make it. */
    unsigned steps;
    /* The errno with which it may fail and do no harm, AGENT_CALL_ANY_ERRNO, or 0 for none. */
    int harmless_errno;
    struct seccomp_call call;
};

/* A call has one row for each set of constant arguments. */
extern const struct agent_call agent_calls[];
extern const size_t agent_call_count;
