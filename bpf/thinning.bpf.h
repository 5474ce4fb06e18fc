/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: keeps a flood of events down to about a thousand samples a second a CPU.
 *
 * Hits come in blocks of `stride << doublings`. One hit at a random place in each block is sampled
 * and stands for the block, so totals are right to within a block and no call site is favoured. */
#pragma once

enum {
    THINNING_WINDOW_NS = 50 * 1000 * 1000,
    SAMPLES_PER_DOUBLING = 64,
    MOST_DOUBLINGS = 16,
};

struct thinning {
    __u64 window_start_ns;
    __u64 hits_left;
    /* The value of `hits_left` at the block's chosen hit. */
    __u64 chosen;
    __u64 last_hit_ns;
    /* For parks: the waiting since the last sample. */
    __u64 waited_ns;
    /* 1 while a thread works on the block. */
    __u64 in_use;
    __u32 samples_in_window;
    __u32 doublings;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SAMPLER_MAX_EVENTS);
    __type(key, __u32);
    __type(value, struct thinning);
} thinnings SEC(".maps");

static __always_inline void start_block(struct thinning *state, __u64 now_ns, __u32 stride)
{
    if ((__s64)(now_ns - state->window_start_ns) > THINNING_WINDOW_NS) {
        if (state->doublings && state->samples_in_window < SAMPLES_PER_DOUBLING / 2)
            state->doublings--;
        state->samples_in_window = 0;
        state->window_start_ns = now_ns;
    } else if (++state->samples_in_window >= SAMPLES_PER_DOUBLING) {
        state->doublings += state->doublings < MOST_DOUBLINGS;
        state->samples_in_window = 0;
        state->window_start_ns = now_ns;
    }
    state->hits_left = (__u64)stride << state->doublings;
    state->chosen = 1 + bpf_get_prandom_u32() % state->hits_left;
}

static __always_inline __u64 advance_block(struct thinning *state, __u64 now_ns, __u32 stride)
{
    /* After a pause the flood is over. Leaving its block unfinished keeps the estimate unbiased. */
    if (state->doublings && (__s64)(now_ns - state->last_hit_ns) > THINNING_WINDOW_NS) {
        state->doublings = 0;
        state->hits_left = 0;
    }
    state->last_hit_ns = now_ns;
    if (!state->hits_left)
        start_block(state, now_ns, stride);
    return state->hits_left-- == state->chosen ? 1ULL << state->doublings : 0;
}

/* How many samples this hit stands for, or 0 if it is not to be sampled.
 *
 * Before Linux 6.10, a thread in a uprobe's program can be preempted here, and `now_ns` can be
 * older than the state. Until that thread is back, the others leave the block alone and draw lots
 * with the same odds. */
static __always_inline __u64 thin(struct thinning *state, __u64 now_ns, __u32 stride)
{
    if (test_and_set(&state->in_use)) {
        __u64 count = 1ULL << *(volatile __u32 *)&state->doublings;
        return bpf_get_prandom_u32() % (stride * count) ? 0 : count;
    }
    __u64 count = advance_block(state, now_ns, stride);
    barrier();
    state->in_use = 0;
    return count;
}
