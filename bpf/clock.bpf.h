/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: which hits of the CPU clock become samples.
 * collector/kernel/clock_rounds.h has the whole scheme. */
#pragma once

struct sampler_clock cpu_clock;
/* The wall event's, which only looks at running threads. Its hits need no credit. */
struct sampler_clock look_clock;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __s64);
} clock_credits SEC(".maps");

/* Runs in the clock's interrupt, so nothing else on this CPU touches its credit. */
static __always_inline bool take_clock_hit(__u64 cookie, __u64 now_ns, __u64 interval_ns)
{
    __u32 zero = 0;
    __s64 *credit_ns = bpf_map_lookup_elem(&clock_credits, &zero);
    return credit_ns && sampler_clock_take_hit(&cpu_clock, (cookie & SAMPLER_SECOND_TIMER) != 0,
                                               credit_ns, now_ns, interval_ns);
}
