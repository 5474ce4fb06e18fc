/* `wall`: elapsed time of every thread, as one sample for each thread and tick of the wall clock.
 *
 * A waiting thread's stack holds until its next record, so a run of ticks becomes one sample. A
 * tick on a CPU is owed a stack, which the thread's next sample on a CPU pays. */
#include "collector/events/events.h"
#include "collector/events/unmounted_looks.h"
#include "collector/kernel/wall_poller.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/quality.h"

#include <sys/param.h>

/* How often the runs so far are written. A process that sleeps is looked at for that at a multiple
 * of the second time, so that one wake-up serves many. */
#define FLUSH_PERIOD_NS (500 * NS_PER_MS)
#define LOOK_STEP_NS (300 * NS_PER_MS)

/* In one sleep. Each costs a pass over all threads, and may get only one frame further. */
enum { MOST_RETAKES = 32, MOST_RETAKES_FOR_TAGS = 3 };
/* A lack of room can outlast those. Further copies are ever more flushes apart. */
enum { MOST_PAUSE_DOUBLINGS = 5 };

struct run {
    /* Owns its name. */
    struct sampled_thread thread;
    bool has_stack;
    enum thread_state state;
    named_stack stack;
    uint64_t switches;
    uint32_t retakes;
    /* 0 if none is planned. */
    uint32_t flushes_until_retake;
    /* Why the stack is in doubt, while no tick has been written with it. */
    enum cause doubt;
    /* In this sleep, and the tag_reader_source_count() by which its tags were taken. */
    uint32_t retakes_for_tags;
    uint32_t tag_source_count;
    /* The first tick that has not been accounted for. */
    uint64_t next_tick;
    uint64_t owed_ticks;
    uint64_t last_owed_tick;
};

struct wall_runs {
    struct image_stages *stages;
    uint32_t event;
    uint64_t interval_ns;
    uint64_t flushed_ns;
    uint32_t tag_source_count;
    struct hash_map by_tid;
    struct unmounted_looks unmounted;
};

static void *begin(struct image_stages *stages, uint32_t index)
{
    const struct wall_runs runs = {.stages = stages,
                                   .event = index,
                                   .interval_ns =
                                       stages->shared->settings->plan.events.items[index].interval,
                                   .by_tid = HASH_MAP_OF(uint32_t, struct run),
                                   .unmounted = {stages, .event = index}};
    return memory_copy(&runs, sizeof(runs));
}

static void write_ticks(struct wall_runs *runs, const struct run *run, const named_stack *stack,
                        enum thread_state state, uint64_t first_tick, uint64_t count)
{
    struct profile_sample sample = {.time_ns = runs->stages->shared->wall_start_ns +
                                               first_tick * runs->interval_ns,
                                    .span_ns = (count - 1) * runs->interval_ns,
                                    .count = (double)count,
                                    .weight = count * runs->interval_ns,
                                    .event = runs->event,
                                    .state = state};
    sample_writer_add(runs->stages->writer, runs->stages->namer, &run->thread, stack, sample);
}

/* Accounts for the ticks before `tick` by the thread's last state. */
static void advance(struct wall_runs *runs, struct run *run, uint64_t tick)
{
    if (tick <= run->next_tick)
        return;
    if (run->doubt) {
        sample_writer_count(runs->stages->writer, COUNTER_INCOMPLETE_PREFIX,
                            cause_words(run->doubt), 1);
        if (run->doubt != CAUSE_NO_ROOM)
            sample_writer_count(runs->stages->writer, COUNTER_JAVA_INCOMPLETE, "", 1);
        run->doubt = CAUSE_NONE;
    }
    if (run->has_stack) {
        tag_sets_renew(sample_writer_tag_sets(runs->stages->writer), &run->thread.tags);
        write_ticks(runs, run, &run->stack, run->state, run->next_tick, tick - run->next_tick);
    } else {
        run->owed_ticks += tick - run->next_tick;
        run->last_owed_tick = tick - 1;
    }
    run->next_tick = tick;
}

static void pay(struct wall_runs *runs, struct run *run, const named_stack *stack,
                enum thread_state state)
{
    if (run->owed_ticks)
        write_ticks(runs, run, stack, state, run->last_owed_tick + 1 - run->owed_ticks,
                    run->owed_ticks);
    run->owed_ticks = 0;
}

static void end_run(struct wall_runs *runs, struct run *run, uint64_t tick)
{
    advance(runs, run, tick);
    /* A thread that was only ever seen running has not been held against the user's choice. */
    if (run->owed_ticks && thread_choice_may_take(runs->stages->choice, &run->thread)) {
        run->stack.count = 0;
        run->thread.tags = (struct thread_tags){0};
        frame_namer_add_walk(runs->stages->namer,
                             &(struct walked_stack){.incomplete = CAUSE_LEFT_CPU_UNSAMPLED}, 0,
                             &run->stack);
        sample_writer_count(runs->stages->writer, COUNTER_INCOMPLETE_PREFIX,
                            cause_words(CAUSE_LEFT_CPU_UNSAMPLED), run->owed_ticks);
        pay(runs, run, &run->stack, THREAD_RUNNING);
    }
    free((char *)run->thread.name);
    vector_free(&run->stack);
}

static void finish(void *state, const struct image_end *end)
{
    struct wall_runs *runs = state;
    uint64_t start_ns = runs->stages->shared->wall_start_ns;
    uint64_t ticks_done = end->replaced_ns >= start_ns
                              ? wall_clock_ticks_due(end->replaced_ns - start_ns, runs->interval_ns)
                              : end->wall_ticks_done;
    struct run *run;
    for (size_t position = 0; (run = hash_map_next(&runs->by_tid, &position, NULL));)
        end_run(runs, run, ticks_done);
    hash_map_free(&runs->by_tid);
    unmounted_looks_free(&runs->unmounted);
    free(runs);
}

static void end_thread(struct wall_runs *runs, uint32_t tid, uint64_t tick)
{
    struct run *run = hash_map_find(&runs->by_tid, &tid);
    if (run)
        end_run(runs, run, tick);
    hash_map_remove(&runs->by_tid, &tid);
}

static void thread_gone(void *state, const struct observation *observation)
{
    end_thread(state, observation->tid, observation->sample.tick);
}

/* What the thread is owed is dropped. */
static void thread_unwanted(void *state, const struct observation *observation)
{
    struct wall_runs *runs = state;
    uint32_t tid = observation->tid;
    struct run *run = hash_map_find(&runs->by_tid, &tid);
    if (run) {
        advance(runs, run, observation->sample.tick);
        run->owed_ticks = 0;
    }
    end_thread(runs, tid, 0);
}

static void set_thread(struct run *run, const struct sampled_thread *thread)
{
    free((char *)run->thread.name);
    run->thread = *thread;
    run->thread.name = memory_copy_text(thread->name);
}

/* `stack` is empty unless the observation has a snapshot. */
static void observe(struct wall_runs *runs, const struct observation *observation,
                    const struct sampled_thread *thread, const named_stack *stack)
{
    uint64_t tick = observation->sample.tick;
    bool is_new = false;
    struct run *run = observation->kind == OBSERVED_SAMPLE
                          ? hash_map_find(&runs->by_tid, &thread->tid)
                          : hash_map_put(&runs->by_tid, &thread->tid, &is_new);
    if (observation->kind == OBSERVED_SAMPLE) {
        if (run) {
            struct thread_tags waiting_tags = run->thread.tags;
            set_thread(run, thread);
            pay(runs, run, stack, observation->sample.state);
            /* It has slept since the ticks that it was owed, and that sleep is not all written. */
            if (run->has_stack)
                run->thread.tags = waiting_tags;
        }
        return;
    }
    if (is_new)
        run->next_tick = tick;
    bool is_waiting = observation->kind == OBSERVED_WALL_WAITING;
    bool has_slept_on = is_waiting && run->has_stack && run->state == observation->sample.state &&
                        run->switches == observation->sample.switches;
    /* It has had these same tags all the time. */
    if (has_slept_on && !tag_reader_may_get_more(thread->tags))
        run->thread.tags = thread->tags;
    if (!has_slept_on || !run->doubt)
        advance(runs, run, tick);
    run->doubt = CAUSE_NONE;
    run->flushes_until_retake = 0;
    run->retakes = has_slept_on ? run->retakes + 1 : 0;
    run->retakes_for_tags = has_slept_on ? run->retakes_for_tags : 0;
    run->tag_source_count = tag_reader_source_count(runs->stages->tags);
    run->switches = observation->sample.switches;
    run->has_stack = is_waiting;
    /* Without a snapshot, a Java thread's name may not have been found. */
    if (is_new || run->has_stack || thread->is_java)
        set_thread(run, thread);
    run->state = observation->sample.state;
    run->stack.count = 0;
    for (size_t i = 0; i < stack->count; i++)
        vector_push(&run->stack, stack->items[i]);
    if (!run->has_stack)
        advance(runs, run, tick + 1);
}

static bool awaits_retake(const struct run *run)
{
    return run->doubt && run->retakes < MOST_RETAKES;
}

/* A thread on a CPU has no snapshot yet. */
static bool intercept(void *state, struct sample_draft *draft)
{
    bool is_running = draft->observation->kind == OBSERVED_WALL_RUNNING;
    if (is_running)
        observe(state, draft->observation, &draft->thread, &draft->stack);
    return is_running;
}

/* The poller has no frame pointer to give, so a walk may need the JVM's record of the last Java
 * frame. Returns true if that was not copied with this stack, and will be with the next. */
static bool ask_for_java_thread(const struct sample_draft *draft)
{
    const struct observed_sample *sample = &draft->observation->sample;
    const struct image_stages *stages = draft->stages;
    struct hotspot *hotspot = stages->java ? stages->java->hotspot : NULL;
    uint64_t address = draft->thread.java_address;
    struct hotspot_thread_capture capture;
    if (!stages->shared->poller || !hotspot || !sample->has_user || !address ||
        !hotspot_thread_capture(hotspot, &capture) ||
        address + capture.offset == sample->snapshot.java_thread.address)
        return false;
    wall_poller_describe_thread(stages->shared->poller, stages->image->pid,
                                (pid_t)draft->thread.tid, address + capture.offset, capture.size);
    return true;
}

/* The counters of quality count walks, not the ticks that each stands for. A waiting thread's stack
 * that is `code replaced` or found no room is in doubt and not counted yet: it would stand for as
 * long as the thread sleeps, and a later copy may be named. So is one that a later copy may
 * complete. */
static bool weigh_walk(void *state, struct sample_draft *draft)
{
    (void)state;
    bool is_waiting = draft->observation->kind == OBSERVED_WALL_WAITING;
    bool may_improve = is_waiting && ask_for_java_thread(draft) && draft->walk.incomplete &&
                       !draft->observation->sample.unseen;
    enum cause cause = draft->walk.incomplete;
    draft->count =
        !may_improve && !(is_waiting && (cause == CAUSE_CODE_REPLACED || cause == CAUSE_NO_ROOM));
    return true;
}

static void retake(const struct wall_runs *runs, const struct run *run)
{
    const struct session_shared *shared = runs->stages->shared;
    if (shared->bpf)
        bpf_sampler_copy_thread_again(shared->bpf, run->thread.tid);
    else
        wall_poller_copy_thread_again(shared->poller, runs->stages->image->pid,
                                      (pid_t)run->thread.tid);
}

/* If a thread whose stack is in doubt sleeps on, its next copy takes this one's ticks. */
static void keep(void *state, struct sample_draft *draft)
{
    struct wall_runs *runs = state;
    observe(runs, draft->observation, &draft->thread, &draft->stack);
    if (draft->count)
        return;
    struct run *run = hash_map_find(&runs->by_tid, &draft->thread.tid);
    run->doubt = draft->walk.incomplete;
    if (awaits_retake(run))
        retake(runs, run);
    else if (run->doubt)
        run->flushes_until_retake = 1U << MIN(run->retakes - MOST_RETAKES, MOST_PAUSE_DOUBLINGS);
}

/* A thread that sleeps on is copied only once, and that may have been before its tags were found.
 */
static bool retake_for_tags(struct wall_runs *runs, struct run *run)
{
    bool is_wanted = run->has_stack && run->retakes_for_tags < MOST_RETAKES_FOR_TAGS &&
                     (run->tag_source_count != runs->tag_source_count ||
                      tag_reader_may_get_more(run->thread.tags));
    if (is_wanted) {
        run->retakes_for_tags++;
        retake(runs, run);
    }
    return is_wanted;
}

static uint64_t flush(void *state, uint64_t ticks_done)
{
    struct wall_runs *runs = state;
    uint64_t now_ns = clock_monotonic_ns();
    uint32_t tag_source_count = tag_reader_source_count(runs->stages->tags);
    if (now_ns - runs->flushed_ns > FLUSH_PERIOD_NS || tag_source_count != runs->tag_source_count) {
        runs->tag_source_count = tag_source_count;
        runs->flushed_ns = now_ns;
        struct run *run;
        for (size_t position = 0; (run = hash_map_next(&runs->by_tid, &position, NULL));) {
            if (!awaits_retake(run) && !retake_for_tags(runs, run))
                advance(runs, run, ticks_done);
            if (run->flushes_until_retake && --run->flushes_until_retake == 0)
                retake(runs, run);
        }
    }
    return roundup(runs->flushed_ns + FLUSH_PERIOD_NS + 1, LOOK_STEP_NS);
}

static void rename_stacks(void *state, const struct frame_namer *earlier)
{
    struct wall_runs *runs = state;
    struct run *run;
    for (size_t position = 0; (run = hash_map_next(&runs->by_tid, &position, NULL));)
        frame_namer_adopt(runs->stages->namer, earlier, &run->stack);
}

static uint64_t look_due_ns(void *state)
{
    return unmounted_looks_due_ns(&((struct wall_runs *)state)->unmounted);
}

static void look(void *state, bool is_last)
{
    (void)is_last;
    unmounted_looks_take(&((struct wall_runs *)state)->unmounted);
}

static const struct event_program programs[] = {
    {.name = "sample_wall"},
    {.name = "scan_wall", .is_not_basic = true},
    {.name = "sample_running"},
    {.name = "note_wall_wakeup", .is_not_basic = true, .is_attached_later = true},
    {.name = "begin_wall_thread"},
    {.name = "move_wall_thread", .is_only_for_cgroups = true},
    {.name = "end_wall_thread"},
    {0},
};

static const struct event_map maps[] = {
    {"wall_threads", SAMPLER_MOST_THREADS},
    {"wall_slots", SAMPLER_MOST_THREADS},
    {0},
};

static void configure(struct sampler_settings *settings, uint32_t index)
{
    settings->wall_event = index;
}

const struct event_kind wall_kinds[] = {
    {
        .name = "wall",
        .description = "Elapsed time of every thread, running or not",
        .default_interval = 50 * NS_PER_MS,
        .least_interval = NS_PER_MS,
        .option_help = "Add wall, with this interval",
        .source = {.trigger = TRIGGER_CLOCK,
                   .perf_type = PERF_TYPE_SOFTWARE,
                   .perf_config = PERF_COUNT_SW_CPU_CLOCK,
                   .trigger_program = "sample_perf_event",
                   .role = SAMPLER_ROLE_WALL,
                   .programs = programs,
                   .maps = maps,
                   .configure = configure,
                   .uses_wall_clock = true,
                   .skipped_hits = "starts, moves and ends of threads",
                   .skip_effect = "event wall may count a thread for too short or too long"},
        .hooks = {.begin = begin,
                  .end = finish,
                  .intercept = intercept,
                  .trim = weigh_walk,
                  .keep = keep,
                  .thread_gone = thread_gone,
                  .thread_unwanted = thread_unwanted,
                  .look_due_ns = look_due_ns,
                  .look = look,
                  .end_batch = flush,
                  .rename = rename_stacks},
    },
    {0},
};
