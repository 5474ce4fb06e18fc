#include "collector/kernel/event.h"

#include "collector/kernel/perf_event.h"

#include <errno.h>

struct perf_event_attr event_attributes(const struct event *event)
{
    return perf_event_attributes(event->source.perf_type, event->source.perf_config);
}

bool event_has_bpf_programs(const struct event *event)
{
    return event->source.trigger_program || event->source.programs;
}

bool event_samples_by_clock(const struct event *event)
{
    return event->source.trigger == TRIGGER_CLOCK && event->source.role == SAMPLER_ROLE_CPU;
}

static bool is_hardware(const struct event *event)
{
    return event->source.trigger == TRIGGER_COUNTER &&
           event->source.perf_type == PERF_TYPE_HARDWARE;
}

bool event_list_has_only_clocks(const event_list *events)
{
    for (size_t i = 0; i < events->count; i++) {
        if (events->items[i].source.trigger != TRIGGER_CLOCK)
            return false;
    }
    return true;
}

bool event_is_counted_by_bpf(const struct event *event)
{
    return event->unit == WEIGHT_COUNT && !is_hardware(event);
}

int event_probe_counter(struct event *event, struct error *error)
{
    struct perf_event_attr attributes = event_attributes(event);
    attributes.sample_period = event->interval;
    attributes.disabled = attributes.exclude_kernel = 1;
    int result = perf_event_try(&attributes, 0, -1);
    if (!result)
        return 0;
    if (is_hardware(event) && result != -EACCES && result != -EPERM)
        return error_set(
            error, result,
            "event %s: this CPU, or its hypervisor, offers no such counter; use -e cpu",
            event->name);
    return perf_event_explain(result, event->name, error);
}

int event_probe_uprobes(struct event *event, struct error *error)
{
    if (!perf_event_uprobe_type(&event->source.perf_type))
        return error_set(error, -ENOTSUP,
                         "event %s: this kernel has no uprobes (CONFIG_UPROBE_EVENTS)",
                         event->name);
    return 0;
}

int event_probe_kprobes(struct event *event, struct error *error)
{
    if (!perf_event_kprobe_type(&event->source.perf_type))
        return error_set(error, -ENOTSUP,
                         "event %s: this kernel has no kprobes (CONFIG_KPROBE_EVENTS)",
                         event->name);
    return 0;
}
