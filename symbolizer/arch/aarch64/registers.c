/* The kernel has the registers in DWARF's order everywhere. */
#include "symbolizer/arch/registers.h"

#include <asm/perf_regs.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/user.h>

enum { MODE_32_BIT = 0x10 };

#define KERNEL_WORD(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))

/* BPF programs cannot include the headers that these numbers come from. */
_Static_assert(CPU_WORD_SP == KERNEL_WORD(sp) && CPU_WORD_PC == KERNEL_WORD(pc) &&
                   CPU_WORD_MODE == KERNEL_WORD(pstate),
               "struct pt_regs");
_Static_assert((int)REGISTER_SP == PERF_REG_ARM64_SP && (int)REGISTER_PC == PERF_REG_ARM64_PC,
               "perf's registers");
_Static_assert(CPU_SIGNAL_REGISTERS_OFFSET ==
                   sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
               "ucontext");
_Static_assert(CPU_FUTEX_NUMBER == SYS_futex, "futex");

static void copy_all(const void *words, struct registers *registers)
{
    memcpy(registers->value, words, sizeof(registers->value));
    registers->known = REGISTERS_ALL_KNOWN;
}

bool registers_from_kernel(const void *words, struct registers *registers)
{
    copy_all(words, registers);
    uint64_t mode;
    memcpy(&mode, (const uint8_t *)words + CPU_WORD_MODE * sizeof(mode), sizeof(mode));
    return !(mode & MODE_32_BIT);
}

void registers_from_signal(const uint64_t words[REGISTER_COUNT], struct registers *registers)
{
    copy_all(words, registers);
}

uint64_t registers_perf_mask(void)
{
    return REGISTERS_ALL_KNOWN;
}

void registers_from_perf(const void *words, struct registers *registers)
{
    copy_all(words, registers);
}

/* `svc` leaves no trace in the registers. So this knows only the calls that take the stack away, by
 * their numbers. */
bool registers_in_system_call(const struct registers *registers)
{
    uint64_t number = registers->value[REGISTER_X8];
    return number == SYS_execve || number == SYS_execveat || number == SYS_exit ||
           number == SYS_exit_group;
}
