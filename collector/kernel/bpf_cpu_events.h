/* The perf events that the BPF sampler has on each CPU: clocks, software events and counters. */
#pragma once

#include "collector/kernel/bpf_loader.h"
#include "collector/kernel/perf_event.h"

struct bpf_cpu_events;

/* `plan` and `skeleton` must outlive the result. */
int bpf_cpu_events_start(const struct sampling_plan *plan, struct sampler_bpf *skeleton,
                         const id_ranges *online, struct bpf_cpu_events **out, struct error *error);
void bpf_cpu_events_free(struct bpf_cpu_events *events);

/* Closes the events of other CPUs, and opens those that are missing. A failure on one CPU does not
 * keep the others from getting theirs. */
int bpf_cpu_events_follow(struct bpf_cpu_events *events, const id_ranges *online,
                          struct error *error);
