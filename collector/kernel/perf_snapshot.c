#include "collector/kernel/perf_snapshot.h"

#include "symbolizer/arch/registers.h"

void perf_snapshot_ask(struct perf_event_attr *attributes, uint32_t stack_bytes, bool sees_kernel)
{
    attributes->sample_type |=
        PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes->sample_regs_user = registers_perf_mask();
    attributes->sample_stack_user = stack_bytes;
    attributes->exclude_callchain_user = 1;
    attributes->exclude_kernel = attributes->exclude_callchain_kernel = !sees_kernel;
}

struct observation *perf_snapshot_parse(struct cursor *body, uint64_t time_ns, uint32_t pid,
                                        uint32_t tid)
{
    /* The chain starts with a marker that says it is the kernel's. */
    size_t chain_length = cursor_little_endian(body, 8);
    const uint8_t *chain = cursor_bytes(body, chain_length * 8);
    size_t kernel_depth = chain_length ? chain_length - 1 : 0;
    uint64_t abi = cursor_little_endian(body, 8);
    const uint8_t *registers = abi ? cursor_bytes(body, REGISTER_COUNT * 8) : NULL;
    size_t room = cursor_little_endian(body, 8);
    const uint8_t *stack = cursor_bytes(body, room);
    size_t stack_bytes = room ? cursor_little_endian(body, 8) : 0;
    if (body->failed || stack_bytes > room)
        return NULL;

    struct observation *observation =
        observation_new(OBSERVED_SAMPLE, time_ns, pid, tid, kernel_depth * 8 + stack_bytes);
    struct observed_sample *sample = &observation->sample;
    size_t used = 0;
    sample->state = THREAD_RUNNING;
    sample->kernel_stack = observation_keep(observation, &used, chain + 8, kernel_depth * 8);
    sample->kernel_depth = kernel_depth;
    struct snapshot *snapshot = &sample->snapshot;
    if (registers)
        registers_from_perf(registers, &snapshot->registers);
    /* In exec and exit there are registers, but their stack is gone. In the fault that makes a
     * stack grow, it is only out of reach. */
    sample->has_user = registers && (stack_bytes || !kernel_depth ||
                                     !registers_in_system_call(&snapshot->registers));
    sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    if (sample->has_user) {
        snapshot->stack = (struct memory_copy){
            snapshot->registers.value[REGISTER_SP],
            observation_keep(observation, &used, stack, stack_bytes), stack_bytes};
        snapshot->stack_cut = room && stack_bytes == room;
    }
    return observation;
}
