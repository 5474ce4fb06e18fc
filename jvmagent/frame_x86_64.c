#include "jvmagent/frame_x86_64.h"

#include "symbolizer/base/registers_x86_64.h"
#include "symbolizer/elf/instruction_x86_64.h"

#include <stddef.h>
#include <ucontext.h>

/* An interpreted frame:
 *
 *     fp[ 0]  the caller's fp
 *     fp[-1]  the caller's sp
 *     fp[-2]  its own sp while it calls a method, else 0
 *      ...    the method, its constants, its locals, its bytecode pointer
 */
enum { LAST_SP_SLOT = -2, FIXED_SLOTS = 8 };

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

/* Whether the code ahead gives back stack that it has not taken, or returns without an epilogue.
 * It follows one path, and every blob ends in a jump or a trap, so it reads nothing but code. */
static bool owes_stack(const uint8_t *code)
{
    /* Enough for a slow path that saves all registers around one call. It may have a second form of
     * the call, for an unaligned stack, and jump over that. */
    enum { INSTRUCTION_LIMIT = 160, CALL_LIMIT = 1, JUMP_LIMIT_BYTES = 32, POP_RBP = 0x5d };
    int64_t rise = 0;
    size_t calls = 0;
    struct instruction next;
    for (size_t i = 0; i < INSTRUCTION_LIMIT && calls <= CALL_LIMIT && rise <= 0; i++) {
        if (!instruction_decode(code, INSTRUCTION_MAX_BYTES, &next))
            return false;
        code += next.length;
        switch (next.effect) {
        case EFFECT_PUSH:
            rise -= sizeof(uintptr_t);
            break;
        case EFFECT_POP:
            rise += sizeof(uintptr_t);
            break;
        case EFFECT_SET:
        case EFFECT_LOAD:
        case EFFECT_CLOBBER:
            if (next.operand != REGISTER_SP)
                break;
            /* The epilogue is `add rsp, size; pop rbp`. */
            if (next.effect != EFFECT_SET || next.base != REGISTER_SP || *code == POP_RBP)
                return false;
            rise += next.amount;
            break;
        case EFFECT_CALL:
            calls++;
            break;
        case EFFECT_RETURN:
            return true;
        case EFFECT_JUMP:
            if (next.amount < 0 || next.amount > JUMP_LIMIT_BYTES)
                return false;
            code += next.amount;
            break;
        case EFFECT_LEAVE:
        case EFFECT_STOP:
            return false;
        default:
            break;
        }
    }
    return rise > 0;
}

/* String.indexOf makes room within a loop. It keeps the true stack pointer in `rcx`, and then on
 * top of the stack. */
static bool keeps_true_sp(const struct interrupted *at)
{
    enum { MOST_EXTRA_BYTES = 64 };
    return at->rcx - (at->sp + 1) < MOST_EXTRA_BYTES ||
           *(const uintptr_t *)at->sp - at->sp <= MOST_EXTRA_BYTES;
}

bool frame_is_whole_compiled(const struct interrupted *at)
{
    enum { FRAME_ALIGNMENT = 16 };
    return at->sp % FRAME_ALIGNMENT == 0 && !keeps_true_sp(at) &&
           !owes_stack((const uint8_t *)at->pc);
}
