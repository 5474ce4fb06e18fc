#include "collector/pipeline/queue_set.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <sys/param.h>

#define SHORTEST_REST_NS (100 * NS_PER_MS)

/* A queue that holds less than this part of what all may hold takes room from far longer ones. */
enum { MODEST_PART = 64 };

struct queue_set {
    struct queue_context *context;
    const struct targets *targets;
    bool is_eager;
    /* From pid to `struct process_queue *`. */
    struct hash_map open;
    VECTOR(struct process_queue *) closed;
    /* The pids that a submission looks at. The other queues rest until that time or an eviction, so
     * that a step's work does not grow with the processes that do nothing. */
    struct hash_map awake;
    uint64_t rest_end_ns;
    unsigned eviction_count;
    /* A started command, until its exec. */
    uint32_t dormant_pid;
    uint64_t wall_ticks_done;
    /* Of the drain at hand. */
    uint64_t now_ns;
    bool has_shed;
    /* Of the longest queue with samples, at the last search. */
    size_t longest_bytes;
};

static struct process_queue *find_queue(const struct queue_set *set, uint32_t pid)
{
    struct process_queue **queue = hash_map_find(&set->open, &pid);
    return queue ? *queue : NULL;
}

static void keep_awake(struct queue_set *set, uint32_t pid)
{
    hash_map_put(&set->awake, &pid, NULL);
}

static void wake_all(struct queue_set *set)
{
    const void *pid;
    for (size_t position = 0; hash_map_next(&set->open, &position, &pid);)
        keep_awake(set, *(const uint32_t *)pid);
    set->rest_end_ns = UINT64_MAX;
    set->eviction_count = set->context->eviction_count;
}

static void close_queue(struct queue_set *set, struct process_queue *queue)
{
    process_queue_close(queue, set->wall_ticks_done);
    vector_push(&set->closed, queue);
}

static void remove_queue(struct queue_set *set, uint32_t pid)
{
    struct process_queue *queue = find_queue(set, pid);
    if (queue)
        close_queue(set, queue);
    hash_map_remove(&set->open, &pid);
}

static struct process_queue *add_queue(struct queue_set *set, uint32_t pid, bool is_child)
{
    struct process_queue *queue = process_queue_new(set->context, pid, is_child);
    *(struct process_queue **)hash_map_put(&set->open, &pid, NULL) = queue;
    keep_awake(set, pid);
    return queue;
}

struct queue_set *queue_set_new(struct queue_context *context, bool is_eager)
{
    const struct targets *targets = &context->shared->settings->plan.targets;
    struct queue_set *set = memory_zeroed(1, sizeof(*set));
    set->context = context;
    set->targets = targets;
    set->is_eager = is_eager;
    set->open = HASH_MAP_OF(uint32_t, struct process_queue *);
    set->awake = HASH_MAP_OF(uint32_t, bool);
    pid_list pids = {0};
    if (targets->kind == TARGET_COMMAND)
        set->dormant_pid = (uint32_t)targets->pids.items[0];
    else if (is_eager || targets->kind == TARGET_PIDS)
        targets_list(targets, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        if (!find_queue(set, (uint32_t)pids.items[i]))
            add_queue(set, (uint32_t)pids.items[i], false);
    }
    vector_free(&pids);
    return set;
}

void queue_set_free(struct queue_set *set)
{
    if (!set)
        return;
    hash_map_free(&set->open);
    vector_free(&set->closed);
    hash_map_free(&set->awake);
    free(set);
}

static void shed_if_slow(const struct queue_set *set, struct process_queue *queue)
{
    if (process_queue_is_slow(queue, set->now_ns))
        process_queue_shed(queue, SHED_WAITING_STACKS_TOO);
}

static void shed_slow_queues(struct queue_set *set)
{
    if (set->has_shed)
        return;
    set->has_shed = true;
    struct process_queue **queue;
    for (size_t position = 0; (queue = hash_map_next(&set->open, &position, NULL));)
        shed_if_slow(set, *queue);
    for (size_t i = 0; i < set->closed.count; i++)
        shed_if_slow(set, set->closed.items[i]);
}

static struct process_queue *longer_of(struct process_queue *one, struct process_queue *other)
{
    return process_queue_may_hold_samples(other) &&
                   process_queue_bytes(other) > process_queue_bytes(one)
               ? other
               : one;
}

/* Of the queues that have samples to shed, unless `rival` is longer. */
static struct process_queue *find_longest(const struct queue_set *set, struct process_queue *rival)
{
    struct process_queue *longest = rival, **queue;
    for (size_t position = 0; (queue = hash_map_next(&set->open, &position, NULL));)
        longest = longer_of(longest, *queue);
    for (size_t i = 0; i < set->closed.count; i++)
        longest = longer_of(longest, set->closed.items[i]);
    return longest;
}

/* Many processes that hang at once fill the queues before any of them is known to be slow. */
static void shed_longer_queues(struct queue_set *set, struct process_queue *queue,
                               size_t wanted_bytes)
{
    while (!process_queue_has_room(queue) && set->longest_bytes > 2 * wanted_bytes) {
        struct process_queue *longest = find_longest(set, queue);
        set->longest_bytes = process_queue_bytes(longest);
        if (set->longest_bytes > 2 * wanted_bytes)
            process_queue_shed(longest, SHED_SAMPLES);
    }
}

/* A process that keeps moving loses no sample to those that hang. */
static void add(struct queue_set *set, struct process_queue *queue, struct observation *observation)
{
    const struct queue_context *context = set->context;
    if (context->queued_bytes > context->most_bytes_of_all / 2 && !process_queue_has_room(queue) &&
        !process_queue_is_slow(queue, set->now_ns)) {
        shed_slow_queues(set);
        size_t wanted_bytes = process_queue_bytes(queue) + observation->size;
        if (observation->kind <= OBSERVED_WALL_RUNNING &&
            wanted_bytes < context->most_bytes_of_all / MODEST_PART)
            shed_longer_queues(set, queue, wanted_bytes);
    }
    process_queue_add(queue, observation);
}

static bool can_follow_more(struct queue_set *set)
{
    if (process_queues_are_overrun(set->context))
        shed_slow_queues(set);
    if (!process_queues_are_overrun(set->context))
        return true;
    recorder_note(set->context->shared->recorder, true,
                  "processes started faster than the collector could follow them; some short-lived "
                  "ones lack names, or are counted as lost");
    return false;
}

/* Whether a process that has no queue gets one for this observation. What else it has mapped is
 * read from /proc when it is first sampled. */
static bool starts_queue(const struct queue_set *set, const struct observation *observation)
{
    /* Only BPF filters by target. */
    if (observation->kind <= OBSERVED_LOSS)
        return set->context->shared->bpf || set->targets->kind != TARGET_PIDS || !observation->pid;
    return !set->targets->pids.count && (observation->kind == OBSERVED_EXEC ||
                                         (observation->kind == OBSERVED_MAP && set->is_eager));
}

static void route_fork(struct queue_set *set, struct observation *observation)
{
    uint32_t parent_pid = observation->fork.parent_pid;
    struct process_queue *parent = find_queue(set, parent_pid);
    bool is_wanted =
        set->targets->kind != TARGET_PIDS && (parent || (parent_pid && !set->targets->pids.count));
    if (is_wanted)
        remove_queue(set, observation->pid);
    if (!is_wanted || !can_follow_more(set)) {
        free(observation);
        return;
    }
    observation->fork.child = add_queue(set, observation->pid, true);
    keep_awake(set, parent_pid);
    add(set, parent ?: add_queue(set, parent_pid, false), observation);
}

static void route_gap(struct queue_set *set, struct observation *observation)
{
    struct process_queue **queue;
    for (size_t position = 0; (queue = hash_map_next(&set->open, &position, NULL));)
        process_queue_add(*queue, observation_new(OBSERVED_GAP, observation->time_ns, 0, 0, 0));
    wake_all(set);
    recorder_note(set->context->shared->recorder, true,
                  "the kernel dropped news of processes and their libraries; some short-lived ones "
                  "may lack names");
    free(observation);
}

/* The samples of a process that cannot be followed are lost, and counted under pid 0. The wall
 * clock tells of a sleeping thread only once, so its process is followed in any case. */
static struct process_queue *start_queue(struct queue_set *set, struct observation **observation)
{
    const struct observation *given = *observation;
    if (given->kind == OBSERVED_WALL_WAITING || can_follow_more(set))
        return add_queue(set, given->pid, false);
    if (given->kind != OBSERVED_SAMPLE && given->kind != OBSERVED_LOSS)
        return NULL;
    struct observation *loss =
        observation_new_loss(given->time_ns, 0, 0, given->sample.event, given->sample.count,
                             given->sample.weight, set->context->loss_cause);
    free(*observation);
    *observation = loss;
    return find_queue(set, 0) ?: add_queue(set, 0, false);
}

static void route(struct queue_set *set, struct observation *observation)
{
    if (observation->kind == OBSERVED_FORK) {
        route_fork(set, observation);
        return;
    }
    if (observation->kind == OBSERVED_GAP && !observation->pid) {
        route_gap(set, observation);
        return;
    }
    struct process_queue *queue = find_queue(set, observation->pid);
    bool is_dormant = set->dormant_pid && observation->pid == set->dormant_pid;
    if (is_dormant && observation->kind == OBSERVED_EXEC)
        set->dormant_pid = 0;
    if (!queue && (is_dormant ? !set->dormant_pid : starts_queue(set, observation)))
        queue = start_queue(set, &observation);
    if (queue) {
        keep_awake(set, observation->pid);
        add(set, queue, observation);
    } else {
        free(observation);
    }
}

size_t queue_set_watch_closed(struct queue_set *set, uint64_t now_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->closed.count; i++) {
        struct process_queue *queue = set->closed.items[i];
        if (process_queue_is_finished(queue)) {
            process_queue_free(queue);
        } else {
            process_queue_watch(queue, now_ns);
            set->closed.items[kept++] = queue;
        }
    }
    return set->closed.count = kept;
}

void queue_set_route(struct queue_set *set, const observation_list *observations)
{
    set->now_ns = clock_monotonic_ns();
    set->has_shed = false;
    set->longest_bytes = SIZE_MAX;
    for (size_t i = 0; i < observations->count; i++)
        route(set, observations->items[i]);
}

/* Returns when it is due, if it stays awake. */
static uint64_t submit(struct queue_set *set, uint32_t pid, uint64_t horizon_ns)
{
    struct process_queue *queue = find_queue(set, pid);
    if (!queue)
        return UINT64_MAX;
    uint64_t due_ns = process_queue_due_ns(queue);
    if (!process_queue_submit(queue, horizon_ns, set->wall_ticks_done)) {
        remove_queue(set, pid);
        return UINT64_MAX;
    }
    process_queue_watch(queue, set->now_ns);
    uint64_t rest_end_ns = process_queue_is_idle(queue) ? process_queue_due_ns(queue) : 0;
    if (rest_end_ns > horizon_ns + SHORTEST_REST_NS) {
        set->rest_end_ns = MIN(set->rest_end_ns, rest_end_ns);
        return UINT64_MAX;
    }
    keep_awake(set, pid);
    return due_ns;
}

uint64_t queue_set_submit(struct queue_set *set, uint64_t horizon_ns, uint64_t wall_ticks_done)
{
    set->wall_ticks_done = wall_ticks_done;
    if (set->rest_end_ns <= horizon_ns || set->eviction_count != set->context->eviction_count)
        wake_all(set);
    struct hash_map awake = set->awake;
    set->awake = HASH_MAP_OF(uint32_t, bool);
    uint64_t due_ns = UINT64_MAX;
    const void *pid;
    for (size_t position = 0; hash_map_next(&awake, &position, &pid);) {
        uint64_t own_due_ns = submit(set, *(const uint32_t *)pid, horizon_ns);
        due_ns = MIN(due_ns, own_due_ns);
    }
    hash_map_free(&awake);
    queue_set_watch_closed(set, set->now_ns);
    return MIN(due_ns, set->rest_end_ns);
}

void queue_set_close(struct queue_set *set, uint64_t wall_ticks_done)
{
    set->wall_ticks_done = wall_ticks_done;
    struct process_queue **queue;
    for (size_t position = 0; (queue = hash_map_next(&set->open, &position, NULL));)
        close_queue(set, *queue);
    hash_map_free(&set->open);
}

void queue_set_abandon(struct queue_set *set, uint64_t now_ns)
{
    for (size_t i = 0; i < set->closed.count; i++)
        process_queue_abandon(set->closed.items[i], now_ns);
}
