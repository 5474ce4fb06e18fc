/* Attaches one of the sampler's programs to a perf event, with a cookie that tells it which. */
#pragma once

#include "collector/kernel/perf_event.h"

#include <bpf/libbpf.h>

/* Opens the event and attaches `program`, which is one of `object`. Returns a descriptor that keeps
 * both alive, or a negative errno. `perf_fd` may be NULL; if not, it must be closed too. */
int bpf_attach_to_event(const struct bpf_object *object, const struct bpf_program *program,
                        struct perf_event_attr *attributes, pid_t pid, int cpu, uint32_t cookie,
                        int *perf_fd);
