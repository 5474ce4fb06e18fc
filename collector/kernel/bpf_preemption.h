/* The collector's side of bpf/preemption.bpf.h. */
#pragma once

#include <bpf/libbpf.h>

/* Replaces the placeholders in the programs that are to be loaded. Returns a negative errno if the
 * kernel's BTF, which tells what to put there, cannot be read. */
int bpf_preemption_resolve(struct bpf_object *object);
