/* The flags of a JVM that bear on attaching to it. */
#pragma once

#include "collector/jvm/jvm_mappings.h"
#include "symbolizer/hotspot/hotspot.h"

struct attach_flags {
    bool attach_disabled;
    bool signals_reduced;
    bool loading_allowed;
    /* Flags may also have come from a file. */
    bool uses_file;
};

/* From the JVM's memory if there is a `hotspot`, else from its command line, environment and
 * counters. Returns whether `attach_disabled` can be trusted. A mistake in the others does no harm.
 */
bool attach_flags_read(pid_t pid, const struct jvm_mappings *mappings, struct hotspot *hotspot,
                       struct attach_flags *flags);
/* Applies JVM options, in order, which are separated by white space or NULs. */
void attach_flags_parse(const char *options, size_t size, struct attach_flags *flags);
