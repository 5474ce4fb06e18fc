#include "collector/pipeline/event_supply.h"

#include "collector/pipeline/event_kind.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

/* How long a launcher or a start script may take to load a JVM, and the least that it gets. */
#define LAUNCH_NS (2 * NS_PER_SECOND)
#define LEAST_WAIT_NS (500 * NS_PER_MS)

struct event_state {
    atomic_bool is_granted;
    /* Of the plan's pids. */
    size_t denied_count;
    /* The latest, or empty. */
    struct error denial;
};

struct event_supply {
    const struct sampling_plan *plan;
    uint64_t start_unix_ns;
    pthread_mutex_t lock;
    struct event_state events[SAMPLER_MAX_EVENTS];
    /* For each of the plan's pids, a bit for each event that it has denied. */
    uint32_t *denied;
};

static bool needs_jvm(const struct event *event)
{
    return event->kind->java.needs_jvm;
}

struct event_supply *event_supply_new(const struct sampling_plan *plan)
{
    struct event_supply *supply = memory_zeroed(1, sizeof(*supply));
    supply->plan = plan;
    supply->start_unix_ns = clock_unix_ns();
    supply->denied = memory_zeroed(plan->targets.pids.count + 1, sizeof(*supply->denied));
    pthread_mutex_init(&supply->lock, NULL);
    for (size_t i = 0; i < plan->events.count; i++) {
        const struct event *event = &plan->events.items[i];
        supply->events[i].is_granted = !needs_jvm(event) && !event->kind->hooks.file_mapped;
    }
    return supply;
}

void event_supply_free(struct event_supply *supply)
{
    if (supply)
        free(supply->denied);
    free(supply);
}

void event_supply_grant(struct event_supply *supply, size_t event)
{
    supply->events[event].is_granted = true;
}

void event_supply_deny(struct event_supply *supply, size_t event, const struct image *image,
                       const char *reason)
{
    const pid_list *pids = &supply->plan->targets.pids;
    struct event_state *state = &supply->events[event];
    pthread_mutex_lock(&supply->lock);
    error_format(&state->denial, "%s (pid %d): %s", image->name, image->pid, reason);
    for (size_t i = 0; i < pids->count; i++) {
        if (pids->items[i] == image->pid && !(supply->denied[i] >> event & 1)) {
            supply->denied[i] |= 1U << event;
            state->denied_count++;
        }
    }
    pthread_mutex_unlock(&supply->lock);
}

bool event_supply_note_native(struct event_supply *supply, const struct image *image)
{
    if (supply->plan->targets.kind != TARGET_PIDS || !image->pid)
        return false;
    uint64_t now_ns = clock_unix_ns();
    bool is_young =
        now_ns < image->start_unix_ns + LAUNCH_NS || now_ns < supply->start_unix_ns + LEAST_WAIT_NS;
    bool waits = false;
    for (size_t i = 0; i < supply->plan->events.count; i++) {
        if (!needs_jvm(&supply->plan->events.items[i]) || supply->events[i].is_granted)
            continue;
        waits = is_young;
        if (!is_young)
            event_supply_deny(supply, i, image, "it is no JVM");
    }
    return waits;
}

int event_supply_check(struct event_supply *supply, bool is_over, struct error *error)
{
    const struct targets *targets = &supply->plan->targets;
    size_t pid_count = targets->kind == TARGET_PIDS ? targets->pids.count : 0;
    int result = 0;
    pthread_mutex_lock(&supply->lock);
    for (size_t i = 0; !result && i < supply->plan->events.count; i++) {
        const struct event *event = &supply->plan->events.items[i];
        const struct event_state *state = &supply->events[i];
        if (state->is_granted || !(is_over || (pid_count && state->denied_count == pid_count)))
            continue;
        result = error_set(error, -ENODATA, "event %s cannot be recorded for any target: %s",
                           event->name,
                           state->denial.message[0] ? state->denial.message
                           : needs_jvm(event)       ? "none was a JVM"
                                                    : "none mapped that library");
    }
    pthread_mutex_unlock(&supply->lock);
    return result;
}
