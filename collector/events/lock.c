/* `lock`: waiting for Java locks, with the lock's class as the leaf.
 *
 * BPF reports the end of a park, and the agent that of a wait for a monitor. open_waits.h adds the
 * waits that have not ended. */
#include "collector/events/events.h"
#include "collector/events/java_trimming.h"
#include "collector/events/open_waits.h"
#include "symbolizer/profile/lock_class.h"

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

/* BPF sends a park only if it can find the thread's Thread.parkBlocker. */
static bool is_described(const struct sampler_jvm *jvm)
{
    return jvm->park_blocker_offset && jvm->thread_copy_bytes;
}

static bool end_park(void *state, struct sample_draft *draft)
{
    const struct observation *observation = draft->observation;
    return open_waits_end(state, draft->thread.tid, WAIT_PARK, observation->time_ns,
                          observation->sample.observed);
}

static bool end_monitor_wait(void *state, const struct agent_event *report, uint32_t tid)
{
    return open_waits_end(state, tid, WAIT_MONITOR, report->time_ns, report->observed);
}

/* A park on anything but a lock is idle waiting. BPF is told to send no more for that class. */
static bool trim(void *state, struct sample_draft *draft)
{
    (void)state;
    const struct observed_sample *sample = &draft->observation->sample;
    uint64_t class_bits = 0;
    const char *class_name =
        java_process_find_class(draft->stages->java, sample->object_header, &class_bits);
    if (class_name && !lock_class_is_lock(class_name)) {
        bpf_sampler_ignore_blocker(draft->stages->shared->bpf,
                                   &(struct sampler_blocker){sample->image, class_bits});
        return false;
    }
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
                 .is_described = is_described},
        .hooks = {.begin = open_waits_new,
                  .end = open_waits_free,
                  .intercept = end_park,
                  .trim = trim,
                  .intercept_report = end_monitor_wait,
                  .look_due_ns = open_waits_due_ns,
                  .look = open_waits_look,
                  .rename = open_waits_rename},
    },
    {0},
};
