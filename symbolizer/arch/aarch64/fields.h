/* Instructions in a file's code. */
#pragma once

#include "symbolizer/arch/aarch64/encoding.h"
#include "symbolizer/arch/code_reader.h"

/* Outside the code, a trap. */
static inline struct instruction_fields fields_at(struct code_reader *code, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = code_reader_bytes(code, address, &size);
    struct instruction_fields fields;
    instruction_read_fields(bytes, size, &fields);
    return fields;
}
