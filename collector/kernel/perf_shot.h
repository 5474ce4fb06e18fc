/* One sample of one thread, from a perf event of its own: taken as soon as the thread has had a
 * moment on a CPU. It sends no signal, and works on the user's own threads. */
#pragma once

#include "collector/kernel/observation.h"
#include "symbolizer/base/units.h"

/* That moment. The thread's CPU is interrupted this often until the shot is freed. */
#define PERF_SHOT_DELAY_NS (200 * NS_PER_US)

struct perf_shot;

/* Returns a negative errno of perf_event_open, or -ENOBUFS if no more memory may be locked. */
int perf_shot_open(uint32_t pid, uint32_t tid, bool sees_kernel, struct perf_shot **out);
void perf_shot_free(struct perf_shot *shot);

struct perf_shot_result {
    /* The thread's time on a CPU until the sample, or else until now. */
    uint64_t ran_ns;
    /* The caller's to free. NULL while there is none, and after a miss. */
    struct observation *sample;
    /* The thread was in the kernel, where we may not look. A later sample would blame other code
     * for that time. */
    bool has_missed;
};
struct perf_shot_result perf_shot_look(struct perf_shot *shot);
