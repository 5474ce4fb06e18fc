#include "symbolizer/hotspot/activity.h"

enum { COUNTER_LIMIT = 4096, ENTRY_HEADER_BYTES = 20, NAME_BYTES = 32 };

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
        if (strcmp(name, "sun.ci.totalCompiles") == 0)
            activity->compilations.address = entry.address + value_offset;
        if (strcmp(name, "java.cls.unloadedClasses") == 0)
            activity->unloadings.address = entry.address + value_offset;
        activity->searched_bytes += jvm_record_field(jvm, &entry, FIELD_COUNTER_BYTES);
    }
}

static void note_value(struct activity *activity, struct activity_counter *counter, uint64_t value)
{
    if (activity->jvm->gone || value == counter->value)
        return;
    counter->value = value;
    counter->epoch++;
    counter->changed_ns = activity->now_ns;
}

static void read_unloadings(struct activity *activity)
{
    struct jvm *jvm = activity->jvm;
    uint64_t address = activity->unloadings.address;
    note_value(activity, &activity->unloadings,
               address ? jvm_word(jvm, address)
                       : jvm_field(jvm, jvm_static(jvm, FIELD_HEAP), FIELD_HEAP_COLLECTIONS));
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

void activity_init(struct activity *activity, struct jvm *jvm)
{
    *activity = (struct activity){.jvm = jvm, .compilations.epoch = 1, .unloadings.epoch = 1};
    read_counters(activity);
}

void activity_begin_batch(struct activity *activity, uint64_t now_ns)
{
    activity->now_ns = now_ns;
    activity->batch++;
}

void activity_refresh(struct activity *activity)
{
    if (activity->refreshed_batch != activity->batch)
        read_counters(activity);
    activity->refreshed_batch = activity->batch;
}

bool activity_unloaded_since(struct activity *activity, uint64_t time_ns)
{
    read_unloadings(activity);
    return activity->unloadings.changed_ns > time_ns;
}
