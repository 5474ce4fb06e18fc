#include "symbolizer/hotspot/state/platform_threads.h"

#include "symbolizer/arch/thread_pointer.h"
#include "symbolizer/hotspot/state/monitors.h"

#include <sys/param.h>

enum {
    WORD = 8,
    /* Bits of Thread.threadStatus, which are JVMTI's. */
    STATUS_UNTIMED = 0x10,
    STATUS_TIMED = 0x20,
    STATUS_IN_OBJECT_WAIT = 0x100,
    STATUS_PARKED = 0x200,
    STATUS_BLOCKED = 0x400,
};

void platform_threads_list(struct threads *threads, hotspot_platform_threads *list)
{
    size_t count;
    const struct thread_stack *all = threads_all(threads, &count);
    for (size_t i = 0; i < count; i++) {
        uint32_t tid = threads_system_field(threads->jvm, all[i].thread, FIELD_SYSTEM_THREAD_ID);
        vector_push(list, (struct hotspot_platform_thread){all[i].thread, tid});
    }
}

/* A thread that has been notified is blocked until it has the monitor back, and may not have made
 * it its pending one. */
static void read_wait(struct threads *threads, uint64_t thread, uint64_t status,
                      struct hotspot_thread_state *state)
{
    struct objects *objects = threads->objects;
    if (status & STATUS_BLOCKED)
        state->monitor = jvm_field(threads->jvm, thread, FIELD_THREAD_PENDING_MONITOR);
    if (status & (STATUS_BLOCKED | STATUS_IN_OBJECT_WAIT) && !state->monitor)
        state->monitor = jvm_field(threads->jvm, thread, FIELD_THREAD_WAITING_MONITOR);
    if (state->monitor) {
        state->wait = status & STATUS_BLOCKED ? WAITS_FOR_MONITOR : WAITS_FOR_NOTIFY;
        state->lock = monitors_object(objects, state->monitor);
    } else if (status & STATUS_PARKED) {
        state->wait = WAITS_FOR_UNPARK;
        state->lock = objects_get(objects, state->mounted ?: state->object, JAVA_THREAD_BLOCKER);
    }
    state->class_bits = objects_class_bits(objects, state->lock);
}

bool platform_threads_read(struct threads *threads, uint64_t thread,
                           struct hotspot_thread_state *state)
{
    struct objects *objects = threads->objects;
    uint64_t object = threads_object(threads, thread);
    if (!object)
        return false;
    /* From JDK 19 on. */
    uint64_t holder = objects_get(objects, object, JAVA_THREAD_HOLDER);
    uint64_t status =
        objects_get(objects, holder ?: object, holder ? JAVA_HOLDER_STATUS : JAVA_THREAD_STATUS);
    uint64_t current = objects_from_field(objects, thread, FIELD_THREAD_VIRTUAL);
    *state = (struct hotspot_thread_state){
        .object = object,
        .java_id = objects_get(objects, object, JAVA_THREAD_ID),
        .is_daemon = objects_get(objects, holder ?: object,
                                 holder ? JAVA_HOLDER_DAEMON : JAVA_THREAD_DAEMON),
        .state = status & STATUS_BLOCKED   ? JAVA_BLOCKED
                 : status & STATUS_TIMED   ? JAVA_TIMED_WAITING
                 : status & STATUS_UNTIMED ? JAVA_WAITING
                                           : JAVA_RUNNABLE,
    };
    uint64_t current_id = objects_get(objects, current, JAVA_THREAD_ID);
    if (current_id && current_id != state->java_id) {
        state->mounted = current;
        state->mounted_id = current_id;
    }
    read_wait(threads, thread, status, state);
    return true;
}

void platform_threads_copy(struct threads *threads, uint64_t thread, struct buffer *bytes,
                           struct snapshot *snapshot)
{
    struct jvm *jvm = threads->jvm;
    struct hotspot_thread_capture capture;
    threads_capture(threads, &capture);
    uint64_t pthread = threads_system_field(jvm, thread, FIELD_SYSTEM_THREAD_POINTER);
    snapshot->thread_pointer = thread_pointer_of(jvm->memory, pthread);

    /* The last Java frame's return address is just below it. */
    uint64_t java_sp = threads_last_java_sp(jvm, thread), start = java_sp - WORD;
    uint64_t top = jvm_field(jvm, thread, FIELD_THREAD_STACK_TOP);
    bool is_apart =
        java_sp && start < top && start - snapshot->stack.address >= snapshot->stack.size;
    size_t stack_bytes = is_apart ? MIN(top - start, SNAPSHOT_WHOLE_STACK_BYTES) : 0;
    bytes->count = 0;
    uint8_t *copy = buffer_extend(bytes, capture.size + stack_bytes);
    if (jvm_read(jvm, thread + capture.offset, copy, capture.size))
        snapshot->java_thread = (struct memory_copy){thread + capture.offset, copy, capture.size};
    if (is_apart && jvm_read(jvm, start, copy + capture.size, stack_bytes)) {
        snapshot->java_stack = (struct memory_copy){start, copy + capture.size, stack_bytes};
        snapshot->stack_cut = stack_bytes < top - start;
    }
}
