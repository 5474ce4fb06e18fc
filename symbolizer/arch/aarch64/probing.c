#include "symbolizer/arch/probing.h"

#include "symbolizer/arch/aarch64/encoding.h"
#include "symbolizer/arch/registers.h"

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl probing_drill_emulated, probing_drill_stepped\n"
        ".hidden probing_drill_emulated, probing_drill_stepped\n"
        "probing_drill_emulated: ret\n"
        "probing_drill_stepped: hint #34; ret\n"
        ".popsection");

/* As arm_probe_decode_insn() in the kernel's arch/arm64/kernel/probes/decode-insn.c. It also
 * emulates calls, but they never come before a frame is built; and loads of literals, but older
 * kernels fault on those. */
bool probing_is_emulated(const uint8_t *bytes, size_t size)
{
    enum { AUTHENTICATES_MASK = 0xfe000800, AUTHENTICATES = 0xd6000800 };
    struct instruction_fields fields;
    if (!instruction_read_fields(bytes, size, &fields))
        return false;
    switch (fields.operation) {
    case OPERATION_ADDRESS:
    case OPERATION_PAGE:
    case OPERATION_BRANCH:
        return true;
    case OPERATION_JUMP:
    case OPERATION_RETURN:
        return (fields.word & AUTHENTICATES_MASK) != AUTHENTICATES;
    default:
        return false;
    }
}

bool probing_keeps_arguments(const uint8_t *bytes, size_t size, unsigned argument_count)
{
    uint64_t kept = (REGISTER_BIT(argument_count) - 1) | REGISTER_BIT(REGISTER_FP) |
                    REGISTER_BIT(REGISTER_RETURN_ADDRESS) | REGISTER_BIT(REGISTER_SP);
    struct instruction_fields fields;
    return instruction_read_fields(bytes, size, &fields) && fields.operation < OPERATION_CALL &&
           !(fields.written & kept);
}

bool probing_is_return(const struct instruction *instruction)
{
    return instruction->effect == EFFECT_RETURN;
}
