/* `kprobe:FUNCTION`: calls of a function of the kernel. */
#include "collector/events/events.h"

#include <errno.h>

#define PREFIX "kprobe:"

static int parse(struct event *event, struct error *error)
{
    event->source.kernel_function = event->name + strlen(PREFIX);
    if (*event->source.kernel_function)
        return 0;
    return error_set(error, -EINVAL, "'%s' lacks a function; write it as kprobe:vfs_read",
                     event->name);
}

const struct event_kind kprobe_kinds[] = {
    {
        .name = PREFIX "FUNCTION",
        .description = "Calls of a function of the kernel",
        .prefix = PREFIX,
        .example = PREFIX "vfs_read",
        .parse = parse,
        .source = {.trigger = TRIGGER_TRACE,
                   .trigger_program = "sample_kprobe",
                   .outlet = SAMPLER_OUTLET_NMI,
                   .needs_bpf = true},
        .probe = event_probe_kprobes,
    },
    {0},
};
