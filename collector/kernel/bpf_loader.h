/* Fits the BPF sampler to a plan, and gets it past the verifier. */
#pragma once

#include "bpf/sampler.h"
#include "collector/kernel/sampling_plan.h"

#include <sampler.skel.h>

/* Only the programs that the plan needs are loaded. The message is the cause alone. */
int bpf_loader_load(const struct sampling_plan *plan, struct sampler_bpf **out,
                    struct error *error);
