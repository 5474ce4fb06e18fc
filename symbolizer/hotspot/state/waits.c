#include "symbolizer/hotspot/state/waits.h"

#include "symbolizer/arch/thread_pointer.h"
#include "symbolizer/hotspot/state/monitors.h"

enum { WORD = 8 };

/* `object` is the thread's java.lang.Thread. The class bits are 0 if it waits for nothing. */
static struct hotspot_wait read_wait(struct threads *threads, uint64_t thread, uint64_t object)
{
    struct jvm *jvm = threads->jvm;
    struct hotspot_wait wait = {.thread = thread,
                                .monitor = jvm_field(jvm, thread, FIELD_THREAD_PENDING_MONITOR)};
    uint64_t lock = 0;
    if (wait.monitor)
        lock = monitors_object(threads->objects, wait.monitor);
    else
        objects_read(threads->objects, object, JAVA_THREAD_BLOCKER, &lock);
    wait.class_bits = objects_class_bits(threads->objects, lock);
    if (wait.class_bits) {
        wait.java_sp = threads_last_java_sp(jvm, thread);
        wait.inner_tid = threads_system_field(jvm, thread, FIELD_SYSTEM_THREAD_ID);
    }
    return wait;
}

bool waits_list(struct threads *threads, hotspot_waits *waits)
{
    size_t count;
    const struct thread_stack *all = threads_all(threads, &count);
    waits->count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t object = threads_object(threads, all[i].thread);
        if (!object)
            continue;
        struct hotspot_wait wait = read_wait(threads, all[i].thread, object);
        if (wait.class_bits)
            vector_push(waits, wait);
    }
    return !threads->jvm->gone;
}

bool waits_copy_stack(struct threads *threads, const struct hotspot_wait *wait,
                      struct buffer *bytes, struct snapshot *snapshot)
{
    struct jvm *jvm = threads->jvm;
    struct hotspot_thread_capture capture;
    threads_capture(threads, &capture);
    uint64_t top = jvm_field(jvm, wait->thread, FIELD_THREAD_STACK_TOP);
    /* The last Java frame's return address is just below it. */
    uint64_t sp = wait->java_sp - WORD;
    if (!wait->java_sp || sp >= top)
        return false;
    size_t stack_bytes = snapshot_stack_bytes_to_copy(top - sp);
    bytes->count = 0;
    uint8_t *copy = buffer_extend(bytes, stack_bytes + capture.size);
    uint64_t pthread = threads_system_field(jvm, wait->thread, FIELD_SYSTEM_THREAD_POINTER);
    *snapshot = (struct snapshot){
        .registers = {.value[REGISTER_SP] = sp, .known = REGISTER_BIT(REGISTER_SP)},
        .thread_pointer = thread_pointer_of(jvm->memory, pthread),
        .stack = {sp, copy, stack_bytes},
        .stack_cut = stack_bytes < top - sp,
        .java_thread = {wait->thread + capture.offset, copy + stack_bytes, capture.size}};
    return jvm_read(jvm, snapshot->java_thread.address, copy + stack_bytes, capture.size) &&
           jvm_read(jvm, sp, copy, stack_bytes) &&
           threads_last_java_sp(jvm, wait->thread) == wait->java_sp &&
           jvm_field(jvm, wait->thread, FIELD_THREAD_PENDING_MONITOR) == wait->monitor;
}
