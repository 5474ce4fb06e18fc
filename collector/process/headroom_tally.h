/* What the parts of headroom.h share: the tightest limit found so far. */
#pragma once

#include "collector/process/headroom.h"

#include <stdbool.h>

struct headroom_tally {
    /* The folders /proc and /proc/PID. */
    int proc_fd;
    int process_fd;
    pid_t pid;
    uint64_t wanted;
    /* In the singular, or NULL for bytes. */
    const char *unit;
    /* Follows a number of bytes: "memory". */
    const char *kind;
    uint64_t left;
    /* 0 while `wanted` is free. */
    int result;
    struct error *error;
};

static inline uint64_t headroom_less(uint64_t amount, uint64_t taken)
{
    return amount > taken ? amount - taken : 0;
}

/* Takes in the limit `name`, which `holder` sets to `limit`, and of which `used` is taken. */
void headroom_tally_limit(struct headroom_tally *tally, const char *holder, const char *name,
                          uint64_t limit, uint64_t used);
/* Nothing is known to be free. An earlier reason stays. */
void headroom_tally_refuse(struct headroom_tally *tally, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Takes in the limits of `controller` in the process's cgroup and above it. Returns whether some
 * ancestors cannot be seen. */
bool headroom_tally_cgroups(struct headroom_tally *tally, const char *controller);
