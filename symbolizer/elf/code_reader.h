/* The machine code of an ELF file, read through a small window. */
#pragma once

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/instruction_x86_64.h"

/* Set the first three fields, and leave the rest zero. */
struct code_reader {
    const struct elf_file *file;
    const Elf64_Phdr *segments;
    size_t segment_count;

    uint64_t window_address;
    size_t window_size;
    uint8_t window[512];
};

bool code_reader_decode(struct code_reader *code, uint64_t address, struct instruction *out);

/* Whether some instruction that ends at `address` has one of the effects in the mask, in which
 * effect E is bit E. Read backwards, code is ambiguous: "no" is certain, "yes" is likely. */
bool code_reader_follows(struct code_reader *code, uint64_t address, unsigned effects);

/* Whether the `size` bytes at `address` are `pattern`, in which `?` stands for any byte. */
bool code_reader_matches(struct code_reader *code, uint64_t address, const char *pattern,
                         size_t size);
