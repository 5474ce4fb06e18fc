#include "collector/jvm/agent_threads.h"

#include "collector/jvm/agent_methods.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

enum { THREAD_LIMIT_COUNT = 1 << 17, TOTAL_LIMIT_BYTES = 128 << 20 };

/* A thread runs none of its own code between a sample and the handler, but it may be preempted. */
#define ANSWER_DELAY_LIMIT_NS (100 * NS_PER_MS)
#define ANSWER_LIFE_NS (3 * NS_PER_SECOND)
#define THREAD_LIFE_NS (60 * NS_PER_SECOND)

/* The agent knows the older threads only by the address of their JavaThread, until they answer a
 * signal. So there are two maps: the entry by address holds a name until it learns the tid. */
struct thread {
    uint64_t seen_ns;
    char *name;
    uint64_t tid;
    /* Oldest first. */
    struct agent_stack *first_answer;
    struct agent_stack *last_answer;
};

struct agent_threads {
    struct hash_map by_address;
    struct hash_map by_tid;
    uint64_t now_ns;
    uint64_t expired_ns;
    size_t bytes;
};

struct agent_threads *agent_threads_new(void)
{
    struct agent_threads *threads = memory_zeroed(1, sizeof(*threads));
    threads->by_address = HASH_MAP_OF(uint64_t, struct thread);
    threads->by_tid = HASH_MAP_OF(uint64_t, struct thread);
    return threads;
}

static size_t answer_bytes(size_t frame_count)
{
    return sizeof(struct agent_stack) + frame_count * sizeof(struct agent_frame);
}

static struct agent_stack *unlink_answer(struct agent_threads *threads, struct thread *thread)
{
    struct agent_stack *answer = thread->first_answer;
    thread->first_answer = answer->next;
    threads->bytes -= answer_bytes(answer->frame_count);
    return answer;
}

static void set_name(struct agent_threads *threads, struct thread *thread, const char *name)
{
    threads->bytes -= thread->name ? strlen(thread->name) : 0;
    free(thread->name);
    thread->name = name && threads->bytes < TOTAL_LIMIT_BYTES ? memory_copy_text(name) : NULL;
    threads->bytes += thread->name ? strlen(thread->name) : 0;
}

static void expire_in(struct agent_threads *threads, struct hash_map *map, uint64_t now_ns)
{
    VECTOR(uint64_t) gone = {0};
    size_t position = 0;
    const void *key;
    for (struct thread *thread; (thread = hash_map_next(map, &position, &key));) {
        while (thread->first_answer && now_ns - thread->first_answer->arrival_ns > ANSWER_LIFE_NS)
            free(unlink_answer(threads, thread));
        bool is_crowded = map->count > THREAD_LIMIT_COUNT / 2;
        if (now_ns - thread->seen_ns > (is_crowded ? ANSWER_LIFE_NS : THREAD_LIFE_NS)) {
            set_name(threads, thread, NULL);
            vector_push(&gone, *(const uint64_t *)key);
        }
    }
    for (size_t i = 0; i < gone.count; i++)
        hash_map_remove(map, &gone.items[i]);
    vector_free(&gone);
}

void agent_threads_expire(struct agent_threads *threads, uint64_t now_ns)
{
    threads->now_ns = now_ns;
    if (now_ns - threads->expired_ns < NS_PER_SECOND)
        return;
    threads->expired_ns = now_ns;
    expire_in(threads, &threads->by_address, now_ns);
    expire_in(threads, &threads->by_tid, now_ns);
}

void agent_threads_free(struct agent_threads *threads)
{
    if (!threads)
        return;
    agent_threads_expire(threads, UINT64_MAX);
    hash_map_free(&threads->by_address);
    hash_map_free(&threads->by_tid);
    free(threads);
}

static struct thread *touch(struct agent_threads *threads, struct hash_map *map, uint64_t key)
{
    if (!key)
        return NULL;
    struct thread *thread =
        map->count < THREAD_LIMIT_COUNT ? hash_map_put(map, &key, NULL) : hash_map_find(map, &key);
    if (thread)
        thread->seen_ns = threads->now_ns;
    return thread;
}

void agent_threads_add_name(struct agent_threads *threads, struct cursor record)
{
    uint64_t address = cursor_little_endian(&record, 8);
    uint64_t tid = cursor_little_endian(&record, 8);
    const char *name = cursor_text(&record);
    struct thread *by_address = name ? touch(threads, &threads->by_address, address) : NULL;
    if (!by_address)
        return;
    by_address->tid = tid ?: by_address->tid;
    struct buffer text = {0};
    agent_add_text(&text, name);
    set_name(threads, touch(threads, &threads->by_tid, by_address->tid) ?: by_address,
             (const char *)text.items);
    buffer_free(&text);
}

void agent_threads_add_answer(struct agent_threads *threads, struct cursor record)
{
    const uint8_t *header = cursor_bytes(&record, sizeof(struct agent_stack_record));
    size_t frame_count = cursor_left(&record) / sizeof(struct agent_frame);
    if (!header || frame_count > AGENT_DEPTH_LIMIT + 1 || threads->bytes > TOTAL_LIMIT_BYTES)
        return;
    struct agent_stack *answer = memory_zeroed(1, answer_bytes(frame_count));
    answer->arrival_ns = threads->now_ns;
    answer->frame_count = frame_count;
    memcpy(&answer->record, header, sizeof(answer->record));
    memcpy(answer->frames, record.start + record.offset, frame_count * sizeof(struct agent_frame));
    struct thread *thread = touch(threads, &threads->by_tid, answer->record.tid);
    if (!thread) {
        free(answer);
        return;
    }
    *(thread->first_answer ? &thread->last_answer->next : &thread->first_answer) = answer;
    thread->last_answer = answer;
    threads->bytes += answer_bytes(frame_count);

    struct thread *by_address = touch(threads, &threads->by_address, answer->record.thread_address);
    if (!by_address)
        return;
    by_address->tid = answer->record.tid;
    if (by_address->name)
        set_name(threads, thread, by_address->name);
    set_name(threads, by_address, NULL);
}

const char *agent_threads_name(const struct agent_threads *threads, uint32_t tid)
{
    const struct thread *thread = hash_map_find(&threads->by_tid, &(uint64_t){tid});
    return thread ? thread->name : NULL;
}

struct agent_stack *agent_threads_take_answer(struct agent_threads *threads, uint32_t tid,
                                              const struct snapshot *snapshot)
{
    struct thread *thread = hash_map_find(&threads->by_tid, &(uint64_t){tid});
    if (!thread)
        return NULL;
    /* Samples may be asked about slightly out of order, so the latest earlier answers stay. */
    while (thread->first_answer &&
           thread->first_answer->record.time_ns + ANSWER_DELAY_LIMIT_NS < snapshot->time_ns)
        free(unlink_answer(threads, thread));
    struct agent_stack *before = NULL;
    struct agent_stack *answer = thread->first_answer;
    for (; answer && answer->record.time_ns < snapshot->time_ns; answer = answer->next)
        before = answer;
    if (!answer || answer->record.time_ns - snapshot->time_ns > ANSWER_DELAY_LIMIT_NS ||
        answer->record.pc != snapshot->registers.value[REGISTER_PC] ||
        answer->record.sp != snapshot->registers.value[REGISTER_SP])
        return NULL;
    *(before ? &before->next : &thread->first_answer) = answer->next;
    if (thread->last_answer == answer)
        thread->last_answer = before;
    threads->bytes -= answer_bytes(answer->frame_count);
    return answer;
}
