#include "collector/jvm/agent/code_map.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <inttypes.h>

enum {
    CODE_LIMIT_COUNT = 1 << 19,
    TOTAL_LIMIT_BYTES = 256 << 20,
    PAST_COUNT = 8192,
    /* More than an agent sends. A look-up may go through them all. */
    SCOPES_LIMIT_BYTES = 1 << 20,
};

/* The JVM tells of code from a queue: usually within the first time, and at worst the second. */
#define USUAL_DELAY_NS (50 * NS_PER_MS)
#define LONGEST_DELAY_NS (2 * NS_PER_SECOND)

static const struct known_stub {
    const char *name_pattern;
    enum mapped_kind kind;
} known_stubs[] = {
    {"Interpreter", MAPPED_INTERPRETER},
    {"call_stub*", MAPPED_CALL_STUB},
    {"I2C/C2I adapters*", MAPPED_ADAPTER},
    {"MethodHandle*", MAPPED_ADAPTER},
    {"*table stub", MAPPED_DISPATCH},
    {"InlineCacheBuffer", MAPPED_DISPATCH},
    {"SafepointBlob", MAPPED_TRAP},
    {"DeoptimizationBlob", MAPPED_TRAP},
    {"UncommonTrapBlob", MAPPED_UNCOMMON_TRAP},
    {"*ont*eturn*arrier*", MAPPED_CONTINUATION},
    {"*ont*thaw*", MAPPED_CONTINUATION},
    {"*", MAPPED_STUB},
};

struct code_map {
    struct agent_methods *methods;
    /* In order of address, without overlaps. */
    VECTOR(struct mapped_code *) present;
    /* The latest to have been unloaded, as a ring. */
    struct mapped_code *past[PAST_COUNT];
    size_t past_total;
    size_t bytes;
};

struct code_map *code_map_new(struct agent_methods *methods)
{
    struct code_map *map = memory_zeroed(1, sizeof(*map));
    map->methods = methods;
    return map;
}

void code_map_free(struct code_map *map)
{
    if (!map)
        return;
    for (size_t i = 0; i < map->present.count; i++)
        free(map->present.items[i]);
    for (size_t i = 0; i < PAST_COUNT; i++)
        free(map->past[i]);
    vector_free(&map->present);
    free(map);
}

static bool is_stub(const struct mapped_code *code)
{
    return !code->record.method;
}

static bool covers(const struct mapped_code *code, uint64_t address)
{
    return address - code->record.address < code->record.size;
}

/* The index of the first present code that ends above `address`. */
static size_t first_ending_above(const struct code_map *map, uint64_t address)
{
    return search_first(i, map->present.count,
                        map->present.items[i]->record.address + map->present.items[i]->record.size >
                            address);
}

static struct mapped_code *present_at(const struct code_map *map, uint64_t address)
{
    size_t index = first_ending_above(map, address);
    struct mapped_code *code = index < map->present.count ? map->present.items[index] : NULL;
    return code && covers(code, address) ? code : NULL;
}

static void discard(struct code_map *map, struct mapped_code *code)
{
    if (code)
        map->bytes -= code->detail_bytes;
    free(code);
}

/* Moves the present code from `first` up to `end` into the past, and puts `code` there, if any. */
static void replace(struct code_map *map, size_t first, size_t end, uint64_t time_ns,
                    struct mapped_code *code)
{
    for (size_t i = first; i < end; i++) {
        struct mapped_code **slot = &map->past[map->past_total++ % PAST_COUNT];
        discard(map, *slot);
        *slot = map->present.items[i];
        (*slot)->unloaded_ns = time_ns;
    }
    size_t added = code ? 1 : 0;
    vector_reserve(&map->present, map->present.count + 1);
    memmove(map->present.items + first + added, map->present.items + end,
            (map->present.count - end) * sizeof(code));
    map->present.count += added - (end - first);
    if (code)
        map->present.items[first] = code;
}

static bool read_record(struct cursor *cursor, struct agent_code_record *record)
{
    const uint8_t *bytes = cursor_bytes(cursor, sizeof(*record));
    if (bytes)
        memcpy(record, bytes, sizeof(*record));
    return bytes && record->size <= UINT32_MAX && record->address <= INT64_MAX &&
           record->time_ns <= INT64_MAX;
}

static void add(struct code_map *map, const struct agent_code_record *record, enum mapped_kind kind,
                const void *details, size_t detail_bytes)
{
    size_t first = first_ending_above(map, record->address);
    size_t end = first;
    while (end < map->present.count &&
           map->present.items[end]->record.address < record->address + record->size)
        end++;
    if (first < end) {
        /* Code may be listed twice, and a blob of stubs is listed after the stubs in it. */
        const struct agent_code_record *old = &map->present.items[first]->record;
        bool repeated = old->address == record->address && old->size == record->size;
        bool holds_stub = !record->method && old->size < record->size;
        if (old->method == record->method && (repeated || holds_stub))
            return;
    }
    struct mapped_code *code = NULL;
    if (map->present.count < CODE_LIMIT_COUNT && map->bytes + detail_bytes < TOTAL_LIMIT_BYTES) {
        code = memory_zeroed(1, sizeof(*code) + detail_bytes);
        code->record = *record;
        code->kind = kind;
        code->detail_bytes = detail_bytes;
        memcpy(code->details, details, detail_bytes);
        map->bytes += detail_bytes;
    }
    replace(map, first, end, record->time_ns, code);
}

void code_map_add_compiled(struct code_map *map, struct cursor record)
{
    struct agent_code_record code;
    if (!read_record(&record, &code) || !code.size || !code.method ||
        cursor_left(&record) > SCOPES_LIMIT_BYTES)
        return;
    const char *native_class = agent_methods_native_class(map->methods, code.method);
    if (native_class && strcmp(native_class, "java/lang/invoke/MethodHandle") == 0) {
        /* The JVM gives all of `invokeBasic`, `linkToStatic` and their like one id. */
        static const char name[] = "method handle adapter";
        code.method = 0;
        add(map, &code, MAPPED_DISPATCH, name, sizeof(name));
    } else {
        add(map, &code, native_class ? MAPPED_NATIVE_WRAPPER : MAPPED_COMPILED,
            record.start + record.offset, cursor_left(&record));
    }
}

void code_map_add_stub(struct code_map *map, struct cursor record)
{
    struct agent_code_record code;
    const char *name = read_record(&record, &code) ? cursor_text(&record) : NULL;
    if (!name || !code.size || code.method)
        return;
    struct buffer text = {0};
    agent_add_text(&text, name);
    const struct known_stub *known = known_stubs;
    while (!text_matches(known->name_pattern, (const char *)text.items))
        known++;
    add(map, &code, known->kind, text.items, text.count);
    buffer_free(&text);
}

void code_map_add_unloaded(struct code_map *map, struct cursor record)
{
    struct agent_code_record unloaded;
    const struct mapped_code *code =
        read_record(&record, &unloaded) ? present_at(map, unloaded.address) : NULL;
    if (code && code->record.method == unloaded.method) {
        size_t index = first_ending_above(map, unloaded.address);
        replace(map, index, index + 1, unloaded.time_ns, NULL);
    }
}

void code_map_forget_methods(struct code_map *map)
{
    size_t kept = 0;
    for (size_t i = 0; i < map->present.count; i++) {
        if (is_stub(map->present.items[i]))
            map->present.items[kept++] = map->present.items[i];
        else
            discard(map, map->present.items[i]);
    }
    map->present.count = kept;
}

static const struct agent_scope *scopes_of(const struct mapped_code *code)
{
    return (const struct agent_scope *)code->details;
}

static size_t count_scopes(const struct mapped_code *code)
{
    return is_stub(code) ? 0 : code->detail_bytes / sizeof(struct agent_scope);
}

/* The index of the first scope whose point lies above `address`. */
static size_t first_scope_above(const struct mapped_code *code, uint64_t address)
{
    return search_first(i, count_scopes(code),
                        code->record.address + scopes_of(code)[i].code_offset > address);
}

bool mapped_code_has_point(const struct mapped_code *code, uint64_t pc)
{
    size_t next = first_scope_above(code, pc);
    return next && code->record.address + scopes_of(code)[next - 1].code_offset == pc;
}

bool mapped_code_follows_points(const struct mapped_code *code, uint64_t pc)
{
    return count_scopes(code) && first_scope_above(code, pc) == count_scopes(code);
}

void code_map_keep_methods(const struct code_map *map)
{
    for (size_t i = 0; i < map->present.count; i++) {
        const struct mapped_code *code = map->present.items[i];
        if (is_stub(code))
            continue;
        agent_methods_keep(map->methods, code->record.method);
        for (size_t scope = 0; scope < count_scopes(code); scope++)
            agent_methods_keep(map->methods, scopes_of(code)[scope].method);
    }
}

static const struct mapped_code *find_code(const struct code_map *map, uint64_t address,
                                           uint64_t time_ns)
{
    /* The code that was there is the first to have gone after that time. */
    const struct mapped_code *present = present_at(map, address);
    const struct mapped_code *found = present;
    uint64_t successor_ns = UINT64_MAX;
    for (size_t age = 1; age <= map->past_total; age++) {
        const struct mapped_code *code = map->past[(map->past_total - age) % PAST_COUNT];
        if (age > PAST_COUNT)
            return NULL;
        if (code->unloaded_ns <= time_ns)
            break;
        if (covers(code, address)) {
            successor_ns = found ? found->record.time_ns : UINT64_MAX;
            found = code;
        }
    }
    if (!found || (found != present && successor_ns < time_ns + USUAL_DELAY_NS))
        return NULL;
    return found->record.time_ns <= time_ns + LONGEST_DELAY_NS ? found : NULL;
}

struct mapped_code *code_map_present_since(const struct code_map *map, uint64_t address,
                                           uint64_t time_ns)
{
    struct mapped_code *code = present_at(map, address);
    return code && find_code(map, address, time_ns) == code ? code : NULL;
}

/* A point describes the instructions that lead up to it. Its leaf is its last scope, and each
 * caller is the nearest earlier scope of the next lower depth. */
bool code_map_add_frames(const struct code_map *map, const struct mapped_code *code,
                         uint64_t address, struct walked_stack *stack)
{
    if (is_stub(code)) {
        vector_push(&stack->frames,
                    (struct walked_frame){.kind = FRAME_STUB, .stub_name = (char *)code->details});
        return true;
    }
    const struct agent_scope *scopes = scopes_of(code);
    size_t first = first_scope_above(code, address), count_before = stack->frames.count;
    /* As AsyncGetCallTrace has it, the last point also describes its own address. */
    if (first == count_scopes(code) && covers(code, address))
        first = first_scope_above(code, address - 1);
    if (first == count_scopes(code))
        return agent_methods_add_frame(map->methods, code->record.method, -1, FRAME_COMPILED,
                                       stack);
    size_t end = first_scope_above(code, code->record.address + scopes[first].code_offset);
    for (size_t depth = end ? scopes[end - 1].depth : 0; end-- > 0;) {
        if (scopes[end].depth != depth)
            continue;
        if (!agent_methods_add_frame(map->methods, scopes[end].method, scopes[end].bytecode_index,
                                     depth ? FRAME_INLINED : FRAME_COMPILED, stack))
            break;
        if (depth-- == 0)
            return true;
    }
    stack->frames.count = count_before;
    return false;
}

bool code_map_find(const struct code_map *map, uint64_t address, uint64_t time_ns,
                   struct walked_stack *stack)
{
    const struct mapped_code *code = find_code(map, address, time_ns);
    return code &&
           (code_map_add_frames(map, code, address, stack) ||
            agent_methods_add_frame(map->methods, code->record.method, -1, FRAME_COMPILED, stack));
}

size_t code_map_write_perf(const struct code_map *map, struct buffer *out)
{
    struct walked_stack named = {0};
    size_t count = 0;
    for (size_t i = 0; i < map->present.count; i++) {
        const struct mapped_code *code = map->present.items[i];
        walked_stack_clear(&named);
        if (!is_stub(code) &&
            !agent_methods_add_frame(map->methods, code->record.method, -1, FRAME_COMPILED, &named))
            continue;
        buffer_format(out, "%" PRIx64 " %" PRIx64 " ", code->record.address, code->record.size);
        if (is_stub(code)) {
            text_add_printable(out, (const char *)code->details);
        } else {
            text_add_printable(out, named.frames.items[0].method->class_name);
            buffer_add_u8(out, '.');
            text_add_printable(out, named.frames.items[0].method->name);
        }
        buffer_add_u8(out, '\n');
        count++;
    }
    vector_free(&named.frames);
    return count;
}
