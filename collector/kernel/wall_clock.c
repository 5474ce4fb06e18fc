#include "collector/kernel/wall_clock.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* A target's memory can hang a pass: swap, a user-space file system, a held lock. */
#define LONGEST_STOP_NS (3 * NS_PER_SECOND)

/* Skipped ticks are worth a note beyond both of these. */
enum { NOTABLE_SKIPS = 10, NOTABLE_SKIPS_PERCENT = 5 };
/* Visiting one thread by itself costs as much as this many in a pass over all. */
enum { THREADS_PER_VISIT = 8 };

struct pass {
    uint64_t ticks_done;
    uint64_t end_ns;
};

struct wall_clock {
    struct wall_request request;
    /* Iterates over all threads. */
    int link_fd;
    bool can_visit_one;
    /* Of the last pass over all. */
    uint64_t roster_serial;
    uint64_t start_ns;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t stop_wanted;
    bool stopping;
    bool is_stuck;
    uint64_t pass_count;
    struct pass latest;
    struct pass reported;
};

/* Returns false once the clock is stopping. */
static bool sleep_until(struct wall_clock *clock, uint64_t time_ns)
{
    pthread_mutex_lock(&clock->lock);
    while (!clock->stopping && thread_wait_until(&clock->stop_wanted, &clock->lock, time_ns)) {
    }
    bool running = !clock->stopping;
    pthread_mutex_unlock(&clock->lock);
    return running;
}

/* From Linux 6.1 on, an iterator can keep to one thread or process. Earlier kernels refuse a pid,
 * but ignore a tid. */
static int link_iterator(const struct wall_request *request, uint32_t tid, pid_t pid)
{
    const uint32_t tid_pid_pidfd[4] = {tid, (uint32_t)pid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = (void *)tid_pid_pidfd,
                .iter_info_len = sizeof(tid_pid_pidfd));
    return bpf_link_create(request->iterator_fd, 0, BPF_TRACE_ITER, &options);
}

/* False if the iterator has found no thread on a CPU. */
static bool sample_busy_cpu(const struct wall_request *request)
{
    if (!request->shared->busy_cpu)
        return false;
    LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU,
                .cpu = request->shared->busy_cpu - 1);
    bpf_prog_test_run_opts(request->interrupter_fd, &run);
    request->shared->busy_cpu = 0;
    return true;
}

static bool iterate(struct wall_clock *clock, int link_fd, uint32_t first_slot)
{
    int fd = link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
    if (fd < 0)
        return false;
    clock->request.shared->next_slot = first_slot;
    /* The program writes to the ring, not to us. It answers EAGAIN after a thread that is on a CPU,
     * and while the ring is crowded. */
    for (bool goes_on = true; goes_on;) {
        char nothing[8];
        goes_on = read(fd, nothing, sizeof(nothing)) < 0 && (errno == EAGAIN || errno == EINTR);
        if (!sample_busy_cpu(&clock->request) && goes_on)
            goes_on = sleep_until(clock, clock_monotonic_ns() + NS_PER_MS);
    }
    close(fd);
    return true;
}

static void visit_all(struct wall_clock *clock)
{
    struct sampler_wall *shared = clock->request.shared;
    clock->roster_serial = __atomic_load_n(&shared->roster_serial, __ATOMIC_ACQUIRE);
    shared->slot_count = iterate(clock, clock->link_fd, 0) ? shared->next_slot : 0;
}

/* False if only a pass over all will do, or is cheaper. */
static bool visit_stirred(struct wall_clock *clock)
{
    const struct sampler_wall *shared = clock->request.shared;
    LIBBPF_OPTS(bpf_test_run_opts, run);
    if (!clock->can_visit_one || !shared->slot_count ||
        __atomic_load_n(&shared->roster_serial, __ATOMIC_ACQUIRE) != clock->roster_serial ||
        bpf_prog_test_run_opts(clock->request.scanner_fd, &run) ||
        shared->stirred_count > SAMPLER_MOST_STIRRED ||
        shared->stirred_count * THREADS_PER_VISIT > shared->slot_count)
        return false;
    bool visited = true;
    for (uint32_t i = 0; visited && i < shared->stirred_count; i++) {
        int link_fd = link_iterator(&clock->request, shared->stirred[i].tid, 0);
        /* A visit lists the thread. Before "bpf: Fix iter/task tid filtering" (Linux 6.1.115 and
         * 6.12), the kernel visits only a process's first thread, and reports no error. */
        uint32_t slot = shared->stirred[i].slot;
        visited = iterate(clock, link_fd, slot) && shared->next_slot == slot + 1;
        file_close(&link_fd);
    }
    return visited;
}

/* How long after its nominal time a tick is taken. Any pattern would keep step with some program,
 * so this is as good as random: the tick's number, mixed by the steps of SplitMix64. */
static uint64_t tick_delay_ns(uint64_t tick, uint64_t interval_ns)
{
    uint64_t bits = tick * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return (bits ^ bits >> 31) % interval_ns;
}

uint64_t wall_clock_ticks_due(uint64_t elapsed_ns, uint64_t interval_ns)
{
    uint64_t tick = elapsed_ns / interval_ns;
    return tick + (elapsed_ns % interval_ns >= tick_delay_ns(tick, interval_ns));
}

static void *run(void *argument)
{
    struct wall_clock *clock = argument;
    uint64_t interval_ns = clock->request.interval_ns;
    for (uint64_t next = 0; sleep_until(clock, clock->start_ns + next * interval_ns +
                                                   tick_delay_ns(next, interval_ns));) {
        /* Two ticks can be due almost at once, so only a third makes the first too late. */
        uint64_t due = wall_clock_ticks_due(clock_monotonic_ns() - clock->start_ns, interval_ns);
        uint64_t tick = due > next + 2 ? due - 1 : next;
        clock->request.shared->tick = tick;
        if (!visit_stirred(clock))
            visit_all(clock);
        next = tick + 1;
        pthread_mutex_lock(&clock->lock);
        clock->pass_count++;
        clock->latest = (struct pass){next, clock_monotonic_ns()};
        pthread_mutex_unlock(&clock->lock);
    }
    return NULL;
}

int wall_clock_start(const struct wall_request *request, struct wall_clock **out,
                     struct error *error)
{
    int link_fd = link_iterator(request, 0, request->only_pid ? request->only_pid : getpid());
    bool can_narrow = link_fd >= 0;
    if (!can_narrow || !request->only_pid) {
        file_close(&link_fd);
        link_fd = link_iterator(request, 0, 0);
    }
    if (link_fd < 0)
        return error_set(error, link_fd, "event wall: cannot iterate over threads: %s",
                         strerror(-link_fd));
    struct wall_clock *clock = memory_zeroed(1, sizeof(*clock));
    *clock = (struct wall_clock){.request = *request,
                                 .link_fd = link_fd,
                                 .can_visit_one = can_narrow && !request->chooses_by_name,
                                 .start_ns = clock_monotonic_ns(),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .stop_wanted = PTHREAD_COND_INITIALIZER};
    int result = thread_start(&clock->thread, "asprof-wall", run, clock, error);
    if (result) {
        close(link_fd);
        free(clock);
        return result;
    }
    *out = clock;
    return 0;
}

void wall_clock_stop(struct wall_clock *clock)
{
    pthread_mutex_lock(&clock->lock);
    bool was_running = !clock->stopping;
    clock->stopping = true;
    pthread_cond_signal(&clock->stop_wanted);
    pthread_mutex_unlock(&clock->lock);
    if (!was_running)
        return;
    /* TSan does not know the join that takes another clock. */
    uint64_t deadline_ns = clock_unix_ns() + LONGEST_STOP_NS;
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_SECOND),
                                (long)(deadline_ns % NS_PER_SECOND)};
    clock->is_stuck = pthread_timedjoin_np(clock->thread, NULL, &deadline) != 0;
}

bool wall_clock_free(struct wall_clock *clock)
{
    if (!clock)
        return true;
    wall_clock_stop(clock);
    if (clock->is_stuck)
        return false;
    close(clock->link_fd);
    free(clock);
    return true;
}

char *wall_clock_complaint(struct wall_clock *clock)
{
    pthread_mutex_lock(&clock->lock);
    uint64_t ticks = clock->latest.ticks_done;
    uint64_t skipped = ticks - clock->pass_count;
    pthread_mutex_unlock(&clock->lock);
    if (clock->is_stuck)
        return memory_format("reading a target's memory hangs; event wall ends after %.1f s",
                             (double)(ticks * clock->request.interval_ns) / NS_PER_SECOND);
    if (skipped <= NOTABLE_SKIPS || skipped * 100 <= ticks * NOTABLE_SKIPS_PERCENT)
        return NULL;
    return memory_format("%" PRIu64 " of %" PRIu64 " wall ticks were skipped, and each thread's "
                         "last state stands for them; use a longer interval",
                         skipped, ticks);
}

uint64_t wall_clock_start_ns(const struct wall_clock *clock)
{
    return clock->start_ns;
}

uint64_t wall_clock_ticks_done(struct wall_clock *clock, uint64_t time_ns)
{
    pthread_mutex_lock(&clock->lock);
    if (clock->latest.end_ns <= time_ns)
        clock->reported = clock->latest;
    uint64_t ticks = clock->reported.ticks_done;
    pthread_mutex_unlock(&clock->lock);
    return ticks;
}
