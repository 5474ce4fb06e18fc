/* A sample of `stalls` is one episode: its time is the start, and `observed` the length. Frames of
 * the kind FRAME_STUB divide its stack:
 *
 *     who waited … ; [stall: CAUSE] ; [about: DETAIL] ; [blamed: THREAD] ; what that thread did …
 *
 * Each part but the cause may be absent. Recordings store these texts. */
#pragma once

#include "symbolizer/base/text.h"

#include <string.h>

#define STALLS_EVENT "stalls"
/* Of an episode that holds up a whole JVM. */
#define STALL_ALL_THREADS "all threads"
/* The detail of a wait for a CPU that one of the process's own threads had. */
#define STALL_SAME_PROCESS "the same process"

#define STALL_CAUSE_PREFIX "[stall: "
#define STALL_DETAIL_PREFIX "[about: "
#define STALL_BLAMED_PREFIX "[blamed: "

#define STALL_GC "gc"
#define STALL_SAFEPOINT "safepoint"
#define STALL_TO_SAFEPOINT "time-to-safepoint"
#define STALL_LOCK "lock"
#define STALL_THROTTLED "throttled"
#define STALL_CPU "preempted"
#define STALL_IO "io"
#define STALL_FAULT "page-fault"
#define STALL_KERNEL "kernel"

/* If a frame's name is `PREFIX TEXT]`, adds TEXT to `out` and returns true. */
static inline bool stall_frame_read(const char *name, const char *prefix, struct buffer *out)
{
    if (!text_starts_with(name, prefix) || !text_ends_with(name, "]"))
        return false;
    buffer_add(out, name + strlen(prefix), strlen(name) - strlen(prefix) - 1);
    return true;
}
