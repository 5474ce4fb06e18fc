#include "collector/kernel/bpf_loader.h"

#include "collector/kernel/kernel_facts.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    SMALLEST_RING_BYTES = 4 << 20,
    LARGEST_RING_BYTES = 256 << 20,
    /* What a typical JVM thread's snapshot takes of the ring. */
    TYPICAL_RECORD_BYTES = 32 << 10,
    /* A thinned event's samples a second, on one CPU. */
    THINNED_RATE = 1300,
    /* The ring holds a tenth of a second with every CPU busy. */
    RINGS_PER_SECOND = 10,
    /* The kernel's highest pid, at 64 to an entry. */
    PID_WORDS = (4 << 20) / 64,
};

/* libbpf's chatter is for whoever sets ASPROF_BPF_LOG. */
static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level != LIBBPF_DEBUG && getenv("ASPROF_BPF_LOG") ? vfprintf(stderr, format, arguments)
                                                             : 0;
}

static uint32_t choose_ring_bytes(const struct sampling_plan *plan)
{
    uint64_t rate = 0;
    for (size_t i = 0; i < plan->events.count; i++) {
        const struct event *event = &plan->events.items[i];
        if (event->source != EVENT_ALLOC)
            rate += event->source == EVENT_CPU ? NS_PER_SECOND / event->interval : THINNED_RATE;
    }
    uint64_t wanted =
        rate * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * TYPICAL_RECORD_BYTES / RINGS_PER_SECOND;
    uint32_t bytes = SMALLEST_RING_BYTES;
    while (bytes < wanted && bytes < LARGEST_RING_BYTES)
        bytes *= 2;
    return bytes;
}

static void set_events(const struct sampling_plan *plan, struct sampler_settings *settings)
{
    for (uint32_t i = 0; i < plan->events.count; i++) {
        const struct event *event = &plan->events.items[i];
        settings->events[i].role = event->source == EVENT_CPU          ? SAMPLER_ROLE_CPU
                                   : event->source == EVENT_WALL       ? SAMPLER_ROLE_WALL
                                   : event->source == EVENT_EXCEPTIONS ? SAMPLER_ROLE_EXCEPTION
                                                                       : SAMPLER_ROLE_COUNTED;
        /* perf does the counting for its own events. */
        bool counted_here = event->unit == WEIGHT_COUNT && event->source != EVENT_PERF;
        settings->events[i].stride = counted_here ? (uint32_t)event->interval : 1;
        settings->events[i].weight = event->interval;
        if (event->source == EVENT_WALL)
            settings->wall_event = i;
        if (event->source == EVENT_LOCK)
            settings->park_event = i;
    }
}

static void set_targets(const struct sampling_plan *plan, struct sampler_settings *settings)
{
    enum target_kind kind = plan->targets.kind;
    settings->scope = kind == TARGET_HOST     ? SAMPLER_SCOPE_ALL
                      : kind == TARGET_CGROUP ? SAMPLER_SCOPE_CGROUP
                                              : SAMPLER_SCOPE_PIDS;
    settings->follow_children = kind == TARGET_COMMAND;
    settings->cgroup_id = plan->targets.cgroup_id;
    settings->has_thread_names = plan->thread_patterns.count > 0;
    settings->thread_range_count = (uint32_t)plan->thread_ids.count;
    for (size_t i = 0; i < plan->thread_ids.count; i++) {
        settings->thread_ranges[i].first = plan->thread_ids.items[i].first;
        settings->thread_ranges[i].last = plan->thread_ids.items[i].last;
    }
}

static void choose_parts(const struct sampling_plan *plan, struct sampler_bpf *skeleton)
{
    bool has[EVENT_UPROBE + 1] = {false};
    for (size_t i = 0; i < plan->events.count; i++)
        has[plan->events.items[i].source] = true;
    const struct sampler_settings *settings = &skeleton->rodata->settings;

    bpf_program__set_autoload(skeleton->progs.sample_perf_event,
                              has[EVENT_CPU] || has[EVENT_WALL] || has[EVENT_PERF]);
    bpf_program__set_autoload(skeleton->progs.sample_tracepoint, has[EVENT_TRACEPOINT]);
    bpf_program__set_autoload(skeleton->progs.sample_uprobe,
                              has[EVENT_UPROBE] || has[EVENT_EXCEPTIONS]);
    bpf_program__set_autoload(skeleton->progs.sample_wall, has[EVENT_WALL]);
    bpf_program__set_autoload(skeleton->progs.scan_wall, has[EVENT_WALL]);
    bpf_program__set_autoload(skeleton->progs.begin_wall_thread, has[EVENT_WALL]);
    bpf_program__set_autoload(skeleton->progs.move_wall_thread,
                              has[EVENT_WALL] && settings->scope == SAMPLER_SCOPE_CGROUP);
    bpf_program__set_autoload(skeleton->progs.end_wall_thread, has[EVENT_WALL]);
    bpf_program__set_autoload(skeleton->progs.note_futex, has[EVENT_LOCK]);
    bpf_program__set_autoload(skeleton->progs.sample_park, has[EVENT_LOCK]);
    bpf_program__set_autoload(skeleton->progs.note_new_task, settings->scope == SAMPLER_SCOPE_PIDS);

    bpf_map__set_max_entries(skeleton->maps.ring, settings->ring_bytes);
    bpf_map__set_max_entries(skeleton->maps.target_pids,
                             settings->follow_children ? PID_WORDS
                                                       : (uint32_t)plan->targets.pids.count + 1);
    bpf_map__set_max_entries(skeleton->maps.muted_threads,
                             settings->has_thread_names ? SAMPLER_MOST_THREADS : 1);
    bpf_map__set_max_entries(skeleton->maps.wall_threads,
                             has[EVENT_WALL] ? SAMPLER_MOST_THREADS : 1);
    bpf_map__set_max_entries(skeleton->maps.wall_slots, has[EVENT_WALL] ? SAMPLER_MOST_THREADS : 1);
    bpf_map__set_max_entries(skeleton->maps.futex_starts,
                             has[EVENT_LOCK] ? SAMPLER_MOST_THREADS : 1);
    bpf_map__set_max_entries(skeleton->maps.idle_blockers,
                             has[EVENT_LOCK] ? SAMPLER_MOST_THREADS / 4 : 1);
    bpf_map__set_max_entries(skeleton->maps.greeted_images,
                             has[EVENT_LOCK] ? SAMPLER_MOST_THREADS / 4 : 1);
}

static int add_target_pids(const struct sampling_plan *plan, const struct sampler_bpf *skeleton)
{
    int map_fd = bpf_map__fd(skeleton->maps.target_pids);
    int result = 0;
    for (size_t i = 0; !result && i < plan->targets.pids.count; i++) {
        uint32_t pid = (uint32_t)plan->targets.pids.items[i];
        uint32_t key = pid / 64;
        uint64_t bits = 0;
        bpf_map_lookup_elem(map_fd, &key, &bits);
        bits |= UINT64_C(1) << pid % 64;
        result = bpf_map_update_elem(map_fd, &key, &bits, BPF_ANY);
    }
    return result;
}

static int explain(int code, const struct sampling_plan *plan, struct error *error)
{
    if (code == -EPERM)
        return error_set(
            error, code,
            geteuid() ? "it needs root"
                      : "it is denied here (CAP_BPF and CAP_PERFMON, seccomp, or kernel lockdown)");
    if (code == -ENOSYS)
        return error_set(error, code, "this kernel was built without it");
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return error_set(error, code, "this kernel has no BTF (/sys/kernel/btf/vmlinux)");
    return error_set(
        error, code, "the kernel refused the sampler (%s), which needs Linux %s or later",
        strerror(-code), event_list_find(&plan->events, EVENT_WALL) < 0 ? "5.15" : "5.18");
}

int bpf_loader_load(const struct sampling_plan *plan, struct sampler_bpf **out, struct error *error)
{
    if (kernel_can_freeze())
        return error_set(error, -ENOTSUP,
                         "it can freeze this kernel (fixed in Linux 6.1.36, 6.3.10 and 6.4)");
    libbpf_set_print(print_log);
    struct sampler_bpf *skeleton = sampler_bpf__open();
    if (!skeleton)
        return explain(-errno, plan, error);
    set_targets(plan, &skeleton->rodata->settings);
    set_events(plan, &skeleton->rodata->settings);
    skeleton->rodata->settings.ring_bytes = choose_ring_bytes(plan);
    choose_parts(plan, skeleton);

    int result = sampler_bpf__load(skeleton);
    if (!result) {
        LIBBPF_OPTS(bpf_test_run_opts, run);
        result = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.meet_collector), &run);
    }
    if (!result)
        result = add_target_pids(plan, skeleton);
    if (result) {
        sampler_bpf__destroy(skeleton);
        return explain(result, plan, error);
    }
    *out = skeleton;
    return 0;
}
