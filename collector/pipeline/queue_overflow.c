#include "collector/pipeline/queue_overflow.h"

#include "symbolizer/base/memory.h"

void observation_chain_join(struct observation_chain *chain, struct observation_chain *more)
{
    if (!more->first)
        return;
    *(chain->last ? &chain->last->next : &chain->first) = more->first;
    chain->last = more->last;
    *more = (struct observation_chain){0};
}

void observation_chain_add(struct observation_chain *chain, struct observation *observation)
{
    observation->next = NULL;
    observation_chain_join(chain, &(struct observation_chain){observation, observation});
}

struct observation *observation_chain_take(struct observation_chain *chain)
{
    struct observation *first = chain->first;
    chain->first = first ? first->next : NULL;
    if (!chain->first)
        chain->last = NULL;
    return first;
}

static void add_loss(struct queue_overflow *overflow, struct observation *observation,
                     const char *cause)
{
    const struct observed_sample *sample = &observation->sample;
    struct observation **loss = &overflow->losses[sample->event];
    if (!*loss) {
        *loss = observation_new_loss(observation->time_ns, observation->pid, 0, sample->event, 0, 0,
                                     cause);
    }
    (*loss)->sample.count += sample->count;
    (*loss)->sample.weight += sample->weight;
    free(observation);
}

static struct observation *without_stacks(struct observation *observation)
{
    struct observation *bare = memory_copy(observation, sizeof(*observation));
    bare->size = sizeof(*bare);
    bare->sample.has_user = false;
    bare->sample.unseen = CAUSE_NO_ROOM;
    bare->sample.snapshot = (struct snapshot){.time_ns = bare->sample.snapshot.time_ns,
                                              .tid = bare->sample.snapshot.tid};
    bare->sample.tags = NULL;
    bare->sample.kernel_stack = NULL;
    bare->sample.kernel_depth = 0;
    free(observation);
    return bare;
}

static void replace(struct observation **slot, struct observation *observation)
{
    free(*slot);
    *slot = observation;
}

/* A thread's first change is queued, as a wait without a stack. That ends the run before it, and
 * stands for all ticks until the overflow ends. */
static struct observation *add_wall_change(struct queue_overflow *overflow,
                                           struct observation *observation)
{
    bool is_first;
    struct observation **latest = hash_map_put(&overflow->threads, &observation->tid, &is_first);
    if (observation->kind == OBSERVED_WALL_GONE) {
        free(*latest);
        hash_map_remove(&overflow->threads, &observation->tid);
        return observation;
    }
    observation = without_stacks(observation);
    if (is_first) {
        observation->kind = OBSERVED_WALL_WAITING;
        return observation;
    }
    replace(latest, observation);
    return NULL;
}

static void add_any(struct observation_chain *chain, struct observation *observation)
{
    if (observation)
        observation_chain_add(chain, observation);
}

static void release_changes(struct queue_overflow *overflow, struct observation_chain *chain)
{
    add_any(chain, overflow->rename);
    add_any(chain, overflow->gap);
    overflow->rename = overflow->gap = NULL;
}

struct observation_chain queue_overflow_add(struct queue_overflow *overflow,
                                            struct observation *observation, const char *cause)
{
    struct observation_chain chain = {0};
    overflow->is_in_use = true;
    switch (observation->kind) {
    case OBSERVED_SAMPLE:
    case OBSERVED_LOSS:
        add_loss(overflow, observation, cause);
        break;
    case OBSERVED_WALL_WAITING:
    case OBSERVED_WALL_RUNNING:
    case OBSERVED_WALL_GONE:
        add_any(&chain, add_wall_change(overflow, observation));
        break;
    case OBSERVED_MAP:
    case OBSERVED_GAP:
        if (!overflow->gap)
            overflow->gap = observation_new(OBSERVED_GAP, observation->time_ns, 0, 0, 0);
        free(observation);
        break;
    case OBSERVED_RENAME:
        replace(&overflow->rename, observation);
        break;
    case OBSERVED_FORK:
        /* The child gets a copy of the name and the mappings. */
        release_changes(overflow, &chain);
        observation_chain_add(&chain, observation);
        break;
    default:
        observation_chain_add(&chain, observation);
    }
    return chain;
}

static void move_losses(struct queue_overflow *overflow, struct observation_chain *chain)
{
    for (size_t i = 0; i < ARRAY_COUNT(overflow->losses); i++) {
        add_any(chain, overflow->losses[i]);
        overflow->losses[i] = NULL;
    }
}

struct observation_chain queue_overflow_end(struct queue_overflow *overflow)
{
    struct observation_chain chain = {0};
    release_changes(overflow, &chain);
    move_losses(overflow, &chain);
    struct observation **latest;
    for (size_t position = 0; (latest = hash_map_next(&overflow->threads, &position, NULL));)
        add_any(&chain, *latest);
    hash_map_free(&overflow->threads);
    *overflow = QUEUE_OVERFLOW_EMPTY;
    return chain;
}

static ptrdiff_t count_bytes(const struct observation_chain *chain)
{
    size_t bytes = 0;
    for (const struct observation *each = chain->first; each; each = each->next)
        bytes += each->size;
    return (ptrdiff_t)bytes;
}

ptrdiff_t queue_overflow_shed(struct observation_chain *chain, enum shedding what,
                              const char *cause)
{
    ptrdiff_t bytes_before = count_bytes(chain);
    struct queue_overflow overflow = QUEUE_OVERFLOW_EMPTY;
    struct observation_chain kept = {0};
    for (struct observation *each; (each = observation_chain_take(chain));) {
        /* A loss stays with the program that had it. */
        if (each->kind == OBSERVED_EXEC)
            move_losses(&overflow, &kept);
        if (each->kind == OBSERVED_SAMPLE || each->kind == OBSERVED_LOSS)
            add_loss(&overflow, each, cause);
        else if (each->kind == OBSERVED_WALL_WAITING && what == SHED_WAITING_STACKS_TOO)
            observation_chain_add(&kept, without_stacks(each));
        else
            observation_chain_add(&kept, each);
    }
    move_losses(&overflow, &kept);
    *chain = kept;
    return bytes_before - count_bytes(chain);
}
