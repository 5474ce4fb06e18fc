/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* arm64. x86-64's file explains the names. BPF programs and the agent read this file too, so it
 * holds only constants and macros. */
#pragma once

#include "symbolizer/arch/aarch64/hotspot_facts.h"

/* Registers */

/* Register xN has the number N, in DWARF as in the kernel's structures. */
enum register_number {
    REGISTER_X0 = 0,
    REGISTER_X8 = 8,
    REGISTER_X16 = 16,
    REGISTER_X17,
    REGISTER_X18,
    REGISTER_X19,
    REGISTER_X20,
    REGISTER_X21,
    REGISTER_X22,
    REGISTER_X23,
    REGISTER_X24,
    REGISTER_X25,
    REGISTER_X26,
    REGISTER_X27,
    REGISTER_X28,
    REGISTER_FP,
    REGISTER_RETURN_ADDRESS,
    REGISTER_SP,
    REGISTER_PC,
    REGISTER_COUNT,

    REGISTER_RESULT = REGISTER_X0,
};

#define CPU_CALLEE_SAVED                                                                \
    REGISTER_X19, REGISTER_X20, REGISTER_X21, REGISTER_X22, REGISTER_X23, REGISTER_X24, \
        REGISTER_X25, REGISTER_X26, REGISTER_X27, REGISTER_X28

/* A signature takes the bits that addresses leave free, and how many those are is the kernel's
 * choice. `xpaclri` knows it, and does nothing on a CPU that cannot sign. The mask is for words
 * that come from another machine: no code is mapped above 48 bits unless a program asks for that.
 */
#define CPU_RETURN_ADDRESS(word)                                  \
    ({                                                            \
        unsigned long signed_word = (word);                       \
        register unsigned long link __asm__("x30") = signed_word; \
        __asm__("hint #7" : "+r"(link));                          \
        (link & ((1UL << 48) - 1));                               \
    })

/* Memory and machine code */

enum {
    CPU_SMALLEST_PAGE_BYTES = 4096,
    CPU_RED_ZONE_BYTES = 0,

    CPU_INSTRUCTION_UNIT_BYTES = 4,
    CPU_DIRECT_CALL_BYTES = 4,
    CPU_LONGEST_CALL_BYTES = 4,
};

/* `brk #5` */
#define CPU_BREAKPOINT "\xa0\x00\x20\xd4"
/* `bti c` */
#define CPU_BRANCH_TARGET_MARK "\x5f\x24\x03\xd5"

/* Files */

#define CPU_ELF_MACHINE EM_AARCH64
#define CPU_ELF_RELATIVE R_AARCH64_RELATIVE
#define CPU_ELF_INDIRECT_RELATIVE R_AARCH64_IRELATIVE
#define CPU_ELF_THREAD_OFFSET R_AARCH64_TLS_TPREL
#define CPU_ELF_THREAD_MODULE R_AARCH64_TLS_DTPMOD
#define CPU_ELF_THREAD_DESCRIPTOR R_AARCH64_TLSDESC
/* The thread pointer points at two words, of which the first is the address of glibc's table of all
 * blocks. Above them lie the program's variables, and then those of libraries. An offset is told
 * from a pointer by being below the address at which programs are linked. */
#define CPU_PROGRAM_BLOCK_OFFSET(bytes, alignment) ((alignment) > 16 ? (alignment) : 16)
#define CPU_IS_THREAD_OFFSET(number) ((unsigned long)(number) < 0x400000)
enum { CPU_THREAD_BLOCKS_OFFSET = 0 };
enum { CPU_PLT_UNIT_BYTES = 8 };
/* B: signed with the second key. G: the stack has memory tags. The opcode is
 * DW_CFA_AARCH64_negate_ra_state, which needs no following, as every return address is stripped. */
#define CPU_CIE_FLAGS "SBG"
#define CPU_CFA_OPCODES "\x2d"

#define CPU_GO_NAME "arm64"
#define CPU_JAVA_NAME "aarch64"

/* The kernel */

enum {
    CPU_WORD_RESULT = 0,
    CPU_WORD_FIRST_ARGUMENT = 0,
    CPU_WORD_SECOND_ARGUMENT = 1,
    CPU_WORD_THIRD_ARGUMENT = 2,
    CPU_WORD_FOURTH_ARGUMENT = 3,
    CPU_WORD_FP = REGISTER_FP,
    CPU_WORD_RETURN_ADDRESS = REGISTER_RETURN_ADDRESS,
    CPU_WORD_SP = REGISTER_SP,
    CPU_WORD_PC = REGISTER_PC,
    CPU_WORD_MODE = 33,
    CPU_WORD_SYSCALL = 35,
    CPU_WORD_COUNT = 36,
};
#define CPU_SYSCALL_NUMBER(syscall_word) ((long)(int)(syscall_word))
#define CPU_IS_USER_MODE(mode_word) (((mode_word)&0xf) == 0)

/* The kernel sets this as it makes a thread, and as the thread leaves a CPU. A program's first
 * thread sets the register itself, so until its first switch the field is out of date. */
#define CPU_THREAD_POINTER_DECLARATION \
    struct {                           \
        unsigned long tp_value;        \
    } uw
#define CPU_THREAD_POINTER_FIELD uw.tp_value

/* As in el1h_64_irq. */
#define CPU_INTERRUPT_ENTRY_PREFIX "el"
#define CPU_INTERRUPT_ENTRY_SUFFIX "_irq"

/* The stack pointer is at a siginfo_t, which the ucontext_t follows. */
enum { CPU_SIGNAL_REGISTERS_OFFSET = 312 };

/* System calls */

#define CPU_SECCOMP_ARCH AUDIT_ARCH_AARCH64
enum { CPU_FUTEX_NUMBER = 98 };

#define CPU_CALL_CHMOD fchmodat
#define CPU_CALL_CHOWN fchownat
#define CPU_CALL_OPEN openat
#define CPU_CALL_POLL ppoll
#define CPU_CALL_RENAME renameat
#define CPU_CALL_STAT newfstatat
#define CPU_CALL_UNLINK unlinkat
enum { CPU_ARGUMENT_AFTER_PATH = 2 };

#define CPU_FIRST_GLIBC "GLIBC_2.17"
