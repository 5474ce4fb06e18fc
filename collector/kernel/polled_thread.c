#include "collector/kernel/polled_thread.h"

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"

#include <errno.h>
#include <sys/param.h>

uint64_t poll_round_now_ns(const struct poll_round *round)
{
    return clock_monotonic_ns() - (uint64_t)round->clock_offset_ns;
}

static struct observation *new_observation(const struct polled_thread *thread,
                                           const struct poll_round *round,
                                           enum observation_kind kind, size_t data_bytes)
{
    return observation_new(kind, poll_round_now_ns(round), (uint32_t)thread->peek.pid,
                           (uint32_t)thread->peek.tid, data_bytes);
}

/* Observations are sorted by time, which must keep those of one thread in order. */
static void send(struct polled_thread *thread, struct poll_round *round,
                 struct observation *observation, enum thread_state state)
{
    thread->observed_ns = observation->time_ns = MAX(observation->time_ns, thread->observed_ns + 1);
    thread->is_announced = observation->kind != OBSERVED_WALL_GONE;
    observation->sample.event = round->event;
    observation->sample.tick = round->tick;
    observation->sample.state = state;
    vector_push(&round->observations, observation);
}

/* An earlier stack pointer still tells which Java thread it is. */
static struct observation *new_unseen(const struct polled_thread *thread,
                                      const struct poll_round *round, enum observation_kind kind,
                                      enum cause cause)
{
    struct observation *observation = new_observation(thread, round, kind, 0);
    observation->sample.unseen = cause;
    observation->sample.snapshot.registers = thread->registers;
    observation->sample.has_user = thread->registers.value[REGISTER_SP] != 0;
    return observation;
}

/* A thread that the poller itself has pushed off a CPU starts again as the pass ends. */
static enum thread_state state_at_shot(const struct polled_thread *thread,
                                       const struct poll_round *round, uint64_t started_ns)
{
    bool was_displaced = thread->shot_tick == round->ended_tick &&
                         started_ns <= round->ended_ns + PERF_SHOT_DELAY_NS;
    return thread->was_on_cpu || was_displaced ? THREAD_RUNNING : THREAD_RUNNABLE;
}

static void collect_shot(struct polled_thread *thread, struct poll_round *round, bool is_last)
{
    if (!thread->shot)
        return;
    struct perf_shot_result result = perf_shot_look(thread->shot);
    if (!result.sample && !result.has_missed && !is_last)
        return;
    struct observation *sample =
        result.sample
            ?: new_unseen(thread, round, OBSERVED_SAMPLE,
                          result.has_missed ? CAUSE_IN_KERNEL : CAUSE_LEFT_CPU_UNSAMPLED);
    if (sample->sample.has_user)
        thread->registers = sample->sample.snapshot.registers;
    send(thread, round, sample, state_at_shot(thread, round, sample->time_ns - result.ran_ns));
    perf_shot_free(thread->shot);
    thread->shot = NULL;
    round->shot_count--;
}

void polled_thread_collect(struct polled_thread *thread, struct poll_round *round)
{
    collect_shot(thread, round, false);
}

void polled_thread_settle(struct polled_thread *thread, struct poll_round *round)
{
    collect_shot(thread, round, true);
}

static bool has_run(struct polled_thread *thread, struct thread_turns since)
{
    struct thread_turns now;
    return thread_peek_turns(&thread->peek, &now) || now.count != since.count;
}

/* Returns why there will be no stack, or CAUSE_NONE. */
static enum cause aim_shot(struct polled_thread *thread, const struct polled_memory *memory,
                           struct poll_round *round)
{
    if (!round->has_perf_events)
        return CAUSE_RUNNING;
    int result = perf_shot_open((uint32_t)thread->peek.pid, (uint32_t)thread->peek.tid,
                                round->sees_kernel, &thread->shot);
    if (result == -ESRCH)
        return CAUSE_LEFT_CPU_UNSAMPLED;
    if (result) {
        round->shot_failure = result;
        return CAUSE_RUNNING;
    }
    round->shot_count++;
    thread->shot_tick = round->tick;
    struct perf_shot_result first = perf_shot_look(thread->shot);
    free(first.sample);
    struct registers asleep;
    thread->was_on_cpu = first.ran_ns > 0 ||
                         (!memory->is_untraceable && !thread_peek_position(&thread->peek, &asleep));
    return CAUSE_NONE;
}

/* A thread that still waits for a CPU keeps its shot, whose stack then serves for each tick. */
static void observe_running(struct polled_thread *thread, const struct polled_memory *memory,
                            struct poll_round *round)
{
    struct observation *running = new_observation(thread, round, OBSERVED_WALL_RUNNING, 0);
    collect_shot(thread, round, false);
    send(thread, round, running, THREAD_RUNNING);
    thread->is_settled = false;
    enum cause cause = thread->shot ? CAUSE_NONE : aim_shot(thread, memory, round);
    if (cause)
        send(thread, round, new_unseen(thread, round, OBSERVED_SAMPLE, cause), THREAD_RUNNING);
}

static void list_mappings(pid_t pid, struct polled_memory *memory, uint64_t tick)
{
    struct buffer text = {0};
    proc_read(pid, "maps", &text);
    buffer_text(&text);
    memory->mappings.count = 0;
    maps_list((char *)text.items, &memory->mappings);
    memory->listed_tick = tick + 1;
    buffer_free(&text);
}

static bool holds(struct stack_mapping stack, uint64_t sp)
{
    return sp >= stack.start && sp < stack.end;
}

/* The mappings are listed once in a pass, and again for a thread that is younger than that. */
static void find_stack(struct polled_thread *thread, struct polled_memory *memory, uint64_t tick)
{
    uint64_t sp = thread->registers.value[REGISTER_SP];
    if (!holds(thread->stack, sp) && memory->listed_tick == tick + 1)
        thread->stack = thread_peek_find_stack(&memory->mappings, sp);
    if (holds(thread->stack, sp))
        return;
    list_mappings(thread->peek.pid, memory, tick);
    thread->stack = thread_peek_find_stack(&memory->mappings, sp);
}

static int copy(const struct polled_thread *thread, uint64_t address, uint8_t *bytes, size_t size,
                struct memory_copy *out)
{
    /* A mapping can hold several stacks, with guard pages between them. */
    ssize_t got = size ? thread_peek_memory(&thread->peek, address, bytes, size) : -EFAULT;
    if (got < 0)
        return (int)got;
    *out = (struct memory_copy){address, bytes, (size_t)got};
    return 0;
}

static struct observation *copy_stack(struct polled_thread *thread, struct polled_memory *memory,
                                      const struct poll_round *round)
{
    uint64_t sp = thread->registers.value[REGISTER_SP];
    if (!sp)
        return new_observation(thread, round, OBSERVED_WALL_WAITING, 0);
    find_stack(thread, memory, round->tick);
    uint64_t start = MAX(sp - CPU_RED_ZONE_BYTES, thread->stack.start);
    uint64_t whole_bytes = thread->stack.end ? thread->stack.end - start : 0;
    size_t size = snapshot_stack_bytes_to_copy(whole_bytes);
    struct observation *observation =
        new_observation(thread, round, OBSERVED_WALL_WAITING, size + thread->java_bytes);
    struct snapshot *snapshot = &observation->sample.snapshot;
    uint8_t *data = (uint8_t *)observation->data;
    observation->sample.has_user = true;
    snapshot->registers = thread->registers;
    int result = copy(thread, start, data, size, &snapshot->stack);
    snapshot->stack_cut = !result && size < whole_bytes;
    copy(thread, thread->java_address, data + size, thread->java_bytes, &snapshot->java_thread);
    if (result) {
        thread->stack = (struct stack_mapping){0};
        observation->sample.unseen =
            file_is_shortage(result) ? CAUSE_OUT_OF_DESCRIPTORS : CAUSE_STACK_NOT_COPIED;
    }
    return observation;
}

static void send_waiting(struct polled_thread *thread, struct poll_round *round,
                         struct observation *observation, struct thread_turns turns,
                         enum thread_state state)
{
    observation->sample.switches = turns.count;
    send(thread, round, observation, state);
    thread->turns = turns;
    thread->state = state;
    thread->is_settled = observation->sample.unseen != CAUSE_OUT_OF_DESCRIPTORS;
}

/* The thread is off its CPU, and stands where `thread->registers` say. */
static void observe_waiting(struct polled_thread *thread, struct polled_memory *memory,
                            struct poll_round *round, struct thread_turns turns,
                            enum thread_state state)
{
    struct observation *observation = copy_stack(thread, memory, round);
    struct registers again;
    if ((turns.counts_arrivals || !thread_peek_position(&thread->peek, &again)) &&
        !has_run(thread, turns)) {
        send_waiting(thread, round, observation, turns, state);
        return;
    }
    free(observation);
    if (state != THREAD_SLEEPING) {
        observe_running(thread, memory, round);
        return;
    }
    /* The code that it runs next is not to blame for its sleep. */
    send(thread, round, new_unseen(thread, round, OBSERVED_WALL_WAITING, CAUSE_WOKE_UP), state);
    thread->is_settled = false;
}

static bool holds_still(const struct polled_thread *thread, struct thread_turns turns)
{
    return thread->is_settled && thread->turns.count == turns.count;
}

/* `refusal` is why /proc gave no stack pointer, or 0 if it gave zero. */
static void observe_by_state(struct polled_thread *thread, struct polled_memory *memory,
                             struct poll_round *round, struct thread_turns turns, int refusal)
{
    struct thread_stat stat;
    int result = thread_peek_stat(&thread->peek, &stat);
    if (result == -ESRCH || stat.state == 'Z' || stat.state == 'X') {
        polled_thread_end(thread, round);
        thread->is_ignored = true;
        return;
    }
    /* The files of a thread that is exiting belong to root. */
    if (refusal == -EACCES && stat.has_memory) {
        memory->is_untraceable = true;
        round->untraceable_pid = thread->peek.pid;
    }
    if (stat.state == 'R') {
        observe_running(thread, memory, round);
    } else if (!holds_still(thread, turns)) {
        enum cause cause = file_is_shortage(refusal) ? CAUSE_OUT_OF_DESCRIPTORS
                           : stat.has_memory         ? CAUSE_NOT_TRACEABLE
                                                     : CAUSE_NO_STACK;
        collect_shot(thread, round, true);
        send_waiting(thread, round, new_unseen(thread, round, OBSERVED_WALL_WAITING, cause), turns,
                     result ? THREAD_STATE_UNKNOWN : THREAD_SLEEPING);
    }
}

bool polled_thread_look(struct polled_thread *thread, struct polled_memory *memory,
                        struct poll_round *round)
{
    struct thread_turns turns;
    int result = thread_peek_turns(&thread->peek, &turns);
    if (result == -ESRCH || thread->is_ignored)
        return result != -ESRCH;
    struct registers registers = {0};
    if (!result)
        result = memory->is_untraceable ? -EACCES : thread_peek_position(&thread->peek, &registers);
    bool is_still = holds_still(thread, turns);
    if (result == -EBUSY) {
        /* It has been woken, and has not had a CPU since. */
        if (!is_still || !turns.counts_arrivals || !thread->stack.end)
            observe_running(thread, memory, round);
        else if (thread->state != THREAD_RUNNABLE)
            observe_waiting(thread, memory, round, turns, THREAD_RUNNABLE);
    } else if (result || !registers.value[REGISTER_SP]) {
        observe_by_state(thread, memory, round, turns, result);
    } else if (!is_still) {
        collect_shot(thread, round, true);
        thread->registers = registers;
        observe_waiting(thread, memory, round, turns, THREAD_SLEEPING);
    }
    return true;
}

void polled_thread_end(struct polled_thread *thread, struct poll_round *round)
{
    collect_shot(thread, round, true);
    if (thread->is_announced)
        send(thread, round, new_observation(thread, round, OBSERVED_WALL_GONE, 0),
             THREAD_STATE_UNKNOWN);
    thread_peek_close(&thread->peek);
}
