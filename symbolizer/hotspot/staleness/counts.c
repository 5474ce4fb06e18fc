#include "symbolizer/hotspot/staleness/counts.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <sys/param.h>

enum { PERF_ENTRY_LIMIT = 4096, PERF_ENTRY_HEADER_BYTES = 20, NAME_BYTES = 40 };

/* libjvm's variable is preferred. A stripped libjvm has none. */
static const struct source {
    const char *symbol;
    const char *perf_name;
} SOURCES[COUNTER_KINDS] = {
    [COUNT_COMPILE_ID] = {"_ZN13CompileBroker15_compilation_idE", NULL},
    [COUNT_SWEEPS] = {"_ZN14NMethodSweeper11_traversalsE", NULL},
    [COUNT_UNLOADED] = {NULL, "java.cls.unloadedClasses"},
    [COUNT_LOADED] = {NULL, "java.cls.loadedClasses"},
    [COUNT_SAFEPOINTS] = {"_ZN20SafepointSynchronize18_safepoint_counterE", "sun.rt.safepoints"},
    [COUNT_SAFEPOINT_TIME] = {NULL, "sun.rt.safepointTime"},
    [COUNT_COMPILED_BYTES] = {NULL, "sun.ci.nmethodSize"},
    [COUNT_OLD_COLLECTIONS] = {NULL, "sun.gc.collector.1.invocations"},
    [COUNT_CONCURRENT_PAUSES] = {NULL, "sun.gc.collector.2.invocations"},
    [COUNT_REDEFINED] = {"_ZN11JvmtiExport19_redefinition_countE", NULL},
    [COUNTER_START_MS] = {NULL, "sun.rt.createVmBeginTime"},
    [COUNTER_CLOCK] = {NULL, "sun.os.hrt.ticks"},
    [COUNTER_YOUNG_NAME] = {NULL, "sun.gc.collector.0.name"},
    [COUNTER_PAUSES] = {NULL, "sun.rt.safepoints"},
    [COUNTER_PAUSE_TIME] = {NULL, "sun.rt.safepointTime"},
    [COUNTER_SYNC_TIME] = {NULL, "sun.rt.safepointSyncTime"},
    [COUNTER_LAST_ENTRY] = {NULL, "sun.gc.collector.0.lastEntryTime"},
    [COUNTER_LAST_ENTRY + 1] = {NULL, "sun.gc.collector.1.lastEntryTime"},
    [COUNTER_LAST_ENTRY + 2] = {NULL, "sun.gc.collector.2.lastEntryTime"},
    [COUNTER_LAST_EXIT] = {NULL, "sun.gc.collector.0.lastExitTime"},
    [COUNTER_LAST_EXIT + 1] = {NULL, "sun.gc.collector.1.lastExitTime"},
    [COUNTER_LAST_EXIT + 2] = {NULL, "sun.gc.collector.2.lastExitTime"},
};

/* If a JVM lacks one of these, it is unknown. The others then stay 0. */
static const uint32_t UNKNOWN_IF_ABSENT =
    COUNT_BIT(LOADED) | COUNT_BIT(SAFEPOINTS) | COUNT_BIT(COMPILED_BYTES);

/* The heaps that unload classes only in pauses of the old generation, by the name of their young
 * collector, and how many collectors it takes to date all those pauses. JDK 8's G1 lacks the one
 * for its remark. ZGC and Shenandoah unload between pauses. */
static const struct pausing_heap {
    const char *name_pattern;
    size_t collector_count;
} PAUSING_HEAPS[] = {
    {"Copy", 2}, {"Serial *", 2}, {"PSScavenge", 2}, {"Parallel *", 2}, {"PCopy", 2}, {"G1 *", 3},
};

void counters_search(struct counters *counters)
{
    struct jvm *jvm = counters->jvm;
    uint64_t start = jvm_static(jvm, FIELD_COUNTERS);
    uint64_t count = jvm_field(jvm, start, FIELD_COUNTERS_COUNT);
    if (!counters->searched_count)
        counters->searched_bytes = jvm_field(jvm, start, FIELD_COUNTERS_FIRST);

    for (; counters->searched_count < count && count < PERF_ENTRY_LIMIT;
         counters->searched_count++) {
        struct jvm_record entry;
        char name[NAME_BYTES];
        jvm_read_record(jvm, start + counters->searched_bytes, PERF_ENTRY_HEADER_BYTES, &entry);
        /* An entry is counted before it is filled in, and this offset is written last. */
        uint64_t value_offset = jvm_record_field(jvm, &entry, FIELD_COUNTER_VALUE);
        if (!value_offset)
            return;
        jvm_read_text(jvm, entry.address + jvm_record_field(jvm, &entry, FIELD_COUNTER_NAME), name,
                      sizeof(name));
        for (size_t i = 0; i < COUNTER_KINDS; i++)
            if (!counters->addresses[i] && SOURCES[i].perf_name &&
                strcmp(name, SOURCES[i].perf_name) == 0)
                counters->addresses[i] = entry.address + value_offset;
        counters->searched_bytes += jvm_record_field(jvm, &entry, FIELD_COUNTER_BYTES);
    }
}

void counters_init(struct counters *counters, struct jvm *jvm, const struct hotspot_target *target)
{
    *counters = (struct counters){.jvm = jvm};
    uint64_t *addresses = counters->addresses;
    for (size_t i = 0; i < COUNT_KINDS; i++)
        if (SOURCES[i].symbol)
            addresses[i] = target->find_symbol(target->memory.context, SOURCES[i].symbol);
    counters->redefined_is_bool = !addresses[COUNT_REDEFINED];
    if (counters->redefined_is_bool)
        addresses[COUNT_REDEFINED] =
            target->find_symbol(target->memory.context, "_ZN11JvmtiExport22_has_redefined_a_classE")
                ?: jvm_value(jvm, FIELD_CAN_REDEFINE);

    /* The counters of classes and safepoints are older than the interpreter, which is there. */
    bool has_safepoint_variable = addresses[COUNT_SAFEPOINTS];
    counters_search(counters);
    if (has_safepoint_variable)
        addresses[COUNT_SAFEPOINT_TIME] = 0;
    counters->has_perf_data = addresses[COUNT_UNLOADED];
    if (!counters->has_perf_data)
        addresses[COUNT_UNLOADED] =
            jvm_static(jvm, FIELD_HEAP) + jvm_value(jvm, FIELD_HEAP_COLLECTIONS);
}

struct counts counters_read(struct counters *counters, uint32_t wanted)
{
    const uint64_t *addresses = counters->addresses;
    if (wanted & COUNT_BIT(COMPILED_BYTES) && counters->has_perf_data &&
        !addresses[COUNT_COMPILED_BYTES])
        counters_search(counters);
    struct counts counts = {.known = wanted};
    for (size_t i = 0; i < COUNT_KINDS; i++) {
        size_t size = i == COUNT_REDEFINED && counters->redefined_is_bool ? 1 : sizeof(uint32_t);
        if (!addresses[i])
            counts.known &= ~(UNKNOWN_IF_ABSENT & 1U << i);
        else if (wanted >> i & 1)
            jvm_read(counters->jvm, addresses[i], &counts.values[i], size);
    }
    return counters->jvm->gone ? (struct counts){0} : counts;
}

uint64_t counters_uptime_ns(const struct counters *counters)
{
    uint64_t start_ms = jvm_word(counters->jvm, counters->addresses[COUNTER_START_MS]);
    return start_ms ? clock_unix_ns() - start_ms * NS_PER_MS : UINT64_MAX;
}

bool counters_show_unloading_pauses(const struct counters *counters)
{
    char name[NAME_BYTES];
    jvm_read_text(counters->jvm, counters->addresses[COUNTER_YOUNG_NAME], name, sizeof(name));
    for (size_t i = 0; i < ARRAY_COUNT(PAUSING_HEAPS); i++)
        if (text_matches(PAUSING_HEAPS[i].name_pattern, name))
            return counters->addresses[COUNTER_LAST_EXIT + PAUSING_HEAPS[i].collector_count - 1];
    return false;
}

uint64_t counters_since_unloading_ns(const struct counters *counters)
{
    if (!counters_show_unloading_pauses(counters))
        return 0;
    /* The JVM's clock is at least as far as any of its counters. The one that is only a clock lags
     * by some 50 ms, and JDK 25 lacks it. The host's clock is no help: it may have been set. */
    const uint64_t *addresses = counters->addresses;
    uint64_t reached_ns = jvm_word(counters->jvm, addresses[COUNTER_CLOCK]), unloaded_ns = 0;
    for (size_t i = 0; i < COUNTERS_COLLECTOR_LIMIT; i++) {
        uint64_t entry_ns = jvm_word(counters->jvm, addresses[COUNTER_LAST_ENTRY + i]);
        uint64_t exit_ns = jvm_word(counters->jvm, addresses[COUNTER_LAST_EXIT + i]);
        reached_ns = MAX(reached_ns, MAX(entry_ns, exit_ns));
        if (i > 0)
            unloaded_ns = MAX(unloaded_ns, entry_ns > exit_ns ? UINT64_MAX : exit_ns);
    }
    return unloaded_ns < reached_ns ? reached_ns - unloaded_ns : 0;
}
