#include "collector/kernel/sampler_probe.h"

#include "collector/kernel/bpf_builds.h"
#include "collector/kernel/bpf_sampler.h"
#include "collector/kernel/perf_event.h"
#include "collector/procfs/trace_rights.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

bool sampler_probe_hook(const char *name)
{
    libbpf_print_fn_t print = libbpf_set_print(NULL);
    bool has = libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP) >= 0;
    libbpf_set_print(print);
    return has;
}

int sampler_probe_bpf(struct event *event, struct error *cause)
{
    pid_t self = getpid();
    const struct sampling_plan plan = {.targets = {.kind = TARGET_PIDS, .pids = {&self, 1, 1}},
                                       .events = {event, 1, 1}};
    struct bpf_sampler *sampler = NULL;
    int result = bpf_sampler_load(&plan, &sampler, cause);
    bpf_sampler_free(sampler);
    return result;
}

const char *sampler_probe_lacked_helper(bool uses_wall_clock)
{
    return bpf_builds_lacked_helper(uses_wall_clock);
}

static int try_silent_event(pid_t pid, int cpu)
{
    struct perf_event_attr attributes =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.disabled = attributes.exclude_kernel = 1;
    return perf_event_try(&attributes, pid, cpu);
}

bool sampler_probe_perf_events(void)
{
    return try_silent_event(0, -1) == 0;
}

const char *sampler_probe_perf_refusal(void)
{
    if (perf_event_setting("perf_event_paranoid", 2) <= 2)
        return "perf events are refused; a container's seccomp profile must allow perf_event_open";
    return geteuid()
               ? "kernel.perf_event_paranoid forbids perf events; set it to 2, or run with sudo"
               : "perf events are refused; a container needs a seccomp profile that allows "
                 "perf_event_open, and CAP_SYS_ADMIN or a kernel.perf_event_paranoid of 2";
}

int sampler_probe_process(pid_t pid, struct error *error)
{
    if (!sampler_probe_perf_events())
        return trace_rights_cover_mappings(pid)
                   ? 0
                   : error_set(error, -EACCES,
                               "no permission to read process %d; run as its user, or with sudo",
                               pid);
    /* The first thread may have ended before the others. */
    pid_list tids = {0};
    proc_list_threads(pid, &tids);
    int result = -ESRCH;
    for (size_t i = 0; result == -ESRCH && i < tids.count; i++)
        result = try_silent_event(tids.items[i], -1);
    vector_free(&tids);
    if (result == -ESRCH)
        return error_set(error, result, "process %d has exited", pid);
    char what[32];
    snprintf(what, sizeof(what), "process %d", pid);
    return result ? perf_event_explain(result, what, error) : 0;
}

bool sampler_probe_host(void)
{
    return try_silent_event(-1, sched_getcpu()) == 0;
}
