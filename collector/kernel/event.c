#include "collector/kernel/event.h"

#include "bpf/sampler.h"
#include "collector/kernel/perf_event.h"
#include "collector/kernel/tracefs.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <string.h>

#define UPROBE_PREFIX "uprobe:"
#define SOFTWARE(name, config, description)                                                        \
    {                                                                                              \
        name, EVENT_PERF, WEIGHT_COUNT, 1, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config, description \
    }
#define HARDWARE(name, config, interval, description)                                         \
    {                                                                                         \
        name, EVENT_PERF, WEIGHT_COUNT, interval, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config, \
            description                                                                       \
    }

/* Below these, the interrupts alone would take much of a CPU. */
#define SHORTEST_CPU_INTERVAL_NS (50 * NS_PER_US)
#define SHORTEST_WALL_INTERVAL_NS NS_PER_MS
#define SHORTEST_HARDWARE_INTERVAL 1000

const struct event event_table[] = {
    {"cpu", EVENT_CPU, WEIGHT_NANOSECONDS, 10 * NS_PER_MS, PERF_TYPE_SOFTWARE,
     PERF_COUNT_SW_CPU_CLOCK, "Time on a CPU"},
    {"wall", EVENT_WALL, WEIGHT_NANOSECONDS, 50 * NS_PER_MS, PERF_TYPE_SOFTWARE,
     PERF_COUNT_SW_CPU_CLOCK, "Elapsed time of every thread, running or not"},
    {"alloc", EVENT_ALLOC, WEIGHT_BYTES, 512 << 10, 0, 0, "Java heap allocation (needs the agent)"},
    {"lock", EVENT_LOCK, WEIGHT_NANOSECONDS, 10 * NS_PER_US, 0, 0,
     "Waiting for Java locks (monitors need the agent)"},
    {"exceptions", EVENT_EXCEPTIONS, WEIGHT_COUNT, 1, 0, 0, "Creation of Java exceptions"},
    SOFTWARE("page-faults", PAGE_FAULTS, "Page faults"),
    SOFTWARE("minor-faults", PAGE_FAULTS_MIN, "Page faults served from memory"),
    SOFTWARE("major-faults", PAGE_FAULTS_MAJ, "Page faults that waited for a disk"),
    SOFTWARE("context-switches", CONTEXT_SWITCHES, "Times that a thread left its CPU"),
    SOFTWARE("cpu-migrations", CPU_MIGRATIONS, "Moves to another CPU"),
    HARDWARE("cycles", CPU_CYCLES, 10000019, "CPU cycles"),
    HARDWARE("instructions", INSTRUCTIONS, 10000019, "Instructions retired"),
    HARDWARE("cache-references", CACHE_REFERENCES, 100003, "Last-level cache accesses"),
    HARDWARE("cache-misses", CACHE_MISSES, 100003, "Last-level cache misses"),
    HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS, 1000003, "Branches retired"),
    HARDWARE("branch-misses", BRANCH_MISSES, 100003, "Branches mispredicted"),
    {0},
};

/* perf's other names. */
static const struct {
    const char *alias;
    const char *name;
} aliases[] = {
    {"cpu-clock", "cpu"},
    {"task-clock", "cpu"},
    {"faults", "page-faults"},
    {"cs", "context-switches"},
    {"cpu-cycles", "cycles"},
    {"branches", "branch-instructions"},
    {"migrations", "cpu-migrations"},
};

int event_parse(const char *name, struct event *event, struct error *error)
{
    for (size_t i = 0; i < ARRAY_COUNT(aliases); i++) {
        if (strcmp(name, aliases[i].alias) == 0)
            name = aliases[i].name;
    }
    for (const struct event *known = event_table; known->name; known++) {
        if (strcmp(name, known->name) == 0) {
            *event = *known;
            return 0;
        }
    }
    *event = (struct event){.name = name, .unit = WEIGHT_COUNT, .interval = 1};
    if (text_starts_with(name, UPROBE_PREFIX)) {
        const char *library = name + strlen(UPROBE_PREFIX);
        const char *colon = strchr(library, ':');
        event->source = EVENT_UPROBE;
        if (colon && colon != library && colon[1])
            return 0;
        return error_set(error, -EINVAL,
                         "'%s' lacks a library or a function; write it as uprobe:libc:malloc",
                         name);
    }
    const char *colon = strchr(name, ':');
    event->source = EVENT_TRACEPOINT;
    event->perf_type = PERF_TYPE_TRACEPOINT;
    if (colon && colon != name && colon[1] && !strpbrk(name, "/."))
        return 0;
    return error_set(error, -EINVAL, "unknown event '%s'; 'asprof-sys list' shows the events",
                     name);
}

int event_set_interval(struct event *event, const char *text, struct error *error)
{
    if (event->unit == WEIGHT_COUNT) {
        uint64_t least = event->source == EVENT_PERF && event->perf_type == PERF_TYPE_HARDWARE
                             ? SHORTEST_HARDWARE_INTERVAL
                             : 1;
        return units_parse_count(text, least, UINT32_MAX, &event->interval, error);
    }
    if (event->unit == WEIGHT_BYTES) {
        int result = units_parse_bytes(text, &event->interval, error);
        if (!result && (!event->interval || event->interval > INT32_MAX))
            return error_set(error, -EINVAL, "'%s' is out of range; give from 1 byte to 1g", text);
        return result;
    }
    /* Zero needs no unit. */
    int result = units_parse_time(text, strcmp(text, "0") == 0, &event->interval, error);
    uint64_t least_ns = event->source == EVENT_CPU    ? SHORTEST_CPU_INTERVAL_NS
                        : event->source == EVENT_WALL ? SHORTEST_WALL_INTERVAL_NS
                                                      : 0;
    if (!result && event->interval < least_ns)
        return error_set(error, -EINVAL, "'%s' is too short for %s; the shortest interval is %dus",
                         text, event->name, (int)(least_ns / NS_PER_US));
    return result;
}

uint64_t event_less_spare_share(const struct event *event, uint64_t amount)
{
    double share = (double)SAMPLER_CPU_SPARE_SHARE / SAMPLER_WHOLE_SHARE;
    return amount - (event->source == EVENT_CPU ? (uint64_t)((double)amount * share) : 0);
}

uint64_t event_period(const struct event *event)
{
    return event_less_spare_share(event, event->interval);
}

static int probe_perf_event(const struct event *event, struct error *error)
{
    struct perf_event_attr attributes = perf_event_attributes(event->perf_type, event->perf_config);
    attributes.sample_period = event_period(event);
    attributes.disabled = attributes.exclude_kernel = 1;
    int result = perf_event_try(&attributes, 0, -1);
    if (!result)
        return 0;
    if (event->perf_type == PERF_TYPE_HARDWARE && result != -EACCES && result != -EPERM)
        return error_set(
            error, result,
            "event %s: this CPU, or its hypervisor, offers no such counter; use -e cpu",
            event->name);
    return perf_event_explain(result, event->name, error);
}

int event_probe(struct event *event, struct error *error)
{
    uint32_t type;
    switch (event->source) {
    case EVENT_CPU:
    case EVENT_WALL:
    case EVENT_PERF:
        return probe_perf_event(event, error);
    case EVENT_TRACEPOINT:
        return tracefs_find(event->name, &event->perf_config, error);
    case EVENT_EXCEPTIONS:
    case EVENT_UPROBE:
        if (!perf_event_uprobe_type(&type))
            return error_set(error, -ENOTSUP,
                             "event %s: this kernel has no uprobes (CONFIG_UPROBE_EVENTS)",
                             event->name);
        event->perf_type = type;
        return 0;
    default:
        return 0;
    }
}

char *event_uprobe_library(const struct event *event)
{
    const char *library = event->name + strlen(UPROBE_PREFIX);
    return memory_format("%.*s", (int)strcspn(library, ":"), library);
}

const char *event_uprobe_function(const struct event *event)
{
    return strchr(event->name + strlen(UPROBE_PREFIX), ':') + 1;
}

int event_list_find(const event_list *events, enum event_source source)
{
    for (size_t i = 0; i < events->count; i++) {
        if (events->items[i].source == source)
            return (int)i;
    }
    return -1;
}
