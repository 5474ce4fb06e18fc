#include "collector/threads/thread_dump.h"

void thread_dump_init(struct thread_dump *dump, pid_t pid)
{
    *dump = (struct thread_dump){
        .pid = pid, .strings = string_table_new(), .by_id = HASH_MAP_OF(uint64_t, size_t)};
    vector_extend(&dump->stacks, PROFILE_EMPTY_STACK + 1);
}

void thread_dump_free(struct thread_dump *dump)
{
    for (size_t i = 0; i < dump->deadlocks.count; i++)
        vector_free(&dump->deadlocks.items[i]);
    vector_free(&dump->deadlocks);
    vector_free(&dump->locks);
    vector_free(&dump->threads);
    vector_free(&dump->stacks);
    hash_map_free(&dump->by_id);
    string_table_free(dump->strings);
}

const char *thread_dump_text(const struct thread_dump *dump, uint32_t id)
{
    return string_table_text(dump->strings, id);
}

const struct dumped_thread *thread_dump_find(const struct thread_dump *dump, uint64_t java_id)
{
    const size_t *index = hash_map_find(&dump->by_id, &java_id);
    return index ? &dump->threads.items[*index] : NULL;
}

bool thread_dump_is_pinned(const struct dumped_thread *thread)
{
    return thread->java.mounted_id && thread->java.state != JAVA_RUNNABLE;
}

const char *thread_dump_state_name(enum java_state state)
{
    static const char *const names[] = {[JAVA_RUNNABLE] = "RUNNABLE",
                                        [JAVA_BLOCKED] = "BLOCKED",
                                        [JAVA_WAITING] = "WAITING",
                                        [JAVA_TIMED_WAITING] = "TIMED_WAITING"};
    return names[state];
}

static int compare_entries(const void *left, const void *right)
{
    const struct dumped_thread *one = left, *other = right;
    if (one->count != other->count)
        return one->count > other->count ? -1 : 1;
    return (one->java.java_id > other->java.java_id) - (one->java.java_id < other->java.java_id);
}

void thread_dump_list_entries(const struct thread_dump *dump, dumped_threads *entries)
{
    struct likeness {
        uint32_t stack, state, wait, lock_class;
    };
    struct hash_map groups = HASH_MAP_OF(struct likeness, uint32_t);
    for (size_t i = 0; i < dump->threads.count; i++) {
        const struct dumped_thread *thread = &dump->threads.items[i];
        const struct likeness key = {thread->stack, thread->java.state, thread->java.wait,
                                     thread->lock_class};
        size_t index = entries->count;
        if (thread->tid)
            vector_push(entries, *thread);
        else
            index = hash_map_intern(&groups, entries, &key, *thread);
        struct dumped_thread *entry = &entries->items[index];
        entry->count++;
        if (entry->java.lock != thread->java.lock)
            entry->java.lock = 0;
        if (entry->owner_id != thread->owner_id)
            entry->owner_id = 0;
    }
    if (groups.count)
        qsort(entries->items + entries->count - groups.count, groups.count, sizeof(*entries->items),
              compare_entries);
    hash_map_free(&groups);
}
