#include "collector/kernel/bpf_cpu_events.h"

#include "collector/kernel/bpf_attach.h"
#include "collector/kernel/clock_rounds.h"
#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/repeater.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

/* A running thread whose stack is wanted gives it within this much time on a CPU. */
#define LONGEST_LOOK_PERIOD_NS (10 * NS_PER_MS)
/* A round wakes a thread twice, and waits some microseconds for each CPU. These keep that under 1 %
 * of the time. */
#define LEAST_ROUND_NS (25 * NS_PER_MS)
#define LEAST_ROUND_NS_PER_CPU NS_PER_MS
#define PARKED_PERIOD_NS (3600 * NS_PER_SECOND)

struct cpu_event {
    uint32_t cpu;
    int perf_fd, link_fd;
};

/* One perf event on each CPU. */
struct timer {
    VECTOR(struct cpu_event) opened;
    uint64_t period;
};

/* One event of the plan. Only a clock has the second timer, and what follows. */
struct event_set {
    struct timer timers[2];
    struct clock_rounds rounds;
    int64_t clock_offset_ns;
    struct repeater *repeater;
};

struct bpf_cpu_events {
    const struct sampling_plan *plan;
    const struct sampler_bpf *skeleton;
    struct event_set sets[SAMPLER_MAX_EVENTS];
};

static void set_period(struct timer *timer, uint64_t period_ns)
{
    timer->period = period_ns;
    for (size_t i = 0; i < timer->opened.count; i++)
        ioctl(timer->opened.items[i].perf_fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

static uint64_t kernel_time_ns(const struct event_set *set)
{
    return clock_monotonic_ns() - (uint64_t)set->clock_offset_ns;
}

/* Starts the spare timer for a new round, or parks the old one once it has handed over. */
static uint64_t advance_clock(void *context)
{
    struct event_set *set = context;
    struct clock_rounds *rounds = &set->rounds;
    struct timer *spare = &set->timers[!rounds->timer];
    uint64_t now_ns = kernel_time_ns(set);
    if (now_ns >= rounds->next_start_ns) {
        set_period(spare, clock_rounds_draw(rounds));
        clock_rounds_hand_over(rounds, now_ns, kernel_time_ns(set),
                               MAX(LEAST_ROUND_NS, spare->opened.count * LEAST_ROUND_NS_PER_CPU));
    } else if (now_ns >= rounds->handover_ns) {
        set_period(spare, PARKED_PERIOD_NS);
    }
    uint64_t due_ns = now_ns < rounds->handover_ns ? rounds->handover_ns : rounds->next_start_ns;
    now_ns = kernel_time_ns(set);
    return due_ns - MIN(due_ns, now_ns);
}

static void close_others(struct timer *timer, const id_ranges *online, id_ranges *kept_cpus)
{
    size_t kept = 0;
    for (size_t i = 0; i < timer->opened.count; i++) {
        struct cpu_event event = timer->opened.items[i];
        if (id_ranges_hold(online, event.cpu)) {
            timer->opened.items[kept++] = event;
            vector_push(kept_cpus, (struct id_range){event.cpu, event.cpu});
        } else {
            close(event.link_fd);
            close(event.perf_fd);
        }
    }
    timer->opened.count = kept;
}

static int open_on_cpu(struct bpf_cpu_events *events, struct timer *timer, uint32_t cookie,
                       uint32_t cpu, struct error *error)
{
    const struct event *event = &events->plan->events.items[cookie % SAMPLER_MAX_EVENTS];
    struct perf_event_attr attributes = event_attributes(event);
    attributes.sample_period = timer->period;
    attributes.exclude_idle = event->source.trigger == TRIGGER_CLOCK;
    struct cpu_event opened = {.cpu = cpu};
    opened.link_fd = bpf_attach_to_event(
        events->skeleton->obj, bpf_loader_program(events->skeleton, event->source.trigger_program),
        &attributes, -1, (int)cpu, cookie, &opened.perf_fd);
    if (opened.link_fd >= 0)
        vector_push(&timer->opened, opened);
    /* ENODEV: it has just gone offline. */
    if (opened.link_fd >= 0 || opened.link_fd == -ENODEV)
        return 0;
    char what[64];
    snprintf(what, sizeof(what), "%s on CPU %u", event->name, cpu);
    return perf_event_explain(opened.link_fd, what, error);
}

static int follow_timer(struct bpf_cpu_events *events, struct timer *timer, uint32_t cookie,
                        const id_ranges *online, struct error *error)
{
    id_ranges kept = {0};
    int result = 0;
    close_others(timer, online, &kept);
    for (size_t i = 0; i < online->count; i++) {
        for (uint32_t cpu = online->items[i].first; cpu <= online->items[i].last; cpu++) {
            int code =
                id_ranges_hold(&kept, cpu) ? 0 : open_on_cpu(events, timer, cookie, cpu, error);
            result = code ? code : result;
        }
    }
    vector_free(&kept);
    return result;
}

int bpf_cpu_events_follow(struct bpf_cpu_events *events, const id_ranges *online,
                          struct error *error)
{
    int result = 0;
    for (uint32_t i = 0; i < events->plan->events.count; i++) {
        struct event_set *set = &events->sets[i];
        repeater_hold(set->repeater);
        for (uint32_t timer = 0; timer < 2 && set->timers[timer].period; timer++) {
            int code = follow_timer(events, &set->timers[timer], i | timer * SAMPLER_SECOND_TIMER,
                                    online, error);
            result = code ? code : result;
        }
        repeater_release(set->repeater);
    }
    return result;
}

static void prepare_set(struct event_set *set, const struct event *event,
                        struct sampler_bpf *skeleton)
{
    if (event->source.trigger == TRIGGER_COUNTER)
        set->timers[0].period = event_is_counted_by_bpf(event) ? 1 : event->interval;
    if (event->source.trigger != TRIGGER_CLOCK)
        return;
    bool only_looks = !event_samples_by_clock(event);
    /* It must find a thread that runs for one of the event's intervals. */
    set->rounds.interval_ns =
        only_looks ? MIN(event->interval / 2, LONGEST_LOOK_PERIOD_NS) : event->interval;
    set->rounds.shared = only_looks ? &skeleton->bss->look_clock : &skeleton->bss->cpu_clock;
    uint64_t seed = clock_monotonic_ns();
    memcpy(set->rounds.random, &seed, sizeof(set->rounds.random));
    set->timers[0].period = set->timers[1].period = PARKED_PERIOD_NS;
    set->clock_offset_ns = kernel_clock_offset_ns();
}

int bpf_cpu_events_start(const struct sampling_plan *plan, struct sampler_bpf *skeleton,
                         const id_ranges *online, struct bpf_cpu_events **out, struct error *error)
{
    struct bpf_cpu_events *events = memory_zeroed(1, sizeof(*events));
    events->plan = plan;
    events->skeleton = skeleton;
    for (size_t i = 0; i < plan->events.count; i++)
        prepare_set(&events->sets[i], &plan->events.items[i], skeleton);
    int result = bpf_cpu_events_follow(events, online, error);
    for (size_t i = 0; !result && i < plan->events.count; i++) {
        struct event_set *set = &events->sets[i];
        if (!set->rounds.shared)
            continue;
        /* Sampling must not wait until the thread gets a CPU. */
        advance_clock(set);
        result = repeater_start("asprof-clock", advance_clock, set, &set->repeater, error);
    }
    if (result) {
        bpf_cpu_events_free(events);
        return result;
    }
    *out = events;
    return 0;
}

void bpf_cpu_events_free(struct bpf_cpu_events *events)
{
    if (!events)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(events->sets); i++) {
        struct event_set *set = &events->sets[i];
        repeater_free(set->repeater);
        for (size_t timer = 0; timer < 2; timer++) {
            id_ranges none = {0};
            close_others(&set->timers[timer], &none, &none);
            vector_free(&set->timers[timer].opened);
        }
    }
    free(events);
}
