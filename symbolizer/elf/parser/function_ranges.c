#include "symbolizer/elf/parser/function_ranges.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/elf/parser/frame_screening.h"

#include <dwarf.h>
#include <sys/param.h>

/* About 32 MB of code. */
enum { MAX_INSTRUCTIONS = 8 << 20 };

struct range {
    uint64_t start;
    uint64_t end;
};

static int compare_starts(const void *left, const void *right)
{
    uint64_t one = ((const struct range *)left)->start;
    uint64_t other = ((const struct range *)right)->start;
    return (one > other) - (one < other);
}

static const struct range *find_range(const struct shared_table *table, uint64_t address)
{
    const struct range *ranges = table ? (const void *)table->bytes : NULL;
    size_t low = 0;
    for (size_t high = table ? table->size / sizeof(*ranges) : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < ranges[low - 1].end ? &ranges[low - 1] : NULL;
}

bool function_ranges_find(const struct shared_table *ranges, uint64_t file_address, uint64_t *start)
{
    const struct range *range = find_range(ranges, file_address);
    if (range)
        *start = range->start;
    return range != NULL;
}

static void sort_ranges(struct buffer *ranges)
{
    if (ranges->count)
        qsort(ranges->items, ranges->count / sizeof(struct range), sizeof(struct range),
              compare_starts);
}

/* `address` is where the FDE's first field is loaded. */
static struct range read_range(const Dwarf_FDE *fde, const struct fde_form *form, uint64_t address)
{
    struct cursor fields = cursor_over(fde->start, (size_t)(fde->end - fde->start));
    uint64_t start = cursor_little_endian(&fields, form->address_size);
    if (form->address_size == sizeof(int32_t) && (form->address_encoding & DW_EH_PE_signed))
        start = (uint64_t)(int32_t)start;
    if (form->address_encoding & DW_EH_PE_pcrel)
        start += address;
    return (struct range){start, start + cursor_little_endian(&fields, form->address_size)};
}

void function_ranges_from_eh_frame(const struct shared_table *eh_frame, struct buffer *ranges)
{
    Elf *image = eh_frame ? elf_memory((char *)eh_frame->bytes, eh_frame->size) : NULL;
    Elf_Scn *section = elf_file_section(image, ".eh_frame");
    Elf_Data *frames = elf_getdata(section, NULL);
    struct hash_map forms = HASH_MAP_OF(Dwarf_Off, struct fde_form);
    for (Dwarf_Off offset = 0, next = 0; frames && offset < frames->d_size; offset = next) {
        Dwarf_CFI_Entry entry;
        if (dwarf_next_cfi(elf64_getehdr(image)->e_ident, frames, true, offset, &next, &entry) ||
            next <= offset)
            break;
        if (dwarf_cfi_cie_p(&entry)) {
            frame_screening_read_cie(&entry.cie, hash_map_put(&forms, &offset, NULL));
            continue;
        }
        /* Screening has seen to it that the CIE came first. */
        struct range range =
            read_range(&entry.fde, hash_map_find(&forms, &entry.fde.CIE_pointer),
                       elf64_getshdr(section)->sh_addr +
                           (uint64_t)(entry.fde.start - (const uint8_t *)frames->d_buf));
        if (range.start < range.end)
            buffer_add(ranges, &range, sizeof(range));
    }
    hash_map_free(&forms);
    elf_end(image);
    sort_ranges(ranges);
}

/* Goes once through the code that no FDE describes. */
struct sweep {
    struct code_reader *code;
    const struct shared_table *described;
    size_t segment;
    uint64_t next_address;
    size_t count;

    uint64_t address;
    struct instruction instruction;
    /* Of a direct call, jump or branch; else the instruction's end. */
    uint64_t target;
};

static bool sweep_next(struct sweep *sweep)
{
    static const char zeros[CPU_INSTRUCTION_UNIT_BYTES];
    while (sweep->segment < sweep->code->segment_count && sweep->count++ < MAX_INSTRUCTIONS) {
        const Elf64_Phdr *segment = &sweep->code->segments[sweep->segment];
        uint64_t address = MAX(sweep->next_address, segment->p_vaddr);
        const struct range *described = find_range(sweep->described, address);
        if (!(segment->p_flags & PF_X) || address - segment->p_vaddr >= segment->p_filesz ||
            (!described && !code_reader_has(sweep->code, address))) {
            sweep->segment++;
        } else if (described) {
            sweep->next_address = described->end;
        } else {
            struct instruction *next = &sweep->instruction;
            /* Linkers fill the gaps between sections with zeros. */
            if (code_reader_matches(sweep->code, address, zeros, sizeof(zeros)))
                *next = (struct instruction){.length = CPU_INSTRUCTION_UNIT_BYTES,
                                             .effect = EFFECT_PADDING};
            else if (!code_reader_decode(sweep->code, address, next))
                *next = (struct instruction){.length = CPU_INSTRUCTION_UNIT_BYTES,
                                             .effect = EFFECT_STOP};
            bool has_target = next->effect >= EFFECT_CALL && next->effect <= EFFECT_BRANCH;
            sweep->address = address;
            sweep->next_address = address + next->length;
            sweep->target = sweep->next_address + (has_target ? (uint64_t)next->amount : 0);
            return true;
        }
    }
    return false;
}

/* The targets of direct calls, in order, as ranges that have only a start. */
static void list_callees(struct sweep sweep, struct buffer *callees)
{
    while (sweep_next(&sweep)) {
        if (sweep.instruction.effect == EFFECT_CALL && sweep.target != sweep.next_address)
            buffer_add(callees, &(struct range){.start = sweep.target}, sizeof(struct range));
    }
    buffer_add(callees, &(struct range){.start = UINT64_MAX}, sizeof(struct range));
    sort_ranges(callees);
}

/* A function starts where a call leads, and behind an end that no earlier branch of the function
 * passes: a return, a jump, a trap, or a call that padding follows. */
void function_ranges_from_code(struct code_reader *code, const struct shared_table *described,
                               struct buffer *ranges)
{
    struct sweep sweep = {.code = code, .described = described};
    struct buffer callees = {0};
    list_callees(sweep, &callees);
    const struct range *callee = (const void *)callees.items;
    struct range *current = NULL;
    uint64_t furthest_target = 0;
    bool has_ended = true, follows_call = false;
    while (sweep_next(&sweep) && sweep.address < sweep.next_address) {
        unsigned effect = sweep.instruction.effect;
        bool is_called = false;
        for (; callee->start <= sweep.address; callee++)
            is_called = callee->start == sweep.address;
        bool follows_on = current && current->end == sweep.address;
        if (effect == EFFECT_PADDING && !is_called) {
            has_ended |= follows_call;
            if (follows_on)
                current->end = sweep.next_address;
            continue;
        }
        if (!follows_on || is_called || (has_ended && sweep.address > furthest_target)) {
            current = (struct range *)buffer_extend(ranges, sizeof(*current));
            current->start = furthest_target = sweep.address;
            has_ended = false;
        }
        current->end = sweep.next_address;
        /* A jump to the next callee or beyond it is a tail call. */
        if ((effect == EFFECT_JUMP || effect == EFFECT_BRANCH) && sweep.target < callee->start)
            furthest_target = MAX(furthest_target, sweep.target);
        /* Compilers put a call that never returns, as of __stack_chk_fail, behind the return. */
        follows_call = effect == EFFECT_CALL;
        if (!follows_call)
            has_ended = effect == EFFECT_RETURN || effect == EFFECT_JUMP || effect == EFFECT_STOP;
    }
    buffer_free(&callees);
}
