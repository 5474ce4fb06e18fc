/* The kernel's software events and the CPU's counters, by perf's names. */
#include "collector/events/events.h"

#define SOFTWARE(config)                                \
    .source = {.trigger = TRIGGER_COUNTER,              \
               .perf_type = PERF_TYPE_SOFTWARE,         \
               .perf_config = PERF_COUNT_SW_##config,   \
               .trigger_program = "sample_perf_event"}, \
    .probe = event_probe_counter

/* Below the least interval, the interrupts alone would take much of a CPU. */
#define HARDWARE(config, interval)                          \
    .default_interval = (interval), .least_interval = 1000, \
    .source = {.trigger = TRIGGER_COUNTER,                  \
               .perf_type = PERF_TYPE_HARDWARE,             \
               .perf_config = PERF_COUNT_HW_##config,       \
               .trigger_program = "sample_counter",         \
               .outlet = SAMPLER_OUTLET_NMI},               \
    .probe = event_probe_counter

const struct event_kind counter_kinds[] = {
    {"page-faults", {"faults"}, "Page faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", {0}, "Page faults served from memory", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", {0}, "Page faults that waited for a disk", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", {"cs"}, "Times that a thread left its CPU", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", {"migrations"}, "Moves to another CPU", SOFTWARE(CPU_MIGRATIONS)},
    {"cycles", {"cpu-cycles"}, "CPU cycles", HARDWARE(CPU_CYCLES, 10000019)},
    {"instructions", {0}, "Instructions retired", HARDWARE(INSTRUCTIONS, 10000019)},
    {"cache-references", {0}, "Last-level cache accesses", HARDWARE(CACHE_REFERENCES, 100003)},
    {"cache-misses", {0}, "Last-level cache misses", HARDWARE(CACHE_MISSES, 100003)},
    {"branch-instructions",
     {"branches"},
     "Branches retired",
     HARDWARE(BRANCH_INSTRUCTIONS, 1000003)},
    {"branch-misses", {0}, "Branches mispredicted", HARDWARE(BRANCH_MISSES, 100003)},
    {0},
};
