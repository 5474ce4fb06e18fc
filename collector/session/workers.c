#include "collector/session/workers.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"

#include <unistd.h>

/* How long a job may wait before another worker starts: on a free CPU, and on none. */
#define LONGEST_WAIT_NS (15 * NS_PER_MS)
#define LONGEST_STALL_NS (60 * NS_PER_MS)

enum { MOST_WORKERS = 64 };

struct workers {
    size_t cpu_count;
    VECTOR(pthread_t) threads;

    pthread_mutex_t lock;
    pthread_cond_t job_queued;
    struct job *first;
    struct job **last;
    size_t idle_count;
    /* When the queue was last empty, and when it last moved. */
    uint64_t empty_ns;
    uint64_t moved_ns;
    bool stopping;
};

static void *work(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        struct job *job = workers->first;
        if (!job) {
            workers->idle_count++;
            pthread_cond_wait(&workers->job_queued, &workers->lock);
            workers->idle_count--;
            continue;
        }
        workers->first = job->next;
        if (!job->next)
            workers->last = &workers->first;
        workers->moved_ns = clock_monotonic_ns();
        pthread_mutex_unlock(&workers->lock);
        job->run(job);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static int add_worker(struct workers *workers, struct error *error)
{
    pthread_t thread;
    int result = thread_start(&thread, "asprof-work", work, workers, error);
    if (!result)
        vector_push(&workers->threads, thread);
    return result;
}

int workers_start(struct workers **out, struct error *error)
{
    struct workers *workers = memory_zeroed(1, sizeof(*workers));
    workers->cpu_count = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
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
    for (size_t i = 0; i < workers->threads.count; i++)
        pthread_join(workers->threads.items[i], NULL);
    vector_free(&workers->threads);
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
    pthread_mutex_unlock(&workers->lock);
}

void workers_wake(struct workers *workers, uint64_t now_ns)
{
    pthread_mutex_lock(&workers->lock);
    bool has_jobs = workers->first != NULL;
    bool is_behind = has_jobs && now_ns > workers->empty_ns + LONGEST_WAIT_NS;
    bool is_stalled = has_jobs && now_ns > workers->moved_ns + LONGEST_STALL_NS;
    bool is_short = !workers->idle_count && workers->threads.count < MOST_WORKERS &&
                    (is_stalled || (is_behind && workers->threads.count < workers->cpu_count));
    pthread_mutex_unlock(&workers->lock);
    /* One worker is cheapest, and mostly enough. */
    if (is_behind)
        pthread_cond_broadcast(&workers->job_queued);
    else if (has_jobs)
        pthread_cond_signal(&workers->job_queued);
    if (is_short)
        add_worker(workers, NULL);
}
