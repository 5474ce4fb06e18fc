#include "symbolizer/elf/parser/stub_symbols.h"

#include "symbolizer/arch/native_code.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/parser/elf_symbols.h"

enum { MAX_STUBS = 1 << 18 };

static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
static const char *const relocation_sections[] = {".rela.plt", ".rela.iplt", ".rela.dyn"};

struct stubs {
    /* From the address of a slot in the global offset table to the struct symbol that jumps through
     * it. */
    struct hash_map by_slot;
    struct elf_symbols dynamic;
    /* From the address of an indirect function's resolver to its symbol's index in `resolvers`. */
    struct hash_map by_resolver;
    struct elf_symbols resolvers;
};

static void find_stubs(const Elf_Data *data, uint64_t address, struct hash_map *by_slot)
{
    for (size_t start = 0; start < data->d_size && by_slot->count < MAX_STUBS;
         start += CPU_PLT_UNIT_BYTES) {
        struct cursor code = cursor_over((uint8_t *)data->d_buf + start, data->d_size - start);
        uint64_t slot = 0;
        size_t size = known_code_plt_stub(code, address + start, &slot);
        if (size)
            *(struct symbol *)hash_map_put(by_slot, &slot, NULL) =
                (struct symbol){.start = address + start, .size = size};
    }
}

/* A static program has no .dynsym. Of several names for a resolver, the public one is taken. */
static void index_resolvers(const struct elf_file *file, Elf *elf, struct stubs *stubs)
{
    stubs->resolvers =
        stubs->dynamic.count > 1 ? stubs->dynamic : elf_symbols_read(file, elf, SHT_SYMTAB);
    for (size_t i = 0; i < stubs->resolvers.count; i++) {
        const Elf64_Sym *symbol = &stubs->resolvers.items[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
            continue;
        size_t length = 0;
        bool is_first = false;
        size_t *index = hash_map_put(&stubs->by_resolver, &symbol->st_value, &is_first);
        if (is_first || (elf_symbols_name(&stubs->resolvers, i, &length)[0] != '_' &&
                         (ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL ||
                          elf_symbols_name(&stubs->resolvers, *index, &length)[0] == '_')))
            *index = i;
    }
}

static void name_stub(struct stubs *stubs, const Elf64_Rela *relocation,
                      struct symbol_table_builder *builder)
{
    const struct symbol *stub = hash_map_find(&stubs->by_slot, &relocation->r_offset);
    if (!stub)
        return;
    size_t length = 0;
    const char *name = elf_symbols_name(&stubs->dynamic, ELF64_R_SYM(relocation->r_info), &length);
    const size_t *resolver = hash_map_find(&stubs->by_resolver, &relocation->r_addend);
    if (ELF64_R_TYPE(relocation->r_info) == CPU_ELF_INDIRECT_RELATIVE && resolver)
        name = elf_symbols_name(&stubs->resolvers, *resolver, &length);
    if (length > 0) {
        char *stub_name = memory_format("%.*s@plt", (int)length, name);
        symbol_table_add(builder, *stub, stub_name, strlen(stub_name));
        free(stub_name);
    }
    hash_map_remove(&stubs->by_slot, &relocation->r_offset);
}

void stub_symbols_collect_plt(const struct elf_file *file, Elf *elf,
                              struct symbol_table_builder *builder)
{
    struct stubs stubs = {.by_slot = HASH_MAP_OF(uint64_t, struct symbol),
                          .dynamic = elf_symbols_read(file, elf, SHT_DYNSYM),
                          .by_resolver = HASH_MAP_OF(uint64_t, size_t)};
    for (size_t i = 0; i < ARRAY_COUNT(stub_sections); i++) {
        Elf_Scn *section = elf_file_section(elf, stub_sections[i]);
        const Elf_Data *data = elf_file_data(file, elf, section);
        if (data)
            find_stubs(data, elf64_getshdr(section)->sh_addr, &stubs.by_slot);
    }
    index_resolvers(file, elf, &stubs);
    for (size_t i = 0; i < ARRAY_COUNT(relocation_sections) && stubs.by_slot.count; i++) {
        const Elf_Data *data =
            elf_file_data(file, elf, elf_file_section(elf, relocation_sections[i]));
        for (size_t index = 0; data && index < data->d_size / sizeof(Elf64_Rela); index++) {
            Elf64_Rela relocation;
            memcpy(&relocation, (uint8_t *)data->d_buf + index * sizeof(relocation),
                   sizeof(relocation));
            if (ELF64_R_TYPE(relocation.r_info) != CPU_ELF_RELATIVE)
                name_stub(&stubs, &relocation, builder);
        }
    }
    hash_map_free(&stubs.by_slot);
    hash_map_free(&stubs.by_resolver);
}

/* The distance from `start` to the next function in .eh_frame_hdr, which lists them in order; 0 if
 * none starts at `start`. */
static uint32_t indexed_function_size(const struct elf_file *file, Elf *elf, uint64_t start)
{
    enum { TABLE_OFFSET = 12 };
    Elf_Scn *section = elf_file_section(elf, ".eh_frame_hdr");
    const Elf_Data *data = elf_file_data(file, elf, section);
    if (!data)
        return 0;
    struct cursor index = cursor_over(data->d_buf, data->d_size);
    cursor_seek(&index, TABLE_OFFSET);
    for (uint64_t previous = 0; cursor_left(&index) > 0;) {
        uint64_t address = elf64_getshdr(section)->sh_addr +
                           (uint64_t)(int32_t)cursor_little_endian(&index, 2 * sizeof(int32_t));
        if (previous == start)
            return address - start;
        previous = address;
    }
    return 0;
}

void stub_symbols_collect_jump_targets(const struct elf_file *file, Elf *elf,
                                       struct symbol_table_builder *builder)
{
    enum { MAX_FUNCTIONS = 64 };
    size_t segment_count = 0;
    const Elf64_Phdr *segments = elf_file_segments(elf, &segment_count);
    struct code_reader code = elf_file_code(file, segments, segment_count);
    struct elf_symbols symbols = elf_symbols_read(file, elf, SHT_DYNSYM);
    for (size_t i = 0; i < symbols.count && i < MAX_FUNCTIONS; i++) {
        uint64_t address = code_reader_skip_mark(&code, symbols.items[i].st_value);
        struct instruction jump;
        if (ELF64_ST_TYPE(symbols.items[i].st_info) != STT_FUNC ||
            !code_reader_decode(&code, address, &jump) || jump.effect != EFFECT_JUMP)
            continue;
        struct symbol body = {.start = address + jump.length + (uint64_t)jump.amount,
                              .binding = SYMBOL_LOCAL};
        body.size = indexed_function_size(file, elf, body.start);
        size_t length = 0;
        const char *name = elf_symbols_name(&symbols, i, &length);
        if (body.size)
            symbol_table_add(builder, body, name, length);
    }
}
