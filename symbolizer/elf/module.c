#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/elf/demangle.h"
#include "symbolizer/elf/elf_symbols.h"
#include "symbolizer/elf/module_private.h"

#include <string.h>
#include <sys/stat.h>

enum { PAGE_BYTES = 4096 };

bool file_identity_read(int fd, struct file_identity *identity)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *identity = (struct file_identity){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                       (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND +
                                           (uint64_t)status.st_mtim.tv_nsec};
    return true;
}

struct elf_module *elf_module_new(struct elf_file file, struct shared_tables *shared)
{
    Elf *elf = elf_file_begin(&file);
    if (!elf) {
        elf_file_close(&file);
        return NULL;
    }
    struct elf_module *module = memory_zeroed(1, sizeof(*module));
    *module = (struct elf_module){.shared = shared,
                                  .file = file,
                                  .root_fd = -1,
                                  .build_id = elf_file_build_id(elf),
                                  .entry_point = elf64_getehdr(elf)->e_entry,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .rules = HASH_MAP_OF(uint64_t, struct frame_rule)};
    size_t count = 0;
    const Elf64_Phdr *segments = elf_file_segments(elf, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD)
            vector_push(&module->segments, segments[i]);
    }
    elf_end(elf);
    return module;
}

void elf_module_free(struct elf_module *module)
{
    shared_table_release(module->shared, module->symbols.table);
    shared_table_release(module->shared, module->eh_frame.table);
    shared_table_release(module->shared, module->debug_frame.table);
    hash_map_free(&module->rules);
    if (module->texts)
        string_table_free(module->texts);
    vector_free(&module->segments);
    elf_file_close(&module->file);
    free(module->path);
    free(module);
}

Elf *elf_module_begin(const struct elf_module *module)
{
    Elf *elf = elf_file_begin(&module->file);
    struct file_identity now;
    if (module->file.image || (file_identity_read(module->file.fd, &now) &&
                               memcmp(&now, &module->identity, sizeof(now)) == 0))
        return elf;
    /* It may only have been touched. */
    struct elf_build_id id = elf_file_build_id(elf);
    if (id.size && memcmp(&id, &module->build_id, sizeof(id)) == 0)
        return elf;
    elf_end(elf);
    return NULL;
}

bool elf_module_address_of_offset(const struct elf_module *module, uint64_t file_offset,
                                  uint64_t *file_address)
{
    for (size_t i = 0; i < module->segments.count; i++) {
        const Elf64_Phdr *segment = &module->segments.items[i];
        uint64_t padding = segment->p_offset % PAGE_BYTES;
        if ((segment->p_flags & PF_X) &&
            file_offset - (segment->p_offset - padding) < segment->p_filesz + padding) {
            *file_address = segment->p_vaddr + (file_offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

bool elf_module_offset_of_address(const struct elf_module *module, uint64_t file_address,
                                  uint64_t *file_offset)
{
    for (size_t i = 0; i < module->segments.count; i++) {
        const Elf64_Phdr *segment = &module->segments.items[i];
        if (file_address - segment->p_vaddr < segment->p_filesz) {
            *file_offset = segment->p_offset + (file_address - segment->p_vaddr);
            return true;
        }
    }
    return false;
}

bool elf_module_find_symbol(struct elf_module *module, const char *name, uint64_t *file_address)
{
    Elf *elf = elf_module_begin(module);
    struct elf_symbols symbols = elf_symbols_read(&module->file, elf, SHT_DYNSYM);
    bool found = elf_symbols_find(&symbols, name, file_address);
    if (!found) {
        symbols = elf_symbols_read(&module->file, elf, SHT_SYMTAB);
        found = elf_symbols_find(&symbols, name, file_address);
    }
    elf_end(elf);
    return found;
}

struct elf_location elf_module_locate(struct elf_module *module, uint64_t file_address,
                                      bool want_line)
{
    (void)want_line;
    struct elf_location location = {0};
    struct buffer bytes = {0};
    pthread_mutex_lock(&module->lock);
    if (!module->symbols.loaded) {
        struct symbol_table_builder builder = {0};
        Elf *elf = elf_module_begin(module);
        elf_symbols_collect(&module->file, elf, &builder);
        elf_end(elf);
        symbol_table_finish(&builder, &bytes);
        module->symbols =
            (struct lazy_table){true, shared_table_get(module->shared, &module->build_id, &bytes)};
        module->texts = string_table_new();
    }
    const struct symbol *symbol = symbol_table_find(module->symbols.table->bytes, file_address);
    if (symbol) {
        demangle(symbol_table_name(module->symbols.table->bytes, symbol), &bytes);
        location.function =
            string_table_text(module->texts, string_table_add(module->texts, buffer_text(&bytes)));
    }
    pthread_mutex_unlock(&module->lock);
    buffer_free(&bytes);
    return location;
}

struct frame_rule elf_module_frame_rule(struct elf_module *module, uint64_t file_address)
{
    pthread_mutex_lock(&module->lock);
    if (!module->eh_frame.loaded) {
        struct buffer bytes = {0};
        Elf *elf = elf_module_begin(module);
        call_frames_extract_eh_frame(&module->file, elf, &bytes);
        elf_end(elf);
        module->eh_frame =
            (struct lazy_table){true, shared_table_get(module->shared, &module->build_id, &bytes)};
    }
    struct frame_rule rule = shared_table_rule(module->eh_frame.table, file_address);
    pthread_mutex_unlock(&module->lock);
    return rule;
}
