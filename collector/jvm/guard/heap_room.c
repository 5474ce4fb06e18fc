#include "collector/jvm/guard/heap_room.h"

#include "collector/jvm/perf_data.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MEGABYTE = 1 << 20,
    /* An attach takes a few kilobytes, but each new thread takes a TLAB for them. */
    MARGIN_BYTES = MEGABYTE,
    /* With less free, the default GCHeapFreeLimit lets a collector give up. */
    MARGIN_PERCENT = 2,
    /* The boot class loader's Metaspace grows by 256 KB at most. */
    METASPACE_MARGIN_BYTES = MEGABYTE / 2,
    COUNTERS_LIMIT_BYTES = 4 * MEGABYTE,
    YOUNG_SPACE_COUNT = 3,
    NAME_BYTES = 64,
};

static bool has_room(const struct hotspot_heap *heap)
{
    return heap->free_bytes >= MAX(MARGIN_BYTES, heap->max_bytes / 100 * MARGIN_PERCENT);
}

static double megabytes(uint64_t bytes)
{
    return (double)bytes / MEGABYTE;
}

/* Leaves `*bytes` alone if there is no such counter. */
static bool read_counter(const struct buffer *file, const char *name, uint64_t *bytes)
{
    return perf_data_number(file->items, file->count, name, bytes);
}

/* Up to JDK 15, ZGC has a reserve that no counter shows. It names no policy. */
static bool may_hide_reserve(const struct buffer *file, const char *policy)
{
    char *version =
        perf_data_text(file->items, file->count, "java.property.java.vm.specification.version");
    bool is_old = !version || strtol(version, NULL, 10) <= 15;
    free(version);
    return is_old && !policy;
}

/* Counters can be as old as the last collection, so only the old generation's room counts, less all
 * that is young. A heap of regions calls all of itself the old generation, and can waste as much as
 * it holds. The other heaps name their policy after their two collectors, as in `Copy:MSC`. */
static bool estimate_from_counters(const struct buffer *file, struct hotspot_heap *heap)
{
    uint64_t old_bytes = 0, young_max_bytes = 0;
    if (!read_counter(file, "sun.gc.generation.1.maxCapacity", &heap->max_bytes) ||
        !read_counter(file, "sun.gc.generation.1.space.0.used", &old_bytes))
        return false;
    char *policy = perf_data_text(file->items, file->count, "sun.gc.policy.name");
    bool has_regions = !policy || !strchr(policy, ':');
    bool is_unknown = may_hide_reserve(file, policy);
    free(policy);
    if (is_unknown)
        return false;

    heap->free_bytes = heap->max_bytes - MIN(heap->max_bytes, old_bytes);
    if (has_regions)
        heap->free_bytes -= MIN(heap->free_bytes, old_bytes);
    else if (read_counter(file, "sun.gc.generation.0.maxCapacity", &young_max_bytes))
        heap->max_bytes += young_max_bytes;
    for (int space = 0; space < YOUNG_SPACE_COUNT; space++) {
        char name[NAME_BYTES];
        uint64_t young_bytes = 0;
        snprintf(name, sizeof(name), "sun.gc.generation.0.space.%d.used", space);
        read_counter(file, name, &young_bytes);
        heap->free_bytes -= MIN(heap->free_bytes, young_bytes);
    }
    return true;
}

static int check_heap(const struct buffer *counters, struct hotspot *hotspot, struct error *error)
{
    struct hotspot_heap heap;
    bool is_exact = hotspot && hotspot_heap(hotspot, &heap);
    if (!is_exact && !estimate_from_counters(counters, &heap))
        return error_set(error, -ENOTSUP,
                         "the room in the JVM's heap cannot be told: its collector's state "
                         "cannot be read, and no hsperfdata file gives it");
    if (has_room(&heap))
        return 0;
    return error_set(error, -ENOSPC, "the JVM's heap %s full (%.1f of %.0f MB %s)",
                     is_exact ? "is" : "may be", megabytes(heap.free_bytes),
                     megabytes(heap.max_bytes), is_exact ? "free" : "known to be free");
}

/* The last -XX:MaxMetaspaceSize among the JVM's arguments, or UINT64_MAX. */
static uint64_t metaspace_limit_from_counters(const struct buffer *file)
{
    static const char OPTION[] = "-XX:MaxMetaspaceSize=", UNITS[] = "kmgt";
    char *arguments = perf_data_text(file->items, file->count, "java.rt.vmArgs");
    uint64_t limit_bytes = UINT64_MAX;
    for (char *next = arguments; next && (next = strstr(next, OPTION));) {
        limit_bytes = strtoull(next + strlen(OPTION), &next, 10);
        const char *unit = *next ? strchr(UNITS, tolower((unsigned char)*next)) : NULL;
        limit_bytes <<= unit ? 10 * (unit - UNITS + 1) : 0;
    }
    free(arguments);
    return limit_bytes;
}

/* Thread's constructor can need Metaspace, for the counters of a method that has not run yet. The
 * hsperfdata file has its size as of the last collection, and one comes before it overflows. */
static int check_metaspace(const struct buffer *counters, struct hotspot *hotspot,
                           struct error *error)
{
    uint64_t limit_bytes, committed_bytes;
    if (!hotspot || !hotspot_flag_number(hotspot, "MaxMetaspaceSize", &limit_bytes))
        limit_bytes = metaspace_limit_from_counters(counters);
    /* Some JVMs round their "no limit" down. */
    if (limit_bytes > INT64_MAX)
        return 0;
    if (!(hotspot && hotspot_metaspace(hotspot, &committed_bytes)) &&
        !read_counter(counters, "sun.gc.metaspace.capacity", &committed_bytes))
        return error_set(error, -ENOTSUP,
                         "the room below the JVM's -XX:MaxMetaspaceSize cannot be told: its libjvm "
                         "is stripped, and no hsperfdata file gives it");
    uint64_t free_bytes = limit_bytes - MIN(limit_bytes, committed_bytes);
    if (free_bytes >= METASPACE_MARGIN_BYTES)
        return 0;
    return error_set(error, -ENOSPC, "the JVM's Metaspace is full (%.1f of %.0f MB free)",
                     megabytes(free_bytes), megabytes(limit_bytes));
}

int heap_room_check(pid_t pid, const struct jvm_mappings *mappings, struct hotspot *hotspot,
                    struct error *error)
{
    struct buffer counters = {0};
    if (mappings->perf_data[0])
        proc_read_in_root(pid, mappings->perf_data, COUNTERS_LIMIT_BYTES, &counters);
    int result = check_heap(&counters, hotspot, error);
    result = result ? result : check_metaspace(&counters, hotspot, error);
    buffer_free(&counters);
    return result;
}
