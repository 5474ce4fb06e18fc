#include "collector/threads/lock_graph.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

enum { MOST_LISTINGS = 2 };

/* A monitor does not name a holder that has left its carrier with the lock on its lock stack. */
static void find_unmounted_owners(struct thread_dump *dump)
{
    struct hash_map holders = HASH_MAP_OF(uint64_t, uint64_t);
    for (size_t i = 0; i < dump->threads.count; i++) {
        const struct hotspot_thread_state *java = &dump->threads.items[i].java;
        for (size_t j = 0; j < java->held_count; j++)
            *(uint64_t *)hash_map_put(&holders, &java->held[j], NULL) = java->java_id;
    }
    for (size_t i = 0; i < dump->threads.count; i++) {
        struct dumped_thread *thread = &dump->threads.items[i];
        const uint64_t *holder = hash_map_find(&holders, &thread->java.lock);
        if (holder && thread->java.lock && thread->java.wait == WAITS_FOR_MONITOR &&
            !thread->owner_id)
            thread->owner_id = *holder;
    }
    hash_map_free(&holders);
}

static int compare_locks(const void *left, const void *right)
{
    const struct contended_lock *one = left, *other = right;
    if (one->waiter_count != other->waiter_count)
        return one->waiter_count > other->waiter_count ? -1 : 1;
    return (one->first_waiter > other->first_waiter) - (one->first_waiter < other->first_waiter);
}

static void list_locks(struct thread_dump *dump)
{
    struct hash_map indexes = HASH_MAP_OF(uint64_t, uint32_t);
    for (size_t i = 0; i < dump->threads.count; i++) {
        const struct dumped_thread *thread = &dump->threads.items[i];
        if (!thread->waits_for_lock || !thread->java.lock)
            continue;
        uint32_t index = hash_map_intern(&indexes, &dump->locks, &thread->java.lock,
                                         (struct contended_lock){.first_waiter = i});
        dump->locks.items[index].waiter_count++;
    }
    vector_sort(&dump->locks, compare_locks);
    hash_map_free(&indexes);
}

/* After a garbage collection has moved them. */
static void find_virtual_threads_again(struct dump_source *source)
{
    struct thread_dump *dump = &source->dump;
    struct hotspot_virtual_threads found = {0};
    hotspot_begin_batch(source->hotspot, clock_monotonic_ns());
    hotspot_list_virtual_threads(source->hotspot, SIZE_MAX, &found);
    for (size_t i = 0; i < found.list.count; i++) {
        struct hotspot_thread_state now;
        if (hotspot_read_virtual_thread(source->hotspot, found.list.items[i].object, &now, 0,
                                        NULL) != VIRTUAL_UNMOUNTED)
            continue;
        const size_t *index = hash_map_find(&dump->by_id, &now.java_id);
        if (index && !dump->threads.items[*index].tid)
            dump->threads.items[*index].java.object = now.object;
    }
    vector_free(&found.list);
}

static bool read_again(struct dump_source *source, const struct dumped_thread *thread,
                       struct hotspot_thread_state *now)
{
    if (thread->platform_thread)
        return hotspot_read_platform_thread(source->hotspot, thread->platform_thread, now);
    for (int listing = 0;; listing++) {
        enum virtual_place place =
            hotspot_read_virtual_thread(source->hotspot, thread->java.object, now, 0, NULL);
        if (place == VIRTUAL_UNMOUNTED && now->java_id == thread->java.java_id)
            return true;
        if (listing == MOST_LISTINGS)
            return false;
        find_virtual_threads_again(source);
    }
}

static bool still_waits(struct dump_source *source, const struct dumped_thread *thread)
{
    const struct hotspot_thread_state *was = &thread->java;
    struct hotspot_thread_state now;
    if (!read_again(source, thread, &now))
        return false;
    uint64_t owner_id = hotspot_lock_owner_id(source->hotspot, &now);
    bool has_unnamed_owner = !owner_id && now.monitor &&
                             thread_dump_find(&source->dump, thread->owner_id)->java.held_count;
    return now.java_id == was->java_id && now.mounted_id == was->mounted_id &&
           now.wait == was->wait && now.monitor == was->monitor &&
           now.held_count == was->held_count && (owner_id == thread->owner_id || has_unnamed_owner);
}

static size_t next_in_chain(const struct thread_dump *dump, size_t index)
{
    const struct dumped_thread *owner = thread_dump_find(dump, dump->threads.items[index].owner_id);
    return owner ? (size_t)(owner - dump->threads.items) : SIZE_MAX;
}

/* The threads were read one after another, so a circle counts only if each is found in it again. */
static void add_deadlock(struct dump_source *source, size_t first)
{
    struct thread_dump *dump = &source->dump;
    deadlock members = {0};
    bool holds = true;
    size_t index = first;
    do {
        vector_push(&members, index);
        holds = holds && still_waits(source, &dump->threads.items[index]);
        index = next_in_chain(dump, index);
    } while (index != first);
    /* A thread that has just got a monitor is for a moment its waiter and its owner. */
    if (holds && (members.count > 1 || !dump->threads.items[first].java.monitor))
        vector_push(&dump->deadlocks, members);
    else
        vector_free(&members);
}

/* A thread waits for one other at most, so each chain ends or runs into one circle. */
static void list_deadlocks(struct dump_source *source)
{
    const struct thread_dump *dump = &source->dump;
    size_t *chain_of = memory_zeroed(dump->threads.count, sizeof(*chain_of));
    hotspot_begin_batch(source->hotspot, clock_monotonic_ns());
    for (size_t start = 0; start < dump->threads.count; start++) {
        size_t index = start;
        for (; index != SIZE_MAX && !chain_of[index]; index = next_in_chain(dump, index))
            chain_of[index] = start + 1;
        if (index != SIZE_MAX && chain_of[index] == start + 1)
            add_deadlock(source, index);
    }
    free(chain_of);
}

void lock_graph_build(struct dump_source *source)
{
    find_unmounted_owners(&source->dump);
    list_locks(&source->dump);
    list_deadlocks(source);
}
