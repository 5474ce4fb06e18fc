#include "collector/events/open_waits.h"

#include "collector/events/waiter_stack.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/lock_class.h"
#include "symbolizer/profile/quality.h"

#include <sys/param.h>

#define LOOK_PERIOD_NS (250 * NS_PER_MS)
#define PIECE_NS NS_PER_SECOND
/* How long before the end of a file of --loop its waits are written. */
#define BEFORE_ROTATION_NS (100 * NS_PER_MS)
/* A JVM that is found later may have joined the targets since the recording's start. */
#define LATEST_FIRST_LOOK_NS (5 * NS_PER_SECOND)
/* How long the report of a wait's end may lag behind the look that missed the wait. */
#define LONGEST_REPORT_LAG_NS (30 * NS_PER_SECOND)

/* With thousands of threads, the period grows to this many times a look's CPU time. */
enum { PERIOD_PER_COST = 100 };

/* from_ns <= written_ns, and the thread was waiting all the time from `from_ns` to `seen_ns`. */
struct wait {
    struct hotspot_wait found;
    uint32_t tid;
    uint64_t from_ns;
    uint64_t written_ns;
    uint64_t seen_ns;
    /* The thread's context switches at `seen_ns`, or 0 if they were not read. */
    uint64_t switches;
    /* Taken once the wait is so long that its end is sure to be reported, not only sampled. */
    struct waiter_stack stack;
};

struct open_waits {
    struct image_stages *stages;
    uint32_t event;
    uint64_t long_wait_ns;
    /* 0 before the first look. */
    uint64_t looked_ns;
    uint64_t period_ns;
    bool jvm_is_gone;
    hotspot_waits found;
    /* From tid to `struct wait`: those of the last look. */
    struct hash_map current;
    /* Long waits that are over, and whose end has not been reported. */
    VECTOR(struct wait) unreported;
};

struct open_waits *open_waits_new(struct image_stages *stages, uint32_t event)
{
    const event_list *events = &stages->shared->settings->plan.events;
    struct open_waits *waits = memory_zeroed(1, sizeof(*waits));
    waits->stages = stages;
    waits->event = event;
    waits->long_wait_ns = MAX((uint64_t)AGENT_LONG_WAIT_NS, events->items[event].interval);
    waits->current = HASH_MAP_OF(uint32_t, struct wait);
    return waits;
}

static bool is_long(const struct wait *wait)
{
    return wait->stack.frames.count > 0;
}

static uint64_t within_recording(const struct open_waits *waits, uint64_t time_ns)
{
    uint64_t end_ns = waits->stages->shared->end_ns;
    return end_ns ? MIN(time_ns, end_ns) : time_ns;
}

/* Writes the wait up to `time_ns`, and `earlier_ns` that lie before its `from_ns`. */
static void write_piece(struct open_waits *waits, struct wait *wait, uint64_t time_ns,
                        uint64_t earlier_ns)
{
    const struct image_stages *stages = waits->stages;
    const struct waiter_stack *stack = &wait->stack;
    time_ns = MAX(within_recording(waits, time_ns), wait->written_ns);
    uint64_t piece_ns = time_ns - wait->written_ns + earlier_ns;
    if (!piece_ns || !is_long(wait))
        return;
    wait->written_ns = time_ns;
    if (!thread_choice_takes(stages->choice, &stack->thread, NULL))
        return;
    sample_writer_count(stages->writer,
                        stack->incomplete ? COUNTER_JAVA_INCOMPLETE : COUNTER_JAVA_WALKER, "", 1);
    sample_writer_count_shortfall(stages->writer, stack->incomplete, stack->truncated, 1);
    sample_writer_add(stages->writer, stages->namer, &stack->thread, &stack->frames,
                      (struct profile_sample){.time_ns = time_ns,
                                              .count = 1,
                                              .weight = piece_ns,
                                              .observed = piece_ns,
                                              .event = waits->event,
                                              .state = THREAD_SLEEPING});
}

/* Writes the waits that stay unreported as far as they were seen, and forgets those last seen
 * before `oldest_ns`. */
static void settle_unreported(struct open_waits *waits, uint64_t oldest_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < waits->unreported.count; i++) {
        struct wait *wait = &waits->unreported.items[i];
        write_piece(waits, wait, wait->seen_ns, 0);
        if (wait->seen_ns < oldest_ns)
            waiter_stack_free(&wait->stack);
        else
            waits->unreported.items[kept++] = *wait;
    }
    waits->unreported.count = kept;
}

/* Empties `current`. Its waits are taken to have lasted until `until_ns`, or its parks alone. */
static void retire(struct open_waits *waits, uint64_t until_ns, bool parks_alone)
{
    struct wait *wait;
    for (size_t position = 0; (wait = hash_map_next(&waits->current, &position, NULL));) {
        if (!parks_alone || !wait->found.monitor)
            wait->seen_ns = MAX(wait->seen_ns, until_ns);
        if (is_long(wait))
            vector_push(&waits->unreported, *wait);
    }
    hash_map_free(&waits->current);
}

void open_waits_free(struct open_waits *waits, const struct image_end *end)
{
    retire(waits, waits->jvm_is_gone ? end->exit_ns : 0, false);
    settle_unreported(waits, UINT64_MAX);
    vector_free(&waits->unreported);
    vector_free(&waits->found);
    free(waits);
}

/* The first time after the last look at which a file of --loop is about to end. */
static uint64_t next_file_end_ns(const struct open_waits *waits)
{
    const struct session_shared *shared = waits->stages->shared;
    uint64_t loop_ns = shared->settings->loop_ns;
    if (!loop_ns || !waits->looked_ns)
        return UINT64_MAX;
    uint64_t files = (waits->looked_ns + BEFORE_ROTATION_NS - shared->start_ns) / loop_ns;
    return shared->start_ns + (files + 1) * loop_ns - BEFORE_ROTATION_NS;
}

uint64_t open_waits_due_ns(const struct open_waits *waits)
{
    if (waits->jvm_is_gone || waits->stages->image->is_forked || !waits->stages->java->hotspot)
        return UINT64_MAX;
    return MIN(waits->looked_ns + waits->period_ns, next_file_end_ns(waits));
}

/* Since when the thread is known to have slept without a break. `last` is its wait of the last
 * look, or NULL. */
static uint64_t asleep_since_ns(const struct open_waits *waits, struct wait *wait,
                                const struct wait *last, uint64_t now_ns)
{
    const struct session_shared *shared = waits->stages->shared;
    if (shared->bpf) {
        bool was_target = !waits->looked_ns && now_ns < shared->start_ns + LATEST_FIRST_LOOK_NS;
        uint64_t start_ns = bpf_sampler_futex_start_ns(shared->bpf, wait->tid,
                                                       was_target ? shared->start_ns : now_ns);
        if (start_ns)
            return MIN(MAX(start_ns, shared->start_ns), now_ns);
    }
    /* Without BPF, or in a JVM that a signal has stopped. */
    wait->switches = thread_table_count_switches(waits->stages->threads, wait->tid);
    return last && wait->switches && last->switches == wait->switches ? last->from_ns : now_ns;
}

static bool is_same_place(const struct hotspot_wait *one, const struct hotspot_wait *other)
{
    return one->thread == other->thread && one->java_sp == other->java_sp &&
           one->monitor == other->monitor && one->class_bits == other->class_bits;
}

/* Takes the wait out of `current`, if it is there. */
static struct wait follow(struct open_waits *waits, const struct hotspot_wait *found, uint32_t tid,
                          uint64_t now_ns)
{
    struct wait wait = {.found = *found, .tid = tid};
    const struct wait *last = hash_map_find(&waits->current, &tid);
    last = last && is_same_place(&last->found, found) ? last : NULL;
    /* HotSpot wakes one of a monitor's waiters now and then, to try again. */
    bool goes_on = last && is_long(last) && found->monitor;
    wait.from_ns = wait.written_ns = goes_on ? 0 : asleep_since_ns(waits, &wait, last, now_ns);
    if (last && wait.from_ns <= last->seen_ns) {
        wait = *last;
        hash_map_remove(&waits->current, &tid);
    }
    wait.seen_ns = now_ns;
    return wait;
}

static bool is_for_lock(struct hotspot *hotspot, const struct hotspot_wait *found)
{
    return found->monitor ||
           lock_class_is_lock(hotspot_class_name(hotspot, found->class_bits) ?: "");
}

static void follow_all(struct open_waits *waits, struct hotspot *hotspot, uint64_t now_ns)
{
    const struct image_stages *stages = waits->stages;
    uint64_t end_ns = stages->shared->end_ns;
    bool file_ends = now_ns >= next_file_end_ns(waits);
    struct hash_map next = HASH_MAP_OF(uint32_t, struct wait);
    for (size_t i = 0; i < waits->found.count; i++) {
        const struct hotspot_wait *found = &waits->found.items[i];
        uint32_t tid = is_for_lock(hotspot, found)
                           ? thread_table_outer_tid(stages->threads, found->inner_tid, now_ns)
                           : 0;
        if (!tid || hash_map_find(&next, &tid))
            continue;
        struct wait *wait = hash_map_put(&next, &tid, NULL);
        *wait = follow(waits, found, tid, now_ns);
        bool is_wanted = now_ns - wait->from_ns >= waits->long_wait_ns || wait->from_ns < end_ns;
        if (is_wanted && (!is_long(wait) || wait->stack.incomplete))
            waiter_stack_take(&wait->stack, stages, found, tid, now_ns);
        if (file_ends || now_ns - wait->written_ns >= PIECE_NS)
            write_piece(waits, wait, now_ns, 0);
    }
    /* BPF has reported every long park that ended before the recording did. */
    retire(waits, stages->shared->bpf && now_ns >= end_ns ? end_ns : 0, true);
    waits->current = next;
}

void open_waits_look(struct open_waits *waits)
{
    uint64_t now_ns = waits->stages->batch_start_ns;
    if (open_waits_due_ns(waits) == UINT64_MAX)
        return;
    const struct image_stages *stages = waits->stages;
    struct hotspot *hotspot = stages->java->hotspot;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    waits->jvm_is_gone = !hotspot_list_waits(hotspot, &waits->found);
    if (waits->jvm_is_gone)
        return;
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    settle_unreported(waits, now_ns - MIN(now_ns, LONGEST_REPORT_LAG_NS));
    follow_all(waits, hotspot, now_ns);
    waits->looked_ns = now_ns;
    waits->period_ns = MAX(LOOK_PERIOD_NS, PERIOD_PER_COST * cpu_ns);
}

/* The thread has ended a wait from `start_ns` to `end_ns`, so `wait` is over. Returns whether the
 * report has been used up. */
static bool close_wait(struct open_waits *waits, struct wait *wait, uint64_t start_ns,
                       uint64_t end_ns)
{
    bool is_same = is_long(wait) && start_ns <= wait->seen_ns;
    /* The agent's own stack is the better one: it names a virtual thread. */
    bool report_has_all = wait->found.monitor && wait->written_ns == wait->from_ns &&
                          start_ns <= wait->from_ns && end_ns == within_recording(waits, end_ns);
    if (!is_same)
        write_piece(waits, wait, wait->seen_ns, 0);
    else if (!report_has_all)
        write_piece(waits, wait, end_ns, wait->from_ns - MIN(start_ns, wait->from_ns));
    waiter_stack_free(&wait->stack);
    return is_same && !report_has_all;
}

/* The two kinds are reported along different ways, so a later wait's report can overtake. */
static bool is_ended_by(const struct wait *wait, enum wait_kind kind, uint64_t end_ns)
{
    return wait->from_ns < end_ns && (wait->found.monitor ? WAIT_MONITOR : WAIT_PARK) == kind;
}

bool open_waits_end(struct open_waits *waits, uint32_t tid, enum wait_kind kind, uint64_t end_ns,
                    uint64_t waited_ns)
{
    uint64_t start_ns = end_ns - MIN(waited_ns, end_ns);
    bool is_taken = false;
    size_t kept = 0;
    for (size_t i = 0; i < waits->unreported.count; i++) {
        struct wait *wait = &waits->unreported.items[i];
        if (!is_taken && wait->tid == tid && is_ended_by(wait, kind, end_ns))
            is_taken = close_wait(waits, wait, start_ns, end_ns);
        else
            waits->unreported.items[kept++] = *wait;
    }
    waits->unreported.count = kept;
    struct wait *wait = hash_map_find(&waits->current, &tid);
    if (is_taken || !wait || !is_ended_by(wait, kind, end_ns))
        return is_taken;
    is_taken = close_wait(waits, wait, start_ns, end_ns);
    hash_map_remove(&waits->current, &tid);
    return is_taken;
}

void open_waits_rename(struct open_waits *waits, const struct frame_namer *earlier)
{
    struct frame_namer *namer = waits->stages->namer;
    struct wait *wait;
    for (size_t position = 0; (wait = hash_map_next(&waits->current, &position, NULL));)
        frame_namer_adopt(namer, earlier, &wait->stack.frames);
    for (size_t i = 0; i < waits->unreported.count; i++)
        frame_namer_adopt(namer, earlier, &waits->unreported.items[i].stack.frames);
}
