/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What exits.bpf.h and the collector share. */
#pragma once

#include <linux/types.h>

/* The collector adds one of zeros under each pid that it wants to hear of. */
struct exit_record {
    __u32 has_ended;
    /* As `wait` gives it. */
    __s32 status;
    /* The kernel chose it as the victim of a lack of memory. */
    __u32 lacked_memory;
};
