#include "collector/threads/dump_output.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/frame_name.h"
#include "symbolizer/views/overview.h"

#include <inttypes.h>

enum { LISTED_LOCKS = 5 };

struct page {
    const struct thread_dump *dump;
    struct buffer *out;
    struct buffer name;
};

static void add_string(struct page *page, uint32_t id)
{
    text_add_printable(page->out, thread_dump_text(page->dump, id));
}

static const struct profile_frame *leaf_of(const struct page *page, uint32_t stack)
{
    return &page->dump->frames->frames.items[page->dump->stacks.items[stack].frame];
}

static void add_leaf_name(struct page *page, uint32_t stack)
{
    page->name.count = 0;
    frame_name_add(&page->name, page->dump->frames, page->dump->stacks.items[stack].frame,
                   &(struct naming_options){.dotted = true});
    text_add_printable(page->out, buffer_text(&page->name));
}

/* As in a Java stack trace, so that an IDE can follow it. */
static void add_java_frame(struct page *page, uint32_t stack)
{
    const struct profile *frames = page->dump->frames;
    const struct profile_frame *frame = leaf_of(page, stack);
    const char *file = profile_text(frames, frames->functions.items[frame->function].source_file);
    add_leaf_name(page, stack);
    buffer_add_u8(page->out, '(');
    bool is_native = frame->kind == FRAME_JAVA_NATIVE;
    text_add_printable(page->out, is_native ? "Native Method" : *file ? file : "Unknown Source");
    if (!is_native && *file && frame->line)
        buffer_format(page->out, ":%u", frame->line);
    buffer_add_u8(page->out, ')');
}

static const char *label_of(enum frame_kind kind)
{
    return frame_kind_is_java(kind) ? "at "
           : kind == FRAME_KERNEL   ? "kernel: "
           : kind == FRAME_MARKER   ? ""
                                    : "native: ";
}

/* A run of kernel or native frames is one line, which keeps the Java frames in view. */
static void add_stack(struct page *page, uint32_t stack)
{
    const char *last_label = NULL;
    for (; stack != PROFILE_EMPTY_STACK; stack = page->dump->stacks.items[stack].parent) {
        enum frame_kind kind = leaf_of(page, stack)->kind;
        const char *label = label_of(kind);
        if (last_label && strcmp(label, last_label) == 0 && !frame_kind_is_java(kind))
            buffer_add_text(page->out, " < ");
        else
            buffer_format(page->out, "\n    %s", label);
        last_label = label;
        if (frame_kind_is_java(kind))
            add_java_frame(page, stack);
        else
            add_leaf_name(page, stack);
    }
}

/* The innermost frame outside the JDK, or else the innermost of Java. */
static void add_place(struct page *page, const struct dumped_thread *thread)
{
    const struct profile *frames = page->dump->frames;
    uint32_t place = PROFILE_EMPTY_STACK;
    for (uint32_t stack = thread->stack; stack; stack = page->dump->stacks.items[stack].parent) {
        const struct profile_frame *frame = leaf_of(page, stack);
        const char *owner = profile_text(frames, frames->functions.items[frame->function].owner);
        if (!frame_kind_is_java(frame->kind))
            continue;
        bool is_jdk = text_starts_with(owner, "java/") || text_starts_with(owner, "jdk/") ||
                      text_starts_with(owner, "sun/");
        place = is_jdk && place ? place : stack;
        if (!is_jdk)
            break;
    }
    if (!place)
        return;
    buffer_add_text(page->out, "\n        at ");
    add_java_frame(page, place);
}

static void add_named_id(struct page *page, uint32_t name, uint64_t java_id)
{
    buffer_add_u8(page->out, '"');
    add_string(page, name);
    buffer_add_u8(page->out, '"');
    if (java_id)
        buffer_format(page->out, " #%" PRIu64, java_id);
}

/* The virtual thread, if it carries one. */
static void add_actor(struct page *page, const struct dumped_thread *thread)
{
    if (thread->java.mounted_id)
        add_named_id(page, thread->mounted_name, thread->java.mounted_id);
    else
        add_named_id(page, thread->name, thread->java.java_id);
}

static void add_lock(struct page *page, const struct dumped_thread *waiter)
{
    if (waiter->lock_class)
        add_string(page, waiter->lock_class);
    else
        buffer_add_text(page->out, "an unknown object");
    if (waiter->java.lock)
        buffer_format(page->out, " <0x%" PRIx64 ">", waiter->java.lock);
    if (!waiter->owner_id)
        return;
    const struct dumped_thread *owner = thread_dump_find(page->dump, waiter->owner_id);
    buffer_add_text(page->out, ", held by ");
    if (!owner)
        buffer_format(page->out, "#%" PRIu64 ", which has ended or cannot be seen",
                      waiter->owner_id);
    else if (owner->java.mounted_id == waiter->owner_id)
        add_actor(page, owner);
    else
        add_named_id(page, owner->name, owner->java.java_id);
}

static void add_wait(struct page *page, const struct dumped_thread *thread)
{
    static const char *const words[] = {[WAITS_FOR_MONITOR] = "waiting to lock ",
                                        [WAITS_FOR_NOTIFY] = "waiting for a notify on ",
                                        [WAITS_FOR_UNPARK] = "parked on "};
    buffer_add_text(page->out, words[thread->java.wait]);
    add_lock(page, thread);
}

static void add_heading(struct page *page)
{
    const struct thread_dump *dump = page->dump;
    size_t states[JAVA_TIMED_WAITING + 1] = {0}, java = 0, others = 0, virtual = 0, pinned = 0;
    for (size_t i = 0; i < dump->threads.count; i++) {
        const struct dumped_thread *thread = &dump->threads.items[i];
        bool is_platform = thread->tid && thread->java.java_id;
        java += is_platform;
        states[thread->java.state] += is_platform;
        others += !thread->java.java_id;
        virtual += !thread->tid || thread->java.mounted_id;
        pinned += thread_dump_is_pinned(thread);
    }
    buffer_add_text(page->out, "Threads of ");
    add_string(page, dump->name);
    buffer_format(page->out, " (pid %d), JDK ", dump->pid);
    add_string(page, dump->version);
    buffer_add_text(page->out, ", at ");
    overview_add_time(page->out, dump->unix_ns);
    buffer_format(
        page->out,
        "\nJava threads: %zu (%zu runnable, %zu blocked, %zu waiting). Other threads: %zu.\n", java,
        states[JAVA_RUNNABLE], states[JAVA_BLOCKED],
        states[JAVA_WAITING] + states[JAVA_TIMED_WAITING], others);
    if (virtual)
        buffer_format(page->out, "Virtual threads: %zu (%zu pinned to a carrier).\n", virtual,
                      pinned);
    if (dump->untracked_count)
        buffer_format(page->out,
                      "%" PRIu64
                      " virtual threads cannot be seen while they have no carrier; start "
                      "the JVM without -Djdk.trackAllThreads=false.\n",
                      dump->untracked_count);
    if (dump->is_partial)
        buffer_add_text(page->out, "Any number of virtual threads may be missing, as the JVM's "
                                   "lists of them could not be read; try again.\n");
    else if (dump->unreadable_count)
        buffer_format(page->out,
                      "Up to %" PRIu64
                      " virtual threads are missing, as the garbage collector kept "
                      "moving them; try again.\n",
                      dump->unreadable_count);
    if (dump->is_stopped)
        buffer_add_text(page->out, "The process is stopped.\n");
}

static void add_deadlock(struct page *page, const deadlock *members)
{
    const struct dumped_thread *threads = page->dump->threads.items;
    buffer_add_text(page->out, "\nDeadlock of ");
    for (size_t i = 0; i < members->count; i++) {
        buffer_add_text(page->out, !i ? "" : i + 1 < members->count ? ", " : " and ");
        add_actor(page, &threads[members->items[i]]);
    }
    buffer_add_text(page->out, members->count > 1 ? ":" : " with itself:");
    for (size_t i = 0; i < members->count; i++) {
        buffer_add_text(page->out, "\n    ");
        add_actor(page, &threads[members->items[i]]);
        buffer_add_text(page->out, " is ");
        add_wait(page, &threads[members->items[i]]);
        add_place(page, &threads[members->items[i]]);
    }
    buffer_add_u8(page->out, '\n');
}

static bool is_deadlocked(const struct thread_dump *dump, size_t index)
{
    for (size_t i = 0; i < dump->deadlocks.count; i++) {
        for (size_t j = 0; j < dump->deadlocks.items[i].count; j++) {
            if (dump->deadlocks.items[i].items[j] == index)
                return true;
        }
    }
    return false;
}

/* Without those of which a deadlock's paragraph has said all. */
static void add_contended_locks(struct page *page)
{
    const struct thread_dump *dump = page->dump;
    size_t listed = 0;
    for (size_t i = 0; i < dump->locks.count && listed < LISTED_LOCKS; i++) {
        const struct contended_lock *lock = &dump->locks.items[i];
        const struct dumped_thread *waiter = &dump->threads.items[lock->first_waiter];
        if (lock->waiter_count == 1 && is_deadlocked(dump, lock->first_waiter))
            continue;
        buffer_format(page->out, "%s    %zu waiting for ",
                      listed++ ? "" : "\nLocks with the most waiters:\n", lock->waiter_count);
        add_lock(page, waiter);
        const struct dumped_thread *owner = thread_dump_find(dump, waiter->owner_id);
        if (owner)
            add_place(page, owner);
        buffer_add_u8(page->out, '\n');
    }
}

static void add_entry(struct page *page, const struct dumped_thread *entry)
{
    const struct hotspot_thread_state *java = &entry->java;
    buffer_add_u8(page->out, '\n');
    if (entry->count > 1)
        buffer_format(page->out, "%zu virtual threads%s", entry->count,
                      entry->name ? ", such as " : "");
    if (entry->count == 1 || entry->name)
        add_named_id(page, entry->name, java->java_id);
    if (entry->tid)
        buffer_format(page->out, "%s tid=%u", java->is_daemon ? " daemon" : "", entry->tid);
    else if (entry->count == 1)
        buffer_add_text(page->out, " virtual");
    if (java->java_id)
        buffer_format(page->out, " %s", thread_dump_state_name(java->state));
    if (entry->is_running)
        buffer_add_text(page->out, " (running)");
    if (java->mounted_id) {
        buffer_format(page->out, "\n    %s virtual thread ",
                      thread_dump_is_pinned(entry) ? "pinned by" : "carrying");
        add_actor(page, entry);
    }
    if (java->wait && (entry->lock_class || java->wait != WAITS_FOR_UNPARK)) {
        buffer_add_text(page->out, "\n    ");
        add_wait(page, entry);
    }
    add_stack(page, entry->stack);
    buffer_add_u8(page->out, '\n');
}

void dump_add_text(const struct thread_dump *dump, struct buffer *out)
{
    struct page page = {.dump = dump, .out = out};
    dumped_threads entries = {0};
    add_heading(&page);
    for (size_t i = 0; i < dump->deadlocks.count; i++)
        add_deadlock(&page, &dump->deadlocks.items[i]);
    add_contended_locks(&page);
    thread_dump_list_entries(dump, &entries);
    for (size_t i = 0; i < entries.count; i++)
        add_entry(&page, &entries.items[i]);
    vector_free(&entries);
    buffer_free(&page.name);
}
