#include "symbolizer/elf/parser/frame_expression.h"

#include <dwarf.h>

enum { MAX_DEPTH = 8 };

struct machine {
    struct frame_term stack[MAX_DEPTH];
    size_t depth;
    uint64_t file_address;
};

static bool push(struct machine *machine, uint64_t base, uint64_t offset)
{
    if (machine->depth == MAX_DEPTH)
        return false;
    machine->stack[machine->depth++] = (struct frame_term){.base = base, .offset = (int64_t)offset};
    return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    return number < REGISTER_COUNT && push(machine, number, offset);
}

static bool is_constant(const struct frame_term *term)
{
    return term->base == FRAME_TERM_ZERO && !term->loaded;
}

static bool add(struct frame_term *term, uint64_t amount)
{
    int64_t *sum = term->loaded ? &term->addend : &term->offset;
    *sum = (int64_t)((uint64_t)*sum + amount);
    return true;
}

static bool apply_binary(struct machine *machine, uint8_t atom)
{
    if (machine->depth < 2 || !is_constant(&machine->stack[machine->depth - 1]))
        return false;
    uint64_t right = (uint64_t)machine->stack[--machine->depth].offset;
    struct frame_term *left = &machine->stack[machine->depth - 1];
    if (atom == DW_OP_plus || atom == DW_OP_minus)
        return add(left, atom == DW_OP_plus ? right : 0 - right);
    /* Loading moves a file by whole pages, so the low bits of the pc are known. */
    if (atom == DW_OP_and && left->base == REGISTER_PC && !left->loaded &&
        right < CPU_SMALLEST_PAGE_BYTES) {
        left->base = FRAME_TERM_ZERO;
        add(left, machine->file_address);
    }
    if (!is_constant(left))
        return false;
    if (atom == DW_OP_and)
        left->offset &= (int64_t)right;
    else if (atom == DW_OP_ge)
        left->offset = left->offset >= (int64_t)right;
    else if (atom == DW_OP_shl && right < 64)
        left->offset = (int64_t)((uint64_t)left->offset << right);
    else
        return false;
    return true;
}

static bool apply(struct machine *machine, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    struct frame_term *top = machine->depth ? &machine->stack[machine->depth - 1] : NULL;
    switch (atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, FRAME_TERM_ZERO, atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(machine, FRAME_TERM_ZERO, operation->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(machine, operation->number, operation->number2);
    case DW_OP_regx:
        return push_register(machine, operation->number, 0) &&
               (machine->stack[machine->depth - 1].is_value = true);
    case DW_OP_call_frame_cfa:
        return push(machine, FRAME_TERM_CFA, 0);
    case DW_OP_plus_uconst:
        return top && add(top, operation->number);
    case DW_OP_deref:
        return top && !top->loaded && (top->loaded = true);
    case DW_OP_stack_value:
        return top && (top->is_value = true);
    default:
        return apply_binary(machine, atom);
    }
}

bool frame_expression_reduce(const Dwarf_Op *operations, size_t count, uint64_t file_address,
                             struct frame_term *result)
{
    struct machine machine = {.file_address = file_address};
    for (size_t i = 0; i < count; i++) {
        if (!apply(&machine, &operations[i]))
            return false;
    }
    if (machine.depth == 0)
        return false;
    *result = machine.stack[machine.depth - 1];
    return true;
}
