#include "symbolizer/hotspot/walk/threads.h"

#include "symbolizer/arch/thread_pointer.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <sys/param.h>

enum {
    WORD = 8,
    THREAD_LIMIT = 1 << 16,
    CAPTURE_BYTES_LIMIT = 2048,
    /* glibc keeps the first thread-specific values inside its thread structure. */
    SLOT_SEARCH_WORDS = 256,
    SLOT_WITNESSES = 3,
    /* Of the frames beyond an anchor, enough to tell them from others. */
    ANCHOR_WITNESS_BYTES = 512,
};
static const uint64_t SHORTEST_PAUSE_NS = 5000000;
static const uint64_t LONGEST_PAUSE_NS = 1000000000;

struct known_thread {
    /* `stack.thread` is 0 if it is no Java thread, or no longer. */
    struct thread_stack stack;
    /* When to look for it again, and how long to wait after that. */
    uint64_t next_search_ns;
    uint64_t pause_ns;

    char *name;
    uint64_t java_id;
    /* What the name was read through, and when. */
    uint64_t object;
    uint64_t name_object;
    uint64_t named_ns;
    uint64_t checked_batch;
};

static void release_known(void *known)
{
    free(((struct known_thread *)known)->name);
}

void threads_init(struct threads *threads, struct staleness *staleness, struct objects *objects)
{
    *threads = (struct threads){
        .jvm = staleness->jvm,
        .staleness = staleness,
        .objects = objects,
        .by_tid = thread_map_make(sizeof(struct known_thread), release_known),
        .listed_batch = UINT64_MAX,
    };
}

void threads_free(struct threads *threads)
{
    thread_map_free(&threads->by_tid);
    vector_free(&threads->listed);
    vector_free(&threads->listed_ids);
    buffer_free(&threads->copied_name);
}

static struct thread_stack read_stack_range(struct jvm *jvm, uint64_t thread)
{
    uint64_t end = jvm_field(jvm, thread, FIELD_THREAD_STACK_TOP);
    return (struct thread_stack){thread, end - jvm_field(jvm, thread, FIELD_THREAD_STACK_SIZE),
                                 end};
}

static bool holds(const struct thread_stack *stack, const struct snapshot *snapshot)
{
    uint64_t sp = snapshot->java_stack.address ?: snapshot->registers.value[REGISTER_SP];
    return sp >= stack->start && sp < stack->end;
}

/* At most once a batch. */
static void list_threads(struct threads *threads)
{
    struct jvm *jvm = threads->jvm;
    if (threads->listed_batch == threads->staleness->batch)
        return;
    threads->listed_batch = threads->staleness->batch;
    threads->listed.count = threads->listed_ids.count = 0;

    uint64_t list = jvm_static(jvm, FIELD_THREAD_LIST);
    uint64_t items = jvm_field(jvm, list, FIELD_THREAD_LIST_ITEMS);
    uint64_t count = list ? jvm_field(jvm, list, FIELD_THREAD_LIST_LENGTH) : THREAD_LIMIT;
    uint64_t thread = 0;
    for (size_t i = 0; i < MIN(count, THREAD_LIMIT); i++) {
        if (list)
            thread = jvm_word(jvm, items + i * WORD);
        else
            thread = jvm_field(jvm, thread, i ? FIELD_THREAD_NEXT : FIELD_THREAD_FIRST);
        if (!thread)
            return;
        vector_push(&threads->listed, read_stack_range(jvm, thread));
    }
}

const struct thread_stack *threads_all(struct threads *threads, size_t *count)
{
    list_threads(threads);
    *count = threads->listed.count;
    return threads->listed.items;
}

uint64_t threads_system_field(struct jvm *jvm, uint64_t thread, enum field field)
{
    return jvm_field(jvm, jvm_field(jvm, thread, FIELD_THREAD_SYSTEM), field);
}

/* The JVM keeps each JavaThread under a pthread key. Its slot is the one where several threads all
 * have their own. */
static void search_slot(struct threads *threads)
{
    size_t votes[SLOT_SEARCH_WORDS] = {0};
    list_threads(threads);
    for (size_t i = 0; i < MIN(threads->listed.count, 4 * SLOT_WITNESSES); i++) {
        uint64_t thread = threads->listed.items[i].thread, words[SLOT_SEARCH_WORDS];
        uint64_t pthread = threads_system_field(threads->jvm, thread, FIELD_SYSTEM_THREAD_POINTER);
        if (!jvm_read(threads->jvm, pthread, words, sizeof(words)))
            continue;
        /* The first, since a thread's start argument comes later, and not every thread has one. */
        size_t slot = 0;
        while (slot < SLOT_SEARCH_WORDS && words[slot] != thread)
            slot++;
        if (slot < SLOT_SEARCH_WORDS && ++votes[slot] == SLOT_WITNESSES) {
            uint64_t thread_pointer = thread_pointer_of(threads->jvm->memory, pthread);
            threads->has_slot = thread_pointer != 0;
            threads->slot_offset = (int32_t)(pthread + slot * WORD - thread_pointer);
            return;
        }
    }
}

bool threads_capture(struct threads *threads, struct hotspot_thread_capture *capture)
{
    const struct jvm *jvm = threads->jvm;
    uint64_t now_ns = threads->staleness->now_ns;
    if (!threads->has_slot && now_ns >= threads->next_slot_search_ns) {
        search_slot(threads);
        /* With too few threads, the JVM is still starting. */
        if (threads->listed.count >= 2 * SLOT_WITNESSES)
            threads->next_slot_search_ns = now_ns + LONGEST_PAUSE_NS;
    }
    uint64_t anchor = jvm_value(jvm, FIELD_THREAD_ANCHOR);
    uint64_t top = jvm_value(jvm, FIELD_THREAD_STACK_TOP);
    uint64_t start = MIN(anchor, top);
    uint64_t end = MAX(anchor + sizeof(struct hotspot_anchor), top + WORD);
    /* `_cont_entry` is not exported, and comes before this. */
    end = MAX(end, MIN(jvm_value(jvm, FIELD_THREAD_LOCKS), start + CAPTURE_BYTES_LIMIT));
    *capture = (struct hotspot_thread_capture){threads->slot_offset, start, end - start,
                                               anchor + jvm_value(jvm, FIELD_ANCHOR_SP)};
    return threads->has_slot && capture->size <= CAPTURE_BYTES_LIMIT;
}

static struct thread_stack search_thread(struct threads *threads, const struct snapshot *snapshot)
{
    struct jvm *jvm = threads->jvm;
    if (threads->has_slot && snapshot->thread_pointer)
        return read_stack_range(jvm,
                                jvm_word(jvm, snapshot->thread_pointer + threads->slot_offset));
    list_threads(threads);
    for (size_t i = 0; i < threads->listed.count; i++)
        if (holds(&threads->listed.items[i], snapshot))
            return threads->listed.items[i];
    return (struct thread_stack){0};
}

uint64_t threads_object(struct threads *threads, uint64_t thread)
{
    objects_prove(threads->objects, thread);
    uint64_t object = objects_from_field(threads->objects, thread, FIELD_THREAD_OBJECT), address;
    return objects_read(threads->objects, object, JAVA_THREAD_ADDRESS, &address) &&
                   address == thread
               ? object
               : 0;
}

static struct known_thread *find_known(struct threads *threads, const struct snapshot *snapshot,
                                       uint32_t inner_tid)
{
    uint64_t now_ns = threads->staleness->now_ns;
    struct known_thread *known = thread_map_put(&threads->by_tid, snapshot->tid, now_ns);
    if (known->stack.end && !holds(&known->stack, snapshot)) {
        free(known->name);
        *known = (struct known_thread){0};
    }
    if (known->stack.thread || now_ns < known->next_search_ns)
        return known;

    /* A thread that has ended leaves its stack to the next one. */
    struct thread_stack found = search_thread(threads, snapshot);
    if (holds(&found, snapshot) && threads_object(threads, found.thread) &&
        (!inner_tid ||
         threads_system_field(threads->jvm, found.thread, FIELD_SYSTEM_THREAD_ID) == inner_tid)) {
        known->stack = found;
        known->checked_batch = 0;
    }
    known->pause_ns = MIN(MAX(2 * known->pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    known->next_search_ns = now_ns + known->pause_ns;
    return known;
}

/* A collection can bring another name to the same address, so in time the text is read again. */
static bool has_same_name(struct threads *threads, const struct known_thread *known)
{
    uint64_t name;
    return known->name && threads->staleness->now_ns - known->named_ns < LONGEST_PAUSE_NS &&
           objects_from_field(threads->objects, known->stack.thread, FIELD_THREAD_OBJECT) ==
               known->object &&
           objects_read_again(threads->objects, known->object, JAVA_THREAD_NAME, &name) &&
           name == known->name_object;
}

/* If that fails, the last name stays. */
static void read_name(struct threads *threads, struct known_thread *known, uint32_t inner_tid)
{
    struct objects *objects = threads->objects;
    uint64_t thread = known->stack.thread, object = threads_object(threads, thread), name, java_id;
    if (!object || (inner_tid && threads_system_field(threads->jvm, thread,
                                                      FIELD_SYSTEM_THREAD_ID) != inner_tid)) {
        known->stack.thread = 0;
        return;
    }
    struct buffer text = {0};
    if (objects_read(objects, object, JAVA_THREAD_ID, &java_id) &&
        objects_read(objects, object, JAVA_THREAD_NAME, &name) &&
        objects_read_string(objects, name, &text)) {
        free(known->name);
        known->name = memory_copy_text(buffer_text(&text));
        known->java_id = java_id;
        known->object = object;
        known->name_object = name;
        known->named_ns = threads->staleness->now_ns;
    }
    buffer_free(&text);
}

bool threads_find(struct threads *threads, const struct snapshot *snapshot, uint32_t inner_tid,
                  struct hotspot_thread *thread)
{
    struct known_thread *known = find_known(threads, snapshot, inner_tid);
    threads->copied_name.count = 0;
    enum string_copy copy = objects_decode_string(threads->objects, &snapshot->name_string,
                                                  &snapshot->name_array, &threads->copied_name);
    const char *copied = buffer_text(&threads->copied_name);

    bool is_current = known->name && (known->checked_batch == threads->staleness->batch ||
                                      (copy == STRING_WHOLE && strcmp(known->name, copied) == 0));
    if (known->stack.thread && !is_current) {
        if (!has_same_name(threads, known))
            read_name(threads, known, inner_tid);
        known->checked_batch = threads->staleness->batch;
    }
    bool is_copy_best =
        copy == STRING_WHOLE ||
        (copy == STRING_CUT && !(known->name && text_starts_with(known->name, copied)));
    *thread = (struct hotspot_thread){is_copy_best ? copied : known->name, known->java_id,
                                      known->stack.thread};
    return thread->name != NULL;
}

static struct thread_stack search_id(struct threads *threads, uint32_t inner_tid)
{
    list_threads(threads);
    for (size_t i = 0; i < threads->listed.count; i++) {
        const struct thread_stack *each = &threads->listed.items[i];
        if (i == threads->listed_ids.count)
            vector_push(&threads->listed_ids,
                        threads_system_field(threads->jvm, each->thread, FIELD_SYSTEM_THREAD_ID));
        if (threads->listed_ids.items[i] == inner_tid)
            return *each;
    }
    return (struct thread_stack){0};
}

bool threads_find_by_id(struct threads *threads, uint32_t tid, uint32_t inner_tid, bool may_search,
                        struct hotspot_thread *thread)
{
    uint64_t now_ns = threads->staleness->now_ns;
    const struct known_thread *known = thread_map_put(&threads->by_tid, tid, now_ns);
    /* A thread that has ended keeps its last stack, and with that its name. */
    struct thread_stack stack = known->stack;
    if (!inner_tid || !(stack.end || may_search))
        return false;
    if (!stack.end && now_ns >= known->next_search_ns)
        stack = search_id(threads, inner_tid);
    /* Any address in its stack stands for the thread. */
    const struct snapshot snapshot = {.tid = tid, .registers.value[REGISTER_SP] = stack.start};
    return threads_find(threads, &snapshot, inner_tid, thread);
}

uint64_t threads_last_java_sp(struct jvm *jvm, uint64_t thread)
{
    return jvm_field(jvm, thread + jvm_value(jvm, FIELD_THREAD_ANCHOR), FIELD_ANCHOR_SP);
}

uint64_t threads_any_object(struct threads *threads)
{
    list_threads(threads);
    uint64_t object = 0;
    for (size_t i = 0; i < threads->listed.count && !object; i++)
        object = threads_object(threads, threads->listed.items[i].thread);
    return object;
}

uint64_t threads_mounted(struct threads *threads, const struct snapshot *snapshot)
{
    uint64_t thread = find_known(threads, snapshot, 0)->stack.thread;
    return thread ? objects_from_field(threads->objects, thread, FIELD_THREAD_VIRTUAL) : 0;
}

uint64_t threads_current(struct threads *threads, const struct snapshot *snapshot)
{
    uint64_t thread = find_known(threads, snapshot, 0)->stack.thread;
    return thread ? threads_mounted(threads, snapshot) ?: threads_object(threads, thread) : 0;
}

/* Leaves `*word` as it is if the snapshot lacks the word at that offset in its JavaThread. */
static bool read_copied_word(const struct jvm *jvm, const struct snapshot *snapshot,
                             uint64_t offset, uint64_t *word)
{
    const struct memory_copy *copy = &snapshot->java_thread;
    uint64_t start =
        MIN(jvm_value(jvm, FIELD_THREAD_ANCHOR), jvm_value(jvm, FIELD_THREAD_STACK_TOP));
    return memory_copy_read(copy, copy->address - start + offset, word, WORD);
}

uint64_t threads_continuation_entry(struct threads *threads, const struct snapshot *snapshot,
                                    uint32_t offset)
{
    uint64_t entry;
    if (read_copied_word(threads->jvm, snapshot, offset, &entry))
        return entry;
    uint64_t thread = find_known(threads, snapshot, 0)->stack.thread;
    return thread ? jvm_word(threads->jvm, thread + offset) : 0;
}

bool threads_stack_unchanged(struct threads *threads, const struct snapshot *snapshot,
                             uint64_t address, size_t size)
{
    uint8_t then[1024], now[sizeof(then)];
    for (size_t done = 0; done < size; done += sizeof(then)) {
        size_t piece = MIN(size - done, sizeof(then));
        if (!memory_copy_read(&snapshot->stack, address + done, then, piece) ||
            !jvm_read(threads->jvm, address + done, now, piece) || memcmp(then, now, piece) != 0)
            return false;
    }
    return true;
}

/* The slot also holds the JVM's other threads, which are smaller than a JavaThread: the bytes at
 * their anchor's offset are anything. But those do not point into the thread's own stack. */
static struct hotspot_anchor copied_anchor(const struct jvm *jvm, const struct snapshot *snapshot)
{
    uint64_t offset = jvm_value(jvm, FIELD_THREAD_ANCHOR);
    struct hotspot_anchor anchor = {0};
    read_copied_word(jvm, snapshot, offset + jvm_value(jvm, FIELD_ANCHOR_SP), &anchor.sp);
    read_copied_word(jvm, snapshot, offset + jvm_value(jvm, FIELD_ANCHOR_PC), &anchor.pc);
    read_copied_word(jvm, snapshot, offset + jvm_value(jvm, FIELD_ANCHOR_FP), &anchor.fp);
    return anchor;
}

static struct hotspot_anchor current_anchor(struct threads *threads,
                                            const struct snapshot *snapshot)
{
    struct jvm *jvm = threads->jvm;
    uint64_t thread = find_known(threads, snapshot, 0)->stack.thread;
    uint64_t address = thread + jvm_value(jvm, FIELD_THREAD_ANCHOR);
    struct jvm_record record = {0};
    if (thread)
        jvm_read_record(jvm, address, sizeof(struct hotspot_anchor), &record);
    return (struct hotspot_anchor){jvm_record_field(jvm, &record, FIELD_ANCHOR_SP),
                                   jvm_record_field(jvm, &record, FIELD_ANCHOR_PC),
                                   jvm_record_field(jvm, &record, FIELD_ANCHOR_FP)};
}

struct hotspot_anchor threads_anchor(struct threads *threads, const struct snapshot *snapshot)
{
    bool copied = snapshot->java_thread.size > 0;
    struct hotspot_anchor anchor =
        copied ? copied_anchor(threads->jvm, snapshot) : current_anchor(threads, snapshot);
    uint64_t sp = snapshot->registers.value[REGISTER_SP];
    uint64_t end = snapshot->stack.address + snapshot->stack.size;
    /* The anchor of this moment holds for the snapshot if the thread has not moved since. */
    if (anchor.sp < sp || anchor.sp >= end ||
        (!copied && !threads_stack_unchanged(threads, snapshot, sp,
                                             MIN(anchor.sp + ANCHOR_WITNESS_BYTES, end) - sp)))
        return (struct hotspot_anchor){0};
    return anchor;
}
