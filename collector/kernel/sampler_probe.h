/* What can be sampled here, found by asking the kernel. Nothing is sampled. */
#pragma once

#include "collector/kernel/event.h"

#include <sys/types.h>

/* Whether the BPF sampler loads for the event. The message is the cause alone. */
int sampler_probe_bpf(struct event *event, struct error *cause);
/* The helper for whose lack the event gets the sampler's basic build, or NULL. */
const char *sampler_probe_lacked_helper(bool uses_wall_clock);
/* Whether a `tp_btf` program can attach to the tracepoint of that name. */
bool sampler_probe_hook(const char *name);
/* Whether this user may sample that process. */
int sampler_probe_process(pid_t pid, struct error *error);
/* Whether this user may sample a whole host or cgroup. */
bool sampler_probe_host(void);
/* Whether we may open any perf event; and if not, the cause and the remedy. */
bool sampler_probe_perf_events(void);
const char *sampler_probe_perf_refusal(void);
