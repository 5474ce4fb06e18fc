#include "symbolizer/arch/java_code.h"

#include "symbolizer/arch/x86_64/encoding.h"

bool java_code_ends_in_call(const uint8_t bytes[CPU_DIRECT_CALL_BYTES])
{
    return bytes[0] == 0xe8 || (bytes[3] == 0xff && (bytes[4] & 0xf8) == 0xd0);
}

/* `call [rbx + offset]`, where `rbx` is the Method. */
bool java_code_follows_upcall(struct memory_reader code, uint64_t pc)
{
    uint8_t before[3];
    return code.read(code.context, pc - sizeof(before), before, sizeof(before)) == 0 &&
           before[0] == 0xff && before[1] == 0x53;
}

/* `mov rsp, [r15 + offset]`, where `r15` is the JavaThread. */
bool java_code_is_return_barrier(struct memory_reader code, uint64_t pc, uint32_t *entry_offset)
{
    uint8_t bytes[3 + sizeof(*entry_offset)];
    if (code.read(code.context, pc, bytes, sizeof(bytes)) != 0 ||
        memcmp(bytes, "\x49\x8b\xa7", 3) != 0)
        return false;
    memcpy(entry_offset, bytes + 3, sizeof(*entry_offset));
    return true;
}

/* A call reaches the whole code cache. */
uint64_t java_code_callee(const struct memory_copy *method, uint64_t target)
{
    (void)method;
    return target;
}

/* `test [polling page], eax` */
bool java_code_is_poll(const uint8_t *bytes, size_t size)
{
    struct instruction_fields fields;
    return instruction_read_fields(bytes, size, &fields) && fields.opcode == 0x85 &&
           fields.in_memory;
}

/* `mov esi, reason`, which is negative. */
bool java_code_requests_trap(const uint8_t *bytes, size_t size)
{
    return size >= 5 && bytes[0] == 0xbe && bytes[4] == 0xff;
}
