#include "symbolizer/elf/parser/inlined_calls.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/elf/parser/demangle.h"
#include "symbolizer/elf/parser/section_image.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_IMAGE_BYTES = 192 << 20,
    MAX_UNITS = 1 << 16,
    /* Of all units' own ranges, and of the ranges and the depth within one unit. */
    MAX_RANGES = 2 << 20,
    /* The units' tables are dropped when together they hold this many ranges. */
    MAX_HELD_RANGES = 1 << 20,
    MAX_OVERLAPPING = 8,
    NO_SCOPE = UINT32_MAX,
};

static const char *const section_names[] = {".debug_info",        ".debug_abbrev",   ".debug_str",
                                            ".debug_str_offsets", ".debug_line_str", ".debug_addr",
                                            ".debug_ranges",      ".debug_rnglists"};

struct range {
    uint64_t start;
    uint32_t size;
    /* The index of a unit, or of a scope. */
    uint32_t owner;
};
typedef VECTOR(struct range) range_list;

/* A function that has code, or an inlined call. */
struct scope {
    uint32_t offset;
    /* Indexes of scopes. A function has no parent, and is its own `function`. */
    uint32_t parent;
    uint32_t function;
};

struct unit {
    /* Of its first entry, and of what follows its last. */
    uint32_t offset;
    uint32_t end;
    bool is_read;
    /* Both in the order of the entries, so an outer scope comes before those in it. */
    VECTOR(struct scope) scopes;
    range_list ranges;
};

struct inlined_calls {
    struct buffer image;
    Elf *elf;
    Dwarf *dwarf;
    bool is_cut;
    VECTOR(struct unit) units;
    /* In order of their starts. */
    range_list unit_ranges;
    size_t held_ranges;
};

/* Each range that is read takes one from `*allowed`, since many entries can share one long list. */
static void add_ranges(Dwarf_Die *entry, uint32_t owner, range_list *ranges, size_t *allowed)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t next = 0;
         *allowed && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0; --*allowed) {
        /* Code that the linker discarded is left at address 0. */
        if (start > 0 && start < end && end - start <= UINT32_MAX)
            vector_push(ranges, (struct range){start, end - start, owner});
    }
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *one = left, *other = right;
    if (one->start != other->start)
        return one->start > other->start ? 1 : -1;
    return (one->owner < other->owner) - (one->owner > other->owner);
}

/* Not from .debug_aranges, which clang leaves out. */
static void index_units(struct inlined_calls *calls)
{
    size_t allowed = MAX_RANGES, header_bytes = 0;
    for (Dwarf_Off offset = 0, next = 0;
         !calls->is_cut &&
         !dwarf_nextcu(calls->dwarf, offset, &next, &header_bytes, NULL, NULL, NULL) &&
         next > offset && next <= calls->image.count;
         offset = next) {
        Dwarf_Die entry;
        if (dwarf_offdie(calls->dwarf, offset + header_bytes, &entry))
            add_ranges(&entry, calls->units.count, &calls->unit_ranges, &allowed);
        vector_push(&calls->units, (struct unit){.offset = offset + header_bytes, .end = next});
        calls->is_cut = !allowed || calls->units.count == MAX_UNITS;
    }
    vector_sort(&calls->unit_ranges, compare_ranges);
}

static bool fits(const struct elf_file *file, Elf *elf)
{
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < ARRAY_COUNT(section_names); i++) {
        uint64_t bytes =
            elf_file_unpacked_size(file, elf, section_image_find_dwarf(elf, section_names[i]));
        if (bytes > ELF_SECTION_MAX_BYTES)
            return false;
        total_bytes += bytes;
    }
    return total_bytes <= MAX_IMAGE_BYTES;
}

struct inlined_calls *inlined_calls_read(const struct elf_file *file)
{
    Elf *elf = elf_file_begin(file);
    struct inlined_calls *calls = NULL;
    if (section_image_find_dwarf(elf, section_names[0])) {
        calls = memory_zeroed(1, sizeof(*calls));
        calls->is_cut = !fits(file, elf);
    }
    elf_end(elf);
    if (!calls || calls->is_cut)
        return calls;
    /* A handle for each, so that only one section at a time is in memory twice. */
    for (size_t i = 0; i < ARRAY_COUNT(section_names); i++) {
        elf = elf_file_begin(file);
        section_image_copy_dwarf(&calls->image, file, elf, section_names[i], ELF_SECTION_MAX_BYTES);
        elf_end(elf);
    }
    calls->elf = elf_memory((char *)calls->image.items, calls->image.count);
    calls->dwarf = calls->elf ? dwarf_begin_elf(calls->elf, DWARF_C_READ, NULL) : NULL;
    if (calls->dwarf)
        index_units(calls);
    return calls;
}

static void drop_tables(struct unit *unit)
{
    vector_free(&unit->scopes);
    vector_free(&unit->ranges);
}

static void drop_units(struct inlined_calls *calls)
{
    for (size_t i = 0; i < calls->units.count; i++) {
        drop_tables(&calls->units.items[i]);
        calls->units.items[i].is_read = false;
    }
    calls->held_ranges = 0;
}

void inlined_calls_free(struct inlined_calls *calls)
{
    if (!calls)
        return;
    drop_units(calls);
    vector_free(&calls->units);
    vector_free(&calls->unit_ranges);
    dwarf_end(calls->dwarf);
    elf_end(calls->elf);
    buffer_free(&calls->image);
    free(calls);
}

bool inlined_calls_are_cut(const struct inlined_calls *calls)
{
    return calls && calls->is_cut;
}

/* Returns the scope that the entry's children lie in. */
static uint32_t add_scope(struct unit *unit, Dwarf_Die *entry, uint32_t outer, size_t *allowed)
{
    int tag = dwarf_tag(entry);
    bool is_function = tag == DW_TAG_subprogram;
    if (!is_function && (tag != DW_TAG_inlined_subroutine || outer == NO_SCOPE))
        return outer;
    uint32_t index = unit->scopes.count;
    size_t range_count = unit->ranges.count;
    add_ranges(entry, index, &unit->ranges, allowed);
    if (is_function && unit->ranges.count == range_count)
        return NO_SCOPE;
    *allowed -= *allowed > 0;
    vector_push(&unit->scopes,
                (struct scope){dwarf_dieoffset(entry), is_function ? NO_SCOPE : outer,
                               is_function ? index : unit->scopes.items[outer].function});
    return index;
}

/* For an entry without children: moves on to the next in the file, and lowers `*depth` by the lists
 * of children that end on the way, each with a zero byte. To ask libdw for a parent's sibling would
 * have it read all the children again. */
static bool advance(Dwarf *dwarf, const struct unit *unit, Dwarf_Die *entry, size_t *depth)
{
    Dwarf_Die next;
    if (dwarf_siblingof(entry, &next) < 0 || !next.addr || next.addr <= entry->addr)
        return false;
    const uint8_t *byte = next.addr;
    uint64_t offset = dwarf_dieoffset(entry) + (uint64_t)(byte - (const uint8_t *)entry->addr);
    for (; *depth && offset < unit->end && !*byte; offset++, byte++)
        --*depth;
    return *depth && offset < unit->end && dwarf_offdie(dwarf, offset, entry);
}

static void read_unit(struct inlined_calls *calls, struct unit *unit)
{
    if (calls->held_ranges > MAX_HELD_RANGES)
        drop_units(calls);
    /* For each entry on the way down to `entry`, the scope that its children lie in. */
    VECTOR(uint32_t) outer = {0};
    size_t allowed = MAX_RANGES;
    Dwarf_Die entry, child;
    for (bool has_entry = dwarf_offdie(calls->dwarf, unit->offset, &entry); has_entry && allowed;) {
        uint32_t scope = add_scope(unit, &entry,
                                   outer.count ? outer.items[outer.count - 1] : NO_SCOPE, &allowed);
        if (dwarf_child(&entry, &child) != 0) {
            has_entry = advance(calls->dwarf, unit, &entry, &outer.count);
            continue;
        }
        vector_push(&outer, scope);
        entry = child;
        allowed = outer.count < MAX_RANGES ? allowed : 0;
    }
    vector_free(&outer);
    if (!allowed) {
        calls->is_cut = true;
        drop_tables(unit);
    }
    unit->is_read = true;
    calls->held_ranges += MAX(unit->ranges.count, unit->scopes.count);
}

static const struct unit *unit_at(struct inlined_calls *calls, size_t index)
{
    struct unit *unit = &calls->units.items[index];
    if (!unit->is_read)
        read_unit(calls, unit);
    return unit;
}

static bool holds(const struct range *range, uint64_t address)
{
    return address - range->start < range->size;
}

static uint64_t call_of(const struct unit *unit, uint32_t scope)
{
    const struct scope *found = scope == NO_SCOPE ? NULL : &unit->scopes.items[scope];
    return found && found->parent != NO_SCOPE ? found->offset : 0;
}

/* In the first function that holds the address: a linker may have folded several into one. */
static uint32_t innermost_scope(const struct unit *unit, uint64_t address)
{
    uint32_t function = NO_SCOPE, innermost = NO_SCOPE;
    for (size_t i = 0; i < unit->ranges.count; i++) {
        const struct range *range = &unit->ranges.items[i];
        if (!holds(range, address))
            continue;
        const struct scope *scope = &unit->scopes.items[range->owner];
        if (function == NO_SCOPE && scope->parent == NO_SCOPE)
            function = range->owner;
        if (scope->function == function)
            innermost = range->owner;
    }
    return innermost;
}

uint64_t inlined_calls_find(struct inlined_calls *calls, uint64_t file_address)
{
    if (!calls)
        return 0;
    const struct range *ranges = calls->unit_ranges.items;
    size_t after = search_first(i, calls->unit_ranges.count, ranges[i].start > file_address);
    for (size_t back = 1; back <= after && back <= MAX_OVERLAPPING; back++) {
        if (!holds(&ranges[after - back], file_address))
            continue;
        const struct unit *unit = unit_at(calls, ranges[after - back].owner);
        uint32_t scope = innermost_scope(unit, file_address);
        if (scope != NO_SCOPE)
            return call_of(unit, scope);
    }
    return 0;
}

static const char *inherited_text(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

void inlined_calls_name(struct inlined_calls *calls, uint64_t call, struct buffer *name)
{
    Dwarf_Die entry;
    if (!calls || !dwarf_offdie(calls->dwarf, call, &entry))
        return;
    const char *found = inherited_text(&entry, DW_AT_linkage_name)
                            ?: inherited_text(&entry, DW_AT_MIPS_linkage_name)
                            ?: inherited_text(&entry, DW_AT_name);
    if (found && strnlen(found, PARSER_TEXT_BYTES) < PARSER_TEXT_BYTES)
        demangle(found, name);
}

/* UINT64_MAX if the entry lacks it. */
static uint64_t own_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? UINT64_MAX : number;
}

/* libdw gives this attribute only if it has .debug_line too. Its form has 4 or 8 bytes, and no
 * section that is read needs more than the first 4. */
static uint64_t line_unit_offset(Dwarf_Die *unit_entry)
{
    Dwarf_Attribute attribute;
    uint32_t offset = UINT32_MAX;
    if (dwarf_attr(unit_entry, DW_AT_stmt_list, &attribute) &&
        (attribute.form == DW_FORM_sec_offset || attribute.form == DW_FORM_data4))
        memcpy(&offset, attribute.valp, sizeof(offset));
    return offset;
}

struct call_site inlined_calls_site(struct inlined_calls *calls, uint64_t call)
{
    size_t index =
        calls ? search_first(i, calls->units.count, calls->units.items[i].end > call) : 0;
    if (!calls || index == calls->units.count)
        return (struct call_site){0};
    const struct unit *unit = unit_at(calls, index);
    size_t scope = search_first(i, unit->scopes.count, unit->scopes.items[i].offset >= call);
    Dwarf_Die entry, unit_entry;
    if (scope == unit->scopes.count || unit->scopes.items[scope].offset != call ||
        !dwarf_offdie(calls->dwarf, call, &entry) ||
        !dwarf_offdie(calls->dwarf, unit->offset, &unit_entry))
        return (struct call_site){0};
    uint64_t line = own_number(&entry, DW_AT_call_line);
    return (struct call_site){.outer_call = call_of(unit, unit->scopes.items[scope].parent),
                              .line_unit_offset = line_unit_offset(&unit_entry),
                              .file_index = own_number(&entry, DW_AT_call_file),
                              .line = line <= INT32_MAX ? line : 0};
}
