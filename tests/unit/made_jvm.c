#include "tests/unit/made_jvm.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "tests/unit/made_layout.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    struct made_jvm *made = context;
    if (made->has_exited)
        return -ESRCH;
    if (++made->read_count == made->unloading_read) {
        made->sample_ns = clock_monotonic_ns() - 1;
        *made->entries[OLD] = UPTIME_NS + 1;
        ++*made->unloaded;
    }
    if (made->read_count == made->ending_read)
        *made->exits[OLD] = *made->clock = UPTIME_NS + 2;
    const struct memory_copy copy = {BASE, (const uint8_t *)&made->memory, sizeof(made->memory)};
    return memory_copy_read(&copy, address, out, size) ? 0 : -EFAULT;
}

static uint64_t find_symbol(void *context, const char *name)
{
    const struct made_jvm *made = context;
    unsigned version = made->jvm.version;
    if (made->traits & STRIPPED)
        return 0;
    if (strstr(name, "_compilation_id"))
        return ADDRESS(compile_id);
    if (strstr(name, "_safepoint_counter"))
        return ADDRESS(safepoint_counter);
    if (strstr(name, version > 11 ? "_redefinition_count" : "_has_redefined_a_class"))
        return ADDRESS(redefined);
    return version < 20 && strstr(name, "_traversals") ? ADDRESS(sweeps) : 0;
}

static struct perf_entry *add_counter(struct made_jvm *made, const char *name)
{
    struct perf_entry *entry = &made->memory.entries[made->memory.count++];
    *entry = (struct perf_entry){.bytes = sizeof(*entry),
                                 .name_offset = offsetof(struct perf_entry, name),
                                 .value_offset = offsetof(struct perf_entry, value)};
    snprintf(entry->name, sizeof(entry->name), "%s", name);
    return entry;
}

static struct perf_entry *add_collector_counter(struct made_jvm *made, size_t index,
                                                const char *name)
{
    char whole[64];
    snprintf(whole, sizeof(whole), "sun.gc.collector.%zu.%s", index, name);
    return add_counter(made, whole);
}

static void describe_layout(struct layout *layout)
{
    const struct made_field rows[] = {
        {FIELD_COUNTERS, 8, ADDRESS(perf_address)},
        {FIELD_COUNTERS_FIRST, 4, 0},
        {FIELD_COUNTERS_COUNT, 4, ADDRESS(count) - ADDRESS(first_offset)},
        {FIELD_COUNTER_BYTES, 4, offsetof(struct perf_entry, bytes)},
        {FIELD_COUNTER_NAME, 4, offsetof(struct perf_entry, name_offset)},
        {FIELD_COUNTER_VALUE, 4, offsetof(struct perf_entry, value_offset)},
        {FIELD_CAN_REDEFINE, 1, ADDRESS(has_agent)},
        {FIELD_HEAP, 8, ADDRESS(heap_address)},
        {FIELD_HEAP_COLLECTIONS, 4, 0},
        {FIELD_SPACE_COMMITTED_END, 8, 0},
    };
    made_layout_fill(layout, rows, ARRAY_COUNT(rows));
}

void made_jvm_add_heap(struct made_jvm *made, const char *young_name, size_t collector_count)
{
    for (size_t i = 0; i < collector_count; i++) {
        struct perf_entry *name = add_collector_counter(made, i, "name");
        snprintf(name->value.text, sizeof(name->value.text), "%s", i ? "other" : young_name);
        made->entries[i] = &add_collector_counter(made, i, "lastEntryTime")->value.number;
        made->exits[i] = &add_collector_counter(made, i, "lastExitTime")->value.number;
        made->invocations[i] = &add_collector_counter(made, i, "invocations")->value.number;
        *made->exits[i] = UPTIME_NS - 10 * NS_PER_SECOND;
        *made->entries[i] = *made->exits[i] - NS_PER_MS;
    }
}

void made_jvm_init(struct made_jvm *made, unsigned version, unsigned traits)
{
    *made = (struct made_jvm){
        .jvm = {.memory = {read_memory, made}, .version = version},
        .objects.jvm = &made->jvm,
        .code_cache = {&made->jvm,
                       CACHE_BYTES,
                       {{CACHE_START, CACHE_START + CACHE_BYTES, .space = ADDRESS(committed_end)}},
                       .heap_count = 1},
        .traits = traits,
        .memory = {.perf_address = traits & NO_PERF_DATA ? 0 : ADDRESS(first_offset),
                   .heap_address = ADDRESS(collections),
                   .first_offset = ADDRESS(entries) - ADDRESS(first_offset),
                   .compile_id = LAST_ID},
    };
    describe_layout(&made->jvm.layout);
    made->safepoints = &add_counter(made, "sun.rt.safepoints")->value.number;
    made->safepoint_time = &add_counter(made, "sun.rt.safepointTime")->value.number;
    made->loaded = &add_counter(made, "java.cls.loadedClasses")->value.number;
    made->unloaded = &add_counter(made, "java.cls.unloadedClasses")->value.number;
    made->compiled = &add_counter(made, "sun.ci.nmethodSize")->value.number;
    made->clock = &add_counter(made, "sun.os.hrt.ticks")->value.number;
    made->start_ms = &add_counter(made, "sun.rt.createVmBeginTime")->value.number;
    *made->clock = UPTIME_NS;
    *made->start_ms = (clock_unix_ns() - UPTIME_NS) / NS_PER_MS;
}

void made_jvm_first_look(struct made_jvm *made)
{
    staleness_init(&made->staleness, &made->objects, &made->code_cache,
                   &(struct hotspot_target){made->jvm.memory, find_symbol});
}

void made_jvm_walk(struct made_jvm *made)
{
    struct staleness *staleness = &made->staleness;
    staleness_begin_batch(staleness, staleness->is_replayed ? staleness->now_ns + 20 * NS_PER_MS
                                                            : clock_monotonic_ns());
    staleness_begin_sample(staleness, made->sample_ns, &made->copy);
}

void made_jvm_sample(struct made_jvm *made)
{
    made->sample_ns = made->staleness.now_ns + NS_PER_MS;
    made->copy.copied = 0;
    for (size_t i = 0; i < SNAPSHOT_JVM_COUNTS; i++)
        if (!read_memory(made, made->staleness.counters.addresses[i], &made->copy.values[i], 4))
            made->copy.copied |= 1U << i;
}

void made_jvm_start(struct made_jvm *made, unsigned version, unsigned traits)
{
    made_jvm_init(made, version, traits);
    made_jvm_add_heap(made, "G1 young collection pauses", version == 8 ? 2 : 3);
    made_jvm_first_look(made);
    staleness_ignore_clock(&made->staleness);
    made_jvm_sample(made);
    made_jvm_walk(made);
}

void made_jvm_pause(struct made_jvm *made)
{
    ++*made->safepoints;
    *made->safepoint_time += NS_PER_MS;
    made->memory.safepoint_counter += 2;
}
