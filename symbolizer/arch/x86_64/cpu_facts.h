/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* x86-64. Every CPU defines all the names here but those of its own registers. BPF programs and the
 * agent read this file too, so it holds only constants and macros. */
#pragma once

/* Registers */

/* Numbered as in DWARF, with the pc last. There may be up to 63. */
enum register_number {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_RBP,
    REGISTER_RSP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_RIP,
    REGISTER_COUNT,

    REGISTER_FP = REGISTER_RBP,
    REGISTER_SP = REGISTER_RSP,
    REGISTER_PC = REGISTER_RIP,
    /* The link register; or the pc if, as here, a call pushes its return address. */
    REGISTER_RETURN_ADDRESS = REGISTER_RIP,
    /* Of a system call. */
    REGISTER_RESULT = REGISTER_RAX,
};

/* What a native function keeps for its caller, besides the frame and stack pointers. */
#define CPU_CALLEE_SAVED REGISTER_RBX, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15

/* Where a saved return address points: the word less any signature in its upper bits. */
#define CPU_RETURN_ADDRESS(word) (word)

/* Memory and machine code */

enum {
    /* Every page starts at a multiple of this. getpagesize() tells the true size. */
    CPU_SMALLEST_PAGE_BYTES = 4096,
    /* A function may use this much below the stack pointer. */
    CPU_RED_ZONE_BYTES = 128,

    /* Every instruction's address and length is a multiple of this. */
    CPU_INSTRUCTION_UNIT_BYTES = 1,
    CPU_DIRECT_CALL_BYTES = 5,
    /* Of any call or padding, without its prefixes. */
    CPU_LONGEST_CALL_BYTES = 8,
};

/* `int3`, which the kernel writes for a uprobe. */
#define CPU_BREAKPOINT "\xcc"
/* `endbr64`, which may start code that is reached through a pointer. */
#define CPU_BRANCH_TARGET_MARK "\xf3\x0f\x1e\xfa"

/* Files */

#define CPU_ELF_MACHINE EM_X86_64
#define CPU_ELF_RELATIVE R_X86_64_RELATIVE
#define CPU_ELF_INDIRECT_RELATIVE R_X86_64_IRELATIVE
/* For a thread-local variable: its offset from the thread pointer, its module, its descriptor. */
#define CPU_ELF_THREAD_OFFSET R_X86_64_TPOFF64
#define CPU_ELF_THREAD_MODULE R_X86_64_DTPMOD64
#define CPU_ELF_THREAD_DESCRIPTOR R_X86_64_TLSDESC
/* From the thread pointer: the program's own such variables lie just below it, those of libraries
 * below them, and the address of glibc's table of all blocks above it. */
#define CPU_PROGRAM_BLOCK_OFFSET(bytes, alignment) (-(((bytes) + (alignment)-1) & -(alignment)))
#define CPU_IS_THREAD_OFFSET(number) ((number) < 0)
enum { CPU_THREAD_BLOCKS_OFFSET = 8 };
/* Every stub of a procedure linkage table starts at a multiple of this. */
enum { CPU_PLT_UNIT_BYTES = 8 };
/* In call frame information: the letters of a CIE's augmentation that have no data, and the opcodes
 * of the CPU's own instructions, which must have no operands. */
#define CPU_CIE_FLAGS "S"
#define CPU_CFA_OPCODES ""

#define CPU_GO_NAME "amd64"
/* As in JDK 8's jre/lib/amd64. */
#define CPU_JAVA_NAME "amd64"

/* The kernel */

/* Words of struct pt_regs. */
enum {
    CPU_WORD_FP = 4,
    CPU_WORD_RESULT = 10,
    /* Of a function. A system call has the first three in the same words. */
    CPU_WORD_FOURTH_ARGUMENT = 11,
    CPU_WORD_THIRD_ARGUMENT = 12,
    CPU_WORD_SECOND_ARGUMENT = 13,
    CPU_WORD_FIRST_ARGUMENT = 14,
    CPU_WORD_SYSCALL = 15,
    CPU_WORD_PC = 16,
    CPU_WORD_RETURN_ADDRESS = CPU_WORD_PC,
    CPU_WORD_MODE = 17,
    CPU_WORD_SP = 19,
    CPU_WORD_COUNT = 21,
};
/* Negative if the thread entered the kernel by an interrupt or a fault. */
#define CPU_SYSCALL_NUMBER(syscall_word) ((long)(syscall_word))
#define CPU_IS_USER_MODE(mode_word) (((mode_word)&3) != 0)

/* The field of the kernel's struct thread_struct that holds the thread pointer. */
#define CPU_THREAD_POINTER_DECLARATION unsigned long fsbase
#define CPU_THREAD_POINTER_FIELD fsbase

/* How the names of the functions start and end through which the kernel enters an interrupt. */
#define CPU_INTERRUPT_ENTRY_PREFIX "asm_"
#define CPU_INTERRUPT_ENTRY_SUFFIX ""

/* A signal handler returns with the stack pointer at a ucontext_t. Its registers start here, and
 * take REGISTER_COUNT words. */
enum { CPU_SIGNAL_REGISTERS_OFFSET = 40 };

/* System calls */

#define CPU_SECCOMP_ARCH AUDIT_ARCH_X86_64
enum { CPU_FUTEX_NUMBER = 202 };

/* The calls behind those functions of glibc for which newer CPUs have only a form such as
 * `fchmodat`, and the index of the argument that follows the path. */
#define CPU_CALL_CHMOD chmod
#define CPU_CALL_CHOWN chown
#define CPU_CALL_OPEN open
#define CPU_CALL_POLL poll
#define CPU_CALL_RENAME rename
#define CPU_CALL_STAT stat
#define CPU_CALL_UNLINK unlink
enum { CPU_ARGUMENT_AFTER_PATH = 1 };

/* The first symbol version of glibc on this CPU. */
#define CPU_FIRST_GLIBC "GLIBC_2.2.5"

/* HotSpot. `jdk` is a major version. */

/* The interpreter's registers: the Method that is being entered, the bytecode that is running, and
 * the caller's stack pointer until a frame holds it. */
#define REGISTER_JAVA_METHOD REGISTER_RBX
#define REGISTER_JAVA_BYTECODE REGISTER_R13
#define REGISTER_JAVA_SENDER_SP(jdk) ((void)(jdk), REGISTER_R13)

/* An interpreted frame, in words from the frame pointer:
 *
 *          JDK 8               JDK 9 and later
 *     +1   return address      return address
 *      0   caller's rbp        caller's rbp
 *     -1   caller's rsp        caller's rsp
 *     -2   rsp at a call       rsp at a call
 *     -3   Method              Method
 *     -4   profile             class mirror
 *     -5   pool cache          profile
 *     -6   locals              pool cache
 *     -7   bytecode pointer    locals
 *     -8                       bytecode pointer
 *
 * The constants are in bytes. The pool cache must lie just above the locals, and the bytecode
 * pointer just below. */
enum {
    CPU_INTERPRETED_SENDER_SP = -8,
    CPU_INTERPRETED_LAST_SP = -16,
    CPU_INTERPRETED_METHOD = -24,
};
#define CPU_INTERPRETED_LOCALS(jdk) ((jdk) == 8 ? -48 : -56)

/* Where an entry frame points to its JavaCallWrapper, in words from the frame pointer, unless the
 * JVM says otherwise. */
enum { CPU_CALL_WRAPPER_SLOT = -6 };

/* A reference of generational ZGC has four remap bits, of which one differs from these. The
 * address starts just above that one, whose index among the four is `color`. */
#define CPU_ZGC_IDLE_REMAP_BITS 0
#define CPU_ZGC_ADDRESS_SHIFT(color) (13 + (color))
