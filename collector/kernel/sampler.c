#include "collector/kernel/sampler.h"

#include "collector/kernel/bpf_outlets.h"
#include "collector/kernel/clock_rounds.h"
#include "collector/kernel/cpu_watch.h"
#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/perf_lifecycle.h"
#include "collector/kernel/perf_sampler.h"
#include "collector/kernel/perf_scope.h"
#include "collector/kernel/perf_shot.h"
#include "collector/kernel/sampler_probe.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

/* The newest observations wait for the next drain: another CPU may still be writing an earlier one,
 * and the agent may still be answering. */
#define HOLD_BACK_NS (4 * NS_PER_MS)
#define NOTABLE_UNSAMPLED_SHARE 0.1

/* Without BPF, samples need most of the 516 KB for each CPU that any user may lock. */
enum { LIFECYCLE_RING_BYTES = 512 * 1024, USERS_LIFECYCLE_RING_BYTES = 128 * 1024 };
/* So many running threads can have a stack at once, whatever the rings take. */
enum { RESERVED_SHOTS_PER_CPU = 2 };

struct sampler {
    const struct sampling_plan *plan;
    int epoll_fd;
    int64_t clock_offset_ns;
    bool stopped;
    /* The last drain has left records in a BPF ring. */
    bool is_behind;
    struct bpf_sampler *bpf;
    VECTOR(struct perf_sampler *) plain;
    struct wall_poller *poller;
    /* NULL if perf events are forbidden, and the poller is all that there is. */
    struct perf_rings *lifecycle;
    struct kernel_jit *jit;
    struct cpu_watch *cpus;
    enum perf_scope scope;
    /* In PERF_SCOPE_THREADS: the pids that have our events. */
    struct hash_map watched;
    observation_list held;
    note_list notes;
};

/* The index of the event that the wall clock drives, or -1. */
static int find_wall_event(const struct sampling_plan *plan)
{
    for (size_t i = 0; i < plan->events.count; i++) {
        if (plan->events.items[i].source.uses_wall_clock)
            return (int)i;
    }
    return -1;
}

static bool does_without_perf_events(const struct sampling_plan *plan)
{
    bool wants_them = false;
    for (size_t i = 0; i < plan->events.count; i++)
        wants_them |= perf_sampler_supports(&plan->events.items[i]);
    return !wants_them && find_wall_event(plan) >= 0 && !sampler_probe_perf_events();
}

static char *describe_blind_spot(const struct sampling_plan *plan)
{
    if (does_without_perf_events(plan))
        return memory_format("running threads are counted without stacks, as [incomplete: "
                             "running]: %s",
                             sampler_probe_perf_refusal());
    return memory_format("time in the kernel %s, as kernel.perf_event_paranoid demands; run with "
                         "sudo to see it",
                         find_wall_event(plan) < 0 ? "is left out"
                         : plan->events.count == 1
                             ? "has no stacks while a thread runs"
                             : "is left out, or for wall has no stacks while a thread runs");
}

static int choose_bpf(struct sampler *sampler, struct error *error)
{
    const struct sampling_plan *plan = sampler->plan;
    struct error cause = {"--sampler perf leaves it out"};
    if (plan->choice != SAMPLER_PERF && bpf_sampler_load(plan, &sampler->bpf, &cause) == 0)
        return 0;
    const char *remedy =
        geteuid() && plan->choice != SAMPLER_PERF ? "run with sudo" : "see 'asprof-sys check'";
    if (plan->choice == SAMPLER_BPF)
        return error_set(error, -ENOTSUP, "cannot use BPF: %s; %s", cause.message, remedy);
    for (size_t i = 0; i < plan->events.count; i++) {
        const struct event *event = &plan->events.items[i];
        if (event->source.note_without_bpf)
            vector_push(&sampler->notes, memory_copy_text(event->source.note_without_bpf));
        else if (event->source.needs_bpf)
            return error_set(error, -ENOTSUP, "event %s needs BPF, but %s; %s", event->name,
                             cause.message, remedy);
    }
    if (!perf_sampler_sees_kernel()) {
        if (plan->targets.kind == TARGET_HOST || plan->targets.kind == TARGET_CGROUP)
            return error_set(error, -EACCES,
                             "no permission to record a whole host or cgroup; %s, or name a "
                             "process of your own with -p",
                             geteuid() ? "run with sudo" : "give the container CAP_PERFMON");
        vector_push(&sampler->notes, describe_blind_spot(plan));
    }
    if (plan->choice == SAMPLER_AUTO)
        vector_push(&sampler->notes,
                    memory_format("sampling with %s instead of BPF: %s",
                                  does_without_perf_events(plan) ? "/proc" : "plain perf events",
                                  cause.message));
    return 0;
}

/* Their rings take all the memory that they may lock, so some is held back for the poller. */
static int open_plain_events(struct sampler *sampler, const struct perf_rings_request *request,
                             struct error *error)
{
    const struct sampling_plan *plan = sampler->plan;
    bool shares_memory = find_wall_event(plan) >= 0 && plan->events.count > 1;
    size_t count =
        shares_memory ? RESERVED_SHOTS_PER_CPU * (size_t)sysconf(_SC_NPROCESSORS_ONLN) : 0;
    VECTOR(struct perf_shot *) reserved = {0};
    for (struct perf_shot *shot; reserved.count < count && !perf_shot_open(0, 0, false, &shot);)
        vector_push(&reserved, shot);
    int result = 0;
    for (uint32_t i = 0; !result && i < plan->events.count; i++) {
        struct perf_sampler *plain = NULL;
        if (perf_sampler_supports(&plan->events.items[i]))
            result = perf_sampler_open(plan, i, request, &plain, error);
        if (plain)
            vector_push(&sampler->plain, plain);
    }
    for (size_t i = 0; i < reserved.count; i++)
        perf_shot_free(reserved.items[i]);
    vector_free(&reserved);
    return result;
}

static int open_rings(struct sampler *sampler, const pid_list *pids, struct error *error)
{
    const struct sampling_plan *plan = sampler->plan;
    struct perf_rings_request request = {.attributes = perf_lifecycle_attributes(),
                                         .scope = sampler->scope,
                                         .cgroup_fd = plan->targets.cgroup_fd,
                                         .ring_bytes = sampler->bpf || !geteuid()
                                                           ? LIFECYCLE_RING_BYTES
                                                           : USERS_LIFECYCLE_RING_BYTES,
                                         .epoll_fd = sampler->epoll_fd};
    request.attributes.inherit_thread = plan->targets.kind == TARGET_PIDS;
    int result = perf_rings_open(&request, &sampler->lifecycle);
    if (result && sampler->scope == PERF_SCOPE_CGROUP) {
        /* The perf_event controller is missing, or not in the cgroup's hierarchy. */
        request.scope = sampler->scope = perf_scope_choose(plan, pids, sampler->bpf, false);
        if (!sampler->bpf)
            vector_push(
                &sampler->notes,
                memory_copy_text("this cgroup has no perf_event controller, so a process that "
                                 "enters it is sampled late, and one that leaves it stays"));
        result = perf_rings_open(&request, &sampler->lifecycle);
    }
    if (result)
        return perf_event_explain(result, plan->events.items[0].name, error);

    return sampler->bpf ? 0 : open_plain_events(sampler, &request, error);
}

static int watch(struct sampler *sampler, pid_t pid)
{
    if (sampler->scope != PERF_SCOPE_THREADS || hash_map_find(&sampler->watched, &pid) ||
        (pid == getpid() && !sampler->bpf))
        return 0;
    int result =
        sampler->plan->wants_samples_alone ? 0 : perf_rings_add_process(sampler->lifecycle, pid);
    for (size_t i = 0; !result && i < sampler->plain.count; i++)
        result = perf_rings_add_process(perf_sampler_rings(sampler->plain.items[i]), pid);
    if (result != -ESRCH)
        hash_map_put(&sampler->watched, &pid, NULL);
    return result == -ESRCH ? 0 : result;
}

/* For a process that the user did not name, where a failure is no reason to end. */
static void watch_or_note(struct sampler *sampler, pid_t pid)
{
    int result = watch(sampler, pid);
    if (result)
        vector_push(&sampler->notes,
                    memory_format("cannot follow %s: %s",
                                  sampler->bpf ? "the libraries that some processes load"
                                               : "some processes",
                                  strerror(-result)));
}

static int watch_targets(struct sampler *sampler, const pid_list *pids, struct error *error)
{
    for (size_t i = 0; i < pids->count; i++) {
        if (!sampler->plan->targets.pids.count) {
            watch_or_note(sampler, pids->items[i]);
            continue;
        }
        int result = watch(sampler, pids->items[i]);
        if (result) {
            char *what = memory_format("process %d", pids->items[i]);
            perf_event_explain(result, what, error);
            free(what);
            return result;
        }
    }
    return 0;
}

static bool may_sample_kernel(const struct sampling_plan *plan)
{
    const event_list *events = &plan->events;
    bool has_source = false;
    for (size_t i = 0; i < events->count; i++)
        has_source |= event_has_bpf_programs(&events->items[i]);
    return has_source && (!geteuid() || perf_sampler_sees_kernel());
}

static int start_poller(struct sampler *sampler, struct error *error)
{
    const struct sampling_plan *plan = sampler->plan;
    int result = 0;
    for (size_t i = 0; !result && !sampler->lifecycle && i < plan->targets.pids.count; i++)
        result = sampler_probe_process(plan->targets.pids.items[i], error);
    return result
               ?: wall_poller_start(plan, (uint32_t)find_wall_event(plan),
                                    sampler->lifecycle != NULL, &sampler->poller, error);
}

int sampler_start(const struct sampling_plan *plan, struct kernel_names *kernel_names,
                  struct sampler **out, struct error *error)
{
    struct sampler *sampler = memory_zeroed(1, sizeof(*sampler));
    pid_list pids = {0};
    sampler->plan = plan;
    sampler->watched = HASH_MAP_OF(pid_t, bool);
    sampler->clock_offset_ns = kernel_clock_offset_ns();
    sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    /* First, so that it hears of our own programs. */
    sampler->jit = kernel_names_jit(kernel_names);
    kernel_jit_watch(sampler->jit, sampler->epoll_fd, sampler->clock_offset_ns);
    if (may_sample_kernel(plan))
        kernel_names_read_ahead(kernel_names);
    int result =
        sampler->epoll_fd < 0 ? error_set(error, -errno, "epoll: %m") : choose_bpf(sampler, error);
    /* Or else the first samples would wait for them, while a JVM replaces the code that those ran.
     */
    kernel_names_wait(kernel_names);
    if (!result) {
        sampler->cpus = cpu_watch_new();
        targets_list(&plan->targets, &pids);
        sampler->scope = perf_scope_choose(plan, &pids, sampler->bpf, true);
        if (sampler->bpf || !does_without_perf_events(plan))
            result = open_rings(sampler, &pids, error) ?: watch_targets(sampler, &pids, error);
    }
    if (!result && !sampler->bpf && find_wall_event(plan) >= 0)
        result = start_poller(sampler, error);
    if (!result && sampler->bpf)
        result = bpf_sampler_start(sampler->bpf, sampler->epoll_fd, error);
    vector_free(&pids);
    if (result) {
        sampler_free(sampler);
        return result;
    }
    *out = sampler;
    return 0;
}

/* BPF is not told when the kernel throttles its event, so this goes by the kernel's limit, which
 * the kernel lowers by itself when interrupts take long. */
static void note_rate_limit(struct sampler *sampler, const struct event *event)
{
    if (!event_samples_by_clock(event))
        return;
    long limit = perf_event_setting("perf_event_max_sample_rate", 0);
    if (limit > 0 &&
        NS_PER_SECOND / clock_round_shortest_period_ns(event->interval) > (uint64_t)limit)
        vector_push(&sampler->notes,
                    memory_format("the kernel throttles sampling beyond %ld a second on a CPU "
                                  "(kernel.perf_event_max_sample_rate), so totals may be too low; "
                                  "raise that, or use a longer interval",
                                  limit));
}

void sampler_stop(struct sampler *sampler)
{
    uint64_t throttles = 0;
    if (sampler->poller)
        wall_poller_stop(sampler->poller);
    if (sampler->bpf) {
        bpf_sampler_stop(sampler->bpf);
        for (size_t i = 0; i < sampler->plan->events.count; i++)
            note_rate_limit(sampler, &sampler->plan->events.items[i]);
    }
    for (size_t i = 0; i < sampler->plain.count; i++) {
        perf_rings_disable(perf_sampler_rings(sampler->plain.items[i]));
        throttles += perf_sampler_throttles(sampler->plain.items[i]);
    }
    if (throttles)
        vector_push(&sampler->notes, memory_format("the kernel throttled the sampling %llu times, "
                                                   "so totals are too low; use a longer interval",
                                                   (unsigned long long)throttles));
    sampler->stopped = true;
    usleep(HOLD_BACK_NS / NS_PER_US);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    bpf_sampler_free(sampler->bpf);
    wall_poller_free(sampler->poller);
    for (size_t i = 0; i < sampler->plain.count; i++)
        perf_sampler_free(sampler->plain.items[i]);
    perf_rings_free(sampler->lifecycle);
    cpu_watch_free(sampler->cpus);
    for (size_t i = 0; i < sampler->held.count; i++)
        free(sampler->held.items[i]);
    for (size_t i = 0; i < sampler->notes.count; i++)
        free(sampler->notes.items[i]);
    vector_free(&sampler->plain);
    vector_free(&sampler->held);
    vector_free(&sampler->notes);
    hash_map_free(&sampler->watched);
    file_close(&sampler->epoll_fd);
    free(sampler);
}

int sampler_epoll_fd(const struct sampler *sampler)
{
    return sampler->epoll_fd;
}

struct bpf_sampler *sampler_bpf(struct sampler *sampler)
{
    return sampler->bpf;
}

struct wall_poller *sampler_poller(struct sampler *sampler)
{
    return sampler->poller;
}

struct wall_clock *sampler_wall_clock(struct sampler *sampler)
{
    return sampler->poller ? wall_poller_clock(sampler->poller)
           : sampler->bpf  ? bpf_sampler_wall_clock(sampler->bpf)
                           : NULL;
}

char *sampler_take_note(struct sampler *sampler)
{
    if (sampler->notes.count)
        return sampler->notes.items[--sampler->notes.count];
    return sampler->poller ? wall_poller_take_note(sampler->poller) : NULL;
}

static int compare_times(const void *left, const void *right)
{
    uint64_t left_ns = (*(struct observation *const *)left)->time_ns;
    uint64_t right_ns = (*(struct observation *const *)right)->time_ns;
    return (left_ns > right_ns) - (left_ns < right_ns);
}

/* A child inherits our events; a process that entered from outside has none until it is sampled. */
static void follow_process(struct sampler *sampler, const struct observation *observation)
{
    pid_t pid = (pid_t)observation->pid;
    if (observation->kind == OBSERVED_FORK && sampler->poller &&
        sampler->plan->targets.kind == TARGET_COMMAND)
        wall_poller_add_child(sampler->poller, pid);
    if (observation->kind == OBSERVED_FORK)
        hash_map_put(&sampler->watched, &pid, NULL);
    else if (observation->kind == OBSERVED_EXIT)
        hash_map_remove(&sampler->watched, &pid);
    else if (observation->kind <= OBSERVED_WALL_WAITING && observation->sample.has_user &&
             sampler->bpf && !sampler->stopped)
        watch_or_note(sampler, pid);
}

static void note_unsampled(struct sampler *sampler, const struct perf_sampler *plain)
{
    double share = perf_sampler_unsampled_share(plain);
    if (share > NOTABLE_UNSAMPLED_SHARE)
        vector_push(
            &sampler->notes,
            memory_format(
                "%.0f%% of the samples are missing, as plain perf events pass over "
                "threads that run for less than the interval; use BPF, or a shorter interval",
                100 * share));
}

static uint64_t drain_bpf(struct sampler *sampler)
{
    struct bpf_outlets *outlets = bpf_sampler_outlets(sampler->bpf);
    uint64_t reached_ns = bpf_outlets_drain(outlets, &sampler->held);
    sampler->is_behind = reached_ns != UINT64_MAX;
    if (!sampler->stopped)
        return reached_ns;
    while (reached_ns != UINT64_MAX) {
        usleep(NS_PER_MS / NS_PER_US);
        reached_ns = bpf_outlets_drain(outlets, &sampler->held);
    }
    bpf_sampler_complain(sampler->bpf, &sampler->notes);
    return reached_ns;
}

/* Moves what the rings hold to `held`, and returns the time up to which that is all. */
static uint64_t empty_rings(struct sampler *sampler)
{
    observation_list *held = &sampler->held;
    uint64_t now_ns = clock_monotonic_ns();
    size_t first_new = held->count;
    uint64_t reached_ns = sampler->bpf      ? drain_bpf(sampler)
                          : sampler->poller ? wall_poller_drain(sampler->poller, held)
                                            : UINT64_MAX;
    uint64_t horizon_ns =
        sampler->stopped ? UINT64_MAX : (reached_ns < now_ns ? reached_ns : now_ns) - HOLD_BACK_NS;
    for (size_t i = 0; i < sampler->plain.count; i++) {
        perf_sampler_drain(sampler->plain.items[i], sampler->stopped, held);
        if (sampler->stopped)
            note_unsampled(sampler, sampler->plain.items[i]);
    }
    if (sampler->lifecycle)
        perf_rings_drain(sampler->lifecycle, perf_lifecycle_visit, held);
    kernel_jit_drain(sampler->jit);

    for (size_t i = first_new; i < held->count; i++) {
        struct observation *observation = held->items[i];
        observation->time_ns = observation->time_ns
                                   ? observation->time_ns + (uint64_t)sampler->clock_offset_ns
                                   : now_ns;
        if (observation->kind <= OBSERVED_LOSS) {
            observation->sample.snapshot.time_ns = observation->time_ns;
            observation->sample.snapshot.tid = observation->tid;
        }
    }
    return horizon_ns;
}

uint64_t sampler_drain(struct sampler *sampler, observation_list *out)
{
    observation_list *held = &sampler->held;
    uint64_t horizon_ns = empty_rings(sampler);
    vector_sort(held, compare_times);
    size_t kept = 0;
    for (size_t i = 0; i < held->count; i++) {
        struct observation *observation = held->items[i];
        if (observation->time_ns > horizon_ns) {
            held->items[kept++] = observation;
            continue;
        }
        if (sampler->scope == PERF_SCOPE_THREADS)
            follow_process(sampler, observation);
        vector_push(out, observation);
    }
    held->count = kept;
    return horizon_ns;
}

size_t sampler_held_count(const struct sampler *sampler)
{
    return sampler->held.count;
}

bool sampler_take_news(struct sampler *sampler)
{
    return !sampler->bpf || bpf_outlets_take_news(bpf_sampler_outlets(sampler->bpf)) ||
           sampler->is_behind;
}

bool sampler_set_alarm(struct sampler *sampler, enum sampler_alarm alarm)
{
    return sampler->bpf && bpf_outlets_set_alarm(bpf_sampler_outlets(sampler->bpf), alarm);
}

/* Closes the events of other CPUs, and opens those that are missing. */
static void keep_events_on(struct sampler *sampler, const id_ranges *cpus)
{
    kernel_jit_follow_cpus(sampler->jit, cpus);
    if (!perf_rings_follow_cpus(sampler->lifecycle, cpus))
        vector_push(&sampler->notes,
                    memory_copy_text("a CPU that came online brings no news of processes and their "
                                     "libraries; some short-lived ones may lack names"));
    struct error cause;
    if (sampler->bpf && bpf_sampler_follow_cpus(sampler->bpf, cpus, &cause))
        vector_push(
            &sampler->notes,
            memory_format("a CPU that came online is not sampled, so totals are too low: %s",
                          cause.message));
    for (size_t i = 0; i < sampler->plain.count; i++) {
        if (!perf_rings_follow_cpus(perf_sampler_rings(sampler->plain.items[i]), cpus))
            vector_push(&sampler->notes,
                        memory_copy_text(
                            "a CPU that came online is not sampled; record again to include it"));
    }
}

static void follow_cpus(struct sampler *sampler)
{
    id_ranges online = {0}, steady = {0};
    cpu_watch_look(sampler->cpus, &online, &steady);
    size_t online_count = 0;
    for (size_t i = 0; i < online.count; i++)
        online_count += online.items[i].last - online.items[i].first + 1;
    /* An event on a thread survives its CPU's absence. */
    if (online_count > steady.count && (sampler->bpf || sampler->scope != PERF_SCOPE_THREADS)) {
        vector_push(&sampler->notes,
                    memory_copy_text("a CPU came online during the recording; up to its first two "
                                     "seconds are not sampled"));
        keep_events_on(sampler, &steady);
    }
    keep_events_on(sampler, &online);
    vector_free(&online);
    vector_free(&steady);
}

void sampler_maintain(struct sampler *sampler)
{
    if (!sampler->lifecycle)
        return;
    follow_cpus(sampler);
    if (sampler->bpf || sampler->scope != PERF_SCOPE_THREADS || sampler->plan->targets.pids.count)
        return;
    pid_list pids = {0};
    targets_list(&sampler->plan->targets, &pids);
    watch_targets(sampler, &pids, NULL);
    vector_free(&pids);
}
