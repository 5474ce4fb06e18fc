#include "collector/session/image_recorder.h"

#include "collector/process/thread_table.h"
#include "collector/session/java_events.h"
#include "collector/session/java_process.h"
#include "collector/session/probes.h"
#include "collector/session/thread_choice.h"
#include "collector/session/walk_capture.h"
#include "collector/session/wall_runs.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/causes.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/unwind/unwinder.h"

#include <unistd.h>

#define FLUSH_PERIOD_NS (500 * NS_PER_MS)
#define LONGEST_AGENT_FINISH_NS (5 * NS_PER_SECOND)

struct image_recorder {
    struct session_shared *shared;
    struct image *image;
    /* All zeros until a sample tells it. */
    struct sampler_image key;
    struct frame_namer *namer;
    struct image_log *log;
    struct thread_table *threads;
    struct thread_choice *choice;
    /* Each of these four may be NULL. */
    struct java_process *java;
    struct wall_runs *wall;
    struct probes *probes;
    struct walk_capture *capture;
    /* 0 between batches. */
    uint64_t batch_start_ns;
    uint64_t flushed_ns;
    uint64_t reloaded_ns;
    /* Of the sample at hand. */
    struct walked_stack walk;
    named_stack stack;
};

struct image_recorder *image_recorder_new(struct session_shared *shared, struct image *image)
{
    const event_list *events = &shared->settings->plan.events;
    struct image_recorder *recorder = memory_zeroed(1, sizeof(*recorder));
    recorder->shared = shared;
    recorder->image = image;
    recorder->namer = frame_namer_new(shared, image);
    recorder->log = image_log_new(shared, image);
    recorder->choice = thread_choice_new(shared);
    recorder->capture = walk_capture_new(shared, image);
    recorder->threads = thread_table_new(image->pid);
    if (event_list_find(events, EVENT_WALL) >= 0)
        recorder->wall = wall_runs_new(shared, recorder->log, &recorder->namer, recorder->choice);
    if (probes_are_wanted(events))
        recorder->probes = probes_new(shared, image);
    /* Breakpoints are set for one process at a time, and only while a file is open. */
    if (recorder->probes && image->is_forked)
        image_reload(image);
    return recorder;
}

struct image *image_recorder_image(struct image_recorder *recorder)
{
    return recorder->image;
}

/* In exec and exit, a sample may carry the key of the image on the other side. */
static bool tells_key(const struct observation *observation)
{
    return observation->kind <= OBSERVED_LOSS && observation->sample.image.pid &&
           (observation->sample.has_user || observation->kind == OBSERVED_GREETING);
}

bool image_recorder_is_outlived(const struct image_recorder *recorder,
                                const struct observation *observation)
{
    return recorder->key.pid && tells_key(observation) &&
           memcmp(&recorder->key, &observation->sample.image, sizeof(recorder->key)) != 0;
}

static void renew_namer(struct image_recorder *recorder)
{
    struct frame_namer *earlier = recorder->namer;
    recorder->namer = frame_namer_new(recorder->shared, recorder->image);
    if (recorder->wall)
        wall_runs_rename(recorder->wall, earlier);
    image_log_forget_frames(recorder->log);
    frame_namer_free(earlier);
}

static void begin_batch(struct image_recorder *recorder)
{
    bool is_new_jvm = !recorder->java && recorder->image->maps_libjvm;
    if (recorder->batch_start_ns && !is_new_jvm)
        return;
    recorder->batch_start_ns = clock_monotonic_ns();
    if (is_new_jvm)
        recorder->java = java_process_new(recorder->shared, recorder->image, recorder->log);
    if (recorder->java && java_process_poll(recorder->java, recorder->batch_start_ns))
        renew_namer(recorder);
}

static struct sampled_thread find_thread(struct image_recorder *recorder,
                                         struct observation *observation)
{
    struct sampled_thread thread = {.tid = observation->tid, .name = observation->name};
    if (observation->tid && !*observation->name) {
        const struct thread_facts *facts =
            thread_table_find(recorder->threads, observation->tid, recorder->batch_start_ns);
        thread.name = *facts->name ? facts->name : recorder->image->name;
        observation->sample.inner_tid = facts->inner_tid;
    }
    if (recorder->java && observation->sample.has_user)
        java_process_name_thread(recorder->java, &observation->sample, &thread);
    if (!*recorder->image->name)
        image_rename(recorder->image, observation->name);
    return thread;
}

static void log_sample(struct image_recorder *recorder, const struct sampled_thread *thread,
                       struct profile_sample sample)
{
    image_log_add(recorder->log, recorder->namer, thread, &recorder->stack, sample);
}

static void log_loss(struct image_recorder *recorder, const struct sampled_thread *thread,
                     struct profile_sample sample, const char *cause)
{
    recorder->stack.count = 0;
    frame_namer_add_name(recorder->namer, MARKER_LOST, FRAME_MARKER, &recorder->stack);
    image_log_count(recorder->log, COUNTER_LOST_PREFIX, cause, (uint64_t)sample.count);
    log_sample(recorder, thread, sample);
}

static void walk_user_stack(struct image_recorder *recorder, const struct observed_sample *sample)
{
    struct walked_stack *walk = &recorder->walk;
    struct image *image = recorder->image;
    walked_stack_clear(walk);
    if (!sample->has_user)
        return;
    uint64_t pc = sample->snapshot.registers.value[REGISTER_PC];
    /* Code that was moved, or mapped before we followed the process. */
    if (!address_space_find(image->space, pc) &&
        recorder->batch_start_ns > recorder->reloaded_ns + NS_PER_SECOND) {
        recorder->reloaded_ns = recorder->batch_start_ns;
        image_reload(image);
    }
    if (sample->is_32_bit) {
        vector_push(&walk->frames, (struct walked_frame){.kind = FRAME_NATIVE, .address = pc});
        walk->incomplete = "32-bit program";
        return;
    }
    struct process_view view = {.space = image->space,
                                .hotspot =
                                    recorder->java ? java_process_hotspot(recorder->java) : NULL};
    unwind(&view, &sample->snapshot, recorder->shared->settings->max_depth, walk);
    if (view.hotspot)
        walk_capture_add(recorder->capture, &sample->snapshot, recorder->batch_start_ns);
    if (recorder->java)
        java_process_end_walk(recorder->java, walk);
}

/* For an exception or a park: finds the class, and trims the walk. NULL if it is not to be kept. */
static const char *find_java_leaf(struct image_recorder *recorder, enum event_source source,
                                  const struct observed_sample *sample)
{
    uint64_t class_bits = 0;
    const char *class_name =
        recorder->java ? java_process_find_class(recorder->java, sample->object_header, &class_bits)
                       : NULL;
    if (source == EVENT_LOCK && class_name && !java_events_is_lock(class_name)) {
        bpf_sampler_ignore_blocker(recorder->shared->bpf,
                                   &(struct sampler_blocker){sample->image, class_bits});
        return NULL;
    }
    if (source == EVENT_EXCEPTIONS && class_name &&
        !java_events_confirm_exception(&recorder->walk, class_name))
        class_name = NULL;
    bool is_kept = source == EVENT_LOCK ? java_events_trim_park(&recorder->walk)
                                        : java_events_trim_exception(&recorder->walk, class_name);
    return !is_kept ? NULL : class_name ? class_name : "[unknown class]";
}

static void name_walk(struct image_recorder *recorder, const struct walked_stack *walk,
                      uint64_t time_ns, uint64_t count)
{
    if (walk->incomplete)
        image_log_count(recorder->log, COUNTER_INCOMPLETE_PREFIX, walk->incomplete, count);
    else if (walk->truncated)
        image_log_count(recorder->log, COUNTER_TRUNCATED, "", count);
    frame_namer_add_walk(recorder->namer, walk, time_ns, &recorder->stack);
}

/* Makes `recorder->stack` of the sample's walk. False if the sample is not to be kept. */
static bool build_stack(struct image_recorder *recorder, const struct observed_sample *sample,
                        const struct sampled_thread *thread)
{
    const struct event *event = &recorder->shared->settings->plan.events.items[sample->event];
    const char *leaf = NULL;
    if (event->source == EVENT_EXCEPTIONS || event->source == EVENT_LOCK) {
        leaf = find_java_leaf(recorder, event->source, sample);
        if (!leaf)
            return false;
    }
    if (recorder->java && sample->has_user)
        java_process_merge(recorder->java, sample, thread, &recorder->walk);
    if (!recorder->walk.frames.count && !sample->kernel_depth && !recorder->walk.incomplete)
        recorder->walk.incomplete = "no stack";
    name_walk(recorder, &recorder->walk, sample->snapshot.time_ns, sample->count);
    frame_namer_add_kernel(recorder->namer, sample, &recorder->stack);
    if (leaf)
        frame_namer_add_name(recorder->namer, leaf, FRAME_CLASS, &recorder->stack);
    if (sample->count > 1)
        image_log_count(recorder->log, COUNTER_THINNED_PREFIX, event->name, sample->count - 1);
    return true;
}

static void add_wall(struct image_recorder *recorder, const struct observation *observation,
                     const struct sampled_thread *thread)
{
    bool is_doubted = false;
    if (observation->kind != OBSERVED_WALL_RUNNING) {
        struct observed_sample walked = observation->sample;
        walk_user_stack(recorder, &walked);
        /* This copy would stand for as long as the thread sleeps, and a later one can be named. */
        is_doubted = observation->kind == OBSERVED_WALL_WAITING && recorder->walk.incomplete &&
                     strcmp(recorder->walk.incomplete, CAUSE_CODE_REPLACED) == 0;
        /* The counters of quality count walks, not the ticks that each stands for. */
        walked.count = !is_doubted;
        build_stack(recorder, &walked, thread);
    }
    wall_runs_observe(recorder->wall, observation, thread, &recorder->stack);
    if (is_doubted && wall_runs_doubt(recorder->wall, thread->tid))
        bpf_sampler_copy_thread_again(recorder->shared->bpf, observation->tid);
}

void image_recorder_add(struct image_recorder *recorder, struct observation *observation)
{
    const struct observed_sample *sample = &observation->sample;
    bool is_wall =
        recorder->shared->settings->plan.events.items[sample->event].source == EVENT_WALL;
    if (tells_key(observation))
        recorder->key = sample->image;
    if (observation->kind == OBSERVED_WALL_GONE) {
        wall_runs_end_thread(recorder->wall, observation->tid, sample->tick);
        return;
    }
    begin_batch(recorder);
    if (observation->kind == OBSERVED_GREETING)
        return;

    struct sampled_thread thread = find_thread(recorder, observation);
    bool is_named =
        observation->kind == OBSERVED_SAMPLE || observation->kind == OBSERVED_WALL_WAITING;
    if (is_named && !thread_choice_takes(recorder->choice, &thread, observation)) {
        if (recorder->wall)
            wall_runs_drop_thread(recorder->wall, observation->tid, sample->tick);
        return;
    }
    struct profile_sample logged = {.time_ns = observation->time_ns,
                                    .count = (double)sample->count,
                                    .weight = sample->weight,
                                    .observed = sample->observed,
                                    .event = sample->event,
                                    .state = sample->state};
    recorder->stack.count = 0;
    if (observation->kind == OBSERVED_LOSS) {
        if (sample->count)
            log_loss(recorder, &thread, logged, sample->loss_cause);
    } else if (is_wall) {
        add_wall(recorder, observation, &thread);
    } else {
        walk_user_stack(recorder, sample);
        if (build_stack(recorder, sample, &thread))
            log_sample(recorder, &thread, logged);
    }
}

static void add_agent_event(struct image_recorder *recorder, const struct agent_event *event)
{
    bool is_alloc = event->kind == AGENT_EVENT_ALLOC;
    int index = event_list_find(&recorder->shared->settings->plan.events,
                                is_alloc ? EVENT_ALLOC : EVENT_LOCK);
    if (index < 0)
        return;
    struct sampled_thread thread = {.name = event->thread_name ? event->thread_name : "",
                                    .is_java = true};
    thread.tid =
        thread_table_outer_tid(recorder->threads, event->inner_tid, recorder->batch_start_ns);
    struct profile_sample sample = {.time_ns = event->time_ns,
                                    .count = event->stack ? 1 : (double)event->lost_count,
                                    .weight = event->weight,
                                    .observed = event->observed,
                                    .event = (uint32_t)index,
                                    .state = is_alloc ? THREAD_RUNNING : THREAD_SLEEPING};
    if (!event->stack) {
        log_loss(recorder, &thread, sample, "agent's ring full");
    } else if (thread_choice_takes(recorder->choice, &thread, NULL)) {
        recorder->stack.count = 0;
        image_log_count(recorder->log,
                        event->stack->incomplete ? COUNTER_JAVA_INCOMPLETE : COUNTER_JAVA_AGENT, "",
                        1);
        name_walk(recorder, event->stack, event->time_ns, 1);
        frame_namer_add_name(recorder->namer, event->class_name, FRAME_CLASS, &recorder->stack);
        log_sample(recorder, &thread, sample);
    }
}

static void add_agent_events(struct image_recorder *recorder)
{
    struct agent_link *agent = java_process_agent(recorder->java);
    for (struct agent_event event; agent && agent_link_next_event(agent, &event);)
        add_agent_event(recorder, &event);
}

bool image_recorder_end_batch(struct image_recorder *recorder, uint64_t wall_ticks_done)
{
    const struct image *image = recorder->image;
    if (recorder->java ? java_process_is_restless(recorder->java)
                       : image->maps_libjvm && !image->is_forked)
        begin_batch(recorder);
    if (recorder->java && recorder->batch_start_ns) {
        add_agent_events(recorder);
        java_process_describe(recorder->java, &recorder->key);
    }
    uint64_t now_ns = clock_monotonic_ns();
    if (recorder->wall && now_ns - recorder->flushed_ns > FLUSH_PERIOD_NS) {
        recorder->flushed_ns = now_ns;
        wall_runs_flush(recorder->wall, wall_ticks_done);
    }
    image_log_commit(recorder->log);
    if (frame_namer_is_full(recorder->namer))
        renew_namer(recorder);
    image_expire_root(recorder->image);
    recorder->batch_start_ns = 0;
    return recorder->java && java_process_is_restless(recorder->java);
}

static void finish_agent(struct image_recorder *recorder)
{
    struct agent_link *agent = recorder->java ? java_process_agent(recorder->java) : NULL;
    uint64_t deadline_ns = clock_monotonic_ns() + LONGEST_AGENT_FINISH_NS;
    for (bool done = !agent; !done;) {
        done = agent_link_finish(agent) || clock_monotonic_ns() > deadline_ns;
        if (!done)
            usleep(2000);
        recorder->batch_start_ns = 0;
        begin_batch(recorder);
        add_agent_events(recorder);
    }
}

void image_recorder_free(struct image_recorder *recorder, uint64_t wall_ticks_done)
{
    if (!recorder)
        return;
    finish_agent(recorder);
    wall_runs_free(recorder->wall, wall_ticks_done);
    walk_capture_finish(recorder->capture);
    java_process_free(recorder->java);
    image_log_free(recorder->log);
    probes_free(recorder->probes);
    frame_namer_free(recorder->namer);
    thread_choice_free(recorder->choice);
    thread_table_free(recorder->threads);
    image_free(recorder->image);
    vector_free(&recorder->walk.frames);
    vector_free(&recorder->stack);
    free(recorder);
}
