/* Whether a JVM may be attached to yet, and how.
 *
 * Attaching begins with SIGQUIT, which ends a process that does not catch it, and makes a JVM that
 * does not allow attaching print all its threads. */
#pragma once

#include "collector/jvm/target.h"
#include "symbolizer/hotspot/hotspot.h"

enum attach_verdict {
    /* Ask again later. */
    ATTACH_NOT_YET,
    ATTACH_NEVER,
    /* Only if the JVM's attach listener is running already. */
    ATTACH_WITHOUT_SIGNAL,
    ATTACH_ALLOWED,
};

/* `hotspot` may be NULL. `*reason` is constant text, for any verdict but ATTACH_ALLOWED. */
enum attach_verdict attach_guard_check(pid_t pid, const struct target_mappings *mappings,
                                       struct hotspot *hotspot, const char **reason);

struct attach_flags {
    bool attach_disabled;
    bool signals_reduced;
    bool loading_allowed;
    /* Flags may also have come from a file. */
    bool uses_file;
};
/* Applies JVM options, in order, which are separated by white space or NULs. */
void attach_flags_parse(const char *options, size_t size, struct attach_flags *flags);
