#include "symbolizer/elf/parser/call_frames.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/elf/parser/frame_expression.h"
#include "symbolizer/elf/parser/frame_screening.h"
#include "symbolizer/elf/parser/section_image.h"

#include <elfutils/libdw.h>
#include <stdlib.h>

struct call_frames {
    Elf *elf;
    /* Only for .debug_frame; it then owns `cfi`. */
    Dwarf *dwarf;
    Dwarf_CFI *cfi;
};

/* Bytes of a file, and the address that they load at. */
struct extent {
    uint64_t offset;
    uint64_t address;
    uint64_t size;
};

static bool copy_section(const struct elf_file *file, struct extent from, const char *name,
                         struct buffer *image)
{
    uint8_t last = 0;
    return from.size > 0 && from.size <= ELF_SECTION_MAX_BYTES &&
           elf_file_read(file, from.offset + from.size - 1, &last, 1) &&
           elf_file_read(file, from.offset, section_image_add(image, name, from.address, from.size),
                         from.size);
}

static struct extent find_index(Elf *elf)
{
    size_t count = 0;
    const Elf64_Phdr *segments = elf_file_segments(elf, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            return (struct extent){segments[i].p_offset, segments[i].p_vaddr, segments[i].p_filesz};
    }
    return (struct extent){0};
}

/* Without section headers, the index tells where .eh_frame starts, and its segment bounds it. */
static struct extent find_eh_frame(const struct elf_file *file, Elf *elf, struct extent index)
{
    const Elf64_Shdr *section = elf64_getshdr(elf_file_section(elf, ".eh_frame"));
    if (section)
        return (struct extent){section->sh_offset, section->sh_addr, section->sh_size};

    enum { RELATIVE_INT32 = 0x1b };
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        int32_t pointer;
    } start;
    if (!index.size || !elf_file_read(file, index.offset, &start, sizeof(start)) ||
        start.pointer_encoding != RELATIVE_INT32)
        return (struct extent){0};
    uint64_t address = index.address + sizeof(uint32_t) + (uint64_t)start.pointer;
    size_t count = 0;
    const Elf64_Phdr *segments = elf_file_segments(elf, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t into = address - segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && into < segments[i].p_filesz)
            return (struct extent){segments[i].p_offset + into, address,
                                   segments[i].p_filesz - into};
    }
    return (struct extent){0};
}

static bool passes_screening(const struct buffer *image)
{
    Elf *elf = elf_memory((char *)image->items, image->count);
    bool passes = frame_screening_passes(elf);
    elf_end(elf);
    return passes;
}

void call_frames_extract_eh_frame(const struct elf_file *file, Elf *elf, struct buffer *image)
{
    struct extent index = find_index(elf);
    struct extent frames = find_eh_frame(file, elf, index);
    /* libdw takes notice of the index only if it comes first. */
    if (copy_section(file, index, ".eh_frame_hdr", image) &&
        copy_section(file, frames, ".eh_frame", image) && passes_screening(image))
        return;
    /* libdw can do without the index, at the price of reading all entries. */
    buffer_free(image);
    if (!copy_section(file, frames, ".eh_frame", image) || !passes_screening(image))
        buffer_free(image);
}

void call_frames_extract_debug_frame(const struct elf_file *file, Elf *elf, struct buffer *image)
{
    if (section_image_copy_dwarf(image, file, elf, ".debug_frame", ELF_SECTION_MAX_BYTES) &&
        !passes_screening(image))
        buffer_free(image);
}

struct call_frames *call_frames_open(const uint8_t *image, size_t size)
{
    struct call_frames *frames = memory_zeroed(1, sizeof(*frames));
    frames->elf = elf_memory((char *)image, size);
    if (elf_file_section(frames->elf, ".eh_frame")) {
        frames->cfi = dwarf_getcfi_elf(frames->elf);
    } else if (frames->elf) {
        frames->dwarf = dwarf_begin_elf(frames->elf, DWARF_C_READ, NULL);
        frames->cfi = dwarf_getcfi(frames->dwarf);
    }
    if (frames->cfi)
        return frames;
    call_frames_free(frames);
    return NULL;
}

void call_frames_free(struct call_frames *frames)
{
    if (!frames)
        return;
    if (frames->dwarf)
        dwarf_end(frames->dwarf);
    else
        dwarf_cfi_end(frames->cfi);
    elf_end(frames->elf);
    free(frames);
}

static bool reduce_cfa(Dwarf_Frame *frame, uint64_t address, struct frame_rule *rule)
{
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    struct frame_term cfa;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 ||
        !frame_expression_reduce(operations, count, address, &cfa) || cfa.base >= REGISTER_PC ||
        cfa.offset != (int32_t)cfa.offset || cfa.addend != (int8_t)cfa.addend)
        return false;
    rule->kind = cfa.loaded ? FRAME_RULE_INDIRECT : FRAME_RULE_OFFSET;
    rule->cfa_register = cfa.base;
    rule->cfa_offset = (int32_t)cfa.offset;
    rule->cfa_addend = (int8_t)cfa.addend;
    return true;
}

static struct saved_register reduce_register(const Dwarf_Op *operations, size_t count,
                                             uint64_t address)
{
    struct frame_term term;
    if (!frame_expression_reduce(operations, count, address, &term) || term.loaded ||
        term.offset != (int16_t)term.offset)
        return (struct saved_register){.place = SAVED_LOST};
    if (term.is_value && term.base < REGISTER_PC && term.offset == 0)
        return (struct saved_register){.place = SAVED_IN_REGISTER, .base = term.base};
    if (!term.is_value && term.base == FRAME_TERM_CFA)
        return (struct saved_register){.place = SAVED_AT_CFA, .offset = (int16_t)term.offset};
    if (!term.is_value && term.base < REGISTER_PC)
        return (struct saved_register){SAVED_AT_REGISTER, term.base, (int16_t)term.offset};
    return (struct saved_register){.place = SAVED_LOST};
}

static struct frame_rule reduce(Dwarf_Frame *frame, uint64_t address)
{
    const struct frame_rule unsupported = {.kind = FRAME_RULE_UNSUPPORTED};
    struct frame_rule rule = {0};
    if (dwarf_frame_info(frame, NULL, NULL, NULL) != REGISTER_RETURN_ADDRESS)
        return unsupported;
    for (size_t i = 0; i < FRAME_RULE_SAVED_COUNT; i++) {
        int column = i == FRAME_RULE_SAVED_PC ? REGISTER_RETURN_ADDRESS : frame_rule_registers[i];
        Dwarf_Op room[3];
        Dwarf_Op *operations = NULL;
        size_t count = 0;
        if (dwarf_frame_register(frame, column, room, &operations, &count) != 0)
            return unsupported;
        if (count > 0)
            rule.saved[i] = reduce_register(operations, count, address);
        if (count > 0 || i != FRAME_RULE_SAVED_PC)
            continue;
        /* No operations mean "undefined" if they point at `room`, else "unchanged". libdw also says
         * "undefined" of some registers that are merely not mentioned, so only the pc may be. */
        if (operations)
            return (struct frame_rule){.kind = FRAME_RULE_ROOT};
        if (!CPU_HAS_LINK_REGISTER)
            return unsupported;
        rule.saved[i] = (struct saved_register){SAVED_IN_REGISTER, REGISTER_RETURN_ADDRESS, 0};
    }
    return reduce_cfa(frame, address, &rule) ? rule : unsupported;
}

struct frame_rule call_frames_rule(struct call_frames *frames, uint64_t file_address)
{
    Dwarf_Frame *frame = NULL;
    if (!frames || dwarf_cfi_addrframe(frames->cfi, file_address, &frame) != 0)
        return (struct frame_rule){0};
    struct frame_rule rule = reduce(frame, file_address);
    free(frame);
    return rule;
}
