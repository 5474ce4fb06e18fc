/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The contract between task_facts.bpf.c and the collector. */
#pragma once

#include <linux/types.h>

enum {
    /* For one thread. A service with all of systemd's restrictions has a few dozen. */
    FACTS_MOST_STACKED_FILTERS = 128,
    /* For a process. Threads that share a filter count it once. */
    FACTS_MOST_FILTERS = 512,
    FACTS_MOST_INSTRUCTIONS = 64 * 1024,
    /* The kernel's limit for one filter. */
    FACTS_LONGEST_FILTER = 4096,
};

/* What an iterator writes for each thread. */
struct facts_thread {
    __u32 tid;
    __u32 seccomp_mode;
    /* Of the signal's handler, or of the thread's newest filter. */
    __u64 address;
};

/* A kernel address serves only as a filter's name. */
struct facts_filter {
    __u64 address;
    /* 0 for the oldest. */
    __u64 previous_address;
    __u32 first_instruction;
    __u32 length;
};

/* A filter that does not fit or cannot be read is left out. */
struct facts_filters {
    __u32 count;
    __u32 instruction_count;
    struct facts_filter items[FACTS_MOST_FILTERS];
    /* Each is a `struct sock_filter`. */
    __u64 instructions[FACTS_MOST_INSTRUCTIONS + FACTS_LONGEST_FILTER];
};
