/* The wall event with BPF: at each tick, a run of the task iterator. */
#pragma once

#include "bpf/mirror.h"
#include "bpf/sampler.h"
#include "collector/kernel/wall_clock.h"

#include <sys/types.h>

struct wall_request {
    /* The programs `sample_wall`, `scan_wall` and `sample_running`. The basic build does without
     * the second. */
    int iterator_fd;
    int scanner_fd;
    int interrupter_fd;
    /* `note_wall_wakeup`, which is not attached yet. */
    int listener_fd;
    struct sampler_wall *shared;
    struct sampler_mirror *mirror;
    uint64_t interval_ns;
    /* The one target, or 0. */
    pid_t only_pid;
    /* Then a thread can become a target unannounced. */
    bool chooses_by_name;
};

/* What the request points to must stay until wall_clock_free() has succeeded. */
int wall_iterator_start(const struct wall_request *request, struct wall_clock **out,
                        struct error *error);
