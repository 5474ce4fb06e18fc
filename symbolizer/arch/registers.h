/* A thread's general registers, and the orders in which the kernel hands them over. */
#pragma once

#include "symbolizer/arch/cpu.h"

#include <stdbool.h>
#include <stdint.h>

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define REGISTERS_ALL_KNOWN (REGISTER_BIT(REGISTER_COUNT) - 1)

struct registers {
    uint64_t value[REGISTER_COUNT];
    /* The REGISTER_BIT of each register whose value can be trusted. */
    uint64_t known;
};

/* `number` may be anything. */
static inline bool registers_know(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

/* From the CPU_WORD_COUNT words of struct pt_regs. Returns false for a 32-bit program. */
bool registers_from_kernel(const void *words, struct registers *registers);
/* From the words at CPU_SIGNAL_REGISTERS_OFFSET in a signal frame. */
void registers_from_signal(const uint64_t words[REGISTER_COUNT], struct registers *registers);

/* For `sample_regs_user`: REGISTER_COUNT registers. */
uint64_t registers_perf_mask(void);
void registers_from_perf(const void *words, struct registers *registers);

/* Whether the thread entered the kernel by a system call. */
bool registers_in_system_call(const struct registers *registers);
