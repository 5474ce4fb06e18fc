/* What a hit of a uprobe costs on this machine. BPF cannot tell, as most of it is the trap. */
#pragma once

#include "collector/kernel/bpf_loader.h"
#include "collector/kernel/uprobe_batch.h"

/* Times hits in this process, and sets `native_hit_ns`. They are charged to the first of
 * `native_processes`. The caller closes `links` when nobody waits for that, on failure too. */
int probe_costs_measure(struct sampler_bpf *skeleton, uprobe_links *links, struct error *error);
