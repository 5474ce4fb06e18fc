#include "symbolizer/arch/code_reader.h"

/* The window starts this far in front of what is wanted, since readers also look back. */
enum { LEAD_BYTES = 128, LOOKAHEAD_BYTES = 32 };

static void move_window(struct code_reader *code, uint64_t address)
{
    code->window_size = 0;
    for (size_t i = 0; i < code->segment_count; i++) {
        const Elf64_Phdr *segment = &code->segments[i];
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || offset >= segment->p_filesz)
            continue;
        offset -= offset < LEAD_BYTES ? offset : LEAD_BYTES;
        uint64_t left = segment->p_filesz - offset;
        size_t size = left < sizeof(code->window) ? left : sizeof(code->window);
        code->window_address = segment->p_vaddr + offset;
        if (code->read(code->file, segment->p_offset + offset, code->window, size))
            code->window_size = size;
        return;
    }
}

const uint8_t *code_reader_bytes(struct code_reader *code, uint64_t address, size_t *size)
{
    uint64_t offset = address - code->window_address;
    if (offset >= code->window_size || offset > sizeof(code->window) - LOOKAHEAD_BYTES) {
        move_window(code, address);
        offset = code->window_size ? address - code->window_address : 0;
    }
    *size = code->window_size - offset;
    return code->window + offset;
}

bool code_reader_has(struct code_reader *code, uint64_t address)
{
    size_t size = 0;
    code_reader_bytes(code, address, &size);
    return size > 0;
}

bool code_reader_decode(struct code_reader *code, uint64_t address, struct instruction *out)
{
    size_t size = 0;
    const uint8_t *bytes = code_reader_bytes(code, address, &size);
    return instruction_decode(bytes, size, out);
}

bool code_reader_follows(struct code_reader *code, uint64_t address, unsigned effects)
{
    for (size_t length = CPU_INSTRUCTION_UNIT_BYTES; length <= CPU_LONGEST_CALL_BYTES;
         length += CPU_INSTRUCTION_UNIT_BYTES) {
        struct instruction instruction;
        if (code_reader_decode(code, address - length, &instruction) &&
            instruction.length == length && (effects >> instruction.effect & 1))
            return true;
    }
    return false;
}

bool code_reader_matches(struct code_reader *code, uint64_t address, const char *pattern,
                         size_t size)
{
    size_t available = 0;
    const uint8_t *bytes = code_reader_bytes(code, address, &available);
    for (size_t i = 0; i < size; i++) {
        if (i >= available || (pattern[i] != '?' && (uint8_t)pattern[i] != bytes[i]))
            return false;
    }
    return true;
}

uint64_t code_reader_skip_mark(struct code_reader *code, uint64_t address)
{
    size_t size = sizeof(CPU_BRANCH_TARGET_MARK) - 1;
    return code_reader_matches(code, address, CPU_BRANCH_TARGET_MARK, size) ? address + size
                                                                            : address;
}
