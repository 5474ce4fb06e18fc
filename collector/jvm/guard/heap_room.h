/* Whether a JVM can allocate the Thread objects of an attach, told by reading alone. A JVM that
 * cannot prints an OutOfMemoryError, or exits under -XX:+ExitOnOutOfMemoryError. */
#pragma once

#include "collector/jvm/jvm_mappings.h"
#include "symbolizer/hotspot/hotspot.h"

/* 0 if the Java heap and Metaspace have room for the agent now. -ENOSPC with a reason if not, which
 * in a healthy JVM lasts only until its next collection; -ENOTSUP with a reason if that cannot be
 * told. `hotspot` may be NULL: the counters of the hsperfdata file then serve, and vouch for less.
 */
int heap_room_check(pid_t pid, const struct jvm_mappings *mappings, struct hotspot *hotspot,
                    struct error *error);
