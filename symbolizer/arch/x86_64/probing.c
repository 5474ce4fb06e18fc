#include "symbolizer/arch/probing.h"

#include "symbolizer/arch/x86_64/encoding.h"

__asm__(".pushsection .text\n"
        ".globl probing_drill_emulated, probing_drill_stepped\n"
        ".hidden probing_drill_emulated, probing_drill_stepped\n"
        "probing_drill_emulated: push %rbx; pop %rbx; ret\n"
        "probing_drill_stepped: ret\n"
        ".popsection");

/* As branch_setup_xol_ops() and push_setup_xol_ops() in the kernel's arch/x86/kernel/uprobes.c. It
 * also emulates calls, but some kernels then forget the shadow stack. */
bool probing_is_emulated(const uint8_t *bytes, size_t size)
{
    struct instruction_fields fields;
    if (!instruction_read_fields(bytes, size, &fields))
        return false;
    switch (fields.opcode) {
    case 0x50 ... 0x57:
    case 0x70 ... 0x7f:
    case OPCODE_ESCAPED + 0x80 ... OPCODE_ESCAPED + 0x8f:
    case 0xe9:
    case 0xeb:
        return true;
    default:
        return false;
    }
}

/* For the forms that are common before a function's first branch: the one register that it writes,
 * or INSTRUCTION_NO_REGISTER. For all others, the stack pointer. */
static uint8_t written_register(const struct instruction_fields *fields)
{
    enum { COMPARE = 7, TEST = 0 };
    uint8_t other = fields->in_memory ? INSTRUCTION_NO_REGISTER : fields->base;
    /* Arithmetic on words, whose bit 1 is the direction. */
    if (fields->opcode < COMPARE << 3 && (fields->opcode & 5) == 1)
        return fields->opcode & 2 ? fields->operand : other;
    switch (fields->opcode) {
    case 0x38 ... 0x3d: /* cmp */
    case 0x84 ... 0x85: /* test */
    case 0xa8 ... 0xa9:
        return INSTRUCTION_NO_REGISTER;
    case 0x80:
        return fields->extension == COMPARE ? INSTRUCTION_NO_REGISTER : REGISTER_SP;
    case 0xf6 ... 0xf7:
        return fields->extension == TEST ? INSTRUCTION_NO_REGISTER : REGISTER_SP;
    case 0x81:
    case 0x83:
        return fields->extension == COMPARE ? INSTRUCTION_NO_REGISTER : other;
    case 0x25: /* and with a constant */
        return REGISTER_RAX;
    case 0x89: /* mov */
    case 0xc1: /* shifts */
        return other;
    case 0x8b: /* mov, lea */
    case 0x8d:
    case 0xb8 ... 0xbf:
        return fields->operand;
    default:
        return REGISTER_SP;
    }
}

bool probing_keeps_arguments(const uint8_t *bytes, size_t size, unsigned argument_count)
{
    static const uint8_t arguments[] = {REGISTER_RDI, REGISTER_RSI, REGISTER_RDX, REGISTER_RCX};
    struct instruction_fields fields;
    if (!instruction_read_fields(bytes, size, &fields))
        return false;
    uint8_t written = written_register(&fields);
    for (unsigned i = 0; i < argument_count && i < sizeof(arguments); i++) {
        if (written == arguments[i])
            return false;
    }
    return written != REGISTER_SP;
}

bool probing_is_return(const struct instruction *instruction)
{
    return instruction->effect == EFFECT_RETURN && instruction->length < CPU_DIRECT_CALL_BYTES;
}
