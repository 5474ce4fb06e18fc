/* What the recorders of all processes share. Each part is safe to use from any thread. */
#pragma once

#include "collector/kernel/bpf_sampler.h"
#include "collector/kernel/kernel_names.h"
#include "collector/pipeline/event_supply.h"
#include "collector/pipeline/recorder.h"
#include "collector/process/memory_budget.h"
#include "collector/process/opening_files.h"
#include "collector/procfs/host_name.h"
#include "symbolizer/elf/module.h"

#include <stdatomic.h>

struct session_shared {
    const struct session_settings *settings;
    struct recorder *recorder;
    struct memory_budget *budget;
    struct elf_cache *modules;
    struct opening_files *opening;
    struct kernel_names *kernel_names;
    /* NULL with plain perf events. */
    struct bpf_sampler *bpf;
    /* NULL unless the wall event is recorded without BPF. */
    struct wall_poller *poller;
    char host[HOST_NAME_BYTES];
    uint64_t start_unix_ns;
    /* Monotonic. The end is 0 until it has come. */
    uint64_t start_ns;
    atomic_uint_fast64_t end_ns;
    /* The monotonic time of the wall event's tick 0. */
    uint64_t wall_start_ns;
    struct event_supply *supply;
    /* For `agent_request`. */
    atomic_uint attach_count;
};
