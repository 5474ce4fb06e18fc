#include "symbolizer/formats/jfr/writer/thread_ids.h"

#include "symbolizer/base/memory.h"

/* Keys from here on are no thread's id. */
enum { SPARE_KEYS = 1 << 30 };

struct thread_name {
    uint32_t process;
    /* Or 0 for any. */
    uint32_t name;
    uint64_t id;
};

static void choose_keys(const struct profile *profile, struct jfr_thread_ids *ids)
{
    struct hash_map taken = HASH_MAP_OF(uint32_t, bool);
    for (size_t i = 0; i < profile->threads.count; i++) {
        uint32_t tid = profile->threads.items[i].tid;
        bool is_first;
        hash_map_put(&taken, &tid, &is_first);
        ids[i].key = is_first && tid && tid < SPARE_KEYS ? tid : SPARE_KEYS + i;
    }
    hash_map_free(&taken);
}

/* Where a thread's id is kept in `map`: 0 at first. */
static uint64_t *id_in(struct hash_map *map, uint32_t process, uint32_t name, uint64_t id)
{
    return hash_map_put(map, &(struct thread_name){process, name, id}, NULL);
}

static uint64_t highest_java_id(const struct profile *profile)
{
    uint64_t highest = 0;
    for (size_t i = 0; i < profile->threads.count; i++) {
        if (profile->threads.items[i].java_id > highest)
            highest = profile->threads.items[i].java_id;
    }
    return highest;
}

static void choose_java_ids(const struct profile *profile, struct jfr_thread_ids *ids)
{
    uint64_t highest = highest_java_id(profile);
    struct hash_map taken = HASH_MAP_OF(uint64_t, bool);
    struct hash_map by_java_id = HASH_MAP_OF(struct thread_name, uint64_t);
    struct hash_map by_tid = HASH_MAP_OF(struct thread_name, uint64_t);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        if (!thread->java_id)
            continue;
        bool is_first;
        hash_map_put(&taken, &thread->java_id, &is_first);
        uint64_t *id = id_in(&by_java_id, thread->process, 0, thread->java_id);
        if (!*id)
            *id = is_first ? thread->java_id : ++highest;
        ids[i].java_id = *id;
        /* One system thread can be several Java threads in turn, as `main` and `DestroyJavaVM` are.
         */
        *id_in(&by_tid, thread->process, thread->name, thread->tid) = *id;
        *id_in(&by_tid, thread->process, 0, thread->tid) = *id;
    }
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        if (thread->java_id)
            continue;
        uint64_t *id = id_in(&by_tid, thread->process, thread->name, thread->tid);
        if (!*id)
            id = id_in(&by_tid, thread->process, 0, thread->tid);
        if (!*id || !thread->tid)
            *id = ++highest;
        ids[i].java_id = *id;
    }
    hash_map_free(&taken);
    hash_map_free(&by_java_id);
    hash_map_free(&by_tid);
}

struct jfr_thread_ids *jfr_thread_ids_new(const struct profile *profile)
{
    struct jfr_thread_ids *ids = memory_zeroed(profile->threads.count, sizeof(*ids));
    choose_keys(profile, ids);
    choose_java_ids(profile, ids);
    return ids;
}
