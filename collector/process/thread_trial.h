/* Asks the kernel about limits on threads whose use no file shows, by meeting them in a child
 * process that lives for a moment.
 *
 * Both return 0 if there is room for `wanted` more threads, -EAGAIN if there is not, or another
 * negative errno if the trial could not be made. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Under an RLIMIT_NPROC of `limit`, for the real user `uid` in the user namespace `namespace_fd`
 * (-1 for the caller's). The trial itself takes two of the user's threads. */
int thread_trial_for_user(uid_t uid, int namespace_fd, uint64_t limit, uint64_t wanted);
/* In the caller's cgroup and all those above it. The trial takes up to `wanted` threads. */
int thread_trial_in_cgroup(uint64_t wanted);
