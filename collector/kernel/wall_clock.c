#include "collector/kernel/wall_clock.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"

#include <inttypes.h>

/* A target's memory can hang a pass: swap, a user-space file system, a held lock. */
#define LONGEST_STOP_NS (3 * NS_PER_SECOND)

/* Skipped ticks are worth a note beyond both of these. */
enum { NOTABLE_SKIPS = 10, NOTABLE_SKIPS_PERCENT = 5 };

struct pass {
    uint64_t ticks_done;
    uint64_t end_ns;
};

struct wall_clock {
    struct wall_passes passes;
    uint64_t interval_ns;
    uint64_t start_ns;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t stop_wanted;
    bool stopping;
    bool is_stuck;
    uint64_t pass_count;
    struct pass latest;
    /* The latest at the last report. With a short interval, the latest is always too young. */
    struct pass candidate;
    struct pass reported;
};

bool wall_clock_sleep_until(struct wall_clock *clock, uint64_t time_ns)
{
    pthread_mutex_lock(&clock->lock);
    while (!clock->stopping && thread_wait_until(&clock->stop_wanted, &clock->lock, time_ns)) {
    }
    bool running = !clock->stopping;
    pthread_mutex_unlock(&clock->lock);
    return running;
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

/* Follows up on the last pass until the tick is due. Returns false once the clock is stopping. */
static bool wait_for_tick(struct wall_clock *clock, uint64_t tick, uint64_t pause_ns)
{
    uint64_t due_ns =
        clock->start_ns + tick * clock->interval_ns + tick_delay_ns(tick, clock->interval_ns);
    while (pause_ns && clock_monotonic_ns() + pause_ns < due_ns &&
           wall_clock_sleep_until(clock, clock_monotonic_ns() + pause_ns))
        pause_ns = clock->passes.follow_up(clock->passes.context);
    return wall_clock_sleep_until(clock, due_ns);
}

static void *run(void *argument)
{
    struct wall_clock *clock = argument;
    const struct wall_passes *passes = &clock->passes;
    uint64_t interval_ns = clock->interval_ns;
    for (uint64_t next = 0, pause_ns = 0; wait_for_tick(clock, next, pause_ns);) {
        /* Two ticks can be due almost at once, so only a third makes the first too late. */
        uint64_t due = wall_clock_ticks_due(clock_monotonic_ns() - clock->start_ns, interval_ns);
        uint64_t tick = due > next + 2 ? due - 1 : next;
        pause_ns = passes->pass(passes->context, clock, tick);
        next = tick + 1;
        pthread_mutex_lock(&clock->lock);
        clock->pass_count++;
        clock->latest = (struct pass){next, clock_monotonic_ns()};
        pthread_mutex_unlock(&clock->lock);
    }
    if (passes->finish)
        passes->finish(passes->context);
    return NULL;
}

int wall_clock_start(const struct wall_passes *passes, uint64_t interval_ns,
                     struct wall_clock **out, struct error *error)
{
    struct wall_clock *clock = memory_zeroed(1, sizeof(*clock));
    *clock = (struct wall_clock){.passes = *passes,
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
    clock->passes.release(clock->passes.context);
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
                             (double)(ticks * clock->interval_ns) / NS_PER_SECOND);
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
    else if (clock->candidate.end_ns <= time_ns)
        clock->reported = clock->candidate;
    clock->candidate = clock->latest;
    uint64_t ticks = clock->reported.ticks_done;
    pthread_mutex_unlock(&clock->lock);
    return ticks;
}
