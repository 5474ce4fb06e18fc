#include "collector/kernel/bpf_records.h"

#include "collector/kernel/bpf_pieces.h"
#include "symbolizer/arch/registers.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#define LONGEST_CHUNK_WAIT_NS (100 * NS_PER_MS)

static struct observation *parse_header(const struct sampler_header *header, size_t data_bytes)
{
    static const enum observation_kind kinds[] = {
        [SAMPLER_SAMPLE] = OBSERVED_SAMPLE,
        [SAMPLER_WALL_WAITING] = OBSERVED_WALL_WAITING,
        [SAMPLER_WALL_RUNNING] = OBSERVED_WALL_RUNNING,
        [SAMPLER_WALL_GONE] = OBSERVED_WALL_GONE,
        [SAMPLER_GREETING] = OBSERVED_GREETING,
        [SAMPLER_REMARK] = OBSERVED_SAMPLE,
    };
    struct observation *observation = observation_new(kinds[header->kind], header->time_ns,
                                                      header->image.pid, header->tid, data_bytes);
    memcpy(observation->name, header->name, sizeof(observation->name));
    struct observed_sample *sample = &observation->sample;
    sample->event = header->event;
    sample->inner_tid = header->inner_tid;
    sample->tick = header->tick;
    sample->lag_us = header->lag_us;
    sample->reason = header->reason;
    sample->is_about_others = header->flags & SAMPLER_ANY_THREAD;
    sample->image = header->image;
    sample->state = header->flags & SAMPLER_SLEEPING   ? THREAD_SLEEPING
                    : header->flags & SAMPLER_RUNNABLE ? THREAD_RUNNABLE
                                                       : THREAD_RUNNING;
    sample->has_user = header->flags & SAMPLER_HAS_USER;
    sample->is_kernel_thread = header->flags & SAMPLER_KERNEL_THREAD;
    sample->signalled = header->flags & SAMPLER_SIGNALLED;
    sample->has_interrupt_frames = header->flags & SAMPLER_IN_INTERRUPT;
    return observation;
}

static struct memory_copy keep_copy(struct observation *observation, size_t *used, uint64_t address,
                                    const void *bytes, size_t size)
{
    return (struct memory_copy){address, observation_keep(observation, used, bytes, size), size};
}

static bool belongs_to(const struct sampler_chunk *chunk, const struct sampler_header *header)
{
    return bpf_records_belong_together(&chunk->header, header);
}

/* Those of the snapshot, and any whose snapshot found no room in the ring. */
static void drop_chunks(bpf_chunks *chunks, const struct sampler_header *header)
{
    size_t kept = 0;
    for (size_t i = 0; i < chunks->count; i++) {
        struct sampler_chunk *chunk = chunks->items[i];
        if ((header->kind != SAMPLER_CHUNK && belongs_to(chunk, header)) ||
            chunk->header.time_ns + LONGEST_CHUNK_WAIT_NS < header->time_ns)
            free(chunk);
        else
            chunks->items[kept++] = chunk;
    }
    chunks->count = kept;
}

static size_t count_chunk_bytes(const bpf_chunks *chunks, const struct sampler_header *header)
{
    size_t bytes = 0;
    for (size_t i = 0; i < chunks->count && header->flags & SAMPLER_HAS_CHUNKS; i++) {
        if (belongs_to(chunks->items[i], header) && chunks->items[i]->index != SAMPLER_TAGS_INDEX)
            bytes += sizeof(struct memory_copy) + chunks->items[i]->size;
    }
    return bytes;
}

static const struct sampler_chunk *find_tags(const bpf_chunks *chunks,
                                             const struct sampler_header *header)
{
    for (size_t i = 0; i < chunks->count; i++) {
        if (chunks->items[i]->index == SAMPLER_TAGS_INDEX && belongs_to(chunks->items[i], header))
            return chunks->items[i];
    }
    return NULL;
}

static void keep_chunks(const bpf_chunks *chunks, const struct sampler_header *header,
                        struct observation *observation, size_t *used)
{
    struct memory_copy copies[SAMPLER_MOST_CHUNKS];
    size_t count = 0;
    for (size_t i = 0; i < chunks->count && count < SAMPLER_MOST_CHUNKS; i++) {
        const struct sampler_chunk *chunk = chunks->items[i];
        /* If the first ones have waited too long, the rest would pass for all. */
        if (belongs_to(chunk, header) && chunk->index == count)
            copies[count++] =
                keep_copy(observation, used, chunk->address, chunk->bytes, chunk->size);
    }
    struct snapshot *snapshot = &observation->sample.snapshot;
    snapshot->frozen = observation_keep(observation, used, copies, count * sizeof(*copies));
    snapshot->frozen_count = count;
}

static struct observation *parse_snapshot(const struct sampler_snapshot *taken,
                                          const bpf_chunks *chunks)
{
    const struct sampler_header *header = &taken->header;
    size_t kernel_bytes = taken->kernel_depth * sizeof(uint64_t);
    size_t chunk_bytes = count_chunk_bytes(chunks, header);
    const struct sampler_chunk *tags = find_tags(chunks, header);
    struct observation *observation =
        parse_header(header, (tags ? tags->size : 0) + kernel_bytes + chunk_bytes +
                                 taken->stack_bytes + taken->java_thread_bytes +
                                 sizeof(taken->name_string) + sizeof(taken->name_array));
    struct observed_sample *sample = &observation->sample;
    size_t used = 0;
    if (tags)
        sample->tags = observation_keep(observation, &used, tags->bytes, tags->size);
    if (chunk_bytes)
        keep_chunks(chunks, header, observation, &used);
    sample->count = taken->count;
    sample->weight = taken->weight;
    sample->observed = taken->observed;
    memcpy(sample->object_header, taken->object_header, sizeof(sample->object_header));
    sample->kernel_stack = observation_keep(observation, &used, taken->kernel_stack, kernel_bytes);
    sample->kernel_depth = taken->kernel_depth;

    struct snapshot *snapshot = &sample->snapshot;
    sample->is_32_bit = !registers_from_kernel(taken->registers, &snapshot->registers);
    snapshot->thread_pointer = taken->thread_pointer;
    snapshot->stack_cut = header->flags & SAMPLER_STACK_CUT;
    snapshot->stack =
        keep_copy(observation, &used, taken->stack_address, taken->stack, taken->stack_bytes);
    if (taken->stack_gap && taken->stack_bytes > SAMPLER_WINDOW_BYTES) {
        snapshot->stack.size = SAMPLER_WINDOW_BYTES;
        snapshot->java_stack =
            (struct memory_copy){taken->stack_address + SAMPLER_WINDOW_BYTES + taken->stack_gap,
                                 snapshot->stack.bytes + SAMPLER_WINDOW_BYTES,
                                 taken->stack_bytes - SAMPLER_WINDOW_BYTES};
    }
    snapshot->java_thread = keep_copy(observation, &used, taken->java_thread_address,
                                      taken->java_thread, taken->java_thread_bytes);
    _Static_assert((int)SAMPLER_JVM_COUNTS == SNAPSHOT_JVM_COUNTS, "both have the same counts");
    for (size_t i = 0; i < SAMPLER_JVM_COUNTS; i++) {
        snapshot->jvm_counts.copied |= taken->jvm_counts[i].is_copied << i;
        snapshot->jvm_counts.values[i] = taken->jvm_counts[i].value;
    }
    if (taken->name_array_address) {
        snapshot->name_string = keep_copy(observation, &used, taken->name_string_address,
                                          taken->name_string, sizeof(taken->name_string));
        snapshot->name_array = keep_copy(observation, &used, taken->name_array_address,
                                         taken->name_array, sizeof(taken->name_array));
    }
    return observation;
}

struct observation *bpf_records_parse(const void *record, bpf_chunks *chunks)
{
    const struct sampler_header *header = record;
    struct observation *observation = NULL;
    if (header->kind == SAMPLER_CHUNK) {
        const struct sampler_chunk *chunk = record;
        vector_push(chunks, memory_copy(chunk, sizeof(*chunk) + chunk->size));
    } else if (header->kind == SAMPLER_SAMPLE || header->kind == SAMPLER_WALL_WAITING) {
        struct sampler_snapshot *joined = bpf_pieces_join(record, chunks);
        observation = parse_snapshot(joined ?: record, chunks);
        if (joined)
            bpf_pieces_mark_java_stack(record, &observation->sample.snapshot);
        free(joined);
    } else {
        return header->kind == SAMPLER_KNOCK ? NULL : parse_header(header, 0);
    }
    drop_chunks(chunks, header);
    return observation;
}

void bpf_records_free_chunks(bpf_chunks *chunks)
{
    for (size_t i = 0; i < chunks->count; i++)
        free(chunks->items[i]);
    vector_free(chunks);
}
