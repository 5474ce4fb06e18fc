#include "collector/threads/dump_taking.h"

#include "collector/events/java_trimming.h"
#include "collector/procfs/thread_table.h"
#include "collector/threads/lock_graph.h"
#include "collector/threads/resting_threads.h"
#include "collector/threads/running_threads.h"
#include "symbolizer/base/clock.h"

#include <errno.h>

enum {
    /* A garbage collection moves the threads that have been listed, and they are listed again. */
    MOST_LISTINGS = 4,
    THREADS_PER_BATCH = 1024,
};

static void list_system_threads(struct dump_source *source)
{
    struct thread_dump *dump = &source->dump;
    pid_list tids = {0};
    hotspot_platform_threads platform = {0};
    struct hash_map by_inner_tid = HASH_MAP_OF(uint32_t, uint64_t);
    struct thread_table *table = thread_table_new(dump->pid);
    proc_list_threads(dump->pid, &tids);
    hotspot_list_platform_threads(source->hotspot, &platform);
    for (size_t i = 0; i < platform.count; i++)
        *(uint64_t *)hash_map_put(&by_inner_tid, &platform.items[i].inner_tid, NULL) =
            platform.items[i].thread;
    uint64_t now_ns = clock_monotonic_ns();
    for (size_t i = 0; i < tids.count; i++) {
        const struct thread_facts *facts =
            thread_table_find(table, (uint32_t)tids.items[i], now_ns);
        const uint64_t *thread = hash_map_find(&by_inner_tid, &facts->inner_tid);
        vector_push(&dump->threads,
                    (struct dumped_thread){.platform_thread = thread ? *thread : 0,
                                           .tid = (uint32_t)tids.items[i],
                                           .name = string_table_add(dump->strings, facts->name),
                                           .is_running = true});
    }
    thread_table_free(table);
    hash_map_free(&by_inner_tid);
    vector_free(&platform);
    vector_free(&tids);
}

static int compare_threads(const void *left, const void *right)
{
    const struct dumped_thread *one = left, *other = right;
    uint64_t one_id = one->java.java_id ?: UINT64_MAX, other_id = other->java.java_id ?: UINT64_MAX;
    if (one_id != other_id)
        return one_id < other_id ? -1 : 1;
    return (one->tid > other->tid) - (one->tid < other->tid);
}

static void index_thread(struct thread_dump *dump, uint64_t java_id, size_t index)
{
    if (java_id)
        *(size_t *)hash_map_put(&dump->by_id, &java_id, NULL) = index;
}

static void take_system_threads(struct dump_source *source)
{
    struct thread_dump *dump = &source->dump;
    struct buffer text = {0};
    file_mappings mappings = {0};
    list_system_threads(source);
    image_list_mappings(source->image, &text, &mappings);
    resting_threads_read(source, &mappings);
    /* Many threads run for only a moment, and a sampler is slow to start. */
    resting_threads_read(source, &mappings);
    running_threads_read(source, &mappings);
    vector_free(&mappings);
    buffer_free(&text);

    size_t kept = 0;
    for (size_t i = 0; i < dump->threads.count; i++) {
        if (dump->threads.items[i].tid)
            dump->threads.items[kept++] = dump->threads.items[i];
    }
    dump->threads.count = kept;
    vector_sort(&dump->threads, compare_threads);
    for (size_t i = 0; i < dump->threads.count; i++) {
        index_thread(dump, dump->threads.items[i].java.java_id, i);
        index_thread(dump, dump->threads.items[i].java.mounted_id, i);
    }
}

static void take_virtual_thread(struct dump_source *source, uint64_t object)
{
    struct thread_dump *dump = &source->dump;
    struct dumped_thread thread = {0};
    enum virtual_place place = hotspot_read_virtual_thread(
        source->hotspot, object, &thread.java, source->settings.max_depth, &source->walk);
    dump->unreadable_count += place == VIRTUAL_UNREADABLE;
    if (place != VIRTUAL_UNMOUNTED || thread_dump_find(dump, thread.java.java_id))
        return;
    if (thread.java.wait == WAITS_FOR_MONITOR)
        java_trim_to_java(&source->walk);
    dump_source_name_walk(source);
    dump_source_keep_stack(source, &thread);
    dump_source_describe(source, &thread);
    index_thread(dump, thread.java.java_id, dump->threads.count);
    vector_push(&dump->threads, thread);
}

static void take_virtual_threads(struct dump_source *source)
{
    struct thread_dump *dump = &source->dump;
    struct hotspot_virtual_threads found = {0};
    for (int listing = 0; listing < MOST_LISTINGS; listing++) {
        hotspot_list_virtual_threads(source->hotspot, SIZE_MAX, &found);
        dump->untracked_count = found.untracked_count;
        dump->is_partial = found.is_partial;
        dump->unreadable_count = 0;
        for (size_t i = 0; i < found.list.count; i++) {
            if (i % THREADS_PER_BATCH == 0)
                hotspot_begin_batch(source->hotspot, clock_monotonic_ns());
            take_virtual_thread(source, found.list.items[i].object);
        }
        if (!dump->unreadable_count && !dump->is_partial)
            break;
    }
    vector_free(&found.list);
}

int dump_take(struct dump_source *source, struct error *error)
{
    struct thread_dump *dump = &source->dump;
    struct proc_status status = {0};
    proc_read_status(dump->pid, &status);
    dump->is_stopped = status.state == 'T' || status.state == 't';
    take_system_threads(source);
    take_virtual_threads(source);
    lock_graph_build(source);
    if (!dump->threads.count || !image_exists(source->image))
        return error_set(error, -ESRCH, "process %d exited while its threads were read", dump->pid);
    return 0;
}
