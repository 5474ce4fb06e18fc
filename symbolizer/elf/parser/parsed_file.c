#include "symbolizer/elf/parser/parsed_file.h"

#include "symbolizer/base/memory.h"

struct parsed_file *parsed_file_new(const struct elf_file *file, bool is_vdso,
                                    struct shared_tables *shared)
{
    Elf *elf = elf_file_begin(file);
    struct parsed_file *parsed = memory_zeroed(1, sizeof(*parsed));
    *parsed = (struct parsed_file){.shared = shared,
                                   .is_vdso = is_vdso,
                                   .go = go_table_open(file, elf),
                                   .build_id = elf_file_build_id(elf),
                                   .entry_point = elf ? elf64_getehdr(elf)->e_entry : 0};
    size_t count = 0;
    const Elf64_Phdr *segments = elf_file_segments(elf, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD)
            vector_push(&parsed->segments, segments[i]);
    }
    elf_end(elf);
    return parsed;
}

void parsed_file_free(struct parsed_file *parsed)
{
    if (!parsed)
        return;
    shared_table_release(parsed->shared, parsed->symbols.table);
    shared_table_release(parsed->shared, parsed->eh_frame.table);
    shared_table_release(parsed->shared, parsed->debug_frame.table);
    shared_table_release(parsed->shared, parsed->described_functions.table);
    shared_table_release(parsed->shared, parsed->inferred_functions.table);
    vector_free(&parsed->segments);
    source_lines_free(parsed->lines);
    inlined_calls_free(parsed->calls);
    free(parsed);
}

struct code_reader parsed_file_code(const struct parsed_file *parsed)
{
    return elf_file_code(&parsed->file, parsed->segments.items, parsed->segments.count);
}

void parsed_file_keep_table(struct parsed_file *parsed, struct lazy_table *table,
                            struct buffer *bytes)
{
    *table = (struct lazy_table){true, shared_table_get(parsed->shared, &parsed->build_id, bytes)};
}
