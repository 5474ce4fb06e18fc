#include "collector/process/moved_code.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    /* Segments may be aligned for huge pages. */
    LONGEST_GAP_BYTES = 2 << 20,
    COMPARED_PLACES = 8,
    COMPARED_BYTES = 256,
};

static bool is_unexplained(const struct file_mapping *mapping, const struct address_space *space)
{
    const struct mapping *known =
        mapping->is_executable ? address_space_find(space, mapping->start) : NULL;
    return known && !known->module;
}

/* Goes through the mappings upwards or downwards, and pairs each suspect with the last file. */
static void pair_with_files(const file_mappings *listed, const struct address_space *space,
                            bool upwards, moved_code_suspects *suspects)
{
    const struct file_mapping *file = NULL;
    for (size_t i = 0; i < listed->count; i++) {
        const struct file_mapping *next = &listed->items[upwards ? i : listed->count - 1 - i];
        if (!is_unexplained(next, space))
            file = next->inode && next->is_readable && !next->is_shared ? next : file;
        else if (file &&
                 (upwards ? next->start - file->end : file->start - next->end) <= LONGEST_GAP_BYTES)
            vector_push(suspects, (struct moved_code_suspect){next, file});
    }
}

void moved_code_list_suspects(const file_mappings *listed, const struct address_space *space,
                              moved_code_suspects *suspects)
{
    pair_with_files(listed, space, true, suspects);
    pair_with_files(listed, space, false, suspects);
}

static uint64_t page_start(uint64_t address)
{
    return address - address % (uint64_t)getpagesize();
}

/* Takes the neighbour for a part of the segment `beside`, and looks where that puts `code`. */
static bool place_in_segment(struct moved_code_suspect suspect, const Elf64_Phdr *code,
                             const Elf64_Phdr *beside, struct file_mapping *original)
{
    const struct file_mapping *neighbour = suspect.neighbour;
    if (neighbour->file_offset < page_start(beside->p_offset) ||
        neighbour->file_offset >= beside->p_offset + beside->p_filesz)
        return false;
    uint64_t load_bias =
        neighbour->start - (beside->p_vaddr - beside->p_offset + neighbour->file_offset);
    uint64_t start = load_bias + page_start(code->p_vaddr);
    uint64_t end =
        load_bias + page_start(code->p_vaddr + code->p_filesz + (uint64_t)getpagesize() - 1);
    *original = *neighbour;
    original->start = MAX(start, suspect.code->start);
    original->end = MIN(end, suspect.code->end);
    original->file_offset = page_start(code->p_offset) + (original->start - start);
    return original->start < original->end;
}

bool moved_code_place(struct moved_code_suspect suspect, const struct elf_module *module,
                      struct file_mapping *original)
{
    size_t count = 0;
    const Elf64_Phdr *segments = elf_module_segments(module, &count);
    const struct file_mapping *neighbour = suspect.neighbour;
    for (size_t i = 0; i < count; i++) {
        if (!(segments[i].p_flags & PF_X))
            continue;
        if (neighbour->is_executable &&
            place_in_segment(suspect, &segments[i], &segments[i], original))
            return true;
        /* Segments can share a page of the file, so the offset alone does not tell which it is. */
        size_t beside = neighbour->start < suspect.code->start ? i - 1 : i + 1;
        if (beside < count && (bool)(segments[beside].p_flags & PF_X) == neighbour->is_executable &&
            place_in_segment(suspect, &segments[i], &segments[beside], original))
            return true;
    }
    return false;
}

bool moved_code_differs(const struct file_mapping *original, int fd, struct memory_reader memory)
{
    size_t filled = 0, equal = 0;
    for (size_t place = 0; place < COMPARED_PLACES; place++) {
        uint64_t offset = (original->end - original->start) / COMPARED_PLACES * place;
        uint8_t in_file[COMPARED_BYTES], in_memory[COMPARED_BYTES];
        if (memory.read(memory.context, original->start + offset, in_memory, sizeof(in_memory)))
            continue;
        ssize_t got = pread(fd, in_file, sizeof(in_file), (off_t)(original->file_offset + offset));
        for (ssize_t i = 0; i < got; i++) {
            filled += in_memory[i] != 0;
            equal += in_memory[i] != 0 && in_memory[i] == in_file[i];
        }
    }
    return equal < filled * 9 / 10;
}
