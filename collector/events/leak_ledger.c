#include "collector/events/leak_ledger.h"

#include "symbolizer/base/memory.h"

#include <math.h>
#include <sys/param.h>
#include <unistd.h>

/* A younger block may simply be in use, and says nothing of others. */
#define LEAST_TELLING_AGE_NS (200 * NS_PER_MS)

enum {
    FIRST_SWEEP_BLOCKS = 1024,
    MOST_BLOCKS = NATIVE_MOST_BLOCKS / 8,
    MOST_MAPPINGS = 16 * 1024,
    MOST_WAITING = 4096,
    MOST_FRAMES = 2 << 20,
};

/* A run of followed samples of one stack, and the unfollowed ones after it. */
struct group {
    double followed_bytes, unfollowed_bytes;
    /* By blocks, and by the origin whose latest group it is. */
    size_t references;
    /* While blocks are joined: one that waits for a partner. */
    struct block *single;
};

struct block {
    struct origin *origin;
    /* NULL unless it is followed. */
    struct group *group;
    struct native_sample facts;
    uint64_t address, bytes;
    /* Without the boost. */
    double weight;
    uint64_t time_ns;
    /* Owns its name. */
    struct sampled_thread thread;
};
typedef VECTOR(struct block) block_list;

/* One stack. */
struct origin {
    named_stack stack;
    struct group *latest;
    /* Until there is a group: stands for all its samples. Else its `origin` is NULL. */
    struct block unfollowed;
    size_t block_count;
};

struct leak_ledger {
    struct image_stages *stages;
    const struct probed_process *process;
    struct leak_events events;
    VECTOR(struct origin *) origins;
    /* From the hash of a stack to its origin. */
    struct hash_map origin_index;
    size_t frame_count, most_frames;
    /* From a thread's id to the block whose address is awaited. */
    struct hash_map waiting;
    block_list blocks;
    size_t sweep_count;
    /* In order of address, and apart from each other. */
    block_list mappings;
    unsigned short random[3];
};

struct leak_ledger *leak_ledger_new(struct image_stages *stages,
                                    const struct probed_process *process, struct leak_events events)
{
    const struct leak_ledger ledger = {.stages = stages,
                                       .process = process,
                                       .events = events,
                                       .origin_index = HASH_MAP_OF(uint64_t, struct origin *),
                                       .most_frames = MOST_FRAMES,
                                       .waiting = HASH_MAP_OF(uint32_t, struct block),
                                       .sweep_count = FIRST_SWEEP_BLOCKS,
                                       .random = {(unsigned short)stages->batch_start_ns, 1, 2}};
    return memory_copy(&ledger, sizeof(ledger));
}

static void release_group(struct group *group)
{
    if (group && !--group->references)
        free(group);
}

static struct block copy_block(const struct block *block)
{
    struct block copy = *block;
    copy.thread.name = memory_copy_text(block->thread.name);
    copy.origin->block_count++;
    if (copy.group)
        copy.group->references++;
    return copy;
}

static void release_block(struct block *block)
{
    if (!block->origin)
        return;
    free((char *)block->thread.name);
    block->origin->block_count--;
    release_group(block->group);
    *block = (struct block){0};
}

static void write_block(struct leak_ledger *ledger, const struct block *block, uint32_t event,
                        double weight)
{
    if (weight < 1)
        return;
    double count = round(weight / (double)MAX(block->bytes, ledger->events.interval));
    sample_writer_add(ledger->stages->writer, ledger->stages->namer, &block->thread,
                      &block->origin->stack,
                      (struct profile_sample){.time_ns = block->time_ns,
                                              .count = fmax(count, 1),
                                              .weight = (uint64_t)round(weight),
                                              .observed = block->bytes,
                                              .event = event,
                                              .state = THREAD_RUNNING});
}

static void write_unfollowed(struct leak_ledger *ledger, struct origin *origin)
{
    write_block(ledger, &origin->unfollowed, ledger->events.unconfirmed, origin->unfollowed.weight);
    release_block(&origin->unfollowed);
}

static void free_origin(struct origin *origin)
{
    release_block(&origin->unfollowed);
    release_group(origin->latest);
    vector_free(&origin->stack);
    free(origin);
}

/* The place of that stack's origin in the index, which is NULL if it has none. */
static struct origin **find_origin(struct leak_ledger *ledger, const named_stack *stack)
{
    size_t size = stack->count * sizeof(*stack->items);
    for (uint64_t key = hash_bytes(stack->items, size);; key++) {
        struct origin **place = hash_map_put(&ledger->origin_index, &key, NULL);
        if (!*place || ((*place)->stack.count == stack->count &&
                        memcmp((*place)->stack.items, stack->items, size) == 0))
            return place;
    }
}

static void index_origins(struct leak_ledger *ledger)
{
    hash_map_free(&ledger->origin_index);
    ledger->frame_count = 0;
    for (size_t i = 0; i < ledger->origins.count; i++) {
        struct origin *origin = ledger->origins.items[i];
        *find_origin(ledger, &origin->stack) = origin;
        ledger->frame_count += origin->stack.count;
    }
}

void leak_ledger_rename(struct leak_ledger *ledger, const struct frame_namer *earlier)
{
    for (size_t i = 0; i < ledger->origins.count; i++)
        frame_namer_adopt(ledger->stages->namer, earlier, &ledger->origins.items[i]->stack);
    index_origins(ledger);
}

static void drop_unused_origins(struct leak_ledger *ledger)
{
    size_t kept = 0;
    for (size_t i = 0; i < ledger->origins.count; i++) {
        struct origin *origin = ledger->origins.items[i];
        write_unfollowed(ledger, origin);
        if (origin->block_count)
            ledger->origins.items[kept++] = origin;
        else
            free_origin(origin);
    }
    ledger->origins.count = kept;
    index_origins(ledger);
    ledger->most_frames = ledger->frame_count + MOST_FRAMES;
}

static struct origin *add_origin(struct leak_ledger *ledger, const named_stack *stack)
{
    if (ledger->frame_count > ledger->most_frames)
        drop_unused_origins(ledger);
    struct origin **place = find_origin(ledger, stack);
    if (!*place) {
        *place = memory_zeroed(1, sizeof(**place));
        named_stack_append(&(*place)->stack, stack);
        vector_push(&ledger->origins, *place);
        ledger->frame_count += stack->count;
    }
    return *place;
}

/* This, add_block() and add_mapping() take over the block. */
static void add_unfollowed(struct block *block)
{
    struct origin *origin = block->origin;
    if (origin->latest) {
        origin->latest->unfollowed_bytes += block->weight;
    } else {
        double weight = origin->unfollowed.weight + block->weight;
        release_block(&origin->unfollowed);
        origin->unfollowed = copy_block(block);
        origin->unfollowed.weight = weight;
    }
    release_block(block);
}

static void join_group(struct block *block)
{
    struct origin *origin = block->origin;
    if (!origin->latest || origin->latest->unfollowed_bytes > 0) {
        release_group(origin->latest);
        const struct group group = {.unfollowed_bytes = origin->unfollowed.weight, .references = 1};
        origin->latest = memory_copy(&group, sizeof(group));
        release_block(&origin->unfollowed);
    }
    block->group = origin->latest;
    block->group->references++;
    block->group->followed_bytes += block->weight;
}

static void drop_released(block_list *blocks)
{
    size_t kept = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        if (blocks->items[i].origin)
            blocks->items[kept++] = blocks->items[i];
    }
    blocks->count = kept;
}

static void drop_freed_blocks(struct leak_ledger *ledger)
{
    for (size_t i = 0; i < ledger->blocks.count; i++) {
        struct block *block = &ledger->blocks.items[i];
        if (!probed_process_has_block(ledger->process, block->address, block->facts.ticket))
            release_block(block);
    }
    drop_released(&ledger->blocks);
}

/* Of each two blocks of a group, one stays and stands for both. The odds are their weights. */
static void join_blocks(struct leak_ledger *ledger)
{
    for (size_t i = 0; i < ledger->blocks.count; i++)
        ledger->blocks.items[i].group->single = NULL;
    for (size_t i = 0; i < ledger->blocks.count; i++) {
        struct block *block = &ledger->blocks.items[i], *other = block->group->single;
        block->group->single = other ? NULL : block;
        if (!other)
            continue;
        double weight = block->weight + other->weight;
        bool stays = erand48(ledger->random) * weight < block->weight;
        struct block *dropped = stays ? other : block;
        (stays ? block : other)->weight = weight;
        probed_process_forget_block(ledger->process, dropped->address, dropped->facts.ticket);
        release_block(dropped);
    }
    drop_released(&ledger->blocks);
}

static void add_block(struct leak_ledger *ledger, struct block *block)
{
    join_group(block);
    vector_push(&ledger->blocks, *block);
    if (ledger->blocks.count < ledger->sweep_count)
        return;
    drop_freed_blocks(ledger);
    if (ledger->blocks.count > MOST_BLOCKS)
        join_blocks(ledger);
    ledger->sweep_count = MAX(FIRST_SWEEP_BLOCKS, 2 * ledger->blocks.count);
}

/* The index of the first mapping that ends beyond `address`. */
static size_t find_mapping(const block_list *mappings, uint64_t address)
{
    size_t low = 0, high = mappings->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (mappings->items[middle].address + mappings->items[middle].bytes > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert_mapping(block_list *mappings, struct block mapping)
{
    size_t index = find_mapping(mappings, mapping.address);
    vector_push(mappings, mapping);
    memmove(&mappings->items[index + 1], &mappings->items[index],
            (mappings->count - 1 - index) * sizeof(mapping));
    mappings->items[index] = mapping;
}

static void keep_part(block_list *mappings, const struct block *whole, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    struct block part = copy_block(whole);
    part.address = start;
    part.bytes = end - start;
    part.weight *= (double)part.bytes / (double)whole->bytes;
    insert_mapping(mappings, part);
}

bool leak_ledger_unmap(struct leak_ledger *ledger, uint64_t address, uint64_t bytes)
{
    block_list *mappings = &ledger->mappings;
    uint64_t end = roundup(address + bytes, (uint64_t)getpagesize());
    bool has_any = false;
    for (size_t index;
         address < end && (index = find_mapping(mappings, address)) < mappings->count &&
         mappings->items[index].address < end;
         has_any = true) {
        struct block cut = mappings->items[index];
        memmove(&mappings->items[index], &mappings->items[index + 1],
                (--mappings->count - index) * sizeof(cut));
        keep_part(mappings, &cut, cut.address, address);
        keep_part(mappings, &cut, end, cut.address + cut.bytes);
        release_block(&cut);
    }
    return has_any;
}

static void add_mapping(struct leak_ledger *ledger, struct block *mapping)
{
    /* Whatever was there has gone, though we may not have seen how. */
    leak_ledger_unmap(ledger, mapping->address, mapping->bytes);
    if (ledger->mappings.count >= MOST_MAPPINGS) {
        add_unfollowed(mapping);
        return;
    }
    join_group(mapping);
    insert_mapping(&ledger->mappings, *mapping);
}

static void end_waiting(struct leak_ledger *ledger)
{
    size_t position = 0;
    for (struct block *block; (block = hash_map_next(&ledger->waiting, &position, NULL));)
        add_unfollowed(block);
    hash_map_free(&ledger->waiting);
}

void leak_ledger_add(struct leak_ledger *ledger, const struct sample_draft *draft,
                     const struct native_sample *facts)
{
    const struct observation *observation = draft->observation;
    struct block block = copy_block(
        &(struct block){.origin = add_origin(ledger, &draft->stack),
                        .facts = *facts,
                        .bytes = observation->sample.observed,
                        .weight = (double)observation->sample.weight / MAX(facts->boost, 1),
                        .time_ns = observation->time_ns,
                        .thread = draft->thread});
    /* Across an exec, the earlier image's breakpoints stay for a moment. */
    if (!facts->awaits_return || facts->process_serial != probed_process_serial(ledger->process)) {
        add_unfollowed(&block);
        return;
    }
    if (ledger->waiting.count >= MOST_WAITING)
        end_waiting(ledger);
    struct block *waiting = hash_map_put(&ledger->waiting, &observation->tid, NULL);
    if (waiting->origin)
        add_unfollowed(waiting);
    *waiting = block;
}

void leak_ledger_follow(struct leak_ledger *ledger, uint32_t tid, uint64_t ticket, uint64_t address)
{
    const struct block *waiting = hash_map_find(&ledger->waiting, &tid);
    if (!waiting || waiting->facts.ticket != ticket) {
        probed_process_forget_block(ledger->process, address, ticket);
        return;
    }
    struct block block = *waiting;
    hash_map_remove(&ledger->waiting, &tid);
    block.address = address;
    if (!address)
        release_block(&block);
    else if (block.facts.role >= NATIVE_MMAP)
        add_mapping(ledger, &block);
    else
        add_block(ledger, &block);
}

static void write_blocks(struct leak_ledger *ledger, const block_list *blocks, uint64_t since,
                         uint64_t end_ns)
{
    for (size_t i = 0; i < blocks->count; i++) {
        const struct block *block = &blocks->items[i];
        double with_unfollowed =
            block->weight * (1 + block->group->unfollowed_bytes / block->group->followed_bytes);
        double confirmed = block->facts.ticket < since                      ? 0
                           : block->time_ns + LEAST_TELLING_AGE_NS > end_ns ? block->weight
                                                                            : with_unfollowed;
        write_block(ledger, block, ledger->events.confirmed, confirmed);
        write_block(ledger, block, ledger->events.unconfirmed,
                    with_unfollowed * block->facts.boost - confirmed);
    }
}

void leak_ledger_write(struct leak_ledger *ledger, struct leak_proof proof, uint64_t end_ns)
{
    end_waiting(ledger);
    drop_freed_blocks(ledger);
    write_blocks(ledger, &ledger->blocks, proof.blocks_since, end_ns);
    write_blocks(ledger, &ledger->mappings, proof.mappings_since, end_ns);
    for (size_t i = 0; i < ledger->origins.count; i++)
        write_unfollowed(ledger, ledger->origins.items[i]);
}

void leak_ledger_free(struct leak_ledger *ledger)
{
    if (!ledger)
        return;
    end_waiting(ledger);
    for (size_t i = 0; i < ledger->blocks.count; i++) {
        struct block *block = &ledger->blocks.items[i];
        probed_process_forget_block(ledger->process, block->address, block->facts.ticket);
        release_block(block);
    }
    for (size_t i = 0; i < ledger->mappings.count; i++)
        release_block(&ledger->mappings.items[i]);
    for (size_t i = 0; i < ledger->origins.count; i++)
        free_origin(ledger->origins.items[i]);
    vector_free(&ledger->blocks);
    vector_free(&ledger->mappings);
    vector_free(&ledger->origins);
    hash_map_free(&ledger->origin_index);
    free(ledger);
}
