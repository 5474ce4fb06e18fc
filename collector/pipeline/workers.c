#include "collector/pipeline/workers.h"

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

/* How long a job may wait before another worker starts: on a free CPU, and on none. */
#define LONGEST_WAIT_NS (15 * NS_PER_MS)
#define LONGEST_STALL_NS (60 * NS_PER_MS)
/* A worker that is found asleep in a job this old counts as hung, until that job ends. */
#define HANG_NS (500 * NS_PER_MS)
/* Workers that were not needed for this long end. */
#define SPARE_NS (5 * NS_PER_SECOND)

enum {
    MOST_LIVE_WORKERS = 64,
    MOST_WORKERS = 4096,
    /* Its stack in the kernel, and the used part of ours. */
    WORKER_BYTES = 64 << 10,
};

struct worker {
    struct workers *workers;
    pthread_t thread;
    atomic_int tid;
    /* When it began its job, or 0 if it has none. */
    atomic_uint_fast64_t job_ns;
    /* The waking thread's: the `job_ns` of the job in which it was found to hang. */
    uint64_t hung_job_ns;
    atomic_bool has_ended;
};

struct workers {
    size_t cpu_count;
    size_t most_count;
    /* The waking thread's. */
    VECTOR(struct worker *) all;
    uint64_t retired_ns;

    pthread_mutex_t lock;
    pthread_cond_t job_queued;
    struct job *first;
    struct job **last;
    size_t job_count;
    size_t running_count;
    size_t idle_count;
    /* The lowest `idle_count` since `retired_ns`. */
    size_t least_idle_count;
    /* How many are still to end. */
    size_t retiring_count;
    /* When the queue was last empty, and when it last moved. */
    uint64_t empty_ns;
    uint64_t moved_ns;
    bool stopping;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct workers *workers = worker->workers;
    worker->tid = gettid();
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        struct job *job = workers->first;
        if (!job) {
            worker->job_ns = 0;
            if (workers->retiring_count && workers->idle_count) {
                workers->retiring_count--;
                break;
            }
            workers->idle_count++;
            pthread_cond_wait(&workers->job_queued, &workers->lock);
            workers->idle_count--;
            continue;
        }
        workers->least_idle_count = MIN(workers->least_idle_count, workers->idle_count);
        workers->first = job->next;
        workers->job_count--;
        if (!job->next)
            workers->last = &workers->first;
        worker->job_ns = workers->moved_ns = clock_monotonic_ns();
        workers->running_count++;
        pthread_mutex_unlock(&workers->lock);
        job->run(job);
        pthread_mutex_lock(&workers->lock);
        workers->running_count--;
    }
    pthread_mutex_unlock(&workers->lock);
    worker->has_ended = true;
    return NULL;
}

static int add_worker(struct workers *workers, struct error *error)
{
    struct worker *worker = memory_zeroed(1, sizeof(*worker));
    worker->workers = workers;
    int result = thread_start(&worker->thread, "asprof-work", work, worker, error);
    if (result)
        free(worker);
    else
        vector_push(&workers->all, worker);
    return result;
}

int workers_start(size_t most_bytes, struct workers **out, struct error *error)
{
    struct workers *workers = memory_zeroed(1, sizeof(*workers));
    workers->cpu_count = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    workers->most_count = MIN(MOST_LIVE_WORKERS + most_bytes / WORKER_BYTES, MOST_WORKERS);
    workers->last = &workers->first;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->job_queued, NULL);
    int result = add_worker(workers, error);
    if (result) {
        workers_free(workers);
        return result;
    }
    *out = workers;
    return 0;
}

void workers_free(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->job_queued);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->all.count; i++) {
        pthread_join(workers->all.items[i]->thread, NULL);
        free(workers->all.items[i]);
    }
    vector_free(&workers->all);
    free(workers);
}

void workers_queue(struct workers *workers, struct job *job)
{
    job->next = NULL;
    pthread_mutex_lock(&workers->lock);
    if (!workers->first)
        workers->empty_ns = workers->moved_ns = clock_monotonic_ns();
    *workers->last = job;
    workers->last = &job->next;
    workers->job_count++;
    pthread_mutex_unlock(&workers->lock);
}

bool workers_are_busy(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    bool are_busy = workers->job_count || workers->running_count;
    pthread_mutex_unlock(&workers->lock);
    return are_busy;
}

/* A worker that only lacks CPU time is runnable, and more workers would not help it. */
static size_t count_asleep(struct workers *workers, uint64_t now_ns, uint64_t least_job_ns)
{
    size_t count = 0;
    for (size_t i = 0; i < workers->all.count; i++) {
        struct worker *worker = workers->all.items[i];
        uint64_t job_ns = worker->job_ns;
        if (!job_ns || now_ns < job_ns + least_job_ns ||
            (worker->hung_job_ns != job_ns && !proc_thread_is_asleep(getpid(), worker->tid)))
            continue;
        if (now_ns >= job_ns + HANG_NS)
            worker->hung_job_ns = job_ns;
        count++;
    }
    return count;
}

static void forget_ended(struct workers *workers)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < workers->all.count; i++) {
        struct worker *worker = workers->all.items[i];
        if (worker->has_ended) {
            pthread_join(worker->thread, NULL);
            free(worker);
        } else {
            workers->all.items[kept_count++] = worker;
        }
    }
    workers->all.count = kept_count;
}

/* A worker ends only while another is idle, so one always stays. */
static void retire_spares(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->retiring_count = workers->least_idle_count;
    workers->least_idle_count = workers->idle_count;
    if (workers->retiring_count)
        pthread_cond_broadcast(&workers->job_queued);
    pthread_mutex_unlock(&workers->lock);
}

void workers_wake(struct workers *workers, uint64_t now_ns)
{
    forget_ended(workers);
    if (now_ns >= workers->retired_ns + SPARE_NS) {
        workers->retired_ns = now_ns;
        retire_spares(workers);
    }
    pthread_mutex_lock(&workers->lock);
    size_t job_count = workers->job_count, idle_count = workers->idle_count;
    bool is_behind = job_count && now_ns > workers->empty_ns + LONGEST_WAIT_NS;
    bool is_stalled = job_count && now_ns > workers->moved_ns + LONGEST_STALL_NS;
    pthread_mutex_unlock(&workers->lock);
    /* One worker is cheapest, and mostly enough. */
    if (!is_behind) {
        if (job_count)
            pthread_cond_signal(&workers->job_queued);
        return;
    }

    size_t hung_count = count_asleep(workers, now_ns, HANG_NS);
    for (size_t i = 0; i < MIN(MIN(idle_count, job_count), workers->cpu_count + hung_count); i++)
        pthread_cond_signal(&workers->job_queued);
    size_t live_count = workers->all.count - hung_count;
    if (idle_count || live_count >= (is_stalled ? MOST_LIVE_WORKERS : workers->cpu_count))
        return;
    /* Where many are stuck, the jobs that wait may hang too, and the others are behind those. Their
     * samples must not outgrow the queues meanwhile, so this does not wait for HANG_NS. */
    size_t stuck_count = is_stalled ? count_asleep(workers, now_ns, LONGEST_STALL_NS) : 0;
    size_t wanted_count = MIN(MAX(stuck_count, 1), job_count);
    for (size_t i = 0; i < wanted_count && workers->all.count < workers->most_count; i++)
        add_worker(workers, NULL);
}
