#include "symbolizer/elf/parser/go_table.h"

#include "symbolizer/arch/native_code.h"
#include "symbolizer/base/cursor.h"

#include <sys/param.h>

/* The layouts are those of the runtime's pcHeader, functab, _func and moduledata. */
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2 };
enum { FLAGS_OFFSET_1_18 = 37, FLAGS_OFFSET_1_20 = 41, MODULE_TEXT_OFFSET = 176 };
enum { MAX_NAME_BYTES = 1024, MAX_VALUES_BYTES = 4096, MAX_SEARCHED_BYTES = 256 << 20 };

struct header {
    uint32_t magic;
    uint8_t padding[2];
    uint8_t instruction_size;
    uint8_t pointer_size;
    uint64_t function_count;
    uint64_t file_count;
    uint64_t text_address;
    uint64_t names_offset;
    uint64_t units_offset;
    uint64_t files_offset;
    uint64_t values_offset;
    uint64_t functions_offset;
};

struct index_entry {
    uint32_t text_offset;
    uint32_t record_offset;
};

struct record {
    uint32_t text_offset;
    uint32_t name_offset;
    uint32_t arguments_size;
    uint32_t defer_return;
    uint32_t frame_sizes_offset;
};

struct function {
    char name[MAX_NAME_BYTES + 1];
    uint8_t flags;
    /* At the address that was asked for, how far the stack pointer has gone down since the entry.
     */
    int32_t frame_size;
};

/* Reads up to `size` bytes: fewer if the file ends. */
static size_t read_some(const struct elf_file *file, uint64_t offset, void *out, size_t size)
{
    while (size > 0 && !elf_file_read(file, offset, out, size))
        size /= 2;
    return size;
}

static bool find_record(const struct go_table *table, const struct elf_file *file,
                        uint64_t text_offset, uint64_t *file_offset)
{
    for (uint64_t low = 0, high = table->function_count; low < high;) {
        uint64_t middle = (low + high) / 2;
        struct index_entry pair[2];
        if (!elf_file_read(file, table->functions_file_offset + middle * sizeof(pair[0]), pair,
                           sizeof(pair)))
            return false;
        if (text_offset < pair[0].text_offset) {
            high = middle;
        } else if (text_offset >= pair[1].text_offset) {
            low = middle + 1;
        } else {
            *file_offset = table->functions_file_offset + pair[0].record_offset;
            return true;
        }
    }
    return false;
}

/* The sizes are pairs: how the value changes, from -1, and for how much code it then holds. */
static int32_t read_frame_size(const struct elf_file *file, uint64_t file_offset, uint64_t place)
{
    uint8_t bytes[MAX_VALUES_BYTES];
    struct cursor pairs = cursor_over(bytes, read_some(file, file_offset, bytes, sizeof(bytes)));
    uint64_t size = UINT64_MAX;
    for (uint64_t end = 0; end <= place;) {
        int64_t change = cursor_zigzag(&pairs);
        end += cursor_varint(&pairs) * CPU_INSTRUCTION_UNIT_BYTES;
        if (change == 0 || pairs.failed)
            return -1;
        size += (uint64_t)change;
    }
    return size < INT32_MAX / 2 ? (int32_t)size : -1;
}

static bool find_function(const struct go_table *table, const struct elf_file *file,
                          uint64_t file_address, struct function *function)
{
    uint64_t text_offset = file_address - table->text_address;
    uint64_t file_offset = 0;
    struct record record;
    if (!find_record(table, file, text_offset, &file_offset) ||
        !elf_file_read(file, file_offset, &record, sizeof(record)) || !record.frame_sizes_offset ||
        !elf_file_read(file, file_offset + table->flags_offset, &function->flags, 1))
        return false;
    function->name[read_some(file, table->names_file_offset + record.name_offset, function->name,
                             MAX_NAME_BYTES)] = 0;
    function->frame_size =
        read_frame_size(file, table->values_file_offset + record.frame_sizes_offset,
                        text_offset - record.text_offset);
    return function->frame_size >= 0;
}

/* The pointer at `offset` in a section. A linker may leave it 0 for the loader to fill in. */
static uint64_t read_pointer(const struct elf_file *file, Elf *elf, const Elf64_Shdr *section,
                             uint64_t offset)
{
    uint64_t pointer = 0;
    if (!elf_file_read(file, section->sh_offset + offset, &pointer, sizeof(pointer)) || pointer)
        return pointer;
    const Elf_Data *data = elf_file_data(file, elf, elf_file_section_of_type(elf, SHT_RELA));
    const Elf64_Rela *relocations = data ? data->d_buf : NULL;
    for (size_t i = 0; data && i < data->d_size / sizeof(*relocations); i++) {
        if (relocations[i].r_offset == section->sh_addr + offset &&
            !ELF64_R_SYM(relocations[i].r_info))
            return (uint64_t)relocations[i].r_addend;
    }
    return 0;
}

/* Since Go 1.26 the module's data tells where the code starts, and before that the header. */
static uint64_t find_text(struct go_table table, const struct elf_file *file, Elf *elf,
                          const Elf64_Shdr *section, uint64_t header_offset)
{
    const Elf64_Shdr *module = elf64_getshdr(elf_file_section(elf, ".go.module"));
    uint64_t address = module ? read_pointer(file, elf, module, MODULE_TEXT_OFFSET)
                              : read_pointer(file, elf, section,
                                             header_offset + offsetof(struct header, text_address));
    if (address)
        return address;
    /* Go's code comes first unless a C linker was used, and then the entry point is C's. */
    const Elf64_Shdr *text = elf64_getshdr(elf_file_section(elf, ".text"));
    struct function entry;
    table.text_address = text ? text->sh_addr : 0;
    bool fits = find_function(&table, file, elf64_getehdr(elf)->e_entry, &entry) &&
                strcmp(entry.name, "_rt0_" CPU_GO_NAME "_linux") == 0;
    return fits ? table.text_address : 0;
}

static bool read_header(const struct elf_file *file, const Elf64_Shdr *section, uint64_t offset,
                        struct header *header)
{
    return elf_file_read(file, section->sh_offset + offset, header, sizeof(*header)) &&
           (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) &&
           header->instruction_size == CPU_INSTRUCTION_UNIT_BYTES &&
           header->pointer_size == sizeof(uint64_t) && header->names_offset >= sizeof(*header) &&
           header->names_offset < header->values_offset &&
           header->values_offset < header->functions_offset &&
           header->functions_offset < section->sh_size - offset;
}

/* Sets `*offset` to that of the section's first header. */
static bool search_header(const struct elf_file *file, const Elf64_Shdr *section, uint64_t *offset,
                          struct header *header)
{
    uint64_t words[2048];
    uint64_t end = MIN(section->sh_size, MAX_SEARCHED_BYTES);
    for (uint64_t start = 0; start < end; start += sizeof(words)) {
        size_t size = MIN(sizeof(words), end - start);
        if (!elf_file_read(file, section->sh_offset + start, words, size))
            break;
        for (size_t i = 0; i < size / sizeof(words[0]); i++) {
            *offset = start + i * sizeof(words[0]);
            if (((uint32_t)words[i] == MAGIC_1_18 || (uint32_t)words[i] == MAGIC_1_20) &&
                read_header(file, section, *offset, header))
                return true;
        }
    }
    return false;
}

/* Up to Go 1.25, a C linker merges a position-independent program's table with other data. */
static const Elf64_Shdr *find_section(Elf *elf)
{
    Elf_Scn *section = elf_file_section(elf, ".gopclntab");
    if (!section)
        section = elf_file_section(elf, ".data.rel.ro.gopclntab");
    if (!section && elf_file_section(elf, ".go.buildinfo"))
        section = elf_file_section(elf, ".data.rel.ro");
    return elf64_getshdr(section);
}

struct go_table go_table_open(const struct elf_file *file, Elf *elf)
{
    const Elf64_Shdr *section = find_section(elf);
    struct header header;
    uint64_t offset = 0;
    if (!section || !search_header(file, section, &offset, &header))
        return (struct go_table){0};
    uint64_t file_offset = section->sh_offset + offset;
    struct go_table table = {
        .function_count = header.function_count,
        .flags_offset = header.magic == MAGIC_1_18 ? FLAGS_OFFSET_1_18 : FLAGS_OFFSET_1_20,
        .names_file_offset = file_offset + header.names_offset,
        .values_file_offset = file_offset + header.values_offset,
        .functions_file_offset = file_offset + header.functions_offset,
    };
    table.text_address = find_text(table, file, elf, section, offset);
    return table.text_address ? table : (struct go_table){0};
}

struct frame_rule go_table_rule(const struct go_table *table, const struct elf_file *file,
                                uint64_t file_address)
{
    struct function function;
    if (!find_function(table, file, file_address, &function))
        return (struct frame_rule){0};
    /* mcall puts a goroutine aside for good, and runs the scheduler on an empty stack. */
    if ((function.flags & FLAG_TOP_FRAME) || strcmp(function.name, "runtime.mcall") == 0)
        return (struct frame_rule){.kind = FRAME_RULE_ROOT};
    if (function.flags & FLAG_WRITES_SP)
        return (struct frame_rule){.kind = FRAME_RULE_STACK_SWITCH};

    /* A signal handler makes it look as if the interrupted instruction had called these. */
    bool is_injected = strcmp(function.name, "runtime.asyncPreempt") == 0 ||
                       strcmp(function.name, "runtime.sigpanic") == 0;
    struct frame_rule rule = known_code_go_rule(function.frame_size, is_injected);
    rule.flags = is_injected ? FRAME_RULE_CALLER_INTERRUPTED : 0;
    for (size_t i = FRAME_RULE_SAVED_FP; i < FRAME_RULE_SAVED_COUNT; i++)
        rule.saved[i].place = SAVED_LOST;
    return rule;
}

void go_table_name(const struct go_table *table, const struct elf_file *file, uint64_t file_address,
                   struct buffer *name)
{
    struct function function;
    if (find_function(table, file, file_address, &function))
        buffer_add_text(name, function.name);
}
