#include "symbolizer/hotspot/state/tlabs.h"

#include <sys/param.h>

/* The heap sampler lowers `_end` to the point of the next sample:
 *
 *     _start          _top          _end          _allocation_end
 *       | allocated    | free        | free, past that point |
 *
 * The tables lack `_allocation_end`, which is the word after `_end`. */

enum {
    WORD = 8,
    /* With less room than this, a sample point may lie beyond the TLAB. */
    LEAST_ROOM_BYTES = 256 << 10,
    FIRST_VERSION = 11,
    LAST_VERSION = 24,
};

static uint64_t buffer_of(const struct jvm *jvm, uint64_t thread)
{
    return thread + jvm_value(jvm, FIELD_THREAD_TLAB);
}

static struct hotspot_tlab read_tlab(struct jvm *jvm, uint64_t thread, uint64_t stack_address)
{
    uint64_t buffer = buffer_of(jvm, thread);
    struct hotspot_tlab tlab = {.thread = thread, .stack_address = stack_address};
    tlab.allocated_bytes = jvm_field(jvm, thread, FIELD_THREAD_ALLOCATED_BYTES);
    tlab.start = jvm_field(jvm, buffer, FIELD_TLAB_START);
    tlab.top = jvm_field(jvm, buffer, FIELD_TLAB_TOP);
    tlab.end = jvm_field(jvm, buffer, FIELD_TLAB_END);
    tlab.inner_tid = (uint32_t)threads_system_field(jvm, thread, FIELD_SYSTEM_THREAD_ID);
    if (tlab.start && tlab.start <= tlab.top && tlab.top <= tlab.end)
        tlab.allocated_bytes += tlab.top - tlab.start;
    else
        tlab.start = tlab.top = tlab.end = 0;
    return tlab;
}

void tlabs_list_unsampled(struct threads *threads, hotspot_tlabs *tlabs)
{
    struct jvm *jvm = threads->jvm;
    if (jvm->version < FIRST_VERSION || jvm->version > LAST_VERSION ||
        !jvm_has(jvm, FIELD_THREAD_TLAB) || !jvm_has(jvm, FIELD_TLAB_END))
        return;
    size_t count;
    const struct thread_stack *all = threads_all(threads, &count);
    for (size_t i = 0; i < count; i++) {
        struct hotspot_tlab tlab = read_tlab(jvm, all[i].thread, all[i].end - WORD);
        uint64_t end_field = buffer_of(jvm, tlab.thread) + jvm_value(jvm, FIELD_TLAB_END);
        if (tlab.end - tlab.top >= LEAST_ROOM_BYTES && jvm_word(jvm, end_field + WORD) == tlab.end)
            vector_push(tlabs, tlab);
    }
}

uint64_t tlabs_follow(struct jvm *jvm, struct hotspot_tlab *tlab)
{
    if (jvm_field(jvm, buffer_of(jvm, tlab->thread), FIELD_TLAB_TOP) == tlab->top)
        return 0;
    struct hotspot_tlab before = *tlab;
    *tlab = read_tlab(jvm, before.thread, before.stack_address);
    bool is_same_thread =
        tlab->inner_tid == before.inner_tid && tlab->allocated_bytes >= before.allocated_bytes;
    if (is_same_thread && tlab->start == before.start && tlab->end == before.end &&
        tlab->top > before.top)
        return tlab->top - before.top;
    uint64_t since_bytes = is_same_thread ? tlab->allocated_bytes - before.allocated_bytes : 0;
    *tlab = before;
    tlab->is_over = true;
    /* With `_end` lowered in place, sampling has begun, as at the launch gate. */
    bool is_retired =
        jvm_field(jvm, buffer_of(jvm, before.thread), FIELD_TLAB_START) != before.start;
    /* The thread has filled it, unless a collection came first. */
    return is_retired ? MIN(since_bytes, before.end - before.top) : 0;
}
