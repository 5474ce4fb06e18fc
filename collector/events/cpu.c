/* `cpu`: time on a CPU, sampled by a clock. */
#include "collector/events/events.h"

static void ask_agent(const struct event *event, struct agent_request *request)
{
    request->signal_interval_ns = event->interval;
}

const struct event_kind cpu_kinds[] = {
    {
        .name = "cpu",
        .aliases = {"cpu-clock", "task-clock"},
        .description = "Time on a CPU",
        .default_interval = 10 * NS_PER_MS,
        /* Below this, the interrupts alone would take much of a CPU. */
        .least_interval = 50 * NS_PER_US,
        .advice_if_empty =
            "No selected thread used a CPU. To see where they wait, record with -e wall.",
        .source = {.trigger = TRIGGER_CLOCK,
                   .perf_type = PERF_TYPE_SOFTWARE,
                   .perf_config = PERF_COUNT_SW_CPU_CLOCK,
                   .trigger_program = "sample_perf_event",
                   .role = SAMPLER_ROLE_CPU},
        .probe = event_probe_counter,
        .java.ask_agent = ask_agent,
    },
    {0},
};
