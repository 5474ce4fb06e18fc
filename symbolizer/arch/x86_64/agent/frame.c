#include "symbolizer/arch/agent_frame.h"

#include "symbolizer/arch/x86_64/encoding.h"

#include <stddef.h>
#include <ucontext.h>

/* The last stack pointer is 0 unless the frame is calling a method. */
enum { LAST_SP_SLOT = CPU_INTERPRETED_LAST_SP / 8, FIXED_SLOTS = 8 };

struct interrupted frame_interrupted(const void *signal_context)
{
    const greg_t *registers = ((const ucontext_t *)signal_context)->uc_mcontext.gregs;
    return (struct interrupted){(uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP],
                                (uintptr_t)registers[REG_RBP], (uintptr_t)registers[REG_RCX]};
}

bool frame_is_whole_interpreted(const struct interrupted *at, uintptr_t stack_base)
{
    return at->fp % sizeof(uintptr_t) == 0 && at->fp < stack_base &&
           at->fp >= at->sp + FIXED_SLOTS * sizeof(uintptr_t) &&
           ((const uintptr_t *)at->fp)[LAST_SP_SLOT] == 0;
}

enum { WORD = 8, FRAME_ALIGNMENT = 16, PUSH_RBP = 0x55, POP_RBP = 0x5d };

/* A way along the code ahead of an interrupted instruction. */
struct scan {
    const uint8_t *code;
    /* How far the stack pointer has gone up. */
    int64_t rise;
    size_t calls;
};

enum verdict { UNDECIDED, FRAME_ON_TOP, FRAME_NOT_ON_TOP };

static enum verdict move_sp(struct scan *scan, int64_t amount)
{
    scan->rise += amount;
    return scan->rise > 0 ? FRAME_NOT_ON_TOP : UNDECIDED;
}

static enum verdict calculate(struct scan *scan, const struct instruction_fields *next)
{
    enum { ADD = 0, SUBTRACT = 5 };
    if (next->in_memory || next->base != REGISTER_SP)
        return UNDECIDED;
    if (next->extension == SUBTRACT)
        return move_sp(scan, -next->immediate);
    /* The epilogue is `add rsp, size; pop rbp`. Graal's can add all at once. */
    bool is_epilogue = *scan->code == POP_RBP ||
                       (next->immediate > WORD && next->immediate % FRAME_ALIGNMENT == WORD);
    return next->extension != ADD || is_epilogue ? FRAME_ON_TOP : move_sp(scan, next->immediate);
}

/* A slow path makes one call. It may have a second form of it, and a short jump over that. */
static enum verdict follow(struct scan *scan, const struct instruction_fields *next)
{
    enum { CALL = 2, PUSH = 6, JUMP_LIMIT_BYTES = 32 };
    switch (next->opcode) {
    case 0x50 ... 0x57: /* push */
    case 0x68:
    case 0x6a:
    case 0x9c:
        return move_sp(scan, -WORD);
    case 0x58 ... 0x5f: /* pop */
    case 0x8f:
    case 0x9d:
        return move_sp(scan, WORD);
    case 0x81:
    case 0x83:
        return calculate(scan, next);
    case 0x8b: /* mov */
        return next->operand == REGISTER_SP ? FRAME_ON_TOP : UNDECIDED;
    case 0xc3: /* ret, with no epilogue before it */
        return FRAME_NOT_ON_TOP;
    case 0xff:
        if (next->extension == PUSH)
            return move_sp(scan, -WORD);
        if (next->extension != CALL)
            return next->extension < CALL ? UNDECIDED : FRAME_ON_TOP;
        __attribute__((fallthrough));
    case 0xe8:
        return scan->calls++ ? FRAME_ON_TOP : UNDECIDED;
    case 0xe9:
    case 0xeb:
        if (next->immediate < 0 || next->immediate > JUMP_LIMIT_BYTES)
            return FRAME_ON_TOP;
        scan->code += next->immediate;
        return UNDECIDED;
    case 0xc9: /* leave */
    case 0xcc: /* int3, hlt, ud2 */
    case 0xf4:
    case OPCODE_ESCAPED + 0x0b:
    case OPCODE_ESCAPED + 0xff: /* a deoptimisation's trap, written over part of a nop */
        return FRAME_ON_TOP;
    default:
        return UNDECIDED;
    }
}

/* Whether the code ahead gives back stack that it has not taken. Every blob ends in a jump, a
 * return or a trap, which keeps the scan within the code cache. */
static bool owes_stack(const uint8_t *code)
{
    /* A slow path may save and restore every register, but does little else. */
    enum { INSTRUCTION_LIMIT = 160, OTHER_WORK_LIMIT = 28 };
    struct scan scan = {.code = code};
    enum verdict verdict = UNDECIDED;
    struct instruction_fields next;
    for (size_t i = 0, other_work = 0;
         verdict == UNDECIDED && i < INSTRUCTION_LIMIT && other_work < OTHER_WORK_LIMIT &&
         instruction_read_fields(scan.code, SIZE_MAX, &next);
         i++) {
        int64_t rise = scan.rise;
        scan.code += next.length;
        verdict = follow(&scan, &next);
        other_work += next.base != REGISTER_SP && scan.rise == rise;
    }
    return verdict == FRAME_NOT_ON_TOP;
}

/* Between `push rbp` and `sub rsp, size`. The JVM knows of that only at a method's usual entry. */
static bool is_in_prologue(const uint8_t *code)
{
    return code[-1] == PUSH_RBP && code[0] == 0x48 && (code[1] | 2) == 0x83 && code[2] == 0xec;
}

/* String.indexOf makes room within a loop. It keeps the true stack pointer in `rcx` (`other`), and
 * then on top of the stack. */
static bool keeps_true_sp(const struct interrupted *at)
{
    enum { MOST_EXTRA_BYTES = 64 };
    return at->other - (at->sp + 1) < MOST_EXTRA_BYTES ||
           *(const uintptr_t *)at->sp - at->sp <= MOST_EXTRA_BYTES;
}

bool frame_is_whole_compiled(const struct interrupted *at)
{
    const uint8_t *code = (const uint8_t *)at->pc;
    return at->sp % FRAME_ALIGNMENT == 0 && !keeps_true_sp(at) && !is_in_prologue(code) &&
           !owes_stack(code);
}
