#include "symbolizer/hotspot/activity.h"

#include "symbolizer/base/clock.h"

#include <string.h>
#include <sys/param.h>

enum { COUNTER_LIMIT = 4096, ENTRY_HEADER_BYTES = 20, NAME_BYTES = 40 };
static const uint64_t SWEEPS_LOOK_PERIOD_NS = 10000000;
static const uint64_t RESTLESS_FOR_NS = 5000000000;
static const uint64_t OLDEST_SAMPLE_NS = 30000000000;

static void note_counter(struct activity *activity, const char *name, uint64_t address)
{
    if (strcmp(name, "sun.ci.totalCompiles") == 0) {
        activity->compilations.address = address;
    } else if (strcmp(name, "java.cls.unloadedClasses") == 0) {
        activity->unloadings.address = address;
    } else if (strcmp(name, "sun.rt.createVmBeginTime") == 0) {
        activity->start_ms = jvm_word(activity->jvm, address);
    } else {
        collections_note_counter(&activity->collections, name, address);
        redefinitions_note_counter(&activity->redefinitions, name, address);
        sweeps_note_counter(&activity->sweeps, name, address);
    }
}

static void search_counters(struct activity *activity)
{
    struct jvm *jvm = activity->jvm;
    uint64_t start = jvm_static(jvm, FIELD_COUNTERS);
    uint64_t count = jvm_field(jvm, start, FIELD_COUNTERS_COUNT);
    if (!activity->searched_count)
        activity->searched_bytes = jvm_field(jvm, start, FIELD_COUNTERS_FIRST);

    for (; activity->searched_count < count && count < COUNTER_LIMIT; activity->searched_count++) {
        struct jvm_record entry;
        char name[NAME_BYTES];
        jvm_read_record(jvm, start + activity->searched_bytes, ENTRY_HEADER_BYTES, &entry);
        /* An entry is counted before it is filled in, and this offset is written last. */
        uint64_t value_offset = jvm_record_field(jvm, &entry, FIELD_COUNTER_VALUE);
        if (!value_offset)
            return;
        jvm_read_text(jvm, entry.address + jvm_record_field(jvm, &entry, FIELD_COUNTER_NAME), name,
                      sizeof(name));
        note_counter(activity, name, entry.address + value_offset);
        activity->searched_bytes += jvm_record_field(jvm, &entry, FIELD_COUNTER_BYTES);
    }
}

uint64_t activity_time_ns(const struct activity *activity)
{
    /* Before the first batch, nothing has changed. */
    uint64_t clock_ns = clock_monotonic_ns();
    bool is_live = !activity->is_replayed && clock_ns - activity->now_ns < OLDEST_SAMPLE_NS;
    return activity->batch && is_live ? clock_ns : activity->now_ns;
}

static void note_change(struct activity *activity, struct activity_counter *counter)
{
    counter->epoch++;
    counter->changed_ns = activity_time_ns(activity);
}

static void note_value(struct activity *activity, struct activity_counter *counter, uint64_t value)
{
    if (activity->jvm->gone || value == counter->value)
        return;
    counter->value = value;
    note_change(activity, counter);
}

static void look_at_sweeps(struct activity *activity)
{
    uint64_t now_ns = activity_time_ns(activity);
    uint64_t uptime_ns =
        activity->start_ms ? clock_unix_ns() - activity->start_ms * 1000000 : now_ns;
    sweeps_look(&activity->sweeps, activity->jvm, now_ns, uptime_ns);
}

/* The count has just grown by `count`, which can be the work of several collections. It did so last
 * at `earlier_ns`. */
static void note_unloading(struct activity *activity, uint64_t count, uint64_t earlier_ns)
{
    if (count > 1 && (!activity->unloadings.address ||
                      collections_go_uncounted(&activity->collections, activity->jvm))) {
        earlier_ns = activity->unloadings.changed_ns;
    } else if (count > 1) {
        look_at_sweeps(activity);
        earlier_ns = MAX(earlier_ns, sweeps_passed_twice_ns(&activity->sweeps));
    }
    activity->unloaded_twice_ns = MAX(activity->unloaded_twice_ns, earlier_ns);
    /* Without counters, the same collections stand for redefinitions. */
    if (!activity->unloadings.address && activity->redefinitions.are_possible &&
        !redefinitions_have_editions(activity->jvm))
        activity->succeeded_twice_ns = activity->unloaded_twice_ns;
}

void activity_note_succession(struct activity *activity)
{
    note_change(activity, &activity->successions);
    if (!redefinitions_have_editions(activity->jvm)) {
        look_at_sweeps(activity);
        activity->succeeded_twice_ns = sweeps_passed_twice_ns(&activity->sweeps);
    }
}

static void look_for_pause(struct activity *activity)
{
    if (redefinitions_look_for_pause(&activity->redefinitions, &activity->collections,
                                     activity->jvm))
        activity->paused_ns = activity_time_ns(activity);
}

static void read_unloadings(struct activity *activity)
{
    struct jvm *jvm = activity->jvm;
    uint64_t address = activity->unloadings.address, before = activity->unloadings.value;
    uint64_t before_ns = activity->unloadings.changed_ns;
    note_value(activity, &activity->unloadings,
               address ? jvm_word(jvm, address)
                       : jvm_field(jvm, jvm_static(jvm, FIELD_HEAP), FIELD_HEAP_COLLECTIONS));
    if (activity->batch && activity->unloadings.value != before)
        note_unloading(activity, activity->unloadings.value - before, before_ns);
    enum succession succession =
        redefinitions_look(&activity->redefinitions, &activity->collections, jvm);
    if (succession == SUCCESSION_ANY)
        activity_note_succession(activity);
    else if (succession == SUCCESSION_LATE)
        activity->successions.epoch++;
}

static void read_counters(struct activity *activity)
{
    if (!activity->compilations.address || !activity->unloadings.address)
        search_counters(activity);
    uint64_t address = activity->compilations.address;
    note_value(activity, &activity->compilations,
               address ? jvm_word(activity->jvm, address) : activity->batch);
    read_unloadings(activity);
}

static uint64_t time_ago_ns(uint64_t age_ns)
{
    uint64_t now_ns = clock_monotonic_ns();
    return now_ns - MIN(age_ns, now_ns);
}

void activity_init(struct activity *activity, struct jvm *jvm)
{
    *activity = (struct activity){
        .jvm = jvm, .compilations.epoch = 1, .unloadings.epoch = 1, .successions.epoch = 1};
    read_counters(activity);
    activity->successions.changed_ns =
        time_ago_ns(redefinitions_begin(&activity->redefinitions, &activity->collections, jvm));
    if (activity->unloadings.value)
        activity->unloadings.changed_ns =
            time_ago_ns(collections_quiet_ns(&activity->collections, jvm));
}

void activity_ignore_clock(struct activity *activity)
{
    activity->is_replayed = true;
    activity->unloadings.changed_ns = activity->successions.changed_ns = 0;
}

void activity_begin_batch(struct activity *activity, uint64_t now_ns)
{
    activity->now_ns = now_ns;
    activity->batch++;
}

/* What the JVM did after the last look cannot be read. If it was replacing methods or code shortly
 * before, it is taken to have gone on. */
static void note_exit(struct activity *activity)
{
    uint64_t replaced_ns =
        MAX(activity->unloadings.changed_ns,
            sweeps_spared_from_ns(&activity->sweeps, activity->compilations.changed_ns));
    if (activity->redefinitions.are_likely)
        replaced_ns = MAX(replaced_ns, activity->successions.changed_ns);
    if (replaced_ns && replaced_ns + RESTLESS_FOR_NS > activity->now_ns)
        note_change(activity, &activity->unloadings);
}

void activity_refresh(struct activity *activity)
{
    if (activity->refreshed_batch == activity->batch)
        return;
    activity->refreshed_batch = activity->batch;
    bool is_due = activity->sweeps.looked_ns + SWEEPS_LOOK_PERIOD_NS < activity->now_ns;
    if (is_due)
        redefinitions_look_for_agent(&activity->redefinitions, activity->jvm);
    read_counters(activity);
    if (is_due) {
        look_at_sweeps(activity);
        look_for_pause(activity);
    }
    if (activity->jvm->gone)
        note_exit(activity);
}

uint64_t activity_code_in_place_from_ns(struct activity *activity)
{
    /* The batch may have begun long ago. */
    read_counters(activity);
    look_at_sweeps(activity);
    uint64_t spared_ns =
        sweeps_spared_from_ns(&activity->sweeps, activity->compilations.changed_ns);
    return MAX(activity->unloadings.changed_ns, spared_ns);
}

bool activity_unloaded_since(struct activity *activity, uint64_t time_ns)
{
    read_unloadings(activity);
    return activity->unloadings.changed_ns > time_ns;
}

bool activity_replaced_since(const struct activity *activity, uint64_t time_ns, bool is_wary)
{
    return activity->unloadings.changed_ns > time_ns ||
           ((is_wary || activity->redefinitions.are_likely) &&
            activity->successions.changed_ns > time_ns);
}

bool activity_freed_methods_since(struct activity *activity, uint64_t time_ns)
{
    look_for_pause(activity);
    return activity_unloaded_since(activity, time_ns) ||
           MAX(activity->successions.changed_ns, activity->paused_ns) > time_ns;
}
