/* The sampler's two builds: see bpf/kernel_access.bpf.h. */
#pragma once

#include "collector/kernel/bpf_loader.h"

/* The helper whose lack calls for the basic build on this kernel, or NULL. */
const char *bpf_builds_lacked_helper(bool wants_wall_clock);
/* As sampler_bpf__open(). */
struct sampler_bpf *bpf_builds_open(bool is_basic);
