/* `uprobe:LIB:FUNCTION`: calls of a native function. */
#include "collector/events/events.h"
#include "collector/events/probes.h"
#include "symbolizer/base/memory.h"

#include <errno.h>

#define PREFIX "uprobe:"
/* The second is as `report --lib` prints it. */
#define LIBRARY_ENDS ":`"

static int parse(struct event *event, struct error *error)
{
    const char *library = event->name + strlen(PREFIX);
    const char *end = strpbrk(library, LIBRARY_ENDS);
    if (end && end != library && end[1] && end[1] != ':')
        return 0;
    return error_set(error, -EINVAL,
                     "'%s' lacks a library or a function; write it as uprobe:libc:malloc",
                     event->name);
}

static void *begin(struct image_stages *stages, uint32_t index)
{
    const char *place = stages->shared->settings->plan.events.items[index].name + strlen(PREFIX);
    size_t length = strcspn(place, LIBRARY_ENDS);
    char *library = memory_format("%.*s", (int)length, place);
    struct probes *probes = probes_new(stages, index, library, place + length + 1);
    free(library);
    return probes;
}

const struct event_kind uprobe_kinds[] = {
    {
        .name = PREFIX "LIB:FUNCTION",
        .description = "Calls of a native function",
        .prefix = PREFIX,
        .example = PREFIX "libc:malloc",
        .parse = parse,
        .source = {.trigger = TRIGGER_BREAKPOINT,
                   .trigger_program = "sample_uprobe",
                   .needs_bpf = true},
        .probe = event_probe_uprobes,
        .hooks = {.begin = begin, PROBES_HOOKS},
    },
    {0},
};
