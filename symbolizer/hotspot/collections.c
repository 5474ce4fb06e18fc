#include "symbolizer/hotspot/collections.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <sys/param.h>

enum { YOUNG_COLLECTOR = 0, NAME_BYTES = 40 };

/* The heaps that free methods only in pauses of the old generation, by the name of their young
 * collector, and how many collectors it takes to date all those pauses. JDK 8's G1 lacks the one
 * for its remark. ZGC and Shenandoah unload between pauses. */
static const struct pausing_heap {
    const char *name_pattern;
    size_t collector_count;
} PAUSING_HEAPS[] = {
    {"Copy", 2}, {"Serial *", 2}, {"PSScavenge", 2}, {"Parallel *", 2}, {"PCopy", 2}, {"G1 *", 3},
};

void collections_note_counter(struct collections *collections, const char *name, uint64_t address)
{
    static const char PREFIX[] = "sun.gc.collector.";
    if (strcmp(name, "sun.os.hrt.ticks") == 0)
        collections->clock = address;
    if (strcmp(name, "sun.rt.safepoints") == 0)
        collections->safepoints = address;
    if (strcmp(name, "sun.gc.collector.0.invocations") == 0)
        collections->young_count = address;
    if (!text_starts_with(name, PREFIX))
        return;
    const char *rest = name + strlen(PREFIX);
    size_t index = (size_t)(rest[0] - '0');
    if (index >= COLLECTOR_LIMIT)
        return;
    if (strcmp(rest + 1, ".name") == 0)
        collections->collectors[index].name = address;
    else if (strcmp(rest + 1, ".lastEntryTime") == 0)
        collections->collectors[index].last_start = address;
    else if (strcmp(rest + 1, ".lastExitTime") == 0)
        collections->collectors[index].last_end = address;
}

static const struct pausing_heap *find_heap(const struct collections *collections, struct jvm *jvm)
{
    char name[NAME_BYTES];
    if (!jvm_read_text(jvm, collections->collectors[YOUNG_COLLECTOR].name, name, sizeof(name)))
        return NULL;
    for (size_t i = 0; i < ARRAY_COUNT(PAUSING_HEAPS); i++)
        if (text_matches(PAUSING_HEAPS[i].name_pattern, name))
            return &PAUSING_HEAPS[i];
    return NULL;
}

static bool lacks_collector(const struct collections *collections, const struct pausing_heap *heap)
{
    return !collections->collectors[heap->collector_count - 1].last_end;
}

bool collections_go_uncounted(const struct collections *collections, struct jvm *jvm)
{
    const struct pausing_heap *heap = find_heap(collections, jvm);
    return heap && lacks_collector(collections, heap);
}

uint64_t collections_quiet_ns(const struct collections *collections, struct jvm *jvm)
{
    const struct pausing_heap *heap = find_heap(collections, jvm);
    if (!heap || lacks_collector(collections, heap))
        return 0;
    /* The JVM's clock is at least as far as any of its counters. The one that is only a clock lags
     * by some 50 ms, and JDK 25 lacks it. The host's clock is no help: it may have been set. */
    uint64_t reached_ns = jvm_word(jvm, collections->clock), unloaded_ns = 0;
    for (size_t i = 0; i < COLLECTOR_LIMIT; i++) {
        uint64_t start_ns = jvm_word(jvm, collections->collectors[i].last_start);
        uint64_t end_ns = jvm_word(jvm, collections->collectors[i].last_end);
        reached_ns = MAX(reached_ns, MAX(start_ns, end_ns));
        if (i != YOUNG_COLLECTOR)
            unloaded_ns = MAX(unloaded_ns, start_ns > end_ns ? UINT64_MAX : end_ns);
    }
    return unloaded_ns < reached_ns ? reached_ns - unloaded_ns : 0;
}

uint64_t collections_old_mark(const struct collections *collections, struct jvm *jvm)
{
    /* The other heaps leave it to a safepoint of its own, some time after the collection. */
    if (!find_heap(collections, jvm))
        return jvm_word(jvm, collections->safepoints);
    uint64_t start_ns = 0;
    for (size_t i = YOUNG_COLLECTOR + 1; i < COLLECTOR_LIMIT; i++)
        start_ns += jvm_word(jvm, collections->collectors[i].last_start);
    return start_ns;
}

uint64_t collections_other_pauses_mark(const struct collections *collections, struct jvm *jvm)
{
    uint64_t young_count = jvm_word(jvm, collections->young_count);
    return jvm_word(jvm, collections->safepoints) - young_count;
}
