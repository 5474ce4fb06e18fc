#include "collector/threads/resting_threads.h"

#include "collector/procfs/proc_files.h"
#include "collector/procfs/thread_peek.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <sys/param.h>

enum {
    /* So many are copied, and then walked in one batch. */
    SLICE_THREADS = 128,
};

struct resting_copy {
    struct dumped_thread *thread;
    struct snapshot snapshot;
    struct buffer stack;
    struct buffer java_bytes;
    struct buffer kernel_stack;
};

struct reader {
    struct dump_source *source;
    const file_mappings *mappings;
    struct resting_copy copies[SLICE_THREADS];
};

/* A stack that is newer than our list of mappings has no known end. */
static void copy_stack(struct reader *reader, struct resting_copy *copy)
{
    uint64_t sp = copy->snapshot.registers.value[REGISTER_SP];
    struct stack_mapping mapping = thread_peek_find_stack(reader->mappings, sp);
    if (!mapping.end)
        return;
    uint64_t start = MAX(sp - CPU_RED_ZONE_BYTES, mapping.start);
    size_t size = MIN(mapping.end - start, SNAPSHOT_WHOLE_STACK_BYTES);
    struct memory_reader memory = image_memory(reader->source->image);
    copy->stack.count = 0;
    if (!memory.read(memory.context, start, buffer_extend(&copy->stack, size), size)) {
        copy->snapshot.stack = (struct memory_copy){start, copy->stack.items, size};
        copy->snapshot.stack_cut = size < mapping.end - start;
    }
}

static void read_state(struct dump_source *source, struct dumped_thread *thread)
{
    uint64_t mounted_id = thread->java.mounted_id;
    if (hotspot_read_platform_thread(source->hotspot, thread->platform_thread, &thread->java))
        dump_source_describe(source, thread);
    if (thread->java.mounted_id != mounted_id)
        thread->mounted_ns = clock_monotonic_ns();
}

/* The state and the stack belong together if the thread has not run meanwhile. */
static bool copy_thread(struct reader *reader, struct dumped_thread *thread,
                        struct thread_peek *peek, struct resting_copy *copy)
{
    struct dump_source *source = reader->source;
    struct snapshot *snapshot = &copy->snapshot;
    copy->thread = thread;
    *snapshot = (struct snapshot){.time_ns = clock_monotonic_ns(), .tid = thread->tid};
    struct thread_turns before, after;
    int result =
        thread_peek_turns(peek, &before) ?: thread_peek_position(peek, &snapshot->registers);
    /* A first thread that has ended stays in /proc, without registers. */
    if (result == -ESRCH || (!result && !snapshot->registers.value[REGISTER_SP])) {
        thread->tid = 0;
        return false;
    }
    if (thread->platform_thread)
        read_state(source, thread);
    if (result)
        return false;
    copy_stack(reader, copy);
    if (thread->java.object)
        hotspot_copy_platform_thread(source->hotspot, thread->platform_thread, &copy->java_bytes,
                                     snapshot);
    copy->kernel_stack.count = 0;
    proc_read_thread(peek->pid, peek->tid, "stack", &copy->kernel_stack);
    return !thread_peek_position(peek, &snapshot->registers) && !thread_peek_turns(peek, &after) &&
           after.count == before.count;
}

/* Each line is like `[<0>] futex_wait+0x79/0x120`, and the leaf comes first. Only root may read it.
 */
static void add_kernel_frames(struct dump_source *source, struct buffer *lines)
{
    buffer_text(lines);
    char *text = (char *)lines->items;
    for (char *name; (name = strrchr(text, ']')); *name = '\0') {
        char *function = name + 1 + strspn(name + 1, " ");
        size_t length = strcspn(function, "+\n");
        if (function[length] != '+')
            continue;
        function[length] = '\0';
        frame_namer_add_name(source->namer, function, FRAME_KERNEL, &source->named);
    }
}

static void walk_copies(struct reader *reader, size_t count)
{
    struct dump_source *source = reader->source;
    hotspot_begin_batch(source->hotspot, clock_monotonic_ns());
    for (size_t i = 0; i < count; i++) {
        struct resting_copy *copy = &reader->copies[i];
        dump_source_unwind(source, &copy->snapshot);
        dump_source_name_walk(source);
        add_kernel_frames(source, &copy->kernel_stack);
        dump_source_keep_stack(source, copy->thread);
        copy->thread->is_running = false;
        /* A sampler has all registers. Its stack fits a Java thread's state only if that stays. */
        copy->thread->is_final |= copy->thread->java.object
                                      ? !source->dump.is_stopped
                                      : source->walk.incomplete != CAUSE_LOST_REGISTER;
    }
}

void resting_threads_read(struct dump_source *source, const file_mappings *mappings)
{
    struct reader *reader = memory_zeroed(1, sizeof(*reader));
    reader->source = source;
    reader->mappings = mappings;
    size_t count = 0;
    for (size_t i = 0; i < source->dump.threads.count; i++) {
        struct dumped_thread *thread = &source->dump.threads.items[i];
        struct thread_peek peek = THREAD_PEEK_OF(source->dump.pid, (pid_t)thread->tid);
        if (thread->tid && thread->is_running && !thread->is_final)
            count += copy_thread(reader, thread, &peek, &reader->copies[count]);
        thread_peek_close(&peek);
        if (count == SLICE_THREADS) {
            walk_copies(reader, count);
            count = 0;
        }
    }
    walk_copies(reader, count);
    for (size_t i = 0; i < SLICE_THREADS; i++) {
        buffer_free(&reader->copies[i].stack);
        buffer_free(&reader->copies[i].java_bytes);
        buffer_free(&reader->copies[i].kernel_stack);
    }
    free(reader);
}
