#include "symbolizer/hotspot/state/monitors.h"

#include "symbolizer/hotspot/thread_state.h"

#include <sys/param.h>

enum {
    WORD = 8,
    /* From then on, ObjectMonitor::_object is a weak handle. The tables do not give its type. */
    FIRST_VERSION_WITH_MONITOR_HANDLES = 16,
    /* Values of `_owner` that name no thread, where the JVM does not export them. */
    OWNER_ANONYMOUS = 1,
    OWNER_DEFLATER = 2,
};

bool monitors_have_handles(const struct jvm *jvm)
{
    return jvm->version >= FIRST_VERSION_WITH_MONITOR_HANDLES;
}

uint64_t monitors_object(struct objects *objects, uint64_t monitor)
{
    struct jvm *jvm = objects->jvm;
    uint64_t value = jvm_field(jvm, monitor, FIELD_MONITOR_OBJECT);
    return objects_resolve(objects, monitors_have_handles(jvm) ? jvm_word(jvm, value) : value);
}

/* `_top` is an offset in the JavaThread. */
static bool has_on_lock_stack(struct threads *threads, uint64_t thread, uint64_t object)
{
    struct jvm *jvm = threads->jvm;
    uint64_t locks = thread + jvm_value(jvm, FIELD_THREAD_LOCKS);
    uint64_t first = locks + jvm_value(jvm, FIELD_THREAD_LOCKS_FIRST);
    uint64_t end = thread + jvm_field(jvm, locks, FIELD_THREAD_LOCKS_END);
    for (uint64_t slot = first; slot < MIN(end, first + HOTSPOT_LOCK_STACK_LIMIT * WORD);
         slot += WORD) {
        if (objects_is_meant(threads->objects, jvm_word(jvm, slot), object))
            return true;
    }
    return false;
}

/* The virtual thread that it carries, or else its own. */
static uint64_t current_id(struct threads *threads, uint64_t thread)
{
    uint64_t object = objects_from_field(threads->objects, thread, FIELD_THREAD_VIRTUAL);
    return objects_get(threads->objects, object ?: threads_object(threads, thread), JAVA_THREAD_ID);
}

static uint64_t constant_or(const struct jvm *jvm, enum field field, uint64_t otherwise)
{
    return jvm_has(jvm, field) ? jvm_value(jvm, field) : otherwise;
}

/* `_owner` is a JavaThread, or from JDK 24 on a thread's id. But if the holder locked the object
 * before it had a monitor, there is only a trace: the address of a lock record in the holder's
 * stack, or with lightweight locking the object on the holder's lock stack. JDK 26 has only the
 * second. */
uint64_t monitors_owner_id(struct threads *threads, uint64_t monitor, size_t *hint)
{
    struct jvm *jvm = threads->jvm;
    uint64_t owner = jvm_field(jvm, monitor, FIELD_MONITOR_OWNER);
    bool has_ids = jvm_has(jvm, FIELD_THREAD_OWNER_ID);
    uint64_t anonymous = constant_or(jvm, FIELD_MONITOR_ANONYMOUS, OWNER_ANONYMOUS);
    if (!owner || owner == constant_or(jvm, FIELD_MONITOR_DEFLATER, OWNER_DEFLATER))
        return 0;
    if (has_ids && owner != anonymous)
        return owner;
    uint64_t record = has_ids ? jvm_field(jvm, monitor, FIELD_MONITOR_STACK_LOCKER) : owner;
    uint64_t object =
        !record || record == anonymous ? monitors_object(threads->objects, monitor) : 0;
    size_t count;
    const struct thread_stack *all = threads_all(threads, &count);
    for (size_t i = 0; i < count; i++) {
        size_t index = (*hint + i) % count;
        const struct thread_stack *each = &all[index];
        if (object ? has_on_lock_stack(threads, each->thread, object)
                   : each->thread == record || (record >= each->start && record < each->end)) {
            *hint = index;
            return current_id(threads, each->thread);
        }
    }
    return 0;
}
