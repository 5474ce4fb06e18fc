/* `lock`: waiting for Java locks, with the lock's class as the leaf.
 *
 * BPF reports the end of a park, and the agent that of a wait for a monitor. open_waits.h adds the
 * waits that have not ended, and unmounted_looks.h those of virtual threads. */
#include "collector/events/events.h"
#include "collector/events/java_trimming.h"
#include "collector/events/open_waits.h"
#include "collector/events/parks.h"
#include "collector/events/unmounted_looks.h"
#include "symbolizer/base/memory.h"

#include <sys/param.h>

struct lock_waits {
    struct open_waits *open;
    struct unmounted_looks unmounted;
};

static const struct event_program programs[] = {
    {.name = "note_futex"}, {.name = "sample_park"}, {0}};

static const struct event_map maps[] = {
    {"futex_starts", SAMPLER_MOST_THREADS},
    {"idle_blockers", SAMPLER_MOST_THREADS / 4},
    {"greeted_images", SAMPLER_MOST_THREADS / 4},
    {0},
};

static void configure(struct sampler_settings *settings, uint32_t index)
{
    settings->park_event = index;
}

static void ask_agent(const struct event *event, struct agent_request *request)
{
    request->want_monitors = true;
    request->monitor_interval_ns = event->interval;
}

static void *begin(struct image_stages *stages, uint32_t index)
{
    const struct lock_waits waits = {open_waits_new(stages, index),
                                     {stages, index, .is_for_locks = true}};
    return memory_copy(&waits, sizeof(waits));
}

static void finish(void *state, const struct image_end *end)
{
    struct lock_waits *waits = state;
    open_waits_free(waits->open, end);
    unmounted_looks_free(&waits->unmounted);
    free(waits);
}

static uint64_t look_due_ns(void *state)
{
    const struct lock_waits *waits = state;
    uint64_t open_ns = open_waits_due_ns(waits->open);
    uint64_t unmounted_ns = unmounted_looks_due_ns(&waits->unmounted);
    return MIN(open_ns, unmounted_ns);
}

static void look(void *state, bool is_last)
{
    struct lock_waits *waits = state;
    uint64_t now_ns = waits->unmounted.stages->batch_start_ns;
    if (is_last || now_ns >= open_waits_due_ns(waits->open))
        open_waits_look(waits->open);
    if (is_last || now_ns >= unmounted_looks_due_ns(&waits->unmounted))
        unmounted_looks_take(&waits->unmounted);
}

static void rename_stacks(void *state, const struct frame_namer *earlier)
{
    open_waits_rename(((struct lock_waits *)state)->open, earlier);
}

static bool end_park(void *state, struct sample_draft *draft)
{
    const struct lock_waits *waits = state;
    const struct observation *observation = draft->observation;
    return open_waits_end(waits->open, draft->thread.tid, WAIT_PARK, observation->time_ns,
                          observation->sample.observed);
}

static bool end_monitor_wait(void *state, const struct agent_event *report, uint32_t tid)
{
    const struct lock_waits *waits = state;
    return open_waits_end(waits->open, tid, WAIT_MONITOR, report->time_ns, report->observed);
}

static bool trim(void *state, struct sample_draft *draft)
{
    (void)state;
    const struct observed_sample *sample = &draft->observation->sample;
    uint64_t class_bits = 0;
    const char *class_name =
        java_process_find_class(draft->stages->java, sample->object_header, &class_bits);
    if (parks_ignore_if_idle(draft, class_name, class_bits))
        return false;
    draft->leaf = class_name ?: JAVA_UNKNOWN_CLASS;
    return java_trim_park(&draft->walk);
}

const struct event_kind lock_kinds[] = {
    {
        .name = "lock",
        .description = "Waiting for Java locks (monitors need the agent)",
        .default_interval = 10 * NS_PER_US,
        .option_help = "Add lock, with a sample per this much waiting; 0 for every wait",
        .source = {.programs = programs,
                   .maps = maps,
                   .configure = configure,
                   .note_without_bpf =
                       "without BPF, lock leaves out parks shorter than half a second",
                   .skipped_hits = "starts and ends of system calls",
                   .skip_effect = "event lock may have missed or mistimed some parks"},
        .java = {.needs_jvm = true,
                 .ask_agent = ask_agent,
                 .agent_feature = AGENT_MONITORS,
                 .report_kind = AGENT_EVENT_MONITOR,
                 .report_state = THREAD_SLEEPING,
                 .part_from_agent = "lock's short waits for monitors",
                 .part_from_agent_unwalked = "lock's monitors",
                 .is_described = parks_are_described},
        .hooks = {.begin = begin,
                  .end = finish,
                  .intercept = end_park,
                  .trim = trim,
                  .intercept_report = end_monitor_wait,
                  .look_due_ns = look_due_ns,
                  .look = look,
                  .rename = rename_stacks},
    },
    {0},
};
