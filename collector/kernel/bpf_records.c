#include "collector/kernel/bpf_records.h"

#include "symbolizer/arch/registers.h"

static struct observation *parse_header(const struct sampler_header *header, size_t data_bytes)
{
    static const enum observation_kind kinds[] = {
        [SAMPLER_SAMPLE] = OBSERVED_SAMPLE,
        [SAMPLER_WALL_WAITING] = OBSERVED_WALL_WAITING,
        [SAMPLER_WALL_RUNNING] = OBSERVED_WALL_RUNNING,
        [SAMPLER_WALL_GONE] = OBSERVED_WALL_GONE,
        [SAMPLER_GREETING] = OBSERVED_GREETING,
    };
    struct observation *observation = observation_new(kinds[header->kind], header->time_ns,
                                                      header->image.pid, header->tid, data_bytes);
    memcpy(observation->name, header->name, sizeof(observation->name));
    struct observed_sample *sample = &observation->sample;
    sample->event = header->event;
    sample->inner_tid = header->inner_tid;
    sample->tick = header->tick;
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

struct observation *bpf_records_parse(const void *record)
{
    const struct sampler_header *header = record;
    if (header->kind != SAMPLER_SAMPLE && header->kind != SAMPLER_WALL_WAITING)
        return parse_header(header, 0);

    const struct sampler_snapshot *taken = record;
    size_t kernel_bytes = taken->kernel_depth * sizeof(uint64_t);
    struct observation *observation =
        parse_header(header, kernel_bytes + taken->stack_bytes + taken->java_thread_bytes +
                                 sizeof(taken->name_string) + sizeof(taken->name_array));
    struct observed_sample *sample = &observation->sample;
    size_t used = 0;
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
