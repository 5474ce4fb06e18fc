#include "collector/session/process_queue.h"

#include "collector/kernel/wall_clock.h"
#include "collector/session/image_recorder.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <pthread.h>

/* How soon a silent process is looked at again. */
#define LOOK_AFTER_EXIT_NS (100 * NS_PER_MS)
#define LOOK_FOR_WALL_NS (600 * NS_PER_MS)
#define LOOK_IDLE_NS (10 * NS_PER_SECOND)

enum {
    /* All queues together may hold this many times as much as one. */
    FULL_QUEUES = 4,
    /* What a queue may hold even when others, which hang, have used up the rest. */
    ASSURED_BYTES = 4 << 20,
    QUICK_LOOKS_AFTER_EXIT = 10,
};

struct chain {
    struct observation *first;
    struct observation *last;
};

struct process_queue {
    struct job job;
    struct queue_context *context;
    uint32_t pid;
    atomic_size_t queued_bytes;
    atomic_uint_fast64_t due_ns;
    /* When the process was found to be gone, or 0. */
    atomic_uint_fast64_t gone_ns;

    /* The draining thread's. */
    struct chain added;
    /* While too much is waiting: a loss for each event, and a gap for the mappings. */
    struct observation *overflow[SAMPLER_MAX_EVENTS + 1];
    bool has_overflow;

    pthread_mutex_t lock;
    struct chain submitted;
    uint64_t wall_ticks_done;
    /* A worker has it or will get it; or its parent's worker will pass it on. */
    bool is_taken;
    bool is_closed;

    /* The worker's. */
    struct image *forked_image;
    struct image_recorder *recorder;
    unsigned quick_looks;
};

static void chain_join(struct chain *chain, struct chain *more)
{
    if (!more->first)
        return;
    *(chain->last ? &chain->last->next : &chain->first) = more->first;
    chain->last = more->last;
    *more = (struct chain){0};
}

static void run(struct job *job);

struct process_queue *process_queue_new(struct queue_context *context, uint32_t pid, bool is_child)
{
    struct process_queue *queue = memory_zeroed(1, sizeof(*queue));
    queue->job.run = run;
    queue->context = context;
    queue->pid = pid;
    queue->is_taken = is_child;
    pthread_mutex_init(&queue->lock, NULL);
    context->queue_count++;
    return queue;
}

static void account(struct process_queue *queue, const struct observation *observation, int sign)
{
    queue->queued_bytes += (size_t)sign * observation->size;
    queue->context->queued_bytes += (size_t)sign * observation->size;
    if (observation->kind == OBSERVED_SAMPLE || observation->kind == OBSERVED_LOSS)
        queue->context->pending_samples[observation->sample.event] +=
            (uint64_t)sign * observation->sample.count;
}

static void append(struct process_queue *queue, struct observation *observation)
{
    account(queue, observation, 1);
    chain_join(&queue->added, &(struct chain){observation, observation});
}

static bool is_full(const struct process_queue *queue)
{
    const struct queue_context *context = queue->context;
    bool are_all_full = context->queued_bytes > FULL_QUEUES * context->most_bytes_of_one;
    return queue->queued_bytes > (are_all_full ? ASSURED_BYTES : context->most_bytes_of_one);
}

static void end_overflow(struct process_queue *queue)
{
    for (size_t i = 0; queue->has_overflow && i < ARRAY_COUNT(queue->overflow); i++) {
        if (queue->overflow[i])
            append(queue, queue->overflow[i]);
        queue->overflow[i] = NULL;
    }
    queue->has_overflow = false;
}

/* Returns false for an observation that must be kept. */
static bool fold_into_overflow(struct process_queue *queue, const struct observation *observation)
{
    const struct observed_sample *sample = &observation->sample;
    if (observation->kind == OBSERVED_SAMPLE || observation->kind == OBSERVED_LOSS) {
        struct observation **loss = &queue->overflow[sample->event];
        if (!*loss)
            *loss = observation_new_loss(observation->time_ns, queue->pid, 0, sample->event, 0, 0,
                                         "collector too slow");
        (*loss)->sample.count += sample->count;
        (*loss)->sample.weight += sample->weight;
    } else if (observation->kind == OBSERVED_MAP || observation->kind == OBSERVED_GAP) {
        struct observation **gap = &queue->overflow[SAMPLER_MAX_EVENTS];
        if (!*gap)
            *gap = observation_new(OBSERVED_GAP, observation->time_ns, 0, 0, 0);
    } else {
        return false;
    }
    queue->has_overflow = true;
    return true;
}

/* The run that it begins is lost, but the one before must still end. */
static struct observation *without_stacks(struct observation *observation)
{
    struct observation *bare = memory_copy(observation, sizeof(*observation));
    bare->size = sizeof(*bare);
    bare->sample.has_user = false;
    bare->sample.kernel_depth = 0;
    free(observation);
    return bare;
}

void process_queue_add(struct process_queue *queue, struct observation *observation)
{
    if (!is_full(queue)) {
        end_overflow(queue);
        append(queue, observation);
    } else if (fold_into_overflow(queue, observation)) {
        free(observation);
    } else {
        append(queue, observation->kind == OBSERVED_WALL_WAITING ? without_stacks(observation)
                                                                 : observation);
    }
}

static void hand_over(struct process_queue *queue, uint64_t wall_ticks_done, bool closes)
{
    if (closes || !is_full(queue))
        end_overflow(queue);
    pthread_mutex_lock(&queue->lock);
    chain_join(&queue->submitted, &queue->added);
    queue->wall_ticks_done = wall_ticks_done;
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
    if (queue->added.first || queue->has_overflow || queue->due_ns <= horizon_ns)
        hand_over(queue, wall_ticks_done, false);
    return true;
}

void process_queue_close(struct process_queue *queue, uint64_t wall_ticks_done)
{
    hand_over(queue, wall_ticks_done, true);
}

/* The tick at which an image that ends at `time_ns` has no more threads. */
static uint64_t wall_tick_at(const struct session_shared *shared, uint64_t time_ns)
{
    const event_list *events = &shared->settings->plan.events;
    int wall = event_list_find(events, EVENT_WALL);
    return wall < 0 || time_ns < shared->wall_start_ns
               ? 0
               : wall_clock_ticks_due(time_ns - shared->wall_start_ns,
                                      events->items[wall].interval);
}

static void change_image(struct process_queue *queue, struct image *image, uint64_t time_ns)
{
    struct session_shared *shared = queue->context->shared;
    image_recorder_free(queue->recorder, wall_tick_at(shared, time_ns));
    queue->recorder = image_recorder_new(shared, image);
}

static void find_image(struct process_queue *queue, uint64_t time_ns)
{
    struct image *image = image_find((pid_t)queue->pid, queue->context->shared->modules);
    change_image(queue, image, time_ns);
    image_reload(image);
}

static void take_observation(struct process_queue *queue, struct observation *observation)
{
    struct session_shared *shared = queue->context->shared;
    uint64_t unix_ns = recorder_unix_ns(shared->recorder, observation->time_ns);
    if (observation->kind == OBSERVED_EXEC) {
        const struct image *earlier =
            queue->recorder ? image_recorder_image(queue->recorder) : NULL;
        change_image(queue,
                     image_after_exec((pid_t)queue->pid, earlier, shared->modules,
                                      observation->name, unix_ns),
                     observation->time_ns);
        return;
    }
    if (!queue->recorder || image_recorder_is_outlived(queue->recorder, observation))
        find_image(queue, observation->time_ns);
    struct image *image = image_recorder_image(queue->recorder);
    if (observation->kind == OBSERVED_MAP) {
        image_map(image, &observation->mapping, unix_ns);
    } else if (observation->kind == OBSERVED_FORK) {
        struct process_queue *child = observation->fork.child;
        child->forked_image = image_after_fork((pid_t)child->pid, image, unix_ns);
        workers_queue(queue->context->workers, &child->job);
    } else if (observation->kind == OBSERVED_RENAME) {
        if (!image->maps_libjvm)
            image_rename(image, observation->name);
    } else if (observation->kind == OBSERVED_EXIT) {
        queue->quick_looks = QUICK_LOOKS_AFTER_EXIT;
    } else if (observation->kind == OBSERVED_GAP) {
        image_reload(image);
    } else {
        image_recorder_add(queue->recorder, observation);
    }
}

static void take_batch(struct process_queue *queue, struct observation *first,
                       uint64_t wall_ticks_done)
{
    if (queue->forked_image)
        change_image(queue, queue->forked_image, 0);
    queue->forked_image = NULL;
    for (struct observation *observation = first, *next; observation; observation = next) {
        next = observation->next;
        take_observation(queue, observation);
        account(queue, observation, -1);
        free(observation);
    }
    if (!queue->recorder)
        find_image(queue, 0);
    bool is_restless = image_recorder_end_batch(queue->recorder, wall_ticks_done);

    uint64_t now_ns = clock_monotonic_ns();
    if ((!first || queue->quick_looks) && !queue->gone_ns &&
        !image_exists(image_recorder_image(queue->recorder)))
        queue->gone_ns = now_ns;
    bool has_wall =
        event_list_find(&queue->context->shared->settings->plan.events, EVENT_WALL) >= 0;
    queue->due_ns = is_restless ? 0
                                : now_ns + (queue->quick_looks ? LOOK_AFTER_EXIT_NS
                                            : has_wall         ? LOOK_FOR_WALL_NS
                                                               : LOOK_IDLE_NS);
    queue->quick_looks -= queue->quick_looks > 0;
}

static void run(struct job *job)
{
    struct process_queue *queue = (struct process_queue *)job;
    struct queue_context *context = queue->context;
    pthread_mutex_lock(&queue->lock);
    struct chain batch = queue->submitted;
    uint64_t wall_ticks_done = queue->wall_ticks_done;
    bool is_last = queue->is_closed;
    queue->submitted = (struct chain){0};
    pthread_mutex_unlock(&queue->lock);

    take_batch(queue, batch.first, wall_ticks_done);
    if (is_last) {
        image_recorder_free(queue->recorder, wall_ticks_done);
        free(queue);
        context->queue_count--;
        return;
    }
    pthread_mutex_lock(&queue->lock);
    bool has_more = queue->submitted.first || queue->is_closed;
    queue->is_taken = has_more;
    pthread_mutex_unlock(&queue->lock);
    if (has_more)
        workers_queue(context->workers, job);
}
