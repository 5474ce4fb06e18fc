#include "collector/kernel/bpf_loader.h"

#include "collector/kernel/bpf_builds.h"
#include "collector/kernel/bpf_preemption.h"
#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/perf_event.h"
#include "collector/kernel/uprobe_batch.h"
#include "collector/process/memory_budget.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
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
    LOSS_ENTRIES = 4096,
    /* Images that BPF is told about at one time. One that has been replaced by an exec stays until
     * its samples are through. */
    MOST_IMAGES = 4096,
    IMAGES_PER_PID = 4,
    /* The kernel's highest pid, at 64 to an entry. */
    PID_WORDS = (4 << 20) / 64,
};

/* libbpf's chatter is for whoever sets ASPROF_BPF_LOG. */
static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level != LIBBPF_DEBUG && getenv("ASPROF_BPF_LOG") ? vfprintf(stderr, format, arguments)
                                                             : 0;
}

struct bpf_program *bpf_loader_program(const struct sampler_bpf *skeleton, const char *name)
{
    return bpf_object__find_program_by_name(skeleton->obj, name);
}

struct bpf_map *bpf_loader_ring(const struct sampler_bpf *skeleton, enum sampler_outlet outlet)
{
    return outlet == SAMPLER_OUTLET_NMI ? skeleton->maps.nmi_ring : skeleton->maps.ring;
}

struct bpf_map *bpf_loader_losses(const struct sampler_bpf *skeleton, enum sampler_outlet outlet)
{
    return outlet == SAMPLER_OUTLET_NMI ? skeleton->maps.nmi_losses : skeleton->maps.losses;
}

/* An outlet that no event uses gets the least that the kernel allows. */
static void size_outlets(const struct sampling_plan *plan, struct sampler_bpf *skeleton)
{
    uint64_t rates[SAMPLER_OUTLET_COUNT] = {0};
    for (size_t i = 0; i < plan->events.count; i++) {
        const struct event *event = &plan->events.items[i];
        if (event_has_bpf_programs(event))
            rates[event->source.outlet] +=
                event_samples_by_clock(event) ? 1 + NS_PER_SECOND / event->interval : THINNED_RATE;
    }
    bool uses_both = rates[SAMPLER_OUTLET_MAIN] && rates[SAMPLER_OUTLET_NMI];
    size_t share_bytes = memory_budget_share(plan->memory_bytes, MEMORY_FOR_RINGS);
    size_t most_bytes = MIN(share_bytes, LARGEST_RING_BYTES) / (uses_both ? 2 : 1);
    for (enum sampler_outlet outlet = 0; outlet < SAMPLER_OUTLET_COUNT; outlet++) {
        uint64_t wanted = rates[outlet] * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) *
                          TYPICAL_RECORD_BYTES / RINGS_PER_SECOND;
        uint32_t bytes = wanted ? SMALLEST_RING_BYTES : (uint32_t)sysconf(_SC_PAGESIZE);
        while (bytes < wanted && bytes <= most_bytes / 2)
            bytes *= 2;
        skeleton->rodata->settings.ring_bytes[outlet] = bytes;
        bpf_map__set_max_entries(bpf_loader_ring(skeleton, outlet), bytes);
        bpf_map__set_max_entries(bpf_loader_losses(skeleton, outlet), wanted ? LOSS_ENTRIES : 1);
    }
}

static void set_events(const struct sampling_plan *plan, struct sampler_settings *settings)
{
    for (uint32_t i = 0; i < plan->events.count; i++) {
        const struct event *event = &plan->events.items[i];
        settings->events[i].role = event->source.role;
        settings->events[i].stride = event_is_counted_by_bpf(event) ? (uint32_t)event->interval : 1;
        settings->events[i].weight = event->interval;
        if (event->source.configure)
            event->source.configure(settings, i);
    }
}

static void set_targets(const struct sampling_plan *plan, struct sampler_settings *settings)
{
    enum target_kind kind = plan->targets.kind;
    settings->scope = kind == TARGET_HOST     ? SAMPLER_SCOPE_ALL
                      : kind == TARGET_CGROUP ? SAMPLER_SCOPE_CGROUP
                                              : SAMPLER_SCOPE_PIDS;
    settings->follow_children = kind == TARGET_COMMAND;
    settings->tells_news = event_list_has_only_clocks(&plan->events);
    settings->cgroup_id = plan->targets.cgroup_id;
    settings->has_thread_names = plan->thread_patterns.count > 0;
    settings->thread_range_count = (uint32_t)plan->thread_ids.count;
    for (size_t i = 0; i < plan->thread_ids.count; i++) {
        settings->thread_ranges[i].first = plan->thread_ids.items[i].first;
        settings->thread_ranges[i].last = plan->thread_ids.items[i].last;
    }
}

/* The controllers' numbers depend on how the kernel was built. */
static int set_cgroup_controller(const char *controller, struct sampler_settings *settings)
{
    char name[64];
    snprintf(name, sizeof(name), "%s_cgrp_id", controller);
    struct btf *kernel = btf__load_vmlinux_btf();
    int id = kernel ? btf__find_by_name_kind(kernel, "cgroup_subsys_id", BTF_KIND_ENUM) : -1;
    const struct btf_type *numbers = id < 0 ? NULL : btf__type_by_id(kernel, (uint32_t)id);
    for (size_t i = 0; numbers && i < btf_vlen(numbers); i++) {
        if (strcmp(btf__name_by_offset(kernel, btf_enum(numbers)[i].name_off), name) == 0)
            settings->cgroup_controller = (uint32_t)btf_enum(numbers)[i].val + 1;
    }
    btf__free(kernel);
    return settings->cgroup_controller ? 0 : -ENOENT;
}

static void choose_event_parts(const struct event_source *source, bool is_basic,
                               struct sampler_bpf *skeleton)
{
    bool is_cgroup = skeleton->rodata->settings.scope == SAMPLER_SCOPE_CGROUP;
    if (source->trigger_program)
        bpf_program__set_autoload(bpf_loader_program(skeleton, source->trigger_program), true);
    for (const struct event_program *each = source->programs; each && each->name; each++) {
        if ((is_cgroup || !each->is_only_for_cgroups) && !(is_basic && each->is_not_basic))
            bpf_program__set_autoload(bpf_loader_program(skeleton, each->name), true);
    }
    for (const struct event_map *each = source->maps; each && each->name; each++)
        bpf_map__set_max_entries(bpf_object__find_map_by_name(skeleton->obj, each->name),
                                 each->entries);
}

static void choose_parts(const struct sampling_plan *plan, bool is_basic,
                         struct sampler_bpf *skeleton)
{
    const struct sampler_settings *settings = &skeleton->rodata->settings;
    for (struct bpf_program *program = NULL;
         (program = bpf_object__next_program(skeleton->obj, program));)
        bpf_program__set_autoload(program, program == skeleton->progs.meet_collector);
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(skeleton->obj, map));) {
        if (!bpf_map__max_entries(map))
            bpf_map__set_max_entries(map, 1);
    }
    for (size_t i = 0; i < plan->events.count; i++)
        choose_event_parts(&plan->events.items[i].source, is_basic, skeleton);
    bpf_program__set_autoload(skeleton->progs.note_new_task, settings->scope == SAMPLER_SCOPE_PIDS);
    bpf_program__set_autoload(skeleton->progs.note_exit, true);
    bpf_program__set_autoload(skeleton->progs.note_fork, settings->tells_news);
    bpf_program__set_autoload(skeleton->progs.note_exec, settings->tells_news);

    bpf_map__set_max_entries(skeleton->maps.target_pids,
                             settings->follow_children ? PID_WORDS
                                                       : (uint32_t)plan->targets.pids.count + 1);
    uint32_t image_count = plan->targets.kind == TARGET_PIDS
                               ? IMAGES_PER_PID * (uint32_t)plan->targets.pids.count
                               : MOST_IMAGES;
    bpf_map__set_max_entries(skeleton->maps.jvms, image_count);
    bpf_map__set_max_entries(skeleton->maps.tag_sources, image_count);
    bpf_map__set_max_entries(skeleton->maps.exits, image_count);
    bpf_map__set_max_entries(skeleton->maps.muted_threads,
                             settings->has_thread_names ? SAMPLER_MOST_THREADS : 1);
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

static bool wants_wall_clock(const struct sampling_plan *plan)
{
    bool wants = false;
    for (size_t i = 0; i < plan->events.count; i++)
        wants |= plan->events.items[i].source.uses_wall_clock;
    return wants;
}

static int meet_collector(const struct sampler_bpf *skeleton)
{
    const uint64_t call_number = SYS_bpf;
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &call_number, .ctx_size_in = sizeof(call_number));
    return bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.meet_collector), &run)
               ?: (run.retval ? -ENODATA : 0);
}

/* libbpf has lifted the limit if it may. Running into it looks like any other denial, and fails
 * any probe too, so this goes by the version. */
static bool may_lack_locked_memory(void)
{
    struct utsname system = {0};
    struct rlimit limit = {0};
    uname(&system);
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur != RLIM_INFINITY && strverscmp(system.release, "5.11") < 0;
}

static int explain(int code, struct error *error)
{
    /* The verifier then knows no helper that reads the kernel, and answers EINVAL. */
    if (perf_event_is_locked_down())
        return error_set(error, -EACCES, PERF_EVENT_LOCKDOWN);
    if (code == -EPERM && !geteuid() && may_lack_locked_memory())
        return error_set(error, code,
                         "it is denied here (CAP_BPF and CAP_PERFMON, seccomp, or locked memory, "
                         "which before Linux 5.11 needs CAP_SYS_RESOURCE or a high 'ulimit -l')");
    if (code == -EPERM)
        return error_set(error, code,
                         geteuid() ? "it needs root"
                                   : "it is denied here (CAP_BPF and CAP_PERFMON, or seccomp)");
    if (code == -ENOSYS)
        return error_set(error, code, "this kernel was built without it");
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return error_set(error, code, "this kernel has no BTF (/sys/kernel/btf/vmlinux)");
    if (code == -ENODATA)
        return error_set(error, code,
                         "this kernel lacks bpf_task_pt_regs, and does not keep a thread's "
                         "registers at the end of its stack");
    return error_set(error, code,
                     "the kernel refused the sampler (%s), which needs Linux 5.10 or later",
                     strerror(-code));
}

int bpf_loader_load(const struct sampling_plan *plan, struct sampler_bpf **out, struct error *error)
{
    if (kernel_can_freeze())
        return error_set(error, -ENOTSUP,
                         "it can freeze this kernel (fixed in Linux 6.1.36, 6.3.10 and 6.4)");
    libbpf_set_print(print_log);
    bool is_basic = bpf_builds_lacked_helper(wants_wall_clock(plan)) != NULL;
    struct sampler_bpf *skeleton = bpf_builds_open(is_basic);
    if (!skeleton)
        return explain(-errno, error);
    set_targets(plan, &skeleton->rodata->settings);
    set_events(plan, &skeleton->rodata->settings);
    size_outlets(plan, skeleton);
    choose_parts(plan, is_basic, skeleton);
    uprobe_batch_prepare(skeleton->progs.sample_native_call);

    int result = bpf_preemption_resolve(skeleton->obj);
    if (!result && plan->targets.cgroup_controller)
        result =
            set_cgroup_controller(plan->targets.cgroup_controller, &skeleton->rodata->settings);
    if (!result)
        result = sampler_bpf__load(skeleton);
    if (!result)
        result = meet_collector(skeleton);
    if (!result)
        result = add_target_pids(plan, skeleton);
    if (result) {
        sampler_bpf__destroy(skeleton);
        return explain(result, error);
    }
    *out = skeleton;
    return 0;
}
