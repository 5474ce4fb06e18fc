/* What can be sampled here, found by asking the kernel. Nothing is sampled. */
#pragma once

#include "collector/kernel/event.h"

#include <sys/types.h>

/* Whether the BPF sampler loads for the named event. The message is the cause alone. */
int sampler_probe_bpf(const char *event_name, struct error *cause);
/* Whether the named event can be recorded, with BPF or without. */
int sampler_probe_event(const char *event_name, struct error *error);
/* Whether this user may sample that process. */
int sampler_probe_process(pid_t pid, struct error *error);
/* Whether this user may sample a whole host or cgroup. */
bool sampler_probe_host(void);
