/* `GROUP:NAME`: hits of one of the kernel's tracepoints. */
#include "collector/events/events.h"
#include "collector/kernel/tracefs.h"
#include "symbolizer/base/text.h"

#include <errno.h>

/* The way from a tracepoint to the sampler is not the target's doing. */
static const char *const machinery[] = {"bpf_prog_",     "bpf_get_stack",  "perf_trace_",
                                        "perf_tp_event", "trace_call_bpf", "perf_call_bpf",
                                        "perf_syscall_", "__traceiter_",   NULL};

/* Gets every name that no other event takes. */
static int parse(struct event *event, struct error *error)
{
    const char *colon = strchr(event->name, ':');
    if (text_ends_with(event->name, "_[k]"))
        return error_set(error, -EINVAL,
                         "unknown event '%s'; for calls of that function, use kprobe:%s",
                         event->name, event->name);
    if (colon && colon[1] == ':')
        return error_set(
            error, -EINVAL,
            "unknown event '%s'; for calls of that function, name its library too, as in "
            "uprobe:libjvm:%s",
            event->name, event->name);
    if (!colon || colon == event->name || !colon[1] || strpbrk(event->name, "/."))
        return error_set(error, -EINVAL, "unknown event '%s'; 'asprof-sys list' shows the events",
                         event->name);
    /* `enum sampler_outlet` says why these differ. */
    if (text_starts_with(event->name, "syscalls:")) {
        event->source.trigger_program = "sample_system_call";
        event->source.outlet = SAMPLER_OUTLET_MAIN;
    }
    return 0;
}

static int probe(struct event *event, struct error *error)
{
    return tracefs_find(event->name, &event->source.perf_config, error);
}

const struct event_kind tracepoint_kinds[] = {
    {
        .name = "GROUP:NAME",
        .description = "A tracepoint; 'asprof-sys list --tracepoints' shows them",
        .prefix = "",
        .example = "sched:sched_switch",
        .parse = parse,
        .source = {.trigger = TRIGGER_TRACE,
                   .perf_type = PERF_TYPE_TRACEPOINT,
                   .trigger_program = "sample_tracepoint",
                   .outlet = SAMPLER_OUTLET_NMI},
        .probe = probe,
        .hooks.kernel_machinery = machinery,
    },
    {0},
};
