#include "symbolizer/elf/parser/frame_screening.h"

#include "symbolizer/arch/cpu.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/parser/elf_file.h"

#include <dwarf.h>
#include <stdlib.h>

enum { MAX_REGISTER = 255, MAX_REMEMBERED = 64, MAX_EXPRESSION_BYTES = 255 };

/* The operands of each instruction: r a register, n a number, e an expression, and a digit that
 * many bytes. Those that are not listed are refused. */
static const char *const operands[DW_CFA_advance_loc] = {
    [DW_CFA_nop] = "",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "e",
    [DW_CFA_expression] = "re",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "re",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

static bool screen_operand(struct cursor *program, char kind)
{
    if (kind >= '1' && kind <= '4')
        return cursor_bytes(program, (uint64_t)kind - '0');
    uint64_t number = cursor_varint(program);
    if (kind == 'e')
        return number <= MAX_EXPRESSION_BYTES && cursor_bytes(program, number);
    return kind == 'n' || number <= MAX_REGISTER;
}

static bool screen_program(struct cursor program)
{
    int remembered = 0;
    while (cursor_left(&program) > 0) {
        uint8_t opcode = cursor_u8(&program);
        const char *kinds = (opcode & 0xc0) == DW_CFA_offset ? "n" : "";
        if (opcode < ARRAY_COUNT(operands))
            kinds = operands[opcode];
        if (!kinds && strchr(CPU_CFA_OPCODES, opcode))
            kinds = "";
        remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        if (!kinds || remembered > MAX_REMEMBERED)
            return false;
        for (; *kinds; kinds++) {
            if (!screen_operand(&program, *kinds))
                return false;
        }
    }
    return !program.failed;
}

/* 0 for the encodings that 64-bit toolchains don't use. */
static uint8_t encoded_size(uint8_t encoding)
{
    uint8_t form = encoding & 7;
    if ((encoding & 0x70) != DW_EH_PE_absptr && (encoding & 0x70) != DW_EH_PE_pcrel)
        return 0;
    return form == DW_EH_PE_udata4 ? 4 : form == DW_EH_PE_udata8 || form == DW_EH_PE_absptr ? 8 : 0;
}

bool frame_screening_read_cie(const Dwarf_CIE *cie, struct fde_form *form)
{
    *form = (struct fde_form){DW_EH_PE_absptr, sizeof(uint64_t), cie->augmentation[0] == 'z'};
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + form->has_augmentation; *letter; letter++) {
        if (!form->has_augmentation || !strchr("RPL" CPU_CIE_FLAGS, *letter))
            return false;
        uint8_t encoding = strchr(CPU_CIE_FLAGS, *letter) ? DW_EH_PE_omit : cursor_u8(&data);
        uint8_t size = encoded_size(encoding);
        if (*letter == 'R')
            *form = (struct fde_form){encoding, size, true};
        if (*letter == 'P' && (!size || !cursor_bytes(&data, size)))
            return false;
    }
    size_t size = (size_t)(cie->initial_instructions_end - cie->initial_instructions);
    return !data.failed && form->address_size && cie->return_address_register <= MAX_REGISTER &&
           cie->initial_instructions <= cie->initial_instructions_end &&
           screen_program(cursor_over(cie->initial_instructions, size));
}

static bool screen_fde(const Dwarf_FDE *fde, const struct fde_form *form)
{
    if (!form || fde->start > fde->end)
        return false;
    struct cursor bytes = cursor_over(fde->start, (size_t)(fde->end - fde->start));
    cursor_bytes(&bytes, 2 * (uint64_t)form->address_size);
    if (form->has_augmentation)
        cursor_bytes(&bytes, cursor_varint(&bytes));
    return screen_program(bytes);
}

/* Sets the bit of each FDE's offset in `starts`. `*ends_cleanly` is whether libdw, reading in
 * order, would stop where this does. */
static bool screen_entries(Elf *image, Elf_Data *frames, bool is_eh_frame, uint8_t *starts,
                           bool *ends_cleanly)
{
    const unsigned char *identity = elf64_getehdr(image)->e_ident;
    struct hash_map forms = HASH_MAP_OF(Dwarf_Off, struct fde_form);
    bool passes = true;
    for (Dwarf_Off offset = 0, next = 0; passes && offset < frames->d_size; offset = next) {
        Dwarf_CFI_Entry entry;
        int result = dwarf_next_cfi(identity, frames, is_eh_frame, offset, &next, &entry);
        *ends_cleanly = result >= 0;
        if (result != 0 || next <= offset)
            break;
        if (dwarf_cfi_cie_p(&entry)) {
            passes = frame_screening_read_cie(&entry.cie, hash_map_put(&forms, &offset, NULL));
        } else {
            passes = screen_fde(&entry.fde, hash_map_find(&forms, &entry.fde.CIE_pointer));
            starts[offset / 8] |= 1 << offset % 8;
        }
    }
    hash_map_free(&forms);
    return passes;
}

/* The index must lead only to entries that were screened. */
static bool screen_index(Elf_Scn *index_section, Elf_Scn *frames_section, const uint8_t *starts)
{
    static const uint8_t usual_head[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                         DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const Elf_Data *data = elf_getdata(index_section, NULL);
    const Elf64_Shdr *frames = elf64_getshdr(frames_section);
    uint64_t distance = elf64_getshdr(index_section)->sh_addr - frames->sh_addr;
    struct cursor index = cursor_over(data->d_buf, data->d_size);
    const uint8_t *head = cursor_bytes(&index, sizeof(usual_head));
    uint64_t frames_pointer = (uint64_t)(int32_t)cursor_little_endian(&index, sizeof(int32_t));
    if (!head || memcmp(head, usual_head, sizeof(usual_head)) != 0 ||
        distance + sizeof(usual_head) + frames_pointer != 0)
        return false;
    uint64_t count = cursor_little_endian(&index, sizeof(uint32_t));
    for (uint64_t i = 0; i < count; i++) {
        cursor_bytes(&index, sizeof(int32_t));
        uint64_t offset =
            distance + (uint64_t)(int32_t)cursor_little_endian(&index, sizeof(int32_t));
        if (index.failed || offset >= frames->sh_size || !(starts[offset / 8] >> offset % 8 & 1))
            return false;
    }
    return count > 0;
}

bool frame_screening_passes(Elf *image)
{
    Elf_Scn *eh_frame = elf_file_section(image, ".eh_frame");
    Elf_Scn *index = elf_file_section(image, ".eh_frame_hdr");
    Elf_Data *frames =
        elf_getdata(eh_frame ? eh_frame : elf_file_section(image, ".debug_frame"), NULL);
    if (!frames)
        return false;
    uint8_t *starts = memory_zeroed(frames->d_size / 8 + 1, 1);
    bool ends_cleanly = false;
    bool passes = screen_entries(image, frames, eh_frame != NULL, starts, &ends_cleanly) &&
                  (index ? screen_index(index, eh_frame, starts) : ends_cleanly);
    free(starts);
    return passes;
}
