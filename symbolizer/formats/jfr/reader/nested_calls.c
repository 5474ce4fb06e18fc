#include "symbolizer/formats/jfr/reader/nested_calls.h"

uint64_t jfr_nested_calls_add(struct jfr_nested_calls *calls, uint32_t thread, struct jfr_call call)
{
    vector_extend(&calls->threads, (size_t)thread + 1);
    struct jfr_thread_calls *own = &calls->threads.items[thread];
    uint64_t left_ns = call.duration_ns;
    for (; own->outermost.count; own->outermost.count--) {
        struct jfr_call inner = own->outermost.items[own->outermost.count - 1];
        /* A start and a duration are each rounded down from ticks. */
        if (inner.start_ns < call.start_ns ||
            inner.start_ns + inner.duration_ns > call.start_ns + call.duration_ns + 1)
            break;
        left_ns -= inner.duration_ns < left_ns ? inner.duration_ns : left_ns;
    }
    vector_push(&own->outermost, call);
    return left_ns;
}

void jfr_nested_calls_free(struct jfr_nested_calls *calls)
{
    for (size_t i = 0; i < calls->threads.count; i++)
        vector_free(&calls->threads.items[i].outermost);
    vector_free(&calls->threads);
}
