#include "symbolizer/hotspot/state/heap.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/jdk_versions.h"

#include <sys/param.h>

enum {
    WORD = 8,
    /* A terabyte in G1's smallest regions. */
    REGION_LIMIT = 1 << 20,
    Z_SMALL_PAGE_BYTES = 2 << 20,
    Z_MEDIUM_PAGE_BYTES = 32 << 20,
    /* ZGC keeps each NUMA node's copy of a value this far from the last. */
    Z_PARTITION_STRIDE = 4096,
    Z_PARTITION_LIMIT = 1024,
    /* In a VirtualSpaceList: behind two pointers, a bool and `_reserved_words`. */
    COMMITTED_WORDS_OFFSET = 4 * WORD,
};

struct reading {
    struct jvm *jvm;
    struct flags *flags;
    /* The CollectedHeap. */
    uint64_t heap;
    uint64_t max_bytes;
    /* A field is missing or unreadable. The 0 in its place could pass for an empty heap. */
    bool failed;
};

/* An offset, a static field's address or a constant. */
static uint64_t value_of(struct reading *reading, enum field field)
{
    reading->failed |= !jvm_has(reading->jvm, field);
    return jvm_value(reading->jvm, field);
}

static uint64_t read_number(struct reading *reading, uint64_t address, size_t width)
{
    uint64_t number = 0;
    reading->failed = reading->failed || !jvm_read(reading->jvm, address, &number, width);
    return number;
}

/* `address` is 0 for a static field. */
static uint64_t member(struct reading *reading, uint64_t address, enum field field)
{
    return read_number(reading, address + value_of(reading, field),
                       reading->jvm->layout.entries[field].width);
}

static uint64_t flag(struct reading *reading, const char *name)
{
    uint64_t value = 0;
    reading->failed |= !flags_number(reading->flags, name, &value);
    return value;
}

static uint64_t left_over(uint64_t whole, uint64_t taken)
{
    return whole - MIN(whole, taken);
}

/* The bytes between two pointers of one structure. */
static uint64_t span(struct reading *reading, uint64_t address, enum field low, enum field high)
{
    return left_over(member(reading, address, high), member(reading, address, low));
}

/* Serial's or CMS's young or old generation. JDK 8 has them in an array. */
static uint64_t generation(struct reading *reading, bool is_old)
{
    if (!jvm_has(reading->jvm, FIELD_GENERATIONS))
        return member(reading, reading->heap, is_old ? FIELD_SERIAL_OLD : FIELD_SERIAL_YOUNG);
    return member(reading, reading->heap + (is_old ? WORD : 0), FIELD_GENERATIONS);
}

/* The survivors have the first claim on the old generation. The young one's growth is not counted,
 * as it grows only while it is empty. */
static uint64_t with_young_room(struct reading *reading, uint64_t old_bytes)
{
    uint64_t young = generation(reading, false);
    uint64_t eden = member(reading, young, FIELD_SERIAL_EDEN);
    uint64_t from = member(reading, young, FIELD_SERIAL_SURVIVORS);
    return span(reading, eden, FIELD_CONTIGUOUS_TOP, FIELD_CONTIGUOUS_END) +
           left_over(old_bytes, span(reading, from, FIELD_CONTIGUOUS_BOTTOM, FIELD_CONTIGUOUS_TOP));
}

/* From the top of a ContiguousSpace to the end of the VirtualSpace that it can grow in. */
static uint64_t room_above(struct reading *reading, uint64_t space, uint64_t reserved)
{
    return left_over(member(reading, reserved, FIELD_SPACE_END),
                     member(reading, space, FIELD_CONTIGUOUS_TOP));
}

static uint64_t serial_room(struct reading *reading)
{
    uint64_t old = generation(reading, true);
    return with_young_room(reading,
                           room_above(reading, member(reading, old, FIELD_SERIAL_OLD_SPACE),
                                      old + value_of(reading, FIELD_GENERATION_SPACE)));
}

/* The dictionary has the free chunks of 2 KB and more. */
static uint64_t cms_room(struct reading *reading)
{
    uint64_t old = generation(reading, true);
    uint64_t reserved = old + value_of(reading, FIELD_GENERATION_SPACE);
    uint64_t chunks = member(reading, member(reading, old, FIELD_CMS_SPACE), FIELD_CMS_DICTIONARY);
    return with_young_room(reading,
                           member(reading, chunks, FIELD_CMS_DICTIONARY_WORDS) * WORD +
                               span(reading, reserved, FIELD_SPACE_COMMITTED_END, FIELD_SPACE_END));
}

/* As for Serial, with other structures. */
static uint64_t parallel_room(struct reading *reading)
{
    uint64_t young = member(reading, 0, FIELD_PARALLEL_YOUNG);
    uint64_t old = member(reading, 0, FIELD_PARALLEL_OLD);
    uint64_t eden = member(reading, young, FIELD_PARALLEL_EDEN);
    uint64_t from = member(reading, young, FIELD_PARALLEL_SURVIVORS);
    uint64_t tenured = member(reading, old, FIELD_PARALLEL_OLD_SPACE);
    return span(reading, eden, FIELD_MUTABLE_TOP, FIELD_MUTABLE_END) +
           left_over(member(reading, old, FIELD_PARALLEL_OLD_MAX),
                     span(reading, tenured, FIELD_MUTABLE_BOTTOM, FIELD_MUTABLE_TOP) +
                         span(reading, from, FIELD_MUTABLE_BOTTOM, FIELD_MUTABLE_TOP));
}

/* New objects go only into regions that were wholly free. One never committed has no structure. */
static uint64_t g1_room(struct reading *reading)
{
    uint64_t table =
        reading->heap + value_of(reading, FIELD_G1_MANAGER) + value_of(reading, FIELD_G1_TABLE);
    uint64_t regions = member(reading, table, FIELD_G1_TABLE_BASE);
    uint64_t count = member(reading, table, FIELD_G1_TABLE_LENGTH);
    uint64_t bias = member(reading, table, FIELD_G1_TABLE_BIAS);
    uint64_t shift = member(reading, table, FIELD_G1_TABLE_SHIFT) % 64;
    uint64_t free_count = 0;
    reading->failed |= count > REGION_LIMIT;
    for (uint64_t i = 0; i < count && !reading->failed; i++) {
        uint64_t region = read_number(reading, regions + i * WORD, WORD);
        uint64_t bottom = (bias + i) << shift;
        free_count += !region || member(reading, region, FIELD_G1_REGION_TOP) == bottom;
    }
    return free_count << shift;
}

/* The collector keeps a share of the regions to evacuate into. */
static uint64_t shenandoah_room(struct reading *reading)
{
    uint64_t regions = member(reading, reading->heap, FIELD_SHENANDOAH_REGIONS);
    uint64_t count = member(reading, reading->heap, FIELD_SHENANDOAH_REGION_COUNT);
    uint64_t free_count = 0;
    reading->failed |= count > REGION_LIMIT;
    for (uint64_t i = 0; i < count && !reading->failed; i++) {
        uint64_t region = read_number(reading, regions + i * WORD, WORD);
        uint64_t state = member(reading, region, FIELD_SHENANDOAH_REGION_STATE);
        free_count += state == value_of(reading, FIELD_SHENANDOAH_EMPTY) ||
                      state == value_of(reading, FIELD_SHENANDOAH_UNCOMMITTED);
    }
    uint64_t reserved_count = howmany(count * flag(reading, "ShenandoahEvacReserve"), 100);
    return left_over(free_count, reserved_count) *
           member(reading, 0, FIELD_SHENANDOAH_REGION_BYTES);
}

/* In whole pages. JDK 21 spells its older ZGC with an X, and JDK 25 counts by NUMA node. */
static uint64_t zgc_used(struct reading *reading)
{
    bool is_x =
        jvm_has(reading->jvm, FIELD_X_USED) && !flags_is_on(reading->flags, "ZGenerational");
    uint64_t allocator = reading->heap + value_of(reading, is_x ? FIELD_X_HEAP : FIELD_Z_HEAP) +
                         value_of(reading, is_x ? FIELD_X_ALLOCATOR : FIELD_Z_ALLOCATOR);
    if (!jvm_has(reading->jvm, FIELD_Z_PARTITIONS))
        return member(reading, allocator, is_x ? FIELD_X_USED : FIELD_Z_USED);
    uint64_t first = member(reading, allocator, FIELD_Z_PARTITIONS);
    uint64_t count = member(reading, 0, FIELD_Z_PARTITION_COUNT);
    uint64_t used_bytes = 0;
    reading->failed |= !count || count > Z_PARTITION_LIMIT;
    for (uint64_t i = 0; i < count && !reading->failed; i++)
        used_bytes += member(reading, first + i * Z_PARTITION_STRIDE, FIELD_Z_PARTITION_USED);
    return used_bytes;
}

/* A page serves one CPU, so once a thread has taken the last, a thread elsewhere gets nothing. Up
 * to JDK 15, the collector also keeps a small page for each of its threads, and a medium one. */
static uint64_t zgc_room(struct reading *reading)
{
    uint64_t reserve_bytes = Z_SMALL_PAGE_BYTES;
    if (reading->jvm->version <= 15) {
        uint64_t workers = MAX(flag(reading, "ParallelGCThreads"), flag(reading, "ConcGCThreads"));
        reserve_bytes += workers * Z_SMALL_PAGE_BYTES + Z_MEDIUM_PAGE_BYTES;
    }
    return left_over(reading->max_bytes, zgc_used(reading) + reserve_bytes);
}

static uint64_t epsilon_room(struct reading *reading)
{
    return room_above(reading, member(reading, reading->heap, FIELD_EPSILON_SPACE),
                      reading->heap + value_of(reading, FIELD_EPSILON_RESERVED));
}

typedef uint64_t room_reader(struct reading *reading);

static const struct {
    const char *flag;
    room_reader *read_room;
} COLLECTORS[] = {
    {"UseSerialGC", serial_room},
    {"UseConcMarkSweepGC", cms_room},
    {"UseParallelGC", parallel_room},
    {"UseG1GC", g1_room},
    {"UseZGC", zgc_room},
    {"UseShenandoahGC", shenandoah_room},
    {"UseEpsilonGC", epsilon_room},
};

static room_reader *find_collector(struct flags *flags)
{
    for (size_t i = 0; i < ARRAY_COUNT(COLLECTORS); i++)
        if (flags_is_on(flags, COLLECTORS[i].flag))
            return COLLECTORS[i].read_room;
    /* On a small machine, JDK 8 takes Serial without setting its flag. */
    return flags->jvm->version == 8 ? serial_room : NULL;
}

bool heap_read(struct flags *flags, struct hotspot_heap *heap)
{
    struct reading reading = {.jvm = flags->jvm, .flags = flags};
    room_reader *read_room = find_collector(flags);
    if (!read_room)
        return false;
    reading.heap = member(&reading, 0, FIELD_HEAP);
    reading.max_bytes = flag(&reading, "MaxHeapSize");
    *heap = (struct hotspot_heap){reading.max_bytes, read_room(&reading)};
    return !reading.failed && heap->free_bytes <= heap->max_bytes;
}

/* The structure tables leave Metaspace out. From JDK 16 on, its CommitLimiter begins with the count
 * of words. Before, that is in two lists, of which the second needs compressed class pointers. */
bool heap_read_metaspace(struct jvm *jvm, const struct hotspot_target *target,
                         uint64_t *committed_bytes)
{
    static const char *const LISTS[] = {"_ZN9Metaspace11_space_listE",
                                        "_ZN9Metaspace17_class_space_listE"};
    struct reading reading = {.jvm = jvm};
    void *context = target->memory.context;
    uint64_t words = 0;
    if (jvm->version >= 16) {
        uint64_t limiter = target->find_symbol(context, "_ZN9metaspaceL16g_global_limiterE");
        words = read_number(&reading, limiter, WORD);
        /* Metaspace commits whole pages. The count is followed by a cap, which is 0 for none. */
        if (jvm->version > JDK_NEWEST_TESTED && (!words || words * WORD % CPU_SMALLEST_PAGE_BYTES ||
                                                 read_number(&reading, limiter + WORD, WORD)))
            return false;
    }
    for (size_t i = 0; jvm->version < 16 && i < ARRAY_COUNT(LISTS); i++) {
        uint64_t list = read_number(&reading, target->find_symbol(context, LISTS[i]), WORD);
        words += list ? read_number(&reading, list + COMMITTED_WORDS_OFFSET, WORD) : 0;
    }
    *committed_bytes = words * WORD;
    return !reading.failed;
}
