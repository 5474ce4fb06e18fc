#include "symbolizer/elf/parser/function_search.h"

#include "symbolizer/base/near_names.h"
#include "symbolizer/elf/parser/debug_link.h"
#include "symbolizer/elf/parser/demangle.h"
#include "symbolizer/elf/parser/elf_symbols.h"
#include "symbolizer/profile/frame_name.h"

#include <stdio.h>
#include <string.h>

struct search {
    const char *wanted;
    /* Such a name is in the mangled one letter for letter, which saves most of the demangling. */
    bool is_identifier;
    /* The entries of the two kinds. */
    struct elf_functions whole;
    struct elf_functions inner;
    struct near_names near;
    bool wants_arguments;
    /* Of the symbol at hand. */
    struct buffer linker_name;
    struct buffer name;
};

typedef void symbol_visitor(struct search *search, const Elf64_Sym *symbol);

static void add_entry(struct elf_functions *functions, const Elf64_Sym *symbol)
{
    functions->is_indirect |= ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    for (size_t i = 0; i < functions->count; i++) {
        if (functions->addresses[i] == symbol->st_value)
            return;
    }
    if (functions->count < ELF_FUNCTIONS_MAX)
        functions->addresses[functions->count++] = symbol->st_value;
    else
        functions->has_more = true;
}

static const char *demangled(struct search *search)
{
    search->name.count = 0;
    demangle(buffer_text(&search->linker_name), &search->name);
    return buffer_text(&search->name);
}

static void take_if_named(struct search *search, const Elf64_Sym *symbol)
{
    const char *linker_name = buffer_text(&search->linker_name);
    if (strcmp(linker_name, search->wanted) == 0) {
        add_entry(&search->whole, symbol);
        return;
    }
    if (search->is_identifier && !strstr(linker_name, search->wanted))
        return;
    enum function_piece piece = demangle_piece(linker_name);
    const char *name = demangled(search);
    size_t length = strlen(search->wanted);
    if (piece != PIECE_COLD && strncmp(name, search->wanted, length) == 0 &&
        (!name[length] || frame_name_length_without_arguments(name) == length))
        add_entry(piece == PIECE_INNER ? &search->inner : &search->whole, symbol);
}

static void offer_as_near(struct search *search, const Elf64_Sym *symbol)
{
    (void)symbol;
    if (demangle_piece(buffer_text(&search->linker_name)) == PIECE_COLD)
        return;
    size_t length = frame_name_length_without_arguments(demangled(search));
    if (!search->wants_arguments)
        search->name.count = length;
    near_names_offer(&search->near, buffer_text(&search->name), length);
}

static void visit_table(struct search *search, const struct elf_file *file, uint32_t type,
                        symbol_visitor *visit)
{
    Elf *elf = elf_file_begin(file);
    struct elf_symbols symbols = elf_symbols_read(file, elf, type);
    for (size_t i = 0; i < symbols.count; i++) {
        const Elf64_Sym *symbol = &symbols.items[i];
        unsigned kind = ELF64_ST_TYPE(symbol->st_info);
        size_t length = 0;
        const char *name = elf_symbols_name(&symbols, i, &length);
        /* Constants may lie among code, and a breakpoint in one would change its value. */
        if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || !length ||
            symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
            continue;
        search->linker_name.count = 0;
        buffer_add(&search->linker_name, name, length);
        visit(search, symbol);
    }
    elf_end(elf);
}

static void visit_functions(struct search *search, const struct elf_file *file,
                            const struct elf_file *debug_file, symbol_visitor *visit)
{
    Elf *elf = elf_file_begin(file);
    struct elf_file embedded = debug_link_embedded(file, elf);
    elf_end(elf);
    visit_table(search, file, SHT_DYNSYM, visit);
    visit_table(search, file, SHT_SYMTAB, visit);
    visit_table(search, debug_file, SHT_SYMTAB, visit);
    visit_table(search, &embedded, SHT_SYMTAB, visit);
    elf_file_close(&embedded);
}

void function_search(const struct elf_file *file, const struct elf_file *debug_file,
                     const char *name, struct elf_functions *found)
{
    struct search search = {.wanted = name, .is_identifier = !strpbrk(name, ":(<[ .")};
    visit_functions(&search, file, debug_file, take_if_named);
    *found = search.whole.count ? search.whole : search.inner;
    if (!found->count) {
        struct buffer stem = {0}, list = {0};
        buffer_add(&stem, name, frame_name_length_without_arguments(name));
        search.wants_arguments = name[stem.count] != '\0';
        search.near.wanted = buffer_text(&stem);
        visit_functions(&search, file, debug_file, offer_as_near);
        near_names_list(&search.near, &list);
        snprintf(found->near_names, sizeof(found->near_names), "%s", buffer_text(&list));
        buffer_free(&list);
        buffer_free(&stem);
    }
    buffer_free(&search.linker_name);
    buffer_free(&search.name);
}
