#include "collector/events/code_paths.h"

#include "symbolizer/arch/native_code.h"
#include "symbolizer/arch/probing.h"
#include "symbolizer/base/hash_map.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_INSTRUCTIONS = 20000, LONGEST_LEAD_BYTES = 96, LONGEST_PADDING_BYTES = 64 };

struct search {
    struct code_file file;
    struct code_reader code;
    struct hash_map visited;
    /* Of all jumps and branches so far. */
    VECTOR(uint64_t) targets;
    bool has_unknown_jump;
    struct code_paths paths;
};

static bool read_file(const void *file, uint64_t offset, void *out, size_t size)
{
    return pread(((const struct code_file *)file)->fd, out, size, (off_t)offset) == (ssize_t)size;
}

static struct code_reader reader_of(const struct code_file *file)
{
    struct code_reader code = {.read = read_file, .file = file};
    code.segments = elf_module_segments(file->module, &code.segment_count);
    return code;
}

static int compare_starts(const void *left, const void *right)
{
    const struct code_range *first = left, *second = right;
    return (first->start > second->start) - (first->start < second->start);
}

void code_ranges_add(code_ranges *ranges, const code_ranges *more)
{
    for (size_t i = 0; i < more->count; i++)
        vector_push(ranges, more->items[i]);
    vector_sort(ranges, compare_starts);
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (kept && ranges->items[i].start <= ranges->items[kept - 1].end)
            ranges->items[kept - 1].end = MAX(ranges->items[kept - 1].end, ranges->items[i].end);
        else
            ranges->items[kept++] = ranges->items[i];
    }
    ranges->count = kept;
}

static int compare_with_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct code_range *range = item;
    return (address >= range->end) - (address < range->start);
}

bool code_ranges_hold(const code_ranges *ranges, uint64_t address)
{
    return ranges->count && bsearch(&address, ranges->items, ranges->count, sizeof(*ranges->items),
                                    compare_with_range);
}

/* Of the first instruction from `address` on that is no padding. */
static struct frame_rule rule_behind_padding(struct search *search, uint64_t address)
{
    struct instruction next;
    uint64_t end = address + LONGEST_PADDING_BYTES;
    while (address < end && code_reader_decode(&search->code, address, &next) &&
           next.effect == EFFECT_PADDING)
        address += next.length;
    return elf_module_frame_rule(search->file.module, address, true);
}

/* As at the start of a function, and never where a call returns to. */
static bool is_frameless(struct frame_rule rule)
{
    return rule.kind == FRAME_RULE_OFFSET && rule.cfa_register == REGISTER_SP &&
           rule.cfa_offset <= (int32_t)sizeof(uint64_t);
}

/* Whether the call frame information has code there that is in the middle of a function. */
static bool continues_function(struct search *search, uint64_t address)
{
    struct frame_rule rule = rule_behind_padding(search, address);
    return rule.kind == FRAME_RULE_OFFSET && !(rule.flags & FRAME_RULE_INFERRED) &&
           !is_frameless(rule);
}

static bool is_linkage_stub(struct search *search, uint64_t address)
{
    size_t size = 0;
    uint64_t slot = 0;
    const uint8_t *bytes = code_reader_bytes(&search->code, address, &size);
    return known_code_plt_stub(cursor_over(bytes, size), address, &slot) != 0;
}

static bool are_one_function(const struct search *search, uint64_t address, uint64_t other)
{
    struct elf_location one = elf_module_locate(search->file.module, address, false);
    struct elf_location next = elf_module_locate(search->file.module, other, false);
    if (one.function || next.function)
        return one.function && next.function && strcmp(one.function, next.function) == 0;
    /* A function whose start is not known may go on. */
    return one.function_start == next.function_start || one.function_start == address;
}

/* Returns whether the next instruction can follow. */
static bool take_instruction(struct search *search, uint64_t address,
                             const struct instruction *instruction)
{
    uint64_t next = address + instruction->length, target = next + (uint64_t)instruction->amount;
    switch (instruction->effect) {
    case EFFECT_JUMP:
    case EFFECT_BRANCH:
        if (!is_linkage_stub(search, target))
            vector_push(&search->targets, target);
        else if (instruction->effect == EFFECT_JUMP)
            vector_push(&search->paths.tail_calls, address);
        return instruction->effect == EFFECT_BRANCH;
    case EFFECT_RETURN:
        if (probing_is_return(instruction))
            vector_push(&search->paths.returns, address);
        else
            vector_push(&search->paths.tail_calls, address);
        return false;
    case EFFECT_CALL:
        /* A call that never returns may be a function's last instruction. */
        return are_one_function(search, address, next) &&
               !is_frameless(rule_behind_padding(search, next));
    case EFFECT_STOP:
        search->has_unknown_jump = true;
        return false;
    default:
        return true;
    }
}

static struct code_range follow_run(struct search *search, uint64_t start)
{
    struct code_range run = {start, start};
    for (bool goes_on = true; goes_on && search->visited.count < MOST_INSTRUCTIONS;) {
        struct instruction instruction;
        bool is_new;
        hash_map_put(&search->visited, &run.end, &is_new);
        if (!is_new || !code_reader_decode(&search->code, run.end, &instruction))
            break;
        goes_on = take_instruction(search, run.end, &instruction);
        run.end += instruction.length;
    }
    return run;
}

static uint64_t find_entry(struct search *search, uint64_t start, unsigned argument_count)
{
    uint64_t first = code_reader_skip_mark(&search->code, start), address = first;
    for (struct instruction instruction;; address += instruction.length) {
        size_t size = 0;
        const uint8_t *bytes = code_reader_bytes(&search->code, address, &size);
        if (probing_is_emulated(bytes, size))
            break;
        if (address - start > LONGEST_LEAD_BYTES ||
            !probing_keeps_arguments(bytes, size, argument_count) ||
            !instruction_decode(bytes, size, &instruction))
            return start;
    }
    for (size_t i = 0; i < search->targets.count; i++) {
        if (search->targets.items[i] > start && search->targets.items[i] <= address)
            return start;
    }
    return address;
}

struct code_paths code_paths_follow(struct code_file file, uint64_t start, unsigned argument_count)
{
    struct search search = {file, reader_of(&file), .visited = HASH_MAP_OF(uint64_t, bool)};
    code_ranges runs = {0};
    vector_push(&search.targets, start);
    for (size_t followed = 0, extended = 0; followed < search.targets.count;) {
        vector_push(&runs, follow_run(&search, search.targets.items[followed++]));
        /* The cases of a `switch` lie between the parts that jumps and branches reach. */
        for (; search.has_unknown_jump && extended < runs.count; extended++) {
            struct code_range run = runs.items[extended];
            if (run.end > run.start && continues_function(&search, run.end))
                vector_push(&search.targets, run.end);
        }
    }
    code_ranges_add(&search.paths.ranges, &runs);
    search.paths.entry = find_entry(&search, start, argument_count);
    vector_free(&runs);
    vector_free(&search.targets);
    hash_map_free(&search.visited);
    return search.paths;
}

void code_paths_free(struct code_paths *paths)
{
    vector_free(&paths->ranges);
    vector_free(&paths->returns);
    vector_free(&paths->tail_calls);
}

bool code_file_is_emulated(struct code_file file, uint64_t address)
{
    struct code_reader code = reader_of(&file);
    size_t size = 0;
    const uint8_t *bytes = code_reader_bytes(&code, address, &size);
    return probing_is_emulated(bytes, size);
}
