#include "symbolizer/profile/known_events.h"

#include <string.h>

#define TIME .unit = WEIGHT_NANOSECONDS
#define BYTES .unit = WEIGHT_BYTES
#define OF_CLASS .leaf = FRAME_CLASS

/* clang-format off */
const struct known_event known_events[] = {
    {"cpu", TIME, .is_cpu_time = true, .jfr_types = {"jdk.ExecutionSample"},
     .pyroscope = {"samples", "cpu", "cpu", WEIGHT_NANOSECONDS}},
    {"cpu-time", TIME, .is_cpu_time = true,
     .jfr_types = {"jdk.ExecutionSample", "jdk.CPUTimeSample"}},
    {"wall", TIME, .has_states = true,
     .jfr_types = {JFR_SAMPLE_OF_ANY_THREAD, "profiler.WallClockSample"},
     .pyroscope = {"samples", "wall", "wall", WEIGHT_NANOSECONDS}},
    {"native", TIME, .jfr_types = {"jdk.NativeMethodSample"},
     .jfr_rivals = {JFR_SAMPLE_OF_ANY_THREAD, "profiler.WallClockSample"}},

    {"allocation-tlab", BYTES, OF_CLASS, .wholes = {"alloc"},
     .jfr_types = {"jdk.ObjectAllocationInNewTLAB"}},
    {"allocation-outside-tlab", BYTES, OF_CLASS, .wholes = {"alloc"},
     .jfr_types = {"jdk.ObjectAllocationOutsideTLAB"}},
    {"alloc", BYTES, OF_CLASS, .jfr_types = {"jdk.ObjectAllocationSample"},
     .stand_in = "live", .stand_in_has = "the allocations that were still alive",
     .pyroscope = {"alloc_objects", "alloc_space", "space", WEIGHT_BYTES},
     .pyroscope_counts_occurrences = true},
    {"allocation-sample", BYTES, OF_CLASS, .jfr_types = {"jdk.ObjectAllocationSample"},
     .jfr_rivals = {"jdk.ObjectAllocationInNewTLAB", "jdk.ObjectAllocationOutsideTLAB"}},
    {"live", BYTES, OF_CLASS, .title = "live objects", .jfr_types = {"profiler.LiveObject"},
     .pyroscope = {"inuse_objects", "inuse_space", "space", WEIGHT_BYTES},
     .pyroscope_counts_occurrences = true},

    {"lock", TIME, OF_CLASS, .jfr_types = {"jdk.JavaMonitorEnter"},
     .pyroscope = {"contentions", "delay", "contentions", WEIGHT_COUNT},
     .pyroscope_counts_occurrences = true},
    {"monitor-blocked", TIME, OF_CLASS, .wholes = {"lock"}, .jfr_types = {"jdk.JavaMonitorEnter"}},
    {"lock-park", TIME, OF_CLASS, .wholes = {"lock", "park"}, .jfr_types = {"jdk.ThreadPark"}},
    {"idle-park", TIME, OF_CLASS, .wholes = {"park"}, .jfr_types = {"jdk.ThreadPark"},
     .jfr_rivals = {"jdk.JavaMonitorEnter"}},

    {"stalls", TIME, .jfr_types = {"asprof.Stall"}},
    {"exceptions", OF_CLASS, .jfr_types = {"jdk.JavaExceptionThrow"}},
    {"errors", OF_CLASS, .jfr_types = {"jdk.JavaErrorThrow"}},
    {"file-read", TIME, .wholes = {"io"}, .jfr_types = {"jdk.FileRead"}},
    {"file-write", TIME, .wholes = {"io"}, .jfr_types = {"jdk.FileWrite"}},
    {"socket-read", TIME, .wholes = {"io"}, .jfr_types = {"jdk.SocketRead"}},
    {"socket-write", TIME, .wholes = {"io"}, .jfr_types = {"jdk.SocketWrite"}},
    {"trace", TIME, .jfr_types = {"jdk.MethodTrace"}},
    {"nativemem", BYTES, .jfr_types = {"profiler.Malloc"}},
    {LEAK_EVENT, BYTES, .title = "native memory not freed", .jfr_types = {"profiler.Malloc"}},
    {UNCONFIRMED_LEAK_EVENT, BYTES, .title = "native memory that may not have been freed"},
    {"nativelock", TIME, .jfr_types = {"profiler.NativeLock"}},
    {0},
};
/* clang-format on */

const struct known_event *known_event_find(const char *name)
{
    const struct known_event *event = known_events;
    while (event->name && strcmp(event->name, name) != 0)
        event++;
    return event;
}
