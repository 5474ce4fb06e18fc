#include "symbolizer/arch/java_code.h"

#include "symbolizer/arch/aarch64/encoding.h"

enum { FIRST_JAVA_ARGUMENT = 1, THREAD = 28 };

bool java_code_ends_in_call(const uint8_t bytes[CPU_DIRECT_CALL_BYTES])
{
    struct instruction_fields fields;
    return instruction_read_fields(bytes, CPU_DIRECT_CALL_BYTES, &fields) &&
           fields.operation == OPERATION_CALL;
}

/* That call is a `blr` like any other. */
bool java_code_follows_upcall(struct memory_reader code, uint64_t pc)
{
    (void)code, (void)pc;
    return false;
}

/* `ldr xN, [x28, #offset]; mov sp, xN`, where x28 is the JavaThread. */
bool java_code_is_return_barrier(struct memory_reader code, uint64_t pc, uint32_t *entry_offset)
{
    uint8_t bytes[2][INSTRUCTION_BYTES];
    struct instruction_fields load, move;
    if (code.read(code.context, pc, bytes, sizeof(bytes)) != 0)
        return false;
    instruction_read_fields(bytes[0], INSTRUCTION_BYTES, &load);
    instruction_read_fields(bytes[1], INSTRUCTION_BYTES, &move);
    if (load.operation != OPERATION_LOAD || load.base != THREAD ||
        move.operation != OPERATION_ADD || move.operand != REGISTER_SP || move.base != load.operand)
        return false;
    *entry_offset = load.amount;
    return true;
}

/* A call reaches only 128 MB. For more, it goes to `ldr x8, .+8; br x8` and an address. */
uint64_t java_code_callee(const struct memory_copy *method, uint64_t target)
{
    struct {
        uint32_t load, jump;
        uint64_t address;
    } trampoline;
    bool is_trampoline = memory_copy_read(method, target, &trampoline, sizeof(trampoline)) &&
                         trampoline.load == 0x58000048 && trampoline.jump == 0xd61f0100;
    return is_trampoline ? trampoline.address : target;
}

/* `ldr wzr, [polling page]` */
bool java_code_is_poll(const uint8_t *bytes, size_t size)
{
    struct instruction_fields fields;
    return instruction_read_fields(bytes, size, &fields) &&
           (fields.word & 0xfffffc1f) == 0xb940001f;
}

/* `mov w1, reason`, which is negative. */
bool java_code_requests_trap(const uint8_t *bytes, size_t size)
{
    struct instruction_fields fields;
    return instruction_read_fields(bytes, size, &fields) &&
           fields.operation == OPERATION_CONSTANT && fields.operand == FIRST_JAVA_ARGUMENT &&
           (int32_t)fields.amount < 0;
}
