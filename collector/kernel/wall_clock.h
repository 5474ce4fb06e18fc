/* The thread that runs the BPF task iterator at each tick of the wall event. */
#pragma once

#include "bpf/sampler.h"
#include "symbolizer/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct wall_request {
    /* The programs `sample_wall`, `scan_wall` and `sample_running`. */
    int iterator_fd;
    int scanner_fd;
    int interrupter_fd;
    struct sampler_wall *shared;
    uint64_t interval_ns;
    /* The one target, or 0. */
    pid_t only_pid;
    /* Then a thread can become a target unannounced. */
    bool chooses_by_name;
};

struct wall_clock;

/* Tick 0 is now. A tick is skipped if two more are due before its pass can start, and each thread's
 * last state stands for it. */
int wall_clock_start(const struct wall_request *request, struct wall_clock **out,
                     struct error *error);
/* Waits a few seconds at most. */
void wall_clock_stop(struct wall_clock *clock);
/* False if a pass hangs: then what the request points to must stay for good. */
bool wall_clock_free(struct wall_clock *clock);
/* Once stopped: what the user should know of missing ticks, or NULL. Release with free(). */
char *wall_clock_complaint(struct wall_clock *clock);

/* The monotonic time of tick 0. */
uint64_t wall_clock_start_ns(const struct wall_clock *clock);
/* How many ticks are due that long after tick 0. Each is due at some point of its own interval. */
uint64_t wall_clock_ticks_due(uint64_t elapsed_ns, uint64_t interval_ns);
/* How many ticks had had their whole pass at `time_ns`, or at worst a few less. */
uint64_t wall_clock_ticks_done(struct wall_clock *clock, uint64_t time_ns);
