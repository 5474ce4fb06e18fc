#include "collector/pipeline/process_queue.h"

#include "collector/pipeline/process_tracker.h"
#include "collector/pipeline/tick_ledger.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <pthread.h>
#include <sys/eventfd.h>

/* By how long a worker has been at one step. */
#define SLOW_NS (250 * NS_PER_MS)
#define STUCK_NS NS_PER_SECOND
#define HUNG_NS (10 * NS_PER_SECOND)

#define CAUSE_HANG "target hangs"

enum {
    /* Forks, execs and mappings cannot be made up for once a process is gone. So they may exceed
     * the queues' limit by this much in all, and a queue this short always takes them. */
    LIFECYCLE_BYTES = 1 << 20,
    SHORT_QUEUE_BYTES = 64 << 10,
};

struct process_queue {
    struct job job;
    struct queue_context *context;
    uint32_t pid;
    atomic_size_t queued_bytes;
    atomic_uint_fast64_t due_ns;
    /* When the process was found to be gone, or 0. */
    atomic_uint_fast64_t gone_ns;
    /* When its worker began the step that it is at, or 0 without a worker. */
    atomic_uint_fast64_t step_ns;
    atomic_uint waiting_forks;
    atomic_bool is_finished;
    atomic_bool is_abandoned;
    struct tick_ledger ticks;

    /* The draining thread's. */
    struct observation_chain added;
    struct queue_overflow overflow;
    bool has_unshed_samples;
    /* Of the latest exec or exit, or 0. */
    uint64_t image_end_ns;
    uint64_t reported_ns;
    unsigned submitted_evictions;
    /* The kernel's name for its first thread, or else for any. */
    char name[SAMPLER_NAME_BYTES];

    pthread_mutex_t lock;
    struct observation_chain submitted;
    /* What was submitted when the worker came. It takes one at a time, so that the rest can be shed
     * if it gets stuck. */
    struct observation_chain batch;
    struct observation *at_hand;
    uint64_t wall_ticks_done;
    /* By then, of all its threads together. */
    uint64_t due_ticks;
    /* A worker has it or will get it; or its parent's worker will pass it on. */
    bool is_taken;
    bool is_closed;

    /* The worker's. */
    struct process_tracker *tracker;
    unsigned done_evictions;
    /* For a child whose parent's worker is stuck: when it was forked, and the processes whose
     * mappings may still be those of then. 0 stands for none. */
    uint64_t orphaned_fork_ns;
    uint32_t mapping_sources[2];
};

static void run(struct job *job);

struct process_queue *process_queue_new(struct queue_context *context, uint32_t pid, bool is_child)
{
    struct process_queue *queue = memory_zeroed(1, sizeof(*queue));
    queue->job.run = run;
    queue->context = context;
    queue->pid = pid;
    queue->overflow = QUEUE_OVERFLOW_EMPTY;
    queue->submitted_evictions = queue->done_evictions = context->eviction_count;
    queue->is_taken = is_child;
    tick_ledger_begin(&queue->ticks, &context->shared->settings->plan);
    queue->tracker = process_tracker_new(context->shared, pid, &queue->ticks);
    pthread_mutex_init(&queue->lock, NULL);
    return queue;
}

void process_queue_free(struct process_queue *queue)
{
    tick_ledger_free(&queue->ticks);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

static void account(struct process_queue *queue, ptrdiff_t bytes)
{
    queue->queued_bytes += (size_t)bytes;
    queue->context->queued_bytes += (size_t)bytes;
}

static void append(struct process_queue *queue, struct observation *observation)
{
    account(queue, (ptrdiff_t)observation->size);
    queue->has_unshed_samples |= observation->kind == OBSERVED_SAMPLE;
    queue->waiting_forks += observation->kind == OBSERVED_FORK;
    observation_chain_add(&queue->added, observation);
}

static void discard(struct process_queue *queue, struct observation *observation)
{
    if (!observation)
        return;
    account(queue, -(ptrdiff_t)observation->size);
    if (observation->kind == OBSERVED_FORK)
        queue->waiting_forks--;
    free(observation);
}

bool process_queues_are_overrun(const struct queue_context *context)
{
    size_t most_bytes = context->most_bytes_of_all;
    return context->queued_bytes > most_bytes + most_bytes / 8 + LIFECYCLE_BYTES;
}

size_t process_queue_bytes(const struct process_queue *queue)
{
    return queue->queued_bytes;
}

bool process_queue_may_hold_samples(const struct process_queue *queue)
{
    return queue->has_unshed_samples;
}

/* A queue may hold twice what is still free. So long queues never take all from short ones. */
bool process_queue_has_room(const struct process_queue *queue)
{
    const struct queue_context *context = queue->context;
    size_t bytes = queue->queued_bytes;
    return bytes < context->most_bytes_of_one &&
           context->queued_bytes + bytes / 2 < context->most_bytes_of_all;
}

static void append_all(struct process_queue *queue, struct observation_chain chain)
{
    for (struct observation *each; (each = observation_chain_take(&chain));)
        append(queue, each);
}

static void end_overflow(struct process_queue *queue)
{
    if (queue->overflow.is_in_use)
        append_all(queue, queue_overflow_end(&queue->overflow));
}

void process_queue_add(struct process_queue *queue, struct observation *observation)
{
    enum observation_kind kind = observation->kind;
    if (kind == OBSERVED_EXEC || kind == OBSERVED_EXIT)
        queue->image_end_ns = observation->time_ns;
    if (kind == OBSERVED_FORK || kind == OBSERVED_EXEC || kind == OBSERVED_MAP)
        queue->context->novelty_ns = clock_monotonic_ns();
    if (*observation->name && (!*queue->name || observation->tid == queue->pid))
        memcpy(queue->name, observation->name, sizeof(queue->name) - 1);

    tick_ledger_observe(&queue->ticks, observation);

    bool is_favoured = kind == OBSERVED_MAP && queue->queued_bytes < SHORT_QUEUE_BYTES &&
                       !process_queues_are_overrun(queue->context);
    if (process_queue_has_room(queue) || kind == OBSERVED_EXEC) {
        end_overflow(queue);
    } else if (!is_favoured) {
        queue->context->has_overflowed |= kind == OBSERVED_SAMPLE;
        append_all(queue,
                   queue_overflow_add(&queue->overflow, observation, queue->context->loss_cause));
        return;
    }
    append(queue, observation);
}

static bool has_stood_still(const struct process_queue *queue, uint64_t now_ns, uint64_t length_ns)
{
    uint64_t step_ns = queue->step_ns;
    return step_ns && now_ns > step_ns + length_ns;
}

static void hand_over(struct process_queue *queue, uint64_t wall_ticks_done, bool closes)
{
    /* An empty queue takes its losses even while the budget leaves no room for samples. */
    if (closes || process_queue_has_room(queue) || !queue->queued_bytes)
        end_overflow(queue);
    queue->submitted_evictions = queue->context->eviction_count;
    pthread_mutex_lock(&queue->lock);
    observation_chain_join(&queue->submitted, &queue->added);
    queue->wall_ticks_done = wall_ticks_done;
    queue->due_ticks = tick_ledger_due(&queue->ticks, wall_ticks_done);
    queue->is_closed = closes;
    bool was_taken = queue->is_taken;
    queue->is_taken = true;
    pthread_mutex_unlock(&queue->lock);
    if (!was_taken)
        workers_queue(queue->context->workers, &queue->job);
}

bool process_queue_submit(struct process_queue *queue, uint64_t horizon_ns,
                          uint64_t wall_ticks_done)
{
    uint64_t gone_ns = queue->gone_ns;
    if (gone_ns && gone_ns < horizon_ns)
        return false;
    if (queue->added.first || queue->overflow.is_in_use || queue->due_ns <= horizon_ns ||
        queue->submitted_evictions != queue->context->eviction_count)
        hand_over(queue, wall_ticks_done, false);
    return true;
}

bool process_queue_is_idle(struct process_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool is_taken = queue->is_taken;
    pthread_mutex_unlock(&queue->lock);
    return !is_taken && !queue->added.first;
}

uint64_t process_queue_due_ns(const struct process_queue *queue)
{
    return queue->gone_ns || queue->overflow.is_in_use ? 0 : queue->due_ns;
}

void process_queue_close(struct process_queue *queue, uint64_t wall_ticks_done)
{
    hand_over(queue, wall_ticks_done, true);
}

bool process_queue_is_finished(const struct process_queue *queue)
{
    return queue->is_finished;
}

bool process_queue_is_slow(const struct process_queue *queue, uint64_t now_ns)
{
    return has_stood_still(queue, now_ns, SLOW_NS);
}

void process_queue_shed(struct process_queue *queue, enum shedding what)
{
    const char *cause = queue->context->loss_cause;
    ptrdiff_t bytes = queue_overflow_shed(&queue->added, what, cause);
    pthread_mutex_lock(&queue->lock);
    bytes += queue_overflow_shed(&queue->batch, what, cause);
    bytes += queue_overflow_shed(&queue->submitted, what, cause);
    account(queue, -bytes);
    pthread_mutex_unlock(&queue->lock);
    queue->context->has_overflowed |= bytes > 0;
    queue->has_unshed_samples = false;
}

/* Under the lock. */
static void release_children(struct process_queue *parent, struct observation_chain *chain)
{
    struct observation_chain kept = {0};
    for (struct observation *each; (each = observation_chain_take(chain));) {
        if (each->kind != OBSERVED_FORK) {
            observation_chain_add(&kept, each);
            continue;
        }
        struct process_queue *child = each->fork.child;
        child->orphaned_fork_ns = each->time_ns;
        child->mapping_sources[0] = child->image_end_ns ? 0 : child->pid;
        child->mapping_sources[1] = parent->image_end_ns > each->time_ns ? 0 : parent->pid;
        workers_queue(parent->context->workers, &child->job);
        discard(parent, each);
    }
    *chain = kept;
}

/* The wall clock's samples are left to the ledger. */
static void report_loss(const struct process_queue *queue, const struct observation *observation,
                        uint64_t now_ns)
{
    if (!observation ||
        (observation->kind != OBSERVED_SAMPLE && observation->kind != OBSERVED_LOSS) ||
        observation->sample.event == queue->ticks.event)
        return;
    const struct observed_sample *sample = &observation->sample;
    recorder_add_loss(queue->context->shared->recorder, queue->pid, queue->name,
                      (struct profile_sample){.time_ns = now_ns,
                                              .count = (double)sample->count,
                                              .weight = sample->weight,
                                              .event = sample->event},
                      CAUSE_HANG);
}

/* Under the lock. */
static void report_chain(struct process_queue *queue, struct observation_chain *chain,
                         uint64_t now_ns)
{
    account(queue, -queue_overflow_shed(chain, SHED_WAITING_STACKS_TOO, CAUSE_HANG));
    for (struct observation *each; (each = observation_chain_take(chain));) {
        report_loss(queue, each, now_ns);
        discard(queue, each);
    }
}

void process_queue_watch(struct process_queue *queue, uint64_t now_ns)
{
    if (queue->waiting_forks && has_stood_still(queue, now_ns, STUCK_NS)) {
        pthread_mutex_lock(&queue->lock);
        release_children(queue, &queue->batch);
        release_children(queue, &queue->submitted);
        pthread_mutex_unlock(&queue->lock);
    }
    if (!queue->overflow.is_in_use || now_ns < queue->reported_ns + NS_PER_SECOND ||
        !has_stood_still(queue, now_ns, HUNG_NS))
        return;
    queue->reported_ns = now_ns;
    for (size_t i = 0; i < ARRAY_COUNT(queue->overflow.losses); i++) {
        report_loss(queue, queue->overflow.losses[i], now_ns);
        free(queue->overflow.losses[i]);
        queue->overflow.losses[i] = NULL;
    }
}

void process_queue_abandon(struct process_queue *queue, uint64_t now_ns)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_abandoned = true;
    report_loss(queue, queue->at_hand, now_ns);
    report_chain(queue, &queue->batch, now_ns);
    report_chain(queue, &queue->submitted, now_ns);
    recorder_add_loss(queue->context->shared->recorder, queue->pid, queue->name,
                      tick_ledger_loss(&queue->ticks, queue->due_ticks, now_ns), CAUSE_HANG);
    pthread_mutex_unlock(&queue->lock);
}

/* Ends a step and begins the next. Returns NULL at the batch's end. */
static struct observation *take_next(struct process_queue *queue)
{
    queue->step_ns = clock_monotonic_ns();
    pthread_mutex_lock(&queue->lock);
    struct observation *done = queue->at_hand;
    const struct observation *first = queue->batch.first;
    if (first && first->kind == OBSERVED_FORK) {
        /* This can hang, so the fork stays where process_queue_watch finds it. */
        uint64_t fork_ns = first->time_ns;
        queue->at_hand = NULL;
        pthread_mutex_unlock(&queue->lock);
        process_tracker_find_image(queue->tracker, fork_ns);
        pthread_mutex_lock(&queue->lock);
    }
    struct observation *next = queue->at_hand = observation_chain_take(&queue->batch);
    pthread_mutex_unlock(&queue->lock);
    discard(queue, done);
    return next;
}

static void take_batch(struct process_queue *queue)
{
    for (size_t i = 0; queue->orphaned_fork_ns && i < ARRAY_COUNT(queue->mapping_sources); i++) {
        if (queue->mapping_sources[i] &&
            process_tracker_fork_from_proc(queue->tracker, queue->mapping_sources[i],
                                           queue->orphaned_fork_ns))
            break;
    }
    queue->orphaned_fork_ns = 0;
    for (struct observation *observation; (observation = take_next(queue));) {
        if (observation->kind == OBSERVED_FORK) {
            struct process_queue *child = observation->fork.child;
            process_tracker_fork(queue->tracker, child->tracker, observation->time_ns);
            workers_queue(queue->context->workers, &child->job);
        } else {
            process_tracker_take(queue->tracker, observation);
        }
    }
}

static void note_novelty(struct queue_context *context)
{
    context->novelty_ns = clock_monotonic_ns();
    if (atomic_exchange(&context->is_dozing, false))
        eventfd_write(context->wake_fd, 1);
}

static void end_batch(struct process_queue *queue, uint64_t wall_ticks_done)
{
    queue->due_ns = process_tracker_end_batch(queue->tracker, wall_ticks_done);
    queue->gone_ns = process_tracker_gone_ns(queue->tracker);
    if (process_tracker_has_met_novelty(queue->tracker))
        note_novelty(queue->context);
    unsigned evictions = queue->context->eviction_count;
    if (queue->done_evictions != evictions)
        process_tracker_evict(queue->tracker);
    queue->done_evictions = evictions;
}

static void run(struct job *job)
{
    struct process_queue *queue = (struct process_queue *)job;
    struct workers *workers = queue->context->workers;
    queue->step_ns = clock_monotonic_ns();
    pthread_mutex_lock(&queue->lock);
    observation_chain_join(&queue->batch, &queue->submitted);
    uint64_t wall_ticks_done = queue->wall_ticks_done, due_ticks = queue->due_ticks;
    bool is_last = queue->is_closed;
    pthread_mutex_unlock(&queue->lock);

    take_batch(queue);
    if (!queue->is_abandoned)
        end_batch(queue, wall_ticks_done);
    tick_ledger_end_batch(&queue->ticks, due_ticks);
    if (is_last) {
        process_tracker_free(queue->tracker, wall_ticks_done);
        queue->is_finished = true;
        return;
    }
    queue->step_ns = 0;
    pthread_mutex_lock(&queue->lock);
    bool has_more = queue->submitted.first || queue->is_closed;
    queue->is_taken = has_more;
    pthread_mutex_unlock(&queue->lock);
    if (has_more)
        workers_queue(workers, job);
}
