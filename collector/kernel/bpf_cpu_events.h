/* The perf events that the BPF sampler has on each CPU: clocks, software events and counters. */
#pragma once

#include "collector/kernel/bpf_loader.h"
#include "collector/kernel/perf_event.h"

struct bpf_cpu_events;

/* Opens the event and attaches the program. Returns the link, or a
 * negative errno. The link keeps the perf event alive, so `perf_fd` may be NULL. */
int bpf_cpu_events_attach(const struct bpf_program *program, struct perf_event_attr *attributes,
                          pid_t pid, int cpu, uint32_t cookie, int *perf_fd);

/* `plan` and `skeleton` must outlive the result. */
int bpf_cpu_events_start(const struct sampling_plan *plan, struct sampler_bpf *skeleton,
                         const id_ranges *online, struct bpf_cpu_events **out, struct error *error);
void bpf_cpu_events_free(struct bpf_cpu_events *events);

/* Closes the events of other CPUs, and opens those that are missing. A failure on one CPU does not
 * keep the others from getting theirs. */
int bpf_cpu_events_follow(struct bpf_cpu_events *events, const id_ranges *online,
                          struct error *error);
