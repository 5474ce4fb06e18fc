/* Whether a JVM can be given the agent without harm, and by which route. It only reads.
 *
 * What cannot be shown to be safe counts as unsafe. docs/reference/agent.md lists the checks. */
#pragma once

#include "collector/jvm/guard/attach_subject.h"

/* What the guard keeps spare is enough for this many attaches under one limit. */
enum { ATTACH_MOST_AT_ONCE = 4 };

enum attach_verdict {
    /* The JVM is starting or stopped. Ask again later. */
    ATTACH_NOT_YET,
    /* The obstacle may be gone in a moment, as a full heap is after a collection. */
    ATTACH_NOT_NOW,
    ATTACH_NEVER,
    ATTACH_ALLOWED,
};

enum attach_route {
    /* The agent is there already. */
    ATTACH_CONNECT,
    /* The JVM waits at our launch gate, and loads the agent itself. */
    ATTACH_AT_GATE,
    /* Its attach listener is running. */
    ATTACH_BY_LISTENER,
    /* SIGQUIT must start the listener. */
    ATTACH_BY_SIGNAL,
};

struct attach_plan {
    enum attach_route route;
    /* The thread that is to get SIGQUIT. */
    pid_t signal_tid;
    /* For `agent_settings`. */
    uint64_t memory_budget_bytes;
    /* Something that the user may wonder about, or NULL. */
    const char *note;
};

/* Fills `plan` for ATTACH_ALLOWED, and `reason` otherwise. */
enum attach_verdict attach_guard_check(const struct attach_subject *subject,
                                       struct attach_plan *plan, struct error *reason);

#define ATTACH_SLOWS "the agent makes virtual threads switch more slowly until the JVM exits"
#define ATTACH_MAY_SLOW "on JDK 21 and later, " ATTACH_SLOWS

/* Any use of JVMTI turns on bookkeeping at each switch of a virtual thread. The version is 8, 11,
 * 17…, or 0 if unknown. */
static inline bool attach_guard_slows(unsigned feature_version)
{
    return !feature_version || feature_version >= 21;
}

/* What using the agent does to a JVM for the rest of its life, for telling the user beforehand; or
 * NULL if that is nothing that the application would notice. */
const char *attach_guard_warning(const struct attach_subject *subject,
                                 const struct attach_plan *plan);
