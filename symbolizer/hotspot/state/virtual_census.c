#include "symbolizer/hotspot/state/virtual_census.h"

#include <sys/param.h>

enum {
    PIECE_BYTES = 64 * 1024,
    /* Limits against garbage that leads in a circle, or on for ever. */
    BUCKETS_LIMIT = 1 << 26,
    CHAIN_LIMIT = 256,
    NESTING_LIMIT = 16,
    THREADS_LIMIT = 1 << 23,
    CONTAINERS_LIMIT = 1 << 16,
    STEPS_PER_THREAD = 4,
};

/* A fair choice among the buckets in use of some ConcurrentHashMaps, made by reservoir sampling.
 * Their tables are read in large pieces, so only the chosen ones cost system calls. */
struct buckets {
    /* As the tables store them. */
    VECTOR(uint64_t) chosen;
    size_t most_count;
    uint64_t count;
};

struct census {
    struct objects *objects;
    struct hotspot_virtual_threads *found;
    /* A scope can be found through its owner and in the registry. */
    struct hash_map seen_sets;
    uint64_t read_count;
    /* For all the lists that it follows. */
    uint64_t steps_left;
};

static bool take_step(struct census *census)
{
    if (census->steps_left)
        return census->steps_left--;
    census->found->is_partial = true;
    return false;
}

/* For a field that `object` is known to have. */
static uint64_t follow(struct census *census, uint64_t object, enum java_field field)
{
    uint64_t value;
    if (objects_read(census->objects, object, field, &value))
        return value;
    census->found->is_partial = true;
    return 0;
}

static void offer(struct census *census, struct buckets *buckets, uint64_t stored)
{
    if (buckets->count++ < buckets->most_count) {
        vector_push(&buckets->chosen, stored);
        return;
    }
    uint64_t index = (uint64_t)nrand48(census->found->random) * buckets->count >> 31;
    if (index < buckets->most_count)
        buckets->chosen.items[index] = stored;
}

static void add_table(struct census *census, uint64_t table, struct buckets *buckets)
{
    size_t count, width = objects_reference_bytes(census->objects);
    uint64_t start = objects_references_in(census->objects, table, &count);
    count = MIN(count, BUCKETS_LIMIT - census->read_count);
    census->read_count += count;
    census->found->is_partial |= table && !count;
    union {
        uint32_t narrow[PIECE_BYTES / sizeof(uint32_t)];
        uint64_t wide[PIECE_BYTES / sizeof(uint64_t)];
    } piece;
    for (size_t done = 0, size; done < count; done += size) {
        size = MIN(count - done, sizeof(piece) / width);
        if (!jvm_read(census->objects->jvm, start + done * width, &piece, size * width)) {
            census->found->is_partial = true;
            return;
        }
        for (size_t i = 0; i < size; i++) {
            uint64_t stored = width == sizeof(uint32_t) ? piece.narrow[i] : piece.wide[i];
            if (stored)
                offer(census, buckets, stored);
        }
    }
}

/* While a map grows, each bucket is in one of two tables. */
static void add_set(struct census *census, uint64_t set, struct buckets *buckets)
{
    bool is_new = false;
    if (set)
        hash_map_put(&census->seen_sets, &set, &is_new);
    if (!is_new)
        return;
    uint64_t map = follow(census, set, JAVA_SET_MAP);
    add_table(census, follow(census, map, JAVA_MAP_TABLE), buckets);
    add_table(census, follow(census, map, JAVA_MAP_NEXT_TABLE), buckets);
}

typedef VECTOR(uint64_t) object_list;

/* Replaces `keys` with those of one bucket. A node that cannot be read gives a 0. A first node
 * without a key holds a tree, or says that the bucket has moved to the next table. */
static void read_bucket(struct census *census, uint64_t stored, object_list *keys)
{
    struct objects *objects = census->objects;
    uint64_t node = objects_decode_reference(objects, stored), key;
    keys->count = 0;
    jvm_begin_nearby_reads(objects->jvm);
    for (size_t i = 0; node && i < CHAIN_LIMIT && take_step(census); i++) {
        if (!objects_read(objects, node, JAVA_NODE_KEY, &key)) {
            vector_push(keys, 0);
            break;
        }
        if (key)
            vector_push(keys, key);
        node = objects_get(objects, node, key ? JAVA_NODE_NEXT : JAVA_TREE_FIRST);
    }
    jvm_end_metadata_reads(objects->jvm);
}

static void add_flock(struct census *census, uint64_t scope, struct buckets *buckets)
{
    uint64_t flock = objects_get(census->objects, scope, JAVA_SCOPE_FLOCK);
    add_set(census, objects_get(census->objects, flock, JAVA_FLOCK_THREADS), buckets);
}

/* The threads that `thread` has forked in a StructuredTaskScope. */
static void add_forks(struct census *census, uint64_t thread, struct buckets *buckets)
{
    uint64_t scope = objects_get(census->objects, thread, JAVA_THREAD_SCOPE);
    for (size_t i = 0; scope && i < CHAIN_LIMIT && take_step(census); i++) {
        add_flock(census, scope, buckets);
        scope = objects_get(census->objects, scope, JAVA_SCOPE_PREVIOUS);
    }
}

static void add_registered(struct census *census, struct buckets *buckets)
{
    struct objects *objects = census->objects;
    struct buckets registry = {.most_count = CONTAINERS_LIMIT};
    object_list references = {0};
    add_set(census, objects_get_static(objects, JAVA_CONTAINERS), &registry);
    for (size_t i = 0; i < registry.chosen.count; i++) {
        read_bucket(census, registry.chosen.items[i], &references);
        for (size_t j = 0; j < references.count; j++) {
            uint64_t container = follow(census, references.items[j], JAVA_REFERENT);
            add_set(census, objects_get(objects, container, JAVA_EXECUTOR_THREADS), buckets);
            add_set(census, objects_get(objects, container, JAVA_POOL_THREADS), buckets);
            add_flock(census, container, buckets);
        }
    }
    vector_free(&references);
    vector_free(&registry.chosen);
}

static uint64_t sum_adder(struct objects *objects, uint64_t adder)
{
    size_t count, width = objects_reference_bytes(objects);
    uint64_t sum = objects_get(objects, adder, JAVA_ADDER_BASE);
    uint64_t cells =
        objects_references_in(objects, objects_get(objects, adder, JAVA_ADDER_CELLS), &count);
    for (size_t i = 0; i < MIN(count, CONTAINERS_LIMIT); i++) {
        uint64_t stored = 0;
        jvm_read(objects->jvm, cells + i * width, &stored, width);
        sum += objects_get(objects, objects_decode_reference(objects, stored), JAVA_CELL_VALUE);
    }
    return sum < INT32_MAX ? sum : 0;
}

/* Lists the threads of the chosen buckets, and leaves a choice among their forks. An executor's set
 * may also hold platform threads. */
static void list_chosen(struct census *census, struct buckets *buckets, double weight)
{
    struct objects *objects = census->objects;
    struct buckets forks = {.most_count = buckets->most_count};
    bool has_flocks = objects->fields.classes[JAVA_FLOCK_THREADS];
    object_list keys = {0};
    for (size_t i = 0; i < buckets->chosen.count && census->found->list.count < THREADS_LIMIT;
         i++) {
        read_bucket(census, buckets->chosen.items[i], &keys);
        for (size_t j = 0; j < keys.count; j++) {
            vector_push(&census->found->list,
                        (struct hotspot_virtual_thread){keys.items[j], weight});
            if (has_flocks)
                add_forks(census, keys.items[j], &forks);
        }
    }
    vector_free(&keys);
    vector_free(&buckets->chosen);
    *buckets = forks;
}

bool virtual_census_has_any(struct threads *threads)
{
    struct objects *objects = threads->objects;
    if (!jvm_has(threads->jvm, FIELD_THREAD_VIRTUAL) ||
        (!objects->fields.classes[JAVA_THREAD_ADDRESS] && !threads_any_object(threads)))
        return false;
    java_fields_find_classes(&objects->fields);
    return objects_get_static(objects, JAVA_VIRTUAL_SCHEDULER);
}

void virtual_census_take(struct threads *threads, size_t most_count,
                         struct hotspot_virtual_threads *found)
{
    struct objects *objects = threads->objects;
    found->list.count = found->untracked_count = 0;
    found->is_partial = false;
    if (!virtual_census_has_any(threads))
        return;
    struct census census = {objects, found, .seen_sets = HASH_MAP_OF(uint64_t, bool)};
    struct buckets buckets = {.most_count = MIN(most_count, THREADS_LIMIT)};
    census.steps_left = STEPS_PER_THREAD * (CONTAINERS_LIMIT + buckets.most_count);
    found->untracked_count = sum_adder(objects, objects_get_static(objects, JAVA_ROOT_COUNT));
    add_set(&census, objects_get_static(objects, JAVA_ROOT_THREADS), &buckets);
    add_registered(&census, &buckets);
    size_t count = 0;
    const struct thread_stack *all =
        objects->fields.classes[JAVA_FLOCK_THREADS] ? threads_all(threads, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        add_forks(&census, threads_object(threads, all[i].thread), &buckets);

    double weight = 1;
    for (size_t depth = 0; buckets.count && depth < NESTING_LIMIT; depth++) {
        weight *= (double)buckets.count / (double)buckets.chosen.count;
        list_chosen(&census, &buckets, weight);
    }
    vector_free(&buckets.chosen);
    hash_map_free(&census.seen_sets);
}
