#include "collector/kernel/registers_x86_64.h"

#include <asm/perf_regs.h>
#include <stddef.h>
#include <string.h>
#include <sys/user.h>

enum { CODE_SEGMENT_32_BIT = 0x23 };

#define PLACES(kernel, perf)                                           \
    {                                                                  \
        offsetof(struct user_regs_struct, kernel), PERF_REG_X86_##perf \
    }

/* struct user_regs_struct starts as struct pt_regs does. */
static const struct {
    size_t kernel_offset;
    unsigned perf_bit;
} places[REGISTER_COUNT] = {
    [REGISTER_RAX] = PLACES(rax, AX),  [REGISTER_RDX] = PLACES(rdx, DX),
    [REGISTER_RCX] = PLACES(rcx, CX),  [REGISTER_RBX] = PLACES(rbx, BX),
    [REGISTER_RSI] = PLACES(rsi, SI),  [REGISTER_RDI] = PLACES(rdi, DI),
    [REGISTER_RBP] = PLACES(rbp, BP),  [REGISTER_RSP] = PLACES(rsp, SP),
    [REGISTER_R8] = PLACES(r8, R8),    [REGISTER_R9] = PLACES(r9, R9),
    [REGISTER_R10] = PLACES(r10, R10), [REGISTER_R11] = PLACES(r11, R11),
    [REGISTER_R12] = PLACES(r12, R12), [REGISTER_R13] = PLACES(r13, R13),
    [REGISTER_R14] = PLACES(r14, R14), [REGISTER_R15] = PLACES(r15, R15),
    [REGISTER_RIP] = PLACES(rip, IP),
};

bool registers_from_kernel(const void *words, struct registers *registers)
{
    const uint8_t *bytes = words;
    for (int i = 0; i < REGISTER_COUNT; i++)
        memcpy(&registers->value[i], bytes + places[i].kernel_offset, sizeof(uint64_t));
    registers->known = REGISTERS_ALL_KNOWN;
    uint16_t code_segment;
    memcpy(&code_segment, bytes + offsetof(struct user_regs_struct, cs), sizeof(code_segment));
    return code_segment != CODE_SEGMENT_32_BIT;
}

uint64_t registers_perf_mask(void)
{
    uint64_t mask = 0;
    for (int i = 0; i < REGISTER_COUNT; i++)
        mask |= UINT64_C(1) << places[i].perf_bit;
    return mask;
}

void registers_from_perf(const void *words, struct registers *registers)
{
    uint64_t mask = registers_perf_mask();
    for (int i = 0; i < REGISTER_COUNT; i++) {
        size_t index =
            (size_t)__builtin_popcountll(mask & ((UINT64_C(1) << places[i].perf_bit) - 1));
        memcpy(&registers->value[i], (const uint8_t *)words + index * sizeof(uint64_t),
               sizeof(uint64_t));
    }
    registers->known = REGISTERS_ALL_KNOWN;
}
