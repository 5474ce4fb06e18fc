/* The duration of a traced call holds those of the traced calls inside it. Their stacks hold its
 * frame too, so a tree would count their time twice. */
#pragma once

#include "symbolizer/base/vector.h"

#include <stdint.h>

struct jfr_call {
    uint64_t start_ns;
    uint64_t duration_ns;
};

struct jfr_thread_calls {
    /* The calls that no other has been seen to hold, oldest first. */
    VECTOR(struct jfr_call) outermost;
};

/* All zeros is empty. */
struct jfr_nested_calls {
    VECTOR(struct jfr_thread_calls) threads;
};

/* Takes a thread's calls in the order of their ends, as JFR writes them. Returns the call's
 * duration less that of the calls inside it. */
uint64_t jfr_nested_calls_add(struct jfr_nested_calls *calls, uint32_t thread,
                              struct jfr_call call);
void jfr_nested_calls_free(struct jfr_nested_calls *calls);
