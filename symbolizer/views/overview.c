#include "symbolizer/views/overview.h"

#include "symbolizer/base/units.h"

#include <time.h>

static int count_sample(void *context, const struct profile_sample *sample)
{
    struct overview *overview = context;
    overview->samples += sample->count;
    overview->events.items[sample->event].samples += sample->count;
    overview->events.items[sample->event].weight += sample->weight;
    uint32_t process = overview->profile->threads.items[sample->thread].process;
    overview->processes.items[process].samples += sample->count;
    return 0;
}

static int busiest_first(const void *left, const void *right)
{
    const struct overview_process *a = left;
    const struct overview_process *b = right;
    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

int overview_build(const struct profile *profile, struct overview *overview)
{
    *overview = (struct overview){.profile = profile};
    quality_summary_build(profile, PROFILE_NO_PROCESS, &overview->quality);
    for (size_t id = 0; id < profile->events.count; id++)
        vector_push(&overview->events,
                    (struct overview_event){.event = &profile->events.items[id]});
    for (uint32_t id = 0; id < profile->processes.count; id++)
        vector_push(&overview->processes, (struct overview_process){.id = id});
    int result = sample_log_visit(profile->samples, count_sample, overview);

    size_t known = 0;
    for (size_t id = 0; id < overview->processes.count; id++) {
        const struct profile_process *process = &profile->processes.items[id];
        if (process->pid || process->name || process->java_version)
            overview->processes.items[known++] = overview->processes.items[id];
    }
    overview->processes.count = known;
    vector_sort(&overview->processes, busiest_first);
    return result;
}

void overview_free(struct overview *overview)
{
    quality_summary_free(&overview->quality);
    vector_free(&overview->events);
    vector_free(&overview->processes);
}

void overview_add_time(struct buffer *out, uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
    struct tm parts = {0};
    char text[32] = "";
    gmtime_r(&seconds, &parts);
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &parts);
    buffer_format(out, "%s.%03uZ", text, (unsigned)(unix_ns % NS_PER_SECOND / NS_PER_MS));
}
