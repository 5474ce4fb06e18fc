#include "collector/kernel/wall_clock.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

struct pass {
    uint64_t ticks_done;
    uint64_t end_ns;
};

struct wall_clock {
    int link_fd;
    __u64 *tick;
    uint64_t interval_ns;
    uint64_t start_ns;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t stop_wanted;
    bool stopping;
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

static void iterate(struct wall_clock *clock)
{
    int fd = bpf_iter_create(clock->link_fd);
    if (fd < 0)
        return;
    /* The program writes to the ring, not to us. It answers EAGAIN while the ring is crowded. */
    char nothing[8];
    while (read(fd, nothing, sizeof(nothing)) < 0 && (errno == EAGAIN || errno == EINTR) &&
           sleep_until(clock, clock_monotonic_ns() + NS_PER_MS)) {
    }
    close(fd);
}

static void *run(void *argument)
{
    struct wall_clock *clock = argument;
    for (uint64_t next = 0; sleep_until(clock, clock->start_ns + next * clock->interval_ns);) {
        uint64_t tick = (clock_monotonic_ns() - clock->start_ns) / clock->interval_ns;
        *clock->tick = tick;
        iterate(clock);
        next = tick + 1;
        pthread_mutex_lock(&clock->lock);
        clock->latest = (struct pass){next, clock_monotonic_ns()};
        pthread_mutex_unlock(&clock->lock);
    }
    return NULL;
}

int wall_clock_start(int iterator_link_fd, __u64 *tick, uint64_t interval_ns,
                     struct wall_clock **out, struct error *error)
{
    struct wall_clock *clock = memory_zeroed(1, sizeof(*clock));
    *clock = (struct wall_clock){.link_fd = iterator_link_fd,
                                 .tick = tick,
                                 .interval_ns = interval_ns,
                                 .start_ns = clock_monotonic_ns(),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .stop_wanted = PTHREAD_COND_INITIALIZER};
    int result = thread_start(&clock->thread, "asprof-wall", run, clock, error);
    if (result) {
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
    if (was_running)
        pthread_join(clock->thread, NULL);
}

void wall_clock_free(struct wall_clock *clock)
{
    if (clock)
        wall_clock_stop(clock);
    free(clock);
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
