/* Fits the BPF sampler to a plan, and gets it past the verifier. */
#pragma once

#include "bpf/mirror.h"
#include "bpf/native_memory.h"
#include "bpf/sampler.h"
#include "collector/kernel/sampling_plan.h"

#include <bpf/libbpf.h>

/* clang's analyzer takes it that a function from a system header frees nothing, and would see a
 * leak in the skeleton. */
// NOLINTNEXTLINE(readability-redundant-declaration)
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);

#include <sampler.skel.h>

/* Only the programs that the plan needs are loaded. The message is the cause alone. */
int bpf_loader_load(const struct sampling_plan *plan, struct sampler_bpf **out,
                    struct error *error);
/* `name` is one from a `struct event_source`. */
struct bpf_program *bpf_loader_program(const struct sampler_bpf *skeleton, const char *name);
struct bpf_map *bpf_loader_ring(const struct sampler_bpf *skeleton, enum sampler_outlet outlet);
struct bpf_map *bpf_loader_losses(const struct sampler_bpf *skeleton, enum sampler_outlet outlet);
