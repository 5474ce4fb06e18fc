#include "symbolizer/elf/parser/source_lines.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/elf/parser/section_image.h"

#include <elfutils/libdw.h>

enum {
    MAX_SECTION_BYTES = 48 << 20,
    MAX_UNIT_BYTES = 2 << 20,
    MAX_RANGES = 1 << 20,
    /* libdw starts afresh when it holds this many rows. */
    MAX_HELD_ROWS = 100000,
    MAX_OVERLAPPING = 8,
};

/* Addresses that one unit has rows for. */
struct range {
    uint64_t start;
    uint32_t size;
    uint32_t unit_offset;
};

struct rows {
    Dwarf_Lines *items;
    size_t count;
    Dwarf_Files *files;
};

struct source_lines {
    struct buffer image;
    Elf *elf;
    /* In order of their starts. */
    VECTOR(struct range) ranges;
    /* NULL while no rows are held. */
    Dwarf *dwarf;
    size_t held_rows;
    VECTOR(Dwarf_Lines *) held_units;
};

static void drop_rows(struct source_lines *lines)
{
    dwarf_end(lines->dwarf);
    lines->dwarf = NULL;
    lines->held_rows = 0;
    lines->held_units.count = 0;
}

/* In order of address. They hold until the next call. */
static struct rows read_unit(struct source_lines *lines, uint32_t unit_offset)
{
    if (lines->held_rows > MAX_HELD_ROWS && lines->held_units.count > 1)
        drop_rows(lines);
    if (!lines->dwarf)
        lines->dwarf = dwarf_begin_elf(lines->elf, DWARF_C_READ, NULL);
    struct rows rows = {0};
    Dwarf_Off next = 0;
    Dwarf_CU *unit = NULL;
    if (dwarf_next_lines(lines->dwarf, unit_offset, &next, &unit, &rows.files, NULL, &rows.items,
                         &rows.count) != 0)
        return (struct rows){0};
    for (size_t i = 0; i < lines->held_units.count; i++) {
        if (lines->held_units.items[i] == rows.items)
            return rows;
    }
    vector_push(&lines->held_units, rows.items);
    /* Even a unit without rows costs memory. */
    lines->held_rows += rows.count + MAX_HELD_ROWS / 256;
    return rows;
}

static uint64_t row_address(struct rows rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows.items, index), &address);
    return address;
}

static bool ends_sequence(struct rows rows, size_t index)
{
    bool ends = true;
    dwarf_lineendsequence(dwarf_onesrcline(rows.items, index), &ends);
    return ends;
}

/* libdw sorts the rows. One that covers no byte, at the very end of its sequence, then comes behind
 * the end marker and seems to reach to the unit's next sequence. It gets a range of its own, which
 * loses against any real one. */
static bool may_be_stray(struct rows rows, size_t first)
{
    return first > 0 && ends_sequence(rows, first - 1) &&
           row_address(rows, first - 1) == row_address(rows, first);
}

static void index_unit(struct source_lines *lines, uint32_t unit_offset)
{
    struct rows rows = read_unit(lines, unit_offset);
    for (size_t first = 0, i = 0; i < rows.count && lines->ranges.count < MAX_RANGES; i++) {
        uint64_t start = row_address(rows, first);
        uint64_t size = row_address(rows, i) - start;
        bool ends = ends_sequence(rows, i);
        if (!ends && (size == 0 || !may_be_stray(rows, first)))
            continue;
        /* Code that the linker discarded is left at address 0. */
        if (start > 0 && size > 0)
            vector_push(&lines->ranges, (struct range){start, size, unit_offset});
        first = i + ends;
    }
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *one = left;
    const struct range *other = right;
    return (one->start > other->start) - (one->start < other->start);
}

struct source_lines *source_lines_read(const struct elf_file *file, Elf *elf)
{
    struct buffer image = {0};
    if (!section_image_copy_dwarf(&image, file, elf, ".debug_line", MAX_SECTION_BYTES))
        return NULL;
    section_image_copy_dwarf(&image, file, elf, ".debug_line_str", MAX_SECTION_BYTES);
    struct source_lines *lines = memory_zeroed(1, sizeof(*lines));
    lines->image = image;
    lines->elf = elf_memory((char *)image.items, image.count);

    const Elf_Data *data = elf_getdata(elf_file_section(lines->elf, ".debug_line"), NULL);
    struct cursor units = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
    while (cursor_left(&units) > 0) {
        size_t unit_offset = units.offset;
        uint64_t size = cursor_little_endian(&units, sizeof(uint32_t));
        if (size == UINT32_MAX)
            size = cursor_little_endian(&units, sizeof(uint64_t));
        if (cursor_bytes(&units, size) && size > 0 && size <= MAX_UNIT_BYTES)
            index_unit(lines, unit_offset);
    }
    drop_rows(lines);
    vector_sort(&lines->ranges, compare_ranges);
    return lines;
}

void source_lines_free(struct source_lines *lines)
{
    if (!lines)
        return;
    drop_rows(lines);
    elf_end(lines->elf);
    buffer_free(&lines->image);
    vector_free(&lines->ranges);
    vector_free(&lines->held_units);
    free(lines);
}

/* The narrowest range that holds `address`. */
static const struct range *find_range(const struct source_lines *lines, uint64_t address)
{
    size_t low = 0;
    for (size_t high = lines->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (lines->ranges.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct range *best = NULL;
    for (size_t back = 1; back <= low && back <= MAX_OVERLAPPING; back++) {
        const struct range *range = &lines->ranges.items[low - back];
        if (address - range->start < range->size && (!best || range->size < best->size))
            best = range;
    }
    return best;
}

const char *source_lines_find(struct source_lines *lines, uint64_t file_address,
                              uint64_t function_start, uint32_t *line)
{
    const struct range *range = lines ? find_range(lines, file_address) : NULL;
    struct rows rows = range ? read_unit(lines, range->unit_offset) : (struct rows){0};
    size_t low = 0;
    for (size_t high = rows.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (row_address(rows, middle) <= file_address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || ends_sequence(rows, low - 1) || row_address(rows, low - 1) < function_start)
        return NULL;
    Dwarf_Line *row = dwarf_onesrcline(rows.items, low - 1);
    int number = 0;
    const char *source_file = dwarf_linesrc(row, NULL, NULL);
    if (!source_file || dwarf_lineno(row, &number) != 0 || number <= 0)
        return NULL;
    *line = (uint32_t)number;
    return source_file;
}

const char *source_lines_file(struct source_lines *lines, uint64_t unit_offset, uint64_t index)
{
    /* A unit that has no range may be too large to read. */
    bool is_indexed = false;
    for (size_t i = 0; lines && i < lines->ranges.count && !is_indexed; i++)
        is_indexed = lines->ranges.items[i].unit_offset == unit_offset;
    return is_indexed ? dwarf_filesrc(read_unit(lines, unit_offset).files, index, NULL, NULL)
                      : NULL;
}
