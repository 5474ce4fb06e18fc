/* What the kernel is asked to sample. */
#pragma once

#include "collector/kernel/event.h"
#include "collector/process/targets.h"
#include "symbolizer/base/units.h"

enum sampler_choice {
    /* BPF where it is present, allowed and safe; else plain perf events. */
    SAMPLER_AUTO,
    SAMPLER_BPF,
    SAMPLER_PERF,
};

struct sampling_plan {
    struct targets targets;
    event_list events;
    /* Both empty for every thread. A thread must fit both. */
    id_ranges thread_ids;
    VECTOR(const char *) thread_patterns;
    enum sampler_choice choice;
    /* For probe_budget_make(); 0 for the default. */
    unsigned probe_percent;
    /* For TARGET_PIDS: no fork, exec, mapping or exit is wanted. */
    bool wants_samples_alone;
    /* BPF takes no sample until bpf_sampler_resume(). */
    bool starts_paused;
    /* The collector's memory budget at the start, of which buffers get shares; 0 for no limit. */
    size_t memory_bytes;
};
