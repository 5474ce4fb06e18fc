#include "collector/session/session.h"

#include "collector/kernel/sampler.h"
#include "collector/session/java_process.h"
#include "collector/session/probes.h"
#include "collector/session/process_queue.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/quality.h"

#include <malloc.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#define STEP_NS (20 * NS_PER_MS)
#define GIVE_BACK_PERIOD_NS (5 * NS_PER_SECOND)
/* At the end, a process whose worker has done nothing for this long is given up. */
#define LONGEST_STALL_NS (10 * NS_PER_SECOND)
/* Workers that use CPU time are slow, not stuck: in a throttled container one large library can
 * take longer than that. */
#define WORKING_CPU_NS (200 * NS_PER_MS)
#define LONGEST_STEP_CPU_NS (60 * NS_PER_SECOND)

/* A process may keep every CPU busy while its worker loads symbols: its queue holds a second of
 * that, at the default interval. */
enum { SMALLEST_QUEUE_BYTES = 96 << 20, QUEUE_BYTES_PER_CPU = 2 << 20 };

/* Closes the files that no process maps any longer, which can hang like a read of them. Now and
 * then it gives back the memory that a long queue or an emptied cache has left free. */
struct trimming {
    struct job job;
    struct elf_cache *modules;
    uint64_t gave_back_ns;
    atomic_bool is_pending;
};

struct session {
    struct session_shared shared;
    struct queue_context queue_context;
    struct sampler *sampler;
    /* NULL without the wall event. */
    struct wall_clock *wall_clock;
    /* From pid to `struct process_queue *`. */
    struct hash_map queues;
    observation_list observations;
    VECTOR(uint32_t) gone_pids;
    /* Processes are followed before they are sampled, to get the agent or a probe into them. */
    bool is_eager;
    /* A started command, until its exec. */
    uint32_t dormant_pid;
    uint64_t wall_ticks_done;
    uint64_t maintained_ns;
    struct trimming trimming;
};

static struct process_queue *find_queue(const struct session *session, uint32_t pid)
{
    struct process_queue **queue = hash_map_find(&session->queues, &pid);
    return queue ? *queue : NULL;
}

static struct process_queue *add_queue(struct session *session, uint32_t pid, bool is_child)
{
    struct process_queue **queue = hash_map_put(&session->queues, &pid, NULL);
    if (*queue)
        process_queue_close(*queue, session->wall_ticks_done);
    *queue = process_queue_new(&session->queue_context, pid, is_child);
    return *queue;
}

/* Whether a process that has no queue gets one for this observation. What else it has mapped is
 * read from /proc when it is first sampled. */
static bool starts_queue(const struct session *session, const struct observation *observation)
{
    const struct targets *targets = &session->shared.settings->plan.targets;
    /* Only BPF filters by target. */
    if (observation->kind <= OBSERVED_LOSS)
        return session->shared.bpf || targets->kind != TARGET_PIDS || !observation->pid;
    return !targets->pids.count && (observation->kind == OBSERVED_EXEC ||
                                    (observation->kind == OBSERVED_MAP && session->is_eager));
}

static void route_fork(struct session *session, struct observation *observation)
{
    const struct targets *targets = &session->shared.settings->plan.targets;
    uint32_t parent_pid = observation->fork.parent_pid;
    struct process_queue *parent = find_queue(session, parent_pid);
    if (!parent && parent_pid && !targets->pids.count)
        parent = add_queue(session, parent_pid, false);
    if (!parent || targets->kind == TARGET_PIDS) {
        free(observation);
        return;
    }
    observation->fork.child = add_queue(session, observation->pid, true);
    process_queue_add(parent, observation);
}

static void route_gap(struct session *session, struct observation *observation)
{
    struct process_queue **queue;
    for (size_t position = 0; (queue = hash_map_next(&session->queues, &position, NULL));)
        process_queue_add(*queue, observation_new(OBSERVED_GAP, observation->time_ns, 0, 0, 0));
    recorder_note(session->shared.recorder, true,
                  "the kernel dropped news of processes and their libraries; some short-lived ones "
                  "may lack names");
    free(observation);
}

static void route(struct session *session, struct observation *observation)
{
    if (observation->kind == OBSERVED_FORK) {
        route_fork(session, observation);
        return;
    }
    if (observation->kind == OBSERVED_GAP) {
        route_gap(session, observation);
        return;
    }
    struct process_queue *queue = find_queue(session, observation->pid);
    bool is_dormant = session->dormant_pid && observation->pid == session->dormant_pid;
    if (is_dormant && observation->kind == OBSERVED_EXEC)
        session->dormant_pid = 0;
    if (!queue && (is_dormant ? !session->dormant_pid : starts_queue(session, observation)))
        queue = add_queue(session, observation->pid, false);
    if (queue)
        process_queue_add(queue, observation);
    else
        free(observation);
}

static uint64_t drain(struct session *session)
{
    session->observations.count = 0;
    uint64_t horizon_ns = sampler_drain(session->sampler, &session->observations);
    for (size_t i = 0; i < session->observations.count; i++)
        route(session, session->observations.items[i]);
    if (session->wall_clock)
        session->wall_ticks_done = wall_clock_ticks_done(session->wall_clock, horizon_ns);
    for (char *note; (note = sampler_take_note(session->sampler)); free(note))
        recorder_note(session->shared.recorder, true, "%s", note);
    return horizon_ns;
}

static void submit(struct session *session, uint64_t horizon_ns)
{
    struct process_queue **queue;
    const void *pid;
    session->gone_pids.count = 0;
    for (size_t position = 0; (queue = hash_map_next(&session->queues, &position, &pid));) {
        if (!process_queue_submit(*queue, horizon_ns, session->wall_ticks_done)) {
            process_queue_close(*queue, session->wall_ticks_done);
            vector_push(&session->gone_pids, *(const uint32_t *)pid);
        }
    }
    for (size_t i = 0; i < session->gone_pids.count; i++)
        hash_map_remove(&session->queues, &session->gone_pids.items[i]);
}

static void trim(struct job *job)
{
    struct trimming *trimming = (struct trimming *)job;
    elf_cache_trim(trimming->modules);
    uint64_t now_ns = clock_monotonic_ns();
    if (now_ns - trimming->gave_back_ns > GIVE_BACK_PERIOD_NS) {
        trimming->gave_back_ns = now_ns;
        malloc_trim(0);
    }
    trimming->is_pending = false;
}

void session_step(struct session *session, uint64_t deadline_ns)
{
    uint64_t now_ns = clock_monotonic_ns();
    uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
    struct epoll_event events[16];
    epoll_wait(sampler_epoll_fd(session->sampler), events, ARRAY_COUNT(events),
               (int)(((left_ns < STEP_NS ? left_ns : STEP_NS) + NS_PER_MS - 1) / NS_PER_MS));

    submit(session, drain(session));
    now_ns = clock_monotonic_ns();
    bool is_due = now_ns - session->maintained_ns > NS_PER_SECOND;
    if (is_due && !atomic_exchange(&session->trimming.is_pending, true))
        workers_queue(session->queue_context.workers, &session->trimming.job);
    workers_wake(session->queue_context.workers, now_ns);
    if (is_due) {
        session->maintained_ns = now_ns;
        sampler_maintain(session->sampler);
    }
}

static void follow_targets(struct session *session)
{
    const struct session_settings *settings = session->shared.settings;
    const struct targets *targets = &settings->plan.targets;
    session->is_eager =
        java_process_wants_agent(settings) || probes_are_wanted(&settings->plan.events);
    if (targets->kind == TARGET_COMMAND) {
        session->dormant_pid = (uint32_t)targets->pids.items[0];
        return;
    }
    pid_list pids = {0};
    if (session->is_eager || targets->kind == TARGET_PIDS)
        targets_list(targets, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        if (!find_queue(session, (uint32_t)pids.items[i]))
            add_queue(session, (uint32_t)pids.items[i], false);
    }
    vector_free(&pids);
    submit(session, 0);
    workers_wake(session->queue_context.workers, 0);
}

int session_start(const struct session_settings *settings, struct session **out,
                  struct error *error)
{
    struct session *session = memory_zeroed(1, sizeof(*session));
    struct session_shared *shared = &session->shared;
    shared->settings = settings;
    shared->start_unix_ns = clock_unix_ns();
    shared->modules = elf_cache_new();
    shared->kernel_names = kernel_names_new();
    gethostname(shared->host, sizeof(shared->host) - 1);
    session->trimming = (struct trimming){.job.run = trim, .modules = shared->modules};
    session->queue_context.shared = shared;
    session->queue_context.most_bytes_of_one =
        MAX(SMALLEST_QUEUE_BYTES, (size_t)sysconf(_SC_NPROCESSORS_ONLN) * QUEUE_BYTES_PER_CPU);
    session->queues = HASH_MAP_OF(uint32_t, struct process_queue *);

    int result = sampler_start(&settings->plan, shared->kernel_names, &session->sampler, error);
    if (!result) {
        shared->bpf = sampler_bpf(session->sampler);
        result = recorder_start(settings, shared->bpf ? "bpf" : "perf", &shared->recorder, error);
    }
    if (!result)
        result = workers_start(&session->queue_context.workers, error);
    if (result) {
        session_free(session);
        return result;
    }
    session->wall_clock = shared->bpf ? bpf_sampler_wall_clock(shared->bpf) : NULL;
    if (session->wall_clock)
        shared->wall_start_ns = wall_clock_start_ns(session->wall_clock);
    session->maintained_ns = clock_monotonic_ns();
    follow_targets(session);
    *out = session;
    return 0;
}

static int64_t other_threads_cpu_ns(void)
{
    return (int64_t)(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) -
                     clock_read_ns(CLOCK_THREAD_CPUTIME_ID));
}

/* Returns false if some workers hang. */
static bool wait_for_queues(struct session *session)
{
    struct queue_context *context = &session->queue_context;
    size_t work_left = 0;
    int64_t moved_cpu_ns = 0, working_cpu_ns = 0;
    for (uint64_t working_ns = 0; context->queue_count; usleep(1000)) {
        uint64_t now_ns = clock_monotonic_ns();
        int64_t cpu_ns = other_threads_cpu_ns();
        bool has_moved = work_left != context->queue_count + context->queued_bytes;
        if (has_moved)
            moved_cpu_ns = cpu_ns;
        if (has_moved || cpu_ns - working_cpu_ns > (int64_t)WORKING_CPU_NS) {
            working_ns = now_ns;
            working_cpu_ns = cpu_ns;
        }
        if (now_ns - working_ns > LONGEST_STALL_NS ||
            cpu_ns - moved_cpu_ns > (int64_t)LONGEST_STEP_CPU_NS)
            return false;
        work_left = context->queue_count + context->queued_bytes;
        workers_wake(context->workers, now_ns);
    }
    return true;
}

static void count_abandoned(struct session *session, uint64_t end_ns)
{
    struct recorder *recorder = session->shared.recorder;
    const event_list *events = &session->shared.settings->plan.events;
    recorder_note(
        recorder, true,
        "reading the files or memory of %zu process(es) hangs; their last samples are lost",
        (size_t)session->queue_context.queue_count);
    struct profile *profile = recorder_lock(recorder)->profile;
    uint32_t process = profile_add_process(profile, 0, 0);
    struct profile_sample lost = {
        .time_ns = end_ns,
        .thread = profile_add_thread(profile, (struct profile_thread){.process = process})};
    lost.stack = profile_add_stack(profile, PROFILE_EMPTY_STACK,
                                   profile_add_named_frame(profile, MARKER_LOST, FRAME_MARKER));
    for (lost.event = 0; lost.event < events->count; lost.event++) {
        uint64_t count = session->queue_context.pending_samples[lost.event];
        lost.count = (double)count;
        lost.weight = count * events->items[lost.event].interval;
        if (count) {
            recorder_add_sample(recorder, lost);
            recorder_count(recorder, process, COUNTER_LOST_PREFIX "target hangs", count);
        }
    }
    recorder_unlock(recorder);
}

static void note_unserved_events(struct session *session)
{
    const event_list *events = &session->shared.settings->plan.events;
    for (size_t i = 0; i < events->count; i++) {
        const struct event *event = &events->items[i];
        if (session->shared.served[i])
            continue;
        if (event->source == EVENT_UPROBE)
            recorder_note(session->shared.recorder, true,
                          "event %s: no target mapped that library with that function",
                          event->name);
        else if (event->source == EVENT_ALLOC || event->source == EVENT_LOCK ||
                 event->source == EVENT_EXCEPTIONS)
            recorder_note(session->shared.recorder, true,
                          "event %s: no target was a JVM that could give it", event->name);
    }
}

static void note_missing_ticks(struct session *session)
{
    char *complaint = session->wall_clock ? wall_clock_complaint(session->wall_clock) : NULL;
    if (complaint)
        recorder_note(session->shared.recorder, true, "%s", complaint);
    free(complaint);
}

int session_finish(struct session *session, struct error *error)
{
    uint64_t end_ns = clock_monotonic_ns();
    sampler_stop(session->sampler);
    drain(session);
    struct process_queue **queue;
    for (size_t position = 0; (queue = hash_map_next(&session->queues, &position, NULL));)
        process_queue_close(*queue, session->wall_ticks_done);
    hash_map_free(&session->queues);
    if (!wait_for_queues(session))
        count_abandoned(session, end_ns);
    note_unserved_events(session);
    note_missing_ticks(session);
    return recorder_finish(session->shared.recorder, end_ns, error);
}

void session_free(struct session *session)
{
    /* A worker that hangs may wake at any time, and uses all of this. */
    if (!session || session->queue_context.queue_count || session->trimming.is_pending)
        return;
    workers_free(session->queue_context.workers);
    recorder_free(session->shared.recorder);
    sampler_free(session->sampler);
    kernel_names_free(session->shared.kernel_names);
    elf_cache_free(session->shared.modules);
    hash_map_free(&session->queues);
    vector_free(&session->observations);
    vector_free(&session->gone_pids);
    free(session);
}

struct recorder *session_recorder(struct session *session)
{
    return session->shared.recorder;
}
