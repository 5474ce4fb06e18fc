/* The two orders in which the kernel hands over x86-64 registers. */
#pragma once

#include "symbolizer/base/registers_x86_64.h"

#include <stdbool.h>

/* From the words of struct pt_regs. Returns false for a 32-bit program. */
bool registers_from_kernel(const void *words, struct registers *registers);

/* For `sample_regs_user`: REGISTER_COUNT registers. */
uint64_t registers_perf_mask(void);
void registers_from_perf(const void *words, struct registers *registers);

/* Whether the thread entered the kernel by a system call, which leaves the pc in rcx. */
static inline bool registers_in_system_call(const struct registers *registers)
{
    return registers->value[REGISTER_RCX] == registers->value[REGISTER_PC];
}
