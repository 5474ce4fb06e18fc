/* What the perf events of a recording are opened on. */
#pragma once

#include "collector/kernel/perf_rings.h"
#include "collector/kernel/sampling_plan.h"

/* The narrowest scope that is affordable. With BPF the perf events carry no samples, so a wide
 * scope is cheap; without it they copy the stack of whatever they are opened on. */
enum perf_scope perf_scope_choose(const struct sampling_plan *plan, const pid_list *pids,
                                  bool has_bpf, bool has_cgroup_events);
