#include "symbolizer/arch/registers.h"

#include <asm/perf_regs.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/user.h>

enum { CODE_SEGMENT_32_BIT = 0x23 };

#define KERNEL_WORD(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))

/* BPF programs cannot include the headers that these numbers come from. */
_Static_assert(CPU_WORD_SECOND_ARGUMENT == KERNEL_WORD(rsi) &&
                   CPU_WORD_SYSCALL == KERNEL_WORD(orig_rax) && CPU_WORD_MODE == KERNEL_WORD(cs) &&
                   CPU_WORD_SP == KERNEL_WORD(rsp) && CPU_WORD_COUNT == KERNEL_WORD(ss) + 1,
               "struct pt_regs");
_Static_assert(CPU_SIGNAL_REGISTERS_OFFSET == offsetof(ucontext_t, uc_mcontext.gregs), "ucontext");
_Static_assert(CPU_FUTEX_NUMBER == SYS_futex, "futex");

/* clang-format off */
#define PLACES(name, kernel, perf) \
    [REGISTER_##name] = {offsetof(struct user_regs_struct, kernel), PERF_REG_X86_##perf, REG_##name}
/* clang-format on */

/* struct user_regs_struct starts as struct pt_regs does. */
static const struct {
    uint8_t kernel_offset;
    uint8_t perf_bit;
    uint8_t signal_word;
} places[REGISTER_COUNT] = {
    PLACES(RAX, rax, AX),  PLACES(RDX, rdx, DX),  PLACES(RCX, rcx, CX),  PLACES(RBX, rbx, BX),
    PLACES(RSI, rsi, SI),  PLACES(RDI, rdi, DI),  PLACES(RBP, rbp, BP),  PLACES(RSP, rsp, SP),
    PLACES(R8, r8, R8),    PLACES(R9, r9, R9),    PLACES(R10, r10, R10), PLACES(R11, r11, R11),
    PLACES(R12, r12, R12), PLACES(R13, r13, R13), PLACES(R14, r14, R14), PLACES(R15, r15, R15),
    PLACES(RIP, rip, IP),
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

void registers_from_signal(const uint64_t words[REGISTER_COUNT], struct registers *registers)
{
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers->value[i] = words[places[i].signal_word];
    registers->known = REGISTERS_ALL_KNOWN;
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

/* `syscall` leaves the pc in rcx. */
bool registers_in_system_call(const struct registers *registers)
{
    return registers->value[REGISTER_RCX] == registers->value[REGISTER_PC];
}
