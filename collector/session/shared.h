/* What the recorders of all processes share. Each part is safe to use from any thread. */
#pragma once

#include "collector/kernel/bpf_sampler.h"
#include "collector/kernel/kernel_names.h"
#include "collector/session/recorder.h"
#include "symbolizer/elf/module.h"

#include <stdatomic.h>

struct session_shared {
    const struct session_settings *settings;
    struct recorder *recorder;
    struct elf_cache *modules;
    struct kernel_names *kernel_names;
    /* NULL with plain perf events. */
    struct bpf_sampler *bpf;
    char host[65];
    uint64_t start_unix_ns;
    /* The monotonic time of the wall event's tick 0. */
    uint64_t wall_start_ns;
    /* For each event: how many processes have had what it needs, a uprobe or a JVM. */
    atomic_uint served[SAMPLER_MAX_EVENTS];
};
