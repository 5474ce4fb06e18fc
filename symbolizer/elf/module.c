/* A module's life, its files and its segments. */
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/elf/debug_file.h"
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
                                  .go = go_table_open(&file, elf),
                                  .debug_file = ELF_FILE_NONE,
                                  .build_id = elf_file_build_id(elf),
                                  .entry_point = elf64_getehdr(elf)->e_entry,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .rules = HASH_MAP_OF(uint64_t, struct frame_rule),
                                  .demangled = HASH_MAP_OF(const char *, const char *)};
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
    hash_map_free(&module->demangled);
    string_table_free(module->texts);
    vector_free(&module->segments);
    source_lines_free(module->lines);
    elf_file_close(&module->debug_file);
    elf_file_close(&module->file);
    free(module->path);
    free(module);
}

static bool has_identity(int fd, const struct file_identity *identity)
{
    struct file_identity now;
    return file_identity_read(fd, &now) && memcmp(&now, identity, sizeof(now)) == 0;
}

bool elf_module_is_intact(const struct elf_module *module)
{
    if (module->file.image || has_identity(module->file.fd, &module->identity))
        return true;
    /* It may only have been touched. */
    Elf *elf = elf_file_begin(&module->file);
    struct elf_build_id id = elf_file_build_id(elf);
    elf_end(elf);
    return id.size && memcmp(&id, &module->build_id, sizeof(id)) == 0;
}

Elf *elf_module_begin(const struct elf_module *module)
{
    return elf_module_is_intact(module) ? elf_file_begin(&module->file) : NULL;
}

Elf *elf_module_begin_debug(struct elf_module *module)
{
    if (!module->debug_file_sought) {
        module->debug_file_sought = true;
        Elf *elf = elf_module_begin(module);
        module->debug_file = debug_file_find(&module->file, elf, module->path, module->root_fd);
        elf_end(elf);
        file_identity_read(module->debug_file.fd, &module->debug_identity);
    }
    return has_identity(module->debug_file.fd, &module->debug_identity)
               ? elf_file_begin(&module->debug_file)
               : NULL;
}

struct code_reader elf_module_code(const struct elf_module *module)
{
    return (struct code_reader){.file = &module->file,
                                .segments = module->segments.items,
                                .segment_count = module->segments.count};
}

void elf_module_keep_table(struct elf_module *module, struct lazy_table *table,
                           struct buffer *bytes)
{
    *table = (struct lazy_table){true, shared_table_get(module->shared, &module->build_id, bytes)};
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
