/* A module's life, its file and its segments. */
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/elf/module_private.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

int elf_module_ask(struct elf_module *module, struct parser_question *question, int fd,
                   int debug_fd, struct parser_answer *answer)
{
    uint64_t retry_ns;
    int result = parser_pool_ask(module->parsers, &module->subject, question, fd, debug_fd, answer,
                                 &retry_ns);
    if (result)
        module->retry_ns = retry_ns;
    return result;
}

static int ask_for_headers(struct elf_module *module, struct parser_answer *answer)
{
    struct parser_question question = {.kind = QUESTION_HEADERS};
    return elf_module_ask(module, &question, module->file.fd, -1, answer);
}

struct elf_module *elf_module_new(struct parser_pool *parsers, struct held_file file,
                                  const char *path, struct file_identity identity,
                                  const void *image)
{
    struct elf_module *module = memory_zeroed(1, sizeof(*module));
    *module = (struct elf_module){
        .parsers = parsers,
        .file = file,
        .root_fd = -1,
        .image = image ? memory_copy(image, identity.size) : NULL,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .subject = {.identity = identity, .path = memory_copy_text(path), .is_vdso = image != NULL},
        .intact_identity = identity,
        .debug_file = HELD_FILE_NONE,
        .texts = string_table_new(),
        .rules = HASH_MAP_OF(uint64_t, struct frame_rule),
        .names = HASH_MAP_OF(uint64_t, struct kept_answer),
        .lines = HASH_MAP_OF(uint64_t, struct kept_answer),
        .inlined_calls = HASH_MAP_OF(uint64_t, struct kept_answer),
        .called_names = HASH_MAP_OF(uint64_t, struct kept_answer),
        .call_sites = HASH_MAP_OF(uint64_t, struct kept_answer),
        .symbols = HASH_MAP_OF(uint32_t, struct kept_answer),
        .functions = HASH_MAP_OF(uint32_t, struct elf_functions)};
    struct parser_answer answer;
    int result = ask_for_headers(module, &answer);
    if (result || !answer.found) {
        elf_module_free(module);
        errno = !result ? ENOEXEC : file_is_shortage(result) ? -result : EAGAIN;
        return NULL;
    }
    module->build_id = answer.headers.build_id;
    for (size_t i = 0; i < module->build_id.size; i++)
        snprintf(module->build_id_digits + 2 * i, 3, "%02x", module->build_id.bytes[i]);
    module->has_symbols = answer.headers.has_symbols;
    module->has_lines = answer.headers.has_lines;
    module->debug_link = memory_copy_text(answer.headers.debug_link);
    for (size_t i = 0; i < answer.headers.segment_count; i++)
        vector_push(&module->segments, answer.headers.segments[i]);
    return module;
}

void elf_module_forget(struct elf_module *module)
{
    parser_pool_forget(module->parsers, &module->subject);
    hash_map_free(&module->rules);
    hash_map_free(&module->names);
    hash_map_free(&module->lines);
    hash_map_free(&module->inlined_calls);
    hash_map_free(&module->called_names);
    hash_map_free(&module->call_sites);
    hash_map_free(&module->symbols);
    hash_map_free(&module->functions);
}

void elf_module_free(struct elf_module *module)
{
    elf_module_forget(module);
    string_table_free(module->texts);
    vector_free(&module->segments);
    held_file_close(&module->debug_file);
    held_file_close(&module->file);
    free(module->debug_link);
    free(module->subject.path);
    free(module->image);
    free(module);
}

int elf_module_file(struct elf_module *module)
{
    struct file_identity now = {0};
    if (module->image || (file_identity_read(module->file.status_fd, &now) &&
                          memcmp(&now, &module->intact_identity, sizeof(now)) == 0))
        return module->file.fd;
    /* It may only have been touched. */
    struct parser_answer answer;
    if (!module->build_id.size || ask_for_headers(module, &answer) ||
        memcmp(&answer.headers.build_id, &module->build_id, sizeof(module->build_id)) != 0)
        return -1;
    module->intact_identity = now;
    return module->file.fd;
}

int elf_module_shortage(const struct elf_module *module)
{
    return module ? module->shortage : 0;
}

uint64_t elf_module_retry_ns(const struct elf_module *module)
{
    return module ? module->retry_ns : 0;
}

uint64_t elf_module_debug_news_ns(const struct elf_module *module)
{
    const debug_news_ns *news = module ? module->debug_news : NULL;
    return news ? *news : DEBUG_NEWS_NEVER;
}

const char *elf_module_build_id(const struct elf_module *module)
{
    return module->build_id_digits;
}

const Elf64_Phdr *elf_module_segments(const struct elf_module *module, size_t *count)
{
    *count = module->segments.count;
    return module->segments.items;
}

bool elf_module_address_of_offset(const struct elf_module *module, uint64_t file_offset,
                                  uint64_t *file_address)
{
    for (size_t i = 0; i < module->segments.count; i++) {
        const Elf64_Phdr *segment = &module->segments.items[i];
        uint64_t padding = segment->p_offset % (uint64_t)getpagesize();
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
