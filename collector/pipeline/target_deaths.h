/* Tells of processes that end during a recording, and how: any end of a target of -p, a command's
 * unless it succeeds, and the death by a signal of any other JVM in the recording. */
#pragma once

#include "collector/pipeline/recorder.h"

struct bpf_sampler;
struct target_deaths;

/* Call it before the session starts, so that no target's pid can pass to another process. */
struct target_deaths *target_deaths_new(const struct sampling_plan *plan);
/* BPF sees how a process ends even if its parent reaps it at once. `bpf` may be NULL, and must
 * outlive the last check. */
void target_deaths_use_bpf(struct target_deaths *deaths, struct bpf_sampler *bpf);
void target_deaths_free(struct target_deaths *deaths);

/* Readable while a process has ended that target_deaths_check has not told of. */
int target_deaths_fd(const struct target_deaths *deaths);
/* Notes those that have ended, `elapsed_ns` into the recording. Returns whether there were targets
 * with pids, and all are gone. */
bool target_deaths_check(struct target_deaths *deaths, struct recorder *recorder,
                         uint64_t elapsed_ns);
