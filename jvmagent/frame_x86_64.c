#include "jvmagent/frame_x86_64.h"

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

/* What can stand between `add rsp, size` and `ret`. */
static const struct {
    uint8_t start[3];
    uint8_t start_length;
    uint8_t length;
} epilogue_steps[] = {
    {{0x5d}, 1, 1},             /* pop rbp */
    {{0xc5, 0xf8, 0x77}, 3, 3}, /* vzeroupper */
    {{0x85, 0x05}, 2, 6},       /* test [rip + page], eax */
    {{0x49, 0xba}, 2, 10},      /* mov r10, page */
    {{0x4d, 0x8b, 0x57}, 3, 4}, /* mov r10, [r15 + page] */
    {{0x4d, 0x8b, 0x97}, 3, 7},
    {{0x41, 0x85, 0x02}, 3, 3}, /* test [r10], eax */
    {{0x49, 0x3b, 0x67}, 3, 4}, /* cmp rsp, [r15 + poll] */
    {{0x49, 0x3b, 0xa7}, 3, 7},
    {{0x0f, 0x87}, 2, 6}, /* ja safepoint */
};

/* Compares byte by byte, and so never reads beyond the instruction at `code`. */
static size_t epilogue_step_length(const uint8_t *code)
{
    for (size_t i = 0; i < sizeof(epilogue_steps) / sizeof(epilogue_steps[0]); i++) {
        size_t same = 0;
        while (same < epilogue_steps[i].start_length && code[same] == epilogue_steps[i].start[same])
            same++;
        if (same == epilogue_steps[i].start_length)
            return epilogue_steps[i].length;
    }
    return 0;
}

bool frame_is_dismantled(uintptr_t pc)
{
    enum { RET = 0xc3 };
    const uint8_t *code = (const uint8_t *)pc;
    for (size_t length; (length = epilogue_step_length(code));)
        code += length;
    return *code == RET;
}

bool frame_is_extended(const struct interrupted *at)
{
    enum { MOST_EXTRA_BYTES = 64 };
    return at->rcx - (at->sp + 1) < MOST_EXTRA_BYTES ||
           *(const uintptr_t *)at->sp - at->sp <= MOST_EXTRA_BYTES;
}
