/* What a hit of a uprobe costs on this machine. BPF cannot tell, as most of it is the trap. */
#pragma once

#include "bpf/native_memory.h"
#include "collector/kernel/uprobe_batch.h"
#include "symbolizer/base/error.h"

struct probe_costs {
    double emulated_ns, stepped_ns;
    /* For the caller to close when nobody waits, on failure too. */
    uprobe_links links;
};

/* Times hits in this process. `first` is the first of `native_processes`, which counts them. */
int probe_costs_measure(const struct bpf_program *program, const struct native_process *first,
                        struct probe_costs *costs, struct error *error);
