/* The breakpoints of `nativemem` in all processes, and the thread that switches them off and on to
 * keep each process within its probe_budget.h. Every call is safe from any thread, but each process
 * is for one thread at a time. */
#pragma once

#include "bpf/native_memory.h"
#include "collector/kernel/sampling_plan.h"

struct sampler_bpf;
struct allocator_probes;
struct probed_process;

struct allocator_place {
    uint64_t file_address, file_offset;
    enum native_role role;
    bool is_stepped;
};
/* Those that are likely to be hit most come first, as old kernels remove them one by one. */
typedef VECTOR(struct allocator_place) allocator_places;

/* `*out` is NULL if the plan has no such event. */
int allocator_probes_start(const struct sampling_plan *plan, struct sampler_bpf *skeleton,
                           struct allocator_probes **out, struct error *error);
/* Every process must have been freed. */
void allocator_probes_free(struct allocator_probes *probes);

/* Whether so many breakpoints were set of late that a further process should wait for its own. */
bool allocator_probes_must_wait(struct allocator_probes *probes);
/* Returns 0 or a negative errno: -ENOSPC if too many processes are probed. */
int probed_process_new(struct allocator_probes *probes, pid_t pid, struct probed_process **out);
void probed_process_free(struct probed_process *process);
/* `file_fd` stays the caller's. Returns 0 or a negative errno. */
int probed_process_add(struct probed_process *process, int file_fd, const allocator_places *places);
/* Takes all its breakpoints out for good. */
void probed_process_give_up(struct probed_process *process);

/* Up to the end of the recording. */
struct probed_history {
    /* As in `struct native_process`. */
    uint32_t switch_count;
    uint64_t unmap_count;
    /* The breakpoints on calls are there now. */
    bool has_calls;
    /* The kernel's monotonic time from which every free was seen; UINT64_MAX while none is. */
    uint64_t watched_since_ns;
    /* How long it has been probed, and how much of that was without calls, or without returns. */
    uint64_t all_ns, no_calls_ns, no_returns_ns;
    /* A negative errno if the breakpoints could not be set again. */
    int failure;
};
struct probed_history probed_process_history(struct probed_process *process);

/* As in `struct native_process`. */
uint32_t probed_process_serial(const struct probed_process *process);
/* Whether the block of that sample has not been seen to be freed. */
bool probed_process_has_block(const struct probed_process *process, uint64_t address,
                              uint64_t ticket);
void probed_process_forget_block(const struct probed_process *process, uint64_t address,
                                 uint64_t ticket);
