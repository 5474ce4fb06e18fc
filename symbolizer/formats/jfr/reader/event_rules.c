#include "symbolizer/formats/jfr/reader/event_rules.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/jfr/jfr_format.h"

#define RUNNING .state = THREAD_RUNNING
#define TIME(name, how) .event = (name), .weighing = (how)
#define TIMER(name, how, default_ms) TIME(name, how), .default_interval = NS_PER_MS * (default_ms)
#define WAIT(name) TIME(name, JFR_BY_DURATION), .state = THREAD_SLEEPING
#define BYTES(name, how) .event = (name), .weighing = (how), RUNNING
#define COUNT(name) .event = (name), .weighing = JFR_BY_INTERVAL, RUNNING
#define SECOND(measured, name) .quantity = (measured), .second_name = (name)

static const struct jfr_event_rule rules[] = {
    {"jdk.ExecutionSample", TIMER("cpu", JFR_BY_INTERVAL, 20), RUNNING, .quantity = JFR_CPU_TIME,
     .thread_limit = 5},
    {"jdk.CPUTimeSample", TIME("cpu", JFR_BY_PERIOD), RUNNING, SECOND(JFR_CPU_TIME, "cpu-time")},
    {"jdk.CPUTimeSamplesLost", TIME("cpu", JFR_BY_INTERVAL), RUNNING,
     SECOND(JFR_CPU_TIME, "cpu-time"), .is_loss = true},
    /* Threads in native methods, running or blocked: neither CPU time nor all of wall time. */
    {"jdk.NativeMethodSample", TIMER("native", JFR_BY_INTERVAL, 20), .thread_limit = 1},
    {"jdk.ObjectAllocationInNewTLAB", BYTES("allocation-tlab", JFR_BY_TLAB_SIZE),
     .quantity = JFR_ALLOCATED_BYTES},
    {"jdk.ObjectAllocationOutsideTLAB", BYTES("allocation-outside-tlab", JFR_BY_SIZE),
     .quantity = JFR_ALLOCATED_BYTES},
    {"jdk.ObjectAllocationSample", BYTES("alloc", JFR_BY_WEIGHT),
     SECOND(JFR_ALLOCATED_BYTES, "allocation-sample")},
    {"jdk.JavaMonitorEnter", WAIT("monitor-blocked")},
    {"jdk.ThreadPark", WAIT("idle-park"), .peculiarity = JFR_PARK},
    {"jdk.JavaExceptionThrow", COUNT("exceptions"), .quantity = JFR_EXCEPTIONS,
     .peculiarity = JFR_THROW},
    /* Each of these is a JavaExceptionThrow as well. */
    {"jdk.JavaErrorThrow", COUNT("errors"), .peculiarity = JFR_ERROR_THROW},
    {"jdk.FileRead", WAIT("file-read")},
    {"jdk.FileWrite", WAIT("file-write")},
    {"jdk.SocketRead", WAIT("socket-read")},
    {"jdk.SocketWrite", WAIT("socket-write")},
    {"jdk.MethodTrace", TIME("trace", JFR_BY_DURATION), .peculiarity = JFR_CALL},

    {"asprof.Stall", TIME("stalls", JFR_BY_WEIGHT), .peculiarity = JFR_STALL},

    {"profiler.WallClockSample", TIMER("wall", JFR_BY_INTERVAL, 50)},
    {"profiler.LiveObject", BYTES("live", JFR_BY_SIZE)},
    {"profiler.Malloc", BYTES("nativemem", JFR_BY_SIZE), .peculiarity = JFR_MALLOC},
    {"profiler.NativeLock", WAIT("nativelock")},

    {"datadog.ExecutionSample", TIMER("cpu", JFR_BY_INTERVALS, 10), RUNNING,
     SECOND(JFR_CPU_TIME, "cpu-time")},
    {"datadog.MethodSample", TIMER("wall", JFR_BY_INTERVALS, 50)},
    {"datadog.ObjectSample", BYTES("alloc", JFR_BY_SIZES),
     SECOND(JFR_ALLOCATED_BYTES, "allocation-sample")},
    {"datadog.HeapLiveObject", BYTES("live", JFR_BY_SIZES)},
    {"datadog.ExceptionSample", COUNT("exceptions"), SECOND(JFR_EXCEPTIONS, "exception-sample"),
     .caveat = "only a sample of them"},
};

/* Its settings give the name and the unit. */
static const struct jfr_event_rule own_rule = {.event = "samples", .weighing = JFR_BY_WEIGHT};

bool jfr_type_is(const struct jfr_type *type, const char *name)
{
    static const char old_prefix[] = "com.oracle.";
    size_t skipped = text_starts_with(type->name, old_prefix) ? strlen(old_prefix) : 0;
    return strcmp(type->name + skipped, name) == 0;
}

const struct jfr_event_rule *jfr_event_rule_find(const struct jfr_type *type)
{
    for (size_t i = 0; i < ARRAY_COUNT(rules); i++) {
        if (jfr_type_is(type, rules[i].type))
            return &rules[i];
    }
    return text_starts_with(type->name, JFR_OWN_EVENT_PREFIX) ? &own_rule : NULL;
}
