#include "collector/tags/thread_variable.h"

#include "symbolizer/arch/cpu.h"
#include "symbolizer/base/memory.h"

#include <sys/param.h>

enum {
    MOST_SEGMENTS = 64,
    MOST_DYNAMIC_ENTRIES = 512,
    MOST_CHAIN_STEPS = 256,
    MOST_RELOCATIONS = 1 << 21,
    MOST_NAME_BYTES = 64,
    MOST_MODULES = 4096,
};

/* A mapped ELF file. */
struct loaded_file {
    struct memory_reader memory;
    uint64_t load_bias;
    bool is_program;
    Elf64_Phdr variables, dynamic;
    /* The dynamic section's values. */
    uint64_t entries[DT_NUM], hash_table, relative_count;
};

static bool read_bytes(struct memory_reader memory, uint64_t address, void *out, size_t size)
{
    return memory.read(memory.context, address, out, size) == 0;
}

static bool read_segments(struct loaded_file *file, const struct elf_module *module)
{
    size_t count;
    const Elf64_Phdr *first = elf_module_segments(module, &count);
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (!count || first->p_offset)
        return false;
    uint64_t start = file->load_bias + first->p_vaddr;
    if (!read_bytes(file->memory, start, &header, sizeof(header)) ||
        header.e_phnum > MOST_SEGMENTS ||
        !read_bytes(file->memory, start + header.e_phoff, segments,
                    header.e_phnum * sizeof(*segments)))
        return false;
    file->is_program = header.e_type == ET_EXEC;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (segments[i].p_type == PT_TLS)
            file->variables = segments[i];
        if (segments[i].p_type == PT_DYNAMIC)
            file->dynamic = segments[i];
    }
    return file->variables.p_memsz && file->dynamic.p_memsz;
}

static bool read_dynamic_section(struct loaded_file *file)
{
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
    size_t count = MIN(file->dynamic.p_memsz / sizeof(*entries), ARRAY_COUNT(entries));
    if (!read_bytes(file->memory, file->load_bias + file->dynamic.p_vaddr, entries,
                    count * sizeof(*entries)))
        return false;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        uint64_t tag = (uint64_t)entries[i].d_tag, value = entries[i].d_un.d_val;
        if (tag < DT_NUM)
            file->entries[tag] = value;
        else if (tag == DT_GNU_HASH)
            file->hash_table = value;
        else if (tag == DT_RELACOUNT)
            file->relative_count = value;
        else if (tag == DT_FLAGS_1)
            file->is_program |= (value & DF_1_PIE) != 0;
    }
    return file->hash_table != 0;
}

/* glibc adds the load bias to the dynamic section's addresses, and musl does not. */
static uint64_t place(const struct loaded_file *file, uint64_t address)
{
    return address < file->load_bias ? address + file->load_bias : address;
}

static bool is_named(const struct loaded_file *file, const Elf64_Sym *symbol, const char *name)
{
    char text[MOST_NAME_BYTES];
    size_t size = strlen(name) + 1;
    return size <= sizeof(text) &&
           read_bytes(file->memory, place(file, file->entries[DT_STRTAB]) + symbol->st_name, text,
                      size) &&
           memcmp(text, name, size) == 0;
}

/* By the GNU hash table, which lists only what the file defines. Returns the index, or 0. */
static uint32_t find_symbol(const struct loaded_file *file, const char *name, Elf64_Sym *symbol)
{
    uint32_t hash = 5381, index = 0, link = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    struct {
        uint32_t bucket_count, first_index, filter_words, filter_shift;
    } table;
    uint64_t start = place(file, file->hash_table);
    if (!read_bytes(file->memory, start, &table, sizeof(table)) || !table.bucket_count)
        return 0;
    uint64_t buckets = start + sizeof(table) + table.filter_words * sizeof(uint64_t);
    uint64_t links = buckets + table.bucket_count * sizeof(index);
    if (!read_bytes(file->memory, buckets + hash % table.bucket_count * sizeof(index), &index,
                    sizeof(index)) ||
        !index)
        return 0;
    /* The lowest bit of a link ends the chain, and the others are those of its symbol's hash. */
    for (int steps = 0; steps < MOST_CHAIN_STEPS && !(link & 1); steps++, index++) {
        if (!read_bytes(file->memory, links + (index - table.first_index) * sizeof(link), &link,
                        sizeof(link)))
            return 0;
        if ((link | 1) == (hash | 1) &&
            read_bytes(file->memory,
                       place(file, file->entries[DT_SYMTAB]) + index * sizeof(*symbol), symbol,
                       sizeof(*symbol)) &&
            is_named(file, symbol, name))
            return index;
    }
    return 0;
}

static void search_relocations(const struct loaded_file *file, uint64_t table, uint64_t first,
                               uint64_t table_bytes, uint32_t symbol,
                               struct variable_access *access)
{
    Elf64_Rela rows[512];
    uint64_t end = MIN(table_bytes / sizeof(*rows), first + MOST_RELOCATIONS);
    for (; first < end && access->kind == ACCESS_UNSUPPORTED; first += ARRAY_COUNT(rows)) {
        size_t count = MIN(end - first, ARRAY_COUNT(rows));
        if (!read_bytes(file->memory, place(file, table) + first * sizeof(*rows), rows,
                        count * sizeof(*rows)))
            return;
        for (size_t i = 0; i < count; i++) {
            uint64_t address = file->load_bias + rows[i].r_offset;
            if (rows[i].r_info == ELF64_R_INFO(symbol, CPU_ELF_THREAD_OFFSET))
                *access = (struct variable_access){ACCESS_OFFSET, address};
            if (rows[i].r_info == ELF64_R_INFO(symbol, CPU_ELF_THREAD_MODULE))
                *access = (struct variable_access){ACCESS_MODULE, address};
            if (rows[i].r_info == ELF64_R_INFO(symbol, CPU_ELF_THREAD_DESCRIPTOR))
                *access = (struct variable_access){ACCESS_DESCRIPTOR, address};
        }
    }
}

struct variable_access thread_variable_find(struct memory_reader memory,
                                            const struct mapping *mapping, const char *name)
{
    struct loaded_file file = {.memory = memory, .load_bias = mapping->load_bias};
    Elf64_Sym symbol = {0};
    uint32_t index = read_segments(&file, mapping->module) && read_dynamic_section(&file)
                         ? find_symbol(&file, name, &symbol)
                         : 0;
    if (!index || ELF64_ST_TYPE(symbol.st_info) != STT_TLS || symbol.st_shndx == SHN_UNDEF)
        return (struct variable_access){0};
    if (file.is_program)
        return (struct variable_access){
            ACCESS_FIXED, symbol.st_value + CPU_PROGRAM_BLOCK_OFFSET(file.variables.p_memsz,
                                                                     file.variables.p_align ?: 1)};
    struct variable_access access = {.kind = ACCESS_UNSUPPORTED};
    search_relocations(&file, file.entries[DT_JMPREL], 0, file.entries[DT_PLTRELSZ], index,
                       &access);
    search_relocations(&file, file.entries[DT_RELA], file.relative_count, file.entries[DT_RELASZ],
                       index, &access);
    return access;
}

bool thread_variable_resolve(struct memory_reader memory, struct variable_access access,
                             struct sampler_thread_variable *variable)
{
    struct sampler_thread_variable found = {.offset = (int64_t)access.value};
    if (access.kind == ACCESS_OFFSET || access.kind == ACCESS_DESCRIPTOR) {
        /* A descriptor is a function and its argument. */
        uint64_t address = access.value + (access.kind == ACCESS_DESCRIPTOR ? sizeof(uint64_t) : 0);
        if (!read_bytes(memory, address, &found.offset, sizeof(found.offset)) || !found.offset)
            return false;
    }
    /* An argument that is no small offset points to the module and the offset in it. */
    bool has_module = access.kind == ACCESS_MODULE ||
                      (access.kind == ACCESS_DESCRIPTOR && !CPU_IS_THREAD_OFFSET(found.offset));
    if (has_module &&
        (!read_bytes(memory, (uint64_t)found.offset, &found, sizeof(found)) || !found.module ||
         found.module > MOST_MODULES || (uint64_t)found.offset > UINT32_MAX))
        return false;
    *variable = found;
    return true;
}
