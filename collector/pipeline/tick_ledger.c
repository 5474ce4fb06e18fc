#include "collector/pipeline/tick_ledger.h"

#include "collector/pipeline/event_kind.h"

#include <sys/param.h>

void tick_ledger_begin(struct tick_ledger *ledger, const struct sampling_plan *plan)
{
    *ledger = (struct tick_ledger){.event = SAMPLER_MAX_EVENTS,
                                   .chooses_threads =
                                       plan->thread_ids.count || plan->thread_patterns.count,
                                   .threads = HASH_MAP_OF(uint32_t, bool)};
    for (uint32_t i = 0; i < plan->events.count; i++) {
        if (plan->events.items[i].kind->source.uses_wall_clock) {
            ledger->event = i;
            ledger->interval_ns = plan->events.items[i].interval;
        }
    }
}

void tick_ledger_free(struct tick_ledger *ledger)
{
    hash_map_free(&ledger->threads);
}

void tick_ledger_observe(struct tick_ledger *ledger, const struct observation *observation)
{
    enum observation_kind kind = observation->kind;
    bool is_new = false;
    if (kind == OBSERVED_WALL_WAITING || kind == OBSERVED_WALL_RUNNING)
        hash_map_put(&ledger->threads, &observation->tid, &is_new);
    if (is_new)
        ledger->balance_ticks -= (int64_t)observation->sample.tick;
    if (kind == OBSERVED_WALL_GONE && hash_map_find(&ledger->threads, &observation->tid)) {
        hash_map_remove(&ledger->threads, &observation->tid);
        ledger->balance_ticks += (int64_t)observation->sample.tick;
    }
}

uint64_t tick_ledger_due(const struct tick_ledger *ledger, uint64_t ticks_done)
{
    return (uint64_t)MAX(ledger->balance_ticks + (int64_t)(ledger->threads.count * ticks_done), 0);
}

struct profile_sample tick_ledger_loss(const struct tick_ledger *ledger, uint64_t due_ticks,
                                       uint64_t time_ns)
{
    uint64_t settled_ticks = ledger->settled_ticks;
    uint64_t count = due_ticks - MIN(due_ticks, settled_ticks);
    return (struct profile_sample){.time_ns = time_ns,
                                   .count = (double)count,
                                   .weight = count * ledger->interval_ns,
                                   .event = ledger->event};
}

void tick_ledger_note_written(struct tick_ledger *ledger, const struct profile_sample *sample)
{
    if (ledger && sample->event == ledger->event)
        ledger->settled_ticks += (uint64_t)sample->count;
}

/* The ticks of threads that the user has left out are never written, and are no loss. */
void tick_ledger_end_batch(struct tick_ledger *ledger, uint64_t due_ticks)
{
    if (ledger->chooses_threads)
        ledger->settled_ticks = due_ticks;
}
