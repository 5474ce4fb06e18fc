#include "collector/kernel/allocator_probes.h"

#include "collector/kernel/bpf_loader.h"
#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/probe_budget.h"
#include "collector/kernel/probe_costs.h"
#include "collector/kernel/repeater.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STEP_NS (10 * NS_PER_MS)
#define CHILD_SWEEP_PERIOD_NS (200 * NS_PER_MS)
/* Setting breakpoints holds up each fork on the host, and briefly all processes that have the file.
 * What can wait does so once that has taken this share of the time, after a first burst. */
#define SETTING_BURST_NS (200 * NS_PER_MS)
enum { SETTING_PERCENT = 10 };

/* As the index of `spent_ns`. */
enum probe_group { CALLS, RETURNS, GROUP_COUNT };

struct probed_file {
    int fd;
    struct uprobe_places places[GROUP_COUNT];
    /* All of both, as NATIVE_IGNORED. */
    struct uprobe_places idle_places;
};

struct probed_process {
    struct allocator_probes *probes;
    struct native_process *shared;
    pid_t pid;
    /* Tells when the pid may come to be another's. */
    int pid_fd;
    clockid_t cpu_clock;
    VECTOR(struct probed_file) files;
    uprobe_links links[GROUP_COUNT];
    bool is_on[GROUP_COUNT];
    bool is_given_up;
    struct probe_budget budget;
    struct probed_history history;
    /* As of the last step. */
    uint64_t stepped_ns, cpu_ns;
    uint64_t spent_ns[GROUP_COUNT];
    uint64_t calls_off_ns, swept_ns, swept_forks;
};

struct allocator_probes {
    struct sampler_bpf *skeleton;
    const struct bpf_program *program;
    unsigned percent;
    int64_t clock_offset_ns;
    uprobe_links drill_links;
    /* Holding it guards the rest, and all processes. */
    struct repeater *repeater;
    /* By their index in `native_processes`, whose first is for probe_costs.h. */
    struct probed_process *processes[NATIVE_MOST_PROCESSES];
    uint32_t serial;
    /* When the setting of breakpoints so far will have been paid for. */
    uint64_t paid_ns;
};

static uint64_t kernel_now_ns(const struct allocator_probes *probes)
{
    return clock_monotonic_ns() - (uint64_t)probes->clock_offset_ns;
}

static bool has_ended(const struct probed_process *process)
{
    return poll(&(struct pollfd){.fd = process->pid_fd, .events = POLLIN}, 1, 0) > 0;
}

static int attach(const struct probed_process *process, int file_fd,
                  const struct uprobe_places *places, uprobe_links *links)
{
    struct allocator_probes *probes = process->probes;
    if (has_ended(process))
        return -ESRCH;
    uint64_t start_ns = clock_monotonic_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int result = uprobe_batch_attach(probes->skeleton->obj, probes->program, process->pid, file_fd,
                                     places, links);
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    probes->paid_ns = MAX(probes->paid_ns, start_ns) + cpu_ns * 100 / SETTING_PERCENT;
    return result;
}

static bool is_in_debt(const struct allocator_probes *probes)
{
    return probes->paid_ns > clock_monotonic_ns() + SETTING_BURST_NS * 100 / SETTING_PERCENT;
}

bool allocator_probes_must_wait(struct allocator_probes *probes)
{
    repeater_hold(probes->repeater);
    bool must_wait = is_in_debt(probes);
    repeater_release(probes->repeater);
    return must_wait;
}

static void mark_switch(struct probed_process *process, enum probe_group group, bool is_on)
{
    process->is_on[group] = is_on;
    process->shared->switch_count++;
    process->shared->has_returns = process->is_on[RETURNS];
    /* What happens after the end changes nothing. */
    if (group == CALLS && !process->probes->skeleton->bss->is_stopped)
        process->history.watched_since_ns = is_on ? kernel_now_ns(process->probes) : UINT64_MAX;
}

/* Closing waits for the kernel long after the breakpoints have gone, so the calls' go first. */
static void switch_all_off(struct probed_process *process)
{
    mark_switch(process, RETURNS, false);
    mark_switch(process, CALLS, false);
    process->calls_off_ns = kernel_now_ns(process->probes);
    uprobe_links_close(&process->links[CALLS]);
    uprobe_links_close(&process->links[RETURNS]);
}

static void give_up(struct probed_process *process, int failure)
{
    process->is_given_up = true;
    process->history.failure = failure;
    switch_all_off(process);
}

/* The next samples stand for the time without breakpoints. */
static void boost_samples(struct probed_process *process)
{
    uint64_t now_ns = process->stepped_ns = kernel_now_ns(process->probes);
    uint64_t pause_ns = now_ns - process->calls_off_ns + PROBE_BUDGET_LEAST_ON_NS / 2;
    process->shared->boost = (uint16_t)MIN(1 + pause_ns / PROBE_BUDGET_LEAST_ON_NS, UINT16_MAX);
    process->shared->boost_until_ns = now_ns + PROBE_BUDGET_LEAST_ON_NS;
}

static void switch_on(struct probed_process *process, enum probe_group group)
{
    int result = 0;
    for (size_t i = 0; !result && i < process->files.count; i++) {
        const struct probed_file *file = &process->files.items[i];
        result = attach(process, file->fd, &file->places[group], &process->links[group]);
    }
    if (group == CALLS)
        boost_samples(process);
    if (!result)
        mark_switch(process, group, true);
    else if (result != -ESRCH)
        give_up(process, result);
}

/* Closing any link takes its breakpoints out of all processes for which no other link is left. */
static void sweep_children(struct probed_process *process, uint64_t now_ns)
{
    uint64_t forks = process->shared->fork_count;
    if (forks == process->swept_forks || now_ns < process->swept_ns + CHILD_SWEEP_PERIOD_NS ||
        !process->is_on[CALLS] || is_in_debt(process->probes) ||
        !uprobe_batch_lingers_in_children(process->probes->program))
        return;
    process->swept_forks = forks;
    process->swept_ns = now_ns;
    uprobe_links links = {0};
    for (size_t i = 0; i < process->files.count; i++) {
        const struct probed_file *file = &process->files.items[i];
        attach(process, file->fd, &file->idle_places, &links);
    }
    uprobe_links_close(&links);
}

static struct probe_usage take_usage(struct probed_process *process, uint64_t now_ns)
{
    double spent_ns[GROUP_COUNT];
    for (enum probe_group group = 0; group < GROUP_COUNT; group++) {
        uint64_t all_ns = __atomic_load_n(&process->shared->spent_ns[group], __ATOMIC_RELAXED);
        spent_ns[group] = (double)(all_ns - process->spent_ns[group]);
        process->spent_ns[group] = all_ns;
    }
    /* Reading the clock visits each of its threads. */
    uint64_t cpu_ns = process->cpu_ns;
    if (spent_ns[CALLS] >= 1 || !process->is_on[CALLS])
        cpu_ns = clock_read_ns(process->cpu_clock);
    struct probe_usage usage = {(double)(now_ns - process->stepped_ns),
                                (double)cpu_ns - (double)process->cpu_ns, spent_ns[CALLS],
                                spent_ns[RETURNS]};
    process->cpu_ns = cpu_ns;
    return usage;
}

static void step_process(struct probed_process *process)
{
    uint64_t now_ns = kernel_now_ns(process->probes), elapsed_ns = now_ns - process->stepped_ns;
    sweep_children(process, now_ns);
    if (process->is_given_up || has_ended(process))
        return;
    if (process->probes->skeleton->bss->is_stopped) {
        give_up(process, 0);
        return;
    }
    process->history.all_ns += elapsed_ns;
    process->history.no_calls_ns += process->is_on[CALLS] ? 0 : elapsed_ns;
    process->history.no_returns_ns += process->is_on[RETURNS] ? 0 : elapsed_ns;
    const struct probe_budget *budget = &process->budget;
    probe_budget_step(&process->budget, take_usage(process, now_ns));
    process->stepped_ns = now_ns;

    if (process->is_on[CALLS] && !budget->has_calls)
        switch_all_off(process);
    if (process->is_on[RETURNS] && !budget->has_returns) {
        mark_switch(process, RETURNS, false);
        uprobe_links_close(&process->links[RETURNS]);
    }
    if (!process->is_on[CALLS] && budget->has_calls)
        switch_on(process, CALLS);
    if (process->is_on[CALLS] && !process->is_on[RETURNS] && budget->has_returns)
        switch_on(process, RETURNS);
}

static uint64_t step(void *context)
{
    struct allocator_probes *probes = context;
    for (size_t i = 0; i < NATIVE_MOST_PROCESSES; i++) {
        if (probes->processes[i])
            step_process(probes->processes[i]);
    }
    return STEP_NS;
}

int allocator_probes_start(const struct sampling_plan *plan, struct sampler_bpf *skeleton,
                           struct allocator_probes **out, struct error *error)
{
    *out = NULL;
    if (!bpf_program__autoload(skeleton->progs.sample_native_call))
        return 0;
    struct allocator_probes *probes = memory_zeroed(1, sizeof(*probes));
    probes->skeleton = skeleton;
    probes->program = skeleton->progs.sample_native_call;
    probes->percent = plan->probe_percent ?: PROBE_BUDGET_DEFAULT_PERCENT;
    probes->clock_offset_ns = kernel_clock_offset_ns();
    int result = probe_costs_measure(skeleton, &probes->drill_links, error)
                     ?: repeater_start("asprof-probes", step, probes, &probes->repeater, error);
    if (result)
        allocator_probes_free(probes);
    else
        *out = probes;
    return result;
}

static void release(struct probed_process *process)
{
    for (enum probe_group group = 0; group < GROUP_COUNT; group++)
        uprobe_links_close(&process->links[group]);
    for (size_t i = 0; i < process->files.count; i++) {
        struct probed_file *file = &process->files.items[i];
        close(file->fd);
        uprobe_places_free(&file->places[CALLS]);
        uprobe_places_free(&file->places[RETURNS]);
        uprobe_places_free(&file->idle_places);
    }
    vector_free(&process->files);
    file_close(&process->pid_fd);
}

void allocator_probes_free(struct allocator_probes *probes)
{
    if (!probes)
        return;
    repeater_free(probes->repeater);
    uprobe_links_close(&probes->drill_links);
    free(probes);
}

static uint16_t index_of(const struct probed_process *process)
{
    return (uint16_t)(process->shared - process->probes->skeleton->bss->native_processes);
}

int probed_process_new(struct allocator_probes *probes, pid_t pid, struct probed_process **out)
{
    struct probed_process made = {.probes = probes, .pid = pid, .is_on = {true, true}};
    made.pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    int result = made.pid_fd < 0 ? -errno : -clock_getcpuclockid(pid, &made.cpu_clock);
    made.stepped_ns = kernel_now_ns(probes);
    made.budget = probe_budget_make(probes->percent, made.stepped_ns);
    repeater_hold(probes->repeater);
    size_t index = 1;
    while (index < NATIVE_MOST_PROCESSES && probes->skeleton->bss->native_processes[index].pid)
        index++;
    if (!result && index == NATIVE_MOST_PROCESSES)
        result = -ENOSPC;
    if (!result) {
        made.shared = &probes->skeleton->bss->native_processes[index];
        *made.shared = (struct native_process){
            .has_returns = 1, .pid = (uint32_t)pid, .serial = ++probes->serial};
        *out = probes->processes[index] = memory_copy(&made, sizeof(made));
    }
    repeater_release(probes->repeater);
    if (result)
        file_close(&made.pid_fd);
    return result;
}

void probed_process_free(struct probed_process *process)
{
    if (!process)
        return;
    struct allocator_probes *probes = process->probes;
    repeater_hold(probes->repeater);
    probes->processes[index_of(process)] = NULL;
    repeater_release(probes->repeater);
    release(process);
    repeater_hold(probes->repeater);
    process->shared->pid = 0;
    repeater_release(probes->repeater);
    free(process);
}

static void add_place(struct uprobe_places *places, uint64_t offset, union native_cookie cookie)
{
    vector_push(&places->offsets, offset);
    vector_push(&places->cookies, cookie.bits);
}

int probed_process_add(struct probed_process *process, int file_fd, const allocator_places *places)
{
    struct probed_file file = {.fd = fcntl(file_fd, F_DUPFD_CLOEXEC, 0)};
    if (file.fd < 0)
        return -errno;
    for (size_t i = 0; i < places->count; i++) {
        const struct allocator_place *place = &places->items[i];
        union native_cookie cookie = {0};
        add_place(&file.idle_places, place->file_offset, cookie);
        cookie.process = index_of(process);
        cookie.role = place->role;
        cookie.is_stepped = place->is_stepped;
        add_place(&file.places[place->role >= NATIVE_FIRST_RETURN], place->file_offset, cookie);
    }
    repeater_hold(process->probes->repeater);
    vector_push(&process->files, file);
    int result = 0;
    /* No block may be followed before its free can be seen. */
    for (enum probe_group group = 0; !result && group < GROUP_COUNT; group++) {
        if (process->is_on[group])
            result = attach(process, file.fd, &file.places[group], &process->links[group]);
    }
    if (result && result != -ESRCH)
        give_up(process, 0);
    repeater_release(process->probes->repeater);
    return result;
}

void probed_process_give_up(struct probed_process *process)
{
    repeater_hold(process->probes->repeater);
    give_up(process, 0);
    process->history.watched_since_ns = UINT64_MAX;
    repeater_release(process->probes->repeater);
}

struct probed_history probed_process_history(struct probed_process *process)
{
    repeater_hold(process->probes->repeater);
    struct probed_history history = process->history;
    history.switch_count = process->shared->switch_count;
    history.unmap_count = process->shared->unmap_count;
    history.has_calls = process->is_on[CALLS];
    repeater_release(process->probes->repeater);
    return history;
}

static int blocks_fd(const struct probed_process *process)
{
    return bpf_map__fd(process->probes->skeleton->maps.native_blocks);
}

uint32_t probed_process_serial(const struct probed_process *process)
{
    return process->shared->serial;
}

bool probed_process_has_block(const struct probed_process *process, uint64_t address,
                              uint64_t ticket)
{
    const struct native_block block = {address, process->shared->serial};
    uint64_t found = 0;
    return bpf_map_lookup_elem(blocks_fd(process), &block, &found) == 0 && found == ticket;
}

void probed_process_forget_block(const struct probed_process *process, uint64_t address,
                                 uint64_t ticket)
{
    const struct native_block block = {address, process->shared->serial};
    if (probed_process_has_block(process, address, ticket))
        bpf_map_delete_elem(blocks_fd(process), &block);
}
