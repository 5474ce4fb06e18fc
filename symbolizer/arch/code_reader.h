/* The machine code of an ELF file, read through a small window. */
#pragma once

#include "symbolizer/arch/instruction.h"

#include <elf.h>

/* Set the first four fields, and leave the rest zero. */
struct code_reader {
    /* Reads all `size` bytes at `offset` in `file`. */
    bool (*read)(const void *file, uint64_t offset, void *out, size_t size);
    const void *file;
    const Elf64_Phdr *segments;
    size_t segment_count;

    uint64_t window_address;
    size_t window_size;
    uint8_t window[512];
};

/* False outside the code, and where the file ends before its segment does. */
bool code_reader_has(struct code_reader *code, uint64_t address);

/* The bytes at `address`, until the next call: at least 32, unless the code ends before. */
const uint8_t *code_reader_bytes(struct code_reader *code, uint64_t address, size_t *size);
bool code_reader_decode(struct code_reader *code, uint64_t address, struct instruction *out);

/* Whether some instruction that ends at `address` has one of the effects in the mask, in which
 * effect E is bit E. Read backwards, code is ambiguous: "no" is certain, "yes" is likely. */
bool code_reader_follows(struct code_reader *code, uint64_t address, unsigned effects);

/* Whether the `size` bytes at `address` are `pattern`, in which `?` stands for any byte. */
bool code_reader_matches(struct code_reader *code, uint64_t address, const char *pattern,
                         size_t size);

/* The address behind a CPU_BRANCH_TARGET_MARK at `address`, or `address` if there is none. */
uint64_t code_reader_skip_mark(struct code_reader *code, uint64_t address);
