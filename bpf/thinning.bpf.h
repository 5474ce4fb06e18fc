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
    if (now_ns - state->window_start_ns > THINNING_WINDOW_NS) {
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

/* How many samples this hit stands for, or 0 if it is not to be sampled. */
static __always_inline __u64 thin(struct thinning *state, __u64 now_ns, __u32 stride)
{
    /* After a pause the flood is over. Leaving its block unfinished keeps the estimate unbiased. */
    if (state->doublings && now_ns - state->last_hit_ns > THINNING_WINDOW_NS) {
        state->doublings = 0;
        state->hits_left = 0;
    }
    state->last_hit_ns = now_ns;
    if (!state->hits_left)
        start_block(state, now_ns, stride);
    return state->hits_left-- == state->chosen ? 1ULL << state->doublings : 0;
}
