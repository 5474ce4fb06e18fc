#include "symbolizer/elf/parser/elf_symbols.h"

#include <string.h>

enum {
    MAX_NAME_LENGTH = 16 * 1024,
    /* Assembly functions often state no size. They are short, and what follows one at a distance
     * is more likely code whose symbols were discarded. */
    MAX_UNSIZED_BYTES = 512,
};

struct elf_symbols elf_symbols_read(const struct elf_file *file, Elf *elf, uint32_t type)
{
    Elf_Scn *section = elf_file_section_of_type(elf, type);
    Elf_Data *symbols = elf_file_data(file, elf, section);
    Elf_Data *names =
        symbols ? elf_file_data(file, elf, elf_getscn(elf, elf64_getshdr(section)->sh_link)) : NULL;
    if (!names || (uintptr_t)symbols->d_buf % _Alignof(Elf64_Sym) != 0)
        return (struct elf_symbols){0};
    return (struct elf_symbols){symbols->d_buf, symbols->d_size / sizeof(Elf64_Sym), names->d_buf,
                                names->d_size};
}

const char *elf_symbols_name(const struct elf_symbols *symbols, size_t index, size_t *length)
{
    *length = 0;
    if (index >= symbols->count || symbols->items[index].st_name >= symbols->names_size)
        return "";
    const char *name = symbols->names + symbols->items[index].st_name;
    size_t left = symbols->names_size - symbols->items[index].st_name;
    *length = strnlen(name, left < MAX_NAME_LENGTH ? left : MAX_NAME_LENGTH);
    const char *version = memchr(name, '@', *length);
    if (version)
        *length = (size_t)(version - name);
    return name;
}

bool elf_symbols_find(const struct elf_symbols *symbols, const char *name, Elf64_Sym *found)
{
    bool has_found = false;
    size_t wanted_length = strlen(name);
    for (size_t i = 0; i < symbols->count; i++) {
        const Elf64_Sym *symbol = &symbols->items[i];
        if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
            ELF64_ST_TYPE(symbol->st_info) == STT_TLS)
            continue;
        size_t length = 0;
        const char *text = elf_symbols_name(symbols, i, &length);
        if (length == wanted_length && memcmp(text, name, length) == 0) {
            if (!has_found || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
                *found = *symbol;
            has_found = true;
            if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
                break;
        }
    }
    return has_found;
}

/* How many bytes of code the symbol may cover; 0 if it is no function. */
static uint64_t code_size(Elf *elf, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
        symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return 0;
    if (type != STT_NOTYPE && symbol->st_size)
        return symbol->st_size;
    const Elf64_Shdr *section = elf64_getshdr(elf_getscn(elf, symbol->st_shndx));
    if (!section || !(section->sh_flags & SHF_EXECINSTR) ||
        symbol->st_value - section->sh_addr >= section->sh_size)
        return 0;
    uint64_t left = section->sh_addr + section->sh_size - symbol->st_value;
    uint64_t size = symbol->st_size ? symbol->st_size : MAX_UNSIZED_BYTES;
    return size < left ? size : left;
}

static enum symbol_binding binding_of(const Elf64_Sym *symbol)
{
    unsigned binding = ELF64_ST_BIND(symbol->st_info);
    return binding == STB_LOCAL ? SYMBOL_LOCAL : binding == STB_WEAK ? SYMBOL_WEAK : SYMBOL_GLOBAL;
}

void elf_symbols_collect(const struct elf_file *file, Elf *elf, uint32_t type,
                         struct symbol_table_builder *builder)
{
    struct elf_symbols symbols = elf_symbols_read(file, elf, type);
    for (size_t i = 0; i < symbols.count; i++) {
        const Elf64_Sym *symbol = &symbols.items[i];
        uint64_t size = code_size(elf, symbol);
        /* .dynsym omits most functions, so the next symbol there says nothing of this one's end. */
        if (size == 0 || size > UINT32_MAX || (type == SHT_DYNSYM && !symbol->st_size))
            continue;
        size_t length = 0;
        const char *name = elf_symbols_name(&symbols, i, &length);
        struct symbol function = {.start = symbol->st_value,
                                  .size = size,
                                  .unsized = !symbol->st_size,
                                  .binding = binding_of(symbol)};
        symbol_table_add(builder, function, name, length);
    }
}
