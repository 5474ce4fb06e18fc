#include "collector/pipeline/session.h"

#include "collector/debuginfod/debug_fetches.h"
#include "collector/kernel/sampler.h"
#include "collector/pipeline/event_kind.h"
#include "collector/pipeline/java_mode.h"
#include "collector/pipeline/pace.h"
#include "collector/pipeline/queue_set.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

/* Once a second, also after a sleep of just that length. */
#define MAINTENANCE_PERIOD_NS (950 * NS_PER_MS)
#define IDLE_TRIM_PERIOD_NS (5 * NS_PER_SECOND)
#define BUDGET_CHECK_PERIOD_NS (100 * NS_PER_MS)
/* Most caches are keyed by an instruction's address, and a busy program shows new ones for hours.
 * Emptied this often, they follow what runs now and not how long the recording is. */
#define EVICTION_PERIOD_NS (100 * NS_PER_SECOND)
#define GIVE_BACK_PERIOD_NS (5 * NS_PER_SECOND)
#define LONGEST_FIRST_LOOK_NS NS_PER_SECOND
/* At the end, a process whose worker has done nothing for this long is given up. */
#define LONGEST_STALL_NS (10 * NS_PER_SECOND)
/* Workers that use CPU time are slow, not stuck: in a throttled container one large library can
 * take longer than that. */
#define WORKING_CPU_NS (200 * NS_PER_MS)
#define LONGEST_STEP_CPU_NS (60 * NS_PER_SECOND)

/* A process may keep every CPU busy while its worker loads symbols: its queue holds a second of
 * that, at the default interval. */
enum { SMALLEST_QUEUE_BYTES = 96 << 20, QUEUE_BYTES_PER_CPU = 2 << 20 };
/* All queues together may hold this many times as much as one, if the budget allows. */
enum { FULL_QUEUES = 4 };

/* In an epoll event. The sampler's own have 0. */
enum wake_up { WAKE_UP_FOR_STEP, WAKE_UP_FOR_CALLER };

/* Closes the files that no process maps any longer, which can hang like a read of them; the next
 * run then goes on with the others. It also gives back the memory that a long queue or an emptied
 * cache has left free. */
struct trimming {
    struct job job;
    struct elf_cache *modules;
    atomic_uint_fast64_t give_back_ns;
    atomic_bool is_queued;
    /* Queued or under way. */
    atomic_uint run_count;
};

struct session {
    /* A copy, as a worker that hangs may outlive the caller's. */
    struct session_settings settings;
    struct session_shared shared;
    struct queue_context queue_context;
    struct queue_set *queues;
    struct sampler *sampler;
    /* NULL without DEBUGINFOD_URLS. */
    struct debug_fetches *fetches;
    /* NULL without the wall event. */
    struct wall_clock *wall_clock;
    observation_list observations;
    uint64_t wall_ticks_done;
    /* Whether a step may wait longer than PACE_BRISK_NS. */
    bool may_doze;
    uint64_t planned_ns;
    uint64_t next_step_ns;
    uint64_t maintained_ns;
    uint64_t trimmed_ns;
    uint64_t budget_checked_ns;
    uint64_t evicted_ns;
    bool has_noted_budget;
    bool is_over;
    bool has_hung_workers;
    struct trimming trimming;
    /* The caller's, until the recording has ended. */
    struct capture_sink capture;
    pthread_mutex_t capture_lock;
};

static uint64_t drain(struct session *session)
{
    session->observations.count = 0;
    uint64_t horizon_ns = sampler_drain(session->sampler, &session->observations);
    queue_set_route(session->queues, &session->observations);
    if (session->wall_clock)
        session->wall_ticks_done = wall_clock_ticks_done(session->wall_clock, horizon_ns);
    for (char *note; (note = sampler_take_note(session->sampler)); free(note))
        recorder_note(session->shared.recorder, true, "%s", note);
    return horizon_ns;
}

/* A worker may wait for a debug file only while no queue can be near its limit. */
static void tend_fetches(struct session *session)
{
    const struct queue_context *context = &session->queue_context;
    debug_fetches_step(session->fetches,
                       context->queued_bytes <
                           MIN(context->most_bytes_of_one, context->most_bytes_of_all) / 4);
    for (char *note; (note = debug_fetches_take_note(session->fetches)); free(note))
        recorder_note(session->shared.recorder, true, "%s", note);
}

static void trim(struct job *job)
{
    struct trimming *trimming = (struct trimming *)job;
    trimming->is_queued = false;
    elf_cache_trim(trimming->modules);
    uint64_t now_ns = clock_monotonic_ns();
    if (now_ns >= trimming->give_back_ns) {
        trimming->give_back_ns = now_ns + GIVE_BACK_PERIOD_NS;
        malloc_trim(0);
    }
    trimming->run_count--;
}

static void queue_trimming(struct session *session)
{
    if (atomic_exchange(&session->trimming.is_queued, true))
        return;
    session->trimming.run_count++;
    workers_queue(session->queue_context.workers, &session->trimming.job);
}

static void evict(struct session *session, uint64_t now_ns)
{
    session->evicted_ns = now_ns;
    session->queue_context.eviction_count++;
    session->trimming.give_back_ns = now_ns + NS_PER_SECOND;
    recorder_evict(session->shared.recorder);
}

static void keep_budget(struct session *session, uint64_t now_ns)
{
    struct queue_context *context = &session->queue_context;
    struct memory_allowance allowance =
        memory_budget_check(session->shared.budget, context->queued_bytes,
                            elf_cache_parser_bytes(session->shared.modules), now_ns);
    session->budget_checked_ns = now_ns;
    context->most_bytes_of_all =
        MIN(allowance.queue_bytes, FULL_QUEUES * context->most_bytes_of_one);
    context->loss_cause = allowance.is_spent ? "memory budget" : "collector too slow";
    elf_cache_limit_parsers(session->shared.modules, allowance.budget_bytes);
    if (allowance.ends_parsers)
        elf_cache_end_parsers(session->shared.modules);
    if (allowance.evicts || now_ns >= session->evicted_ns + EVICTION_PERIOD_NS)
        evict(session, now_ns);
    if (context->has_overflowed && allowance.queue_bytes < context->most_bytes_of_one &&
        !session->has_noted_budget) {
        session->has_noted_budget = true;
        recorder_note(session->shared.recorder, true,
                      "samples are lost that found no room in the collector's memory budget of %zu "
                      "MB; raise its cgroup's limit or --memory, or sample less",
                      allowance.budget_bytes >> 20);
    }
    context->has_overflowed = false;
}

static void add_wake_up(struct session *session, int fd, enum wake_up kind)
{
    struct epoll_event readable = {.events = EPOLLIN | EPOLLET, .data.u32 = kind};
    if (epoll_ctl(sampler_epoll_fd(session->sampler), EPOLL_CTL_ADD, fd, &readable))
        session->may_doze = false;
}

void session_watch(struct session *session, int fd)
{
    add_wake_up(session, fd, WAKE_UP_FOR_CALLER);
}

/* Returns whether the caller's descriptors have ended it. */
static bool sleep_until(struct session *session, uint64_t until_ns)
{
    uint64_t now_ns = clock_monotonic_ns();
    struct epoll_event events[16];
    int count = epoll_wait(sampler_epoll_fd(session->sampler), events, ARRAY_COUNT(events),
                           (int)howmany(until_ns - MIN(until_ns, now_ns), NS_PER_MS));
    session->queue_context.is_dozing = false;
    sampler_set_alarm(session->sampler, SAMPLER_ALARM_OFF);
    bool is_for_caller = false;
    for (int i = 0; i < count; i++)
        is_for_caller |= events[i].data.u32 == WAKE_UP_FOR_CALLER;
    return is_for_caller;
}

static void plan_sleep(struct session *session, struct pace_findings findings)
{
    findings.now_ns = clock_monotonic_ns();
    findings.previous_ns = session->planned_ns;
    findings.novelty_ns = session->queue_context.novelty_ns;
    findings.write_ns = recorder_next_write_ns(session->shared.recorder);
    struct pace pace = pace_choose(&findings);
    bool dozes = pace.alarm != SAMPLER_ALARM_OFF && sampler_set_alarm(session->sampler, pace.alarm);
    session->queue_context.is_dozing = dozes;
    session->planned_ns = findings.now_ns;
    session->next_step_ns = dozes ? pace.until_ns : findings.now_ns + PACE_BRISK_NS;
}

/* While little happens, there is little to free, and the heap cannot have grown much. */
static void maintain(struct session *session, uint64_t now_ns, bool was_dozing)
{
    if (now_ns - session->budget_checked_ns >
        (was_dozing ? MAINTENANCE_PERIOD_NS : BUDGET_CHECK_PERIOD_NS))
        keep_budget(session, now_ns);
    if (now_ns - session->maintained_ns > MAINTENANCE_PERIOD_NS) {
        session->maintained_ns = now_ns;
        sampler_maintain(session->sampler);
    }
}

bool session_step(struct session *session, uint64_t deadline_ns)
{
    struct workers *workers = session->queue_context.workers;
    bool was_dozing = session->queue_context.is_dozing;
    bool is_for_caller = sleep_until(session, MIN(session->next_step_ns, deadline_ns));

    bool is_urgent =
        sampler_take_news(session->sampler) || !session->may_doze || workers_are_busy(workers);
    uint64_t horizon_ns = drain(session);
    uint64_t due_ns = queue_set_submit(session->queues, horizon_ns, session->wall_ticks_done);
    tend_fetches(session);
    uint64_t now_ns = clock_monotonic_ns();
    bool has_jobs = workers_are_busy(workers);
    if (now_ns - session->trimmed_ns > (has_jobs ? MAINTENANCE_PERIOD_NS : IDLE_TRIM_PERIOD_NS)) {
        session->trimmed_ns = now_ns;
        queue_trimming(session);
    }
    plan_sleep(session, (struct pace_findings){
                            .due_ns = MIN(due_ns, now_ns + PACE_IDLE_NS) + (now_ns - horizon_ns),
                            .observation_count =
                                session->observations.count + sampler_held_count(session->sampler),
                            .is_urgent = is_urgent});
    workers_wake(workers, now_ns);
    maintain(session, now_ns, was_dozing);
    return is_for_caller;
}

static void pass_capture(void *context, const struct replay_capture *capture)
{
    struct session *session = context;
    pthread_mutex_lock(&session->capture_lock);
    if (session->capture.take)
        session->capture.take(session->capture.context, capture);
    pthread_mutex_unlock(&session->capture_lock);
}

static struct session *session_new(const struct session_settings *settings)
{
    struct session *session = memory_zeroed(1, sizeof(*session));
    session->settings = *settings;
    session->capture = settings->capture;
    if (settings->capture.take)
        session->settings.capture = (struct capture_sink){pass_capture, session};
    pthread_mutex_init(&session->capture_lock, NULL);
    struct session_shared *shared = &session->shared;
    shared->settings = &session->settings;
    shared->start_unix_ns = clock_unix_ns();
    shared->budget = memory_budget_new(settings->most_memory_bytes);
    shared->modules = elf_cache_new();
    session->fetches = debug_fetches_new(settings->native_lines);
    elf_cache_use_source(shared->modules, debug_fetches_source(session->fetches));
    shared->opening = opening_files_new();
    shared->kernel_names = kernel_names_new();
    shared->supply = event_supply_new(&session->settings.plan);
    host_name_read(shared->host);
    session->trimming = (struct trimming){.job.run = trim, .modules = shared->modules};
    session->queue_context.shared = shared;
    session->queue_context.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    /* A JVM that waits at the gate for its agent is not sampled, and so makes no news. */
    session->may_doze = !(settings->gate && java_mode_loads_agent(settings));
    session->queue_context.most_bytes_of_one =
        MAX(SMALLEST_QUEUE_BYTES, (size_t)sysconf(_SC_NPROCESSORS_ONLN) * QUEUE_BYTES_PER_CPU);
    return session;
}

/* A sample from before a JVM was first read may have run code that has been replaced since. Only
 * `cpu` can wait for that read: the other events keep accounts from the moment they are attached.
 * An attach would make the wait long. */
static bool looks_before_sampling(const struct session_settings *settings)
{
    const event_list *events = &settings->plan.events;
    return settings->plan.targets.kind == TARGET_PIDS && settings->java != JAVA_OFF &&
           !java_mode_loads_agent(settings) && events->count == 1 &&
           event_samples_by_clock(&events->items[0]);
}

static void resume_after_first_look(struct session *session)
{
    struct workers *workers = session->queue_context.workers;
    uint64_t deadline_ns = clock_monotonic_ns() + LONGEST_FIRST_LOOK_NS;
    for (uint64_t now_ns;
         workers_are_busy(workers) && (now_ns = clock_monotonic_ns()) < deadline_ns; usleep(1000))
        workers_wake(workers, now_ns);
    recorder_resume(session->shared.recorder);
    bpf_sampler_resume(session->shared.bpf);
}

int session_start(const struct session_settings *settings, struct session **out,
                  struct error *error)
{
    struct session *session = session_new(settings);
    struct session_shared *shared = &session->shared;
    settings = shared->settings;
    session->settings.plan.starts_paused = looks_before_sampling(settings);
    int result = sampler_start(&settings->plan, shared->kernel_names, &session->sampler, error);
    if (!result) {
        shared->bpf = sampler_bpf(session->sampler);
        session->settings.plan.starts_paused &= shared->bpf != NULL;
        shared->poller = sampler_poller(session->sampler);
        shared->start_ns = clock_monotonic_ns();
        result = recorder_start(settings, shared->bpf ? "bpf" : "perf", &shared->recorder, error);
    }
    if (!result)
        result = workers_start(memory_budget_share(settings->plan.memory_bytes, MEMORY_FOR_WORKERS),
                               &session->queue_context.workers, error);
    if (result) {
        session_free(session);
        return result;
    }
    session->wall_clock = sampler_wall_clock(session->sampler);
    if (session->wall_clock)
        shared->wall_start_ns = wall_clock_start_ns(session->wall_clock);
    add_wake_up(session, session->queue_context.wake_fd, WAKE_UP_FOR_STEP);
    uint64_t now_ns = clock_monotonic_ns();
    session->maintained_ns = session->trimmed_ns = session->evicted_ns = now_ns;
    session->queue_context.novelty_ns = session->planned_ns = now_ns;
    session->next_step_ns = now_ns + PACE_BRISK_NS;
    keep_budget(session, session->maintained_ns);
    /* Before further workers can take what a limit on tasks has left. */
    elf_cache_start_parser(shared->modules);
    bool is_eager =
        java_mode_seeks_jvms(settings) || event_list_watches_files(&settings->plan.events);
    session->queues = queue_set_new(&session->queue_context, is_eager);
    queue_set_submit(session->queues, 0, 0);
    workers_wake(session->queue_context.workers, 0);
    if (settings->plan.starts_paused)
        resume_after_first_look(session);
    *out = session;
    return 0;
}

/* Of the other threads, and of the parsers that they wait for. */
static int64_t workers_cpu_ns(struct session *session)
{
    return (int64_t)(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) -
                     clock_read_ns(CLOCK_THREAD_CPUTIME_ID) +
                     elf_cache_parser_cpu_ns(session->shared.modules));
}

static size_t count_unfinished_queues(struct session *session, uint64_t now_ns)
{
    return queue_set_watch_closed(session->queues, now_ns);
}

static size_t count_trimmings(struct session *session, uint64_t now_ns)
{
    (void)now_ns;
    return session->trimming.run_count;
}

/* Waits until `count_jobs` gives 0, or the workers hang. Returns its last count. */
static size_t wait_for_workers(struct session *session,
                               size_t (*count_jobs)(struct session *session, uint64_t now_ns))
{
    struct queue_context *context = &session->queue_context;
    size_t work_left = 0;
    int64_t moved_cpu_ns = 0, working_cpu_ns = 0;
    for (uint64_t working_ns = 0;; usleep(1000)) {
        uint64_t now_ns = clock_monotonic_ns();
        size_t job_count = count_jobs(session, now_ns);
        int64_t cpu_ns = workers_cpu_ns(session);
        bool has_moved = work_left != job_count + context->queued_bytes;
        if (has_moved)
            moved_cpu_ns = cpu_ns;
        if (has_moved || cpu_ns - working_cpu_ns > (int64_t)WORKING_CPU_NS) {
            working_ns = now_ns;
            working_cpu_ns = cpu_ns;
        }
        if (!job_count || now_ns - working_ns > LONGEST_STALL_NS ||
            cpu_ns - moved_cpu_ns > (int64_t)LONGEST_STEP_CPU_NS) {
            session->has_hung_workers |= job_count > 0;
            return job_count;
        }
        work_left = job_count + context->queued_bytes;
        workers_wake(context->workers, now_ns);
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
    session->shared.end_ns = end_ns;
    recorder_set_end(session->shared.recorder, end_ns);
    session->is_over = true;
    sampler_stop(session->sampler);
    drain(session);
    queue_set_close(session->queues, session->wall_ticks_done);
    size_t hung_count = wait_for_workers(session, count_unfinished_queues);
    if (hung_count) {
        queue_set_abandon(session->queues, end_ns);
        recorder_note(
            session->shared.recorder, true,
            "reading the files or memory of %zu process(es) hangs; their last samples are lost",
            hung_count);
    }
    pthread_mutex_lock(&session->capture_lock);
    session->capture = (struct capture_sink){0};
    pthread_mutex_unlock(&session->capture_lock);
    debug_fetches_finish(session->fetches);
    tend_fetches(session);
    struct error lack;
    if (event_supply_check(session->shared.supply, true, &lack))
        recorder_note(session->shared.recorder, true, "%s", lack.message);
    note_missing_ticks(session);
    return recorder_finish(session->shared.recorder, error);
}

bool session_free(struct session *session)
{
    if (!session)
        return true;
    /* The last files are closed by a worker too. */
    if (session->is_over && !session->has_hung_workers) {
        queue_trimming(session);
        workers_wake(session->queue_context.workers, 0);
        wait_for_workers(session, count_trimmings);
    }
    if (session->has_hung_workers)
        return false;
    workers_free(session->queue_context.workers);
    queue_set_free(session->queues);
    recorder_free(session->shared.recorder);
    sampler_free(session->sampler);
    event_supply_free(session->shared.supply);
    kernel_names_free(session->shared.kernel_names);
    elf_cache_free(session->shared.modules);
    debug_fetches_free(session->fetches);
    opening_files_free(session->shared.opening);
    memory_budget_free(session->shared.budget);
    file_close(&session->queue_context.wake_fd);
    vector_free(&session->observations);
    free(session);
    return true;
}

bool session_lacks_event(struct session *session)
{
    return event_supply_check(session->shared.supply, session->is_over, NULL) != 0;
}

struct bpf_sampler *session_bpf(struct session *session)
{
    return session->shared.bpf;
}

struct recorder *session_recorder(struct session *session)
{
    return session->shared.recorder;
}
