#include "collector/kernel/perf_scope.h"

#include "collector/procfs/proc_files.h"

#include <sys/resource.h>
#include <unistd.h>

/* Beyond this, the events that every new thread inherits would slow its start. */
enum { MOST_CPUS_FOR_THREAD_EVENTS = 32 };

enum perf_scope perf_scope_choose(const struct sampling_plan *plan, const pid_list *pids,
                                  bool has_bpf, bool has_cgroup_events)
{
    const struct targets *targets = &plan->targets;
    if (targets_are_whole_kernel(targets))
        return PERF_SCOPE_KERNEL;
    if (targets->kind == TARGET_CGROUP && has_cgroup_events)
        return PERF_SCOPE_CGROUP;
    if (!has_bpf || plan->wants_samples_alone)
        return PERF_SCOPE_THREADS;
    for (size_t i = 0; i < plan->events.count; i++) {
        if (plan->events.items[i].source.follows_switches)
            return PERF_SCOPE_KERNEL;
    }

    pid_list tids = {0};
    for (size_t i = 0; i < pids->count; i++)
        proc_list_threads(pids->items[i], &tids);
    size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    bool affordable =
        cpus <= MOST_CPUS_FOR_THREAD_EVENTS && tids.count * cpus < descriptors.rlim_cur / 2;
    vector_free(&tids);
    return affordable ? PERF_SCOPE_THREADS : PERF_SCOPE_KERNEL;
}
