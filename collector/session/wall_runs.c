#include "collector/session/wall_runs.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/causes.h"
#include "symbolizer/profile/quality.h"

#define NO_CPU_SAMPLE "left the CPU unsampled"

/* In one sleep. Each costs a pass over all threads, and may get only one frame further. */
enum { MOST_RETAKES = 32 };

struct run {
    /* Owns its name. */
    struct sampled_thread thread;
    bool has_stack;
    enum thread_state state;
    named_stack stack;
    uint64_t switches;
    uint32_t retakes;
    /* The stack is in doubt, and no tick has been logged with it. */
    bool is_provisional;
    /* The first tick that has not been accounted for. */
    uint64_t next_tick;
    uint64_t owed_ticks;
    uint64_t last_owed_tick;
};

struct wall_runs {
    struct session_shared *shared;
    struct image_log *log;
    struct frame_namer *const *namer;
    struct thread_choice *choice;
    uint32_t event;
    uint64_t interval_ns;
    struct hash_map by_tid;
};

struct wall_runs *wall_runs_new(struct session_shared *shared, struct image_log *log,
                                struct frame_namer *const *namer, struct thread_choice *choice)
{
    const event_list *events = &shared->settings->plan.events;
    uint32_t event = (uint32_t)event_list_find(events, EVENT_WALL);
    struct wall_runs *runs = memory_zeroed(1, sizeof(*runs));
    *runs = (struct wall_runs){shared,
                               log,
                               namer,
                               choice,
                               event,
                               events->items[event].interval,
                               HASH_MAP_OF(uint32_t, struct run)};
    return runs;
}

static void log_ticks(struct wall_runs *runs, const struct run *run, const named_stack *stack,
                      enum thread_state state, uint64_t first_tick, uint64_t count)
{
    struct profile_sample sample = {.time_ns = runs->shared->wall_start_ns +
                                               first_tick * runs->interval_ns,
                                    .span_ns = (count - 1) * runs->interval_ns,
                                    .count = (double)count,
                                    .weight = count * runs->interval_ns,
                                    .event = runs->event,
                                    .state = state};
    image_log_add(runs->log, *runs->namer, &run->thread, stack, sample);
}

/* Accounts for the ticks before `tick` by the thread's last state. */
static void advance(struct wall_runs *runs, struct run *run, uint64_t tick)
{
    if (tick <= run->next_tick)
        return;
    if (run->is_provisional) {
        image_log_count(runs->log, COUNTER_INCOMPLETE_PREFIX, CAUSE_CODE_REPLACED, 1);
        image_log_count(runs->log, COUNTER_JAVA_INCOMPLETE, "", 1);
        run->is_provisional = false;
    }
    if (run->has_stack) {
        log_ticks(runs, run, &run->stack, run->state, run->next_tick, tick - run->next_tick);
    } else {
        run->owed_ticks += tick - run->next_tick;
        run->last_owed_tick = tick - 1;
    }
    run->next_tick = tick;
}

static void pay(struct wall_runs *runs, struct run *run, const named_stack *stack)
{
    if (run->owed_ticks)
        log_ticks(runs, run, stack, THREAD_RUNNING, run->last_owed_tick + 1 - run->owed_ticks,
                  run->owed_ticks);
    run->owed_ticks = 0;
}

static void end_run(struct wall_runs *runs, struct run *run, uint64_t tick)
{
    advance(runs, run, tick);
    /* A thread that was only ever seen running has not been held against the user's choice. */
    if (run->owed_ticks && thread_choice_may_take(runs->choice, &run->thread)) {
        run->stack.count = 0;
        frame_namer_add_walk(*runs->namer, &(struct walked_stack){.incomplete = NO_CPU_SAMPLE}, 0,
                             &run->stack);
        image_log_count(runs->log, COUNTER_INCOMPLETE_PREFIX, NO_CPU_SAMPLE, run->owed_ticks);
        pay(runs, run, &run->stack);
    }
    free((char *)run->thread.name);
    vector_free(&run->stack);
}

void wall_runs_free(struct wall_runs *runs, uint64_t ticks_done)
{
    if (!runs)
        return;
    struct run *run;
    for (size_t position = 0; (run = hash_map_next(&runs->by_tid, &position, NULL));)
        end_run(runs, run, ticks_done);
    hash_map_free(&runs->by_tid);
    free(runs);
}

void wall_runs_end_thread(struct wall_runs *runs, uint32_t tid, uint64_t tick)
{
    struct run *run = hash_map_find(&runs->by_tid, &tid);
    if (run)
        end_run(runs, run, tick);
    hash_map_remove(&runs->by_tid, &tid);
}

void wall_runs_drop_thread(struct wall_runs *runs, uint32_t tid, uint64_t tick)
{
    struct run *run = hash_map_find(&runs->by_tid, &tid);
    if (run) {
        advance(runs, run, tick);
        run->owed_ticks = 0;
    }
    wall_runs_end_thread(runs, tid, 0);
}

static void set_thread(struct run *run, const struct sampled_thread *thread)
{
    free((char *)run->thread.name);
    run->thread = *thread;
    run->thread.name = memory_copy_text(thread->name);
}

void wall_runs_observe(struct wall_runs *runs, const struct observation *observation,
                       const struct sampled_thread *thread, const named_stack *stack)
{
    uint64_t tick = observation->sample.tick;
    bool is_new = false;
    struct run *run = observation->kind == OBSERVED_SAMPLE
                          ? hash_map_find(&runs->by_tid, &thread->tid)
                          : hash_map_put(&runs->by_tid, &thread->tid, &is_new);
    if (observation->kind == OBSERVED_SAMPLE) {
        if (run) {
            set_thread(run, thread);
            pay(runs, run, stack);
        }
        return;
    }
    if (is_new)
        run->next_tick = tick;
    bool is_waiting = observation->kind == OBSERVED_WALL_WAITING;
    bool has_slept_on = is_waiting && run->has_stack && run->state == observation->sample.state &&
                        run->switches == observation->sample.switches;
    if (!has_slept_on || !run->is_provisional)
        advance(runs, run, tick);
    run->is_provisional = false;
    run->retakes = has_slept_on ? run->retakes + 1 : 0;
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
    return run->is_provisional && run->retakes < MOST_RETAKES;
}

bool wall_runs_doubt(struct wall_runs *runs, uint32_t tid)
{
    struct run *run = hash_map_find(&runs->by_tid, &tid);
    run->is_provisional = true;
    return awaits_retake(run);
}

void wall_runs_flush(struct wall_runs *runs, uint64_t ticks_done)
{
    struct run *run;
    for (size_t position = 0; (run = hash_map_next(&runs->by_tid, &position, NULL));) {
        if (!awaits_retake(run))
            advance(runs, run, ticks_done);
    }
}

void wall_runs_rename(struct wall_runs *runs, const struct frame_namer *earlier)
{
    struct run *run;
    for (size_t position = 0; (run = hash_map_next(&runs->by_tid, &position, NULL));)
        frame_namer_adopt(*runs->namer, earlier, &run->stack);
}
