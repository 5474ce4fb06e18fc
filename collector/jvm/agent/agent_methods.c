#include "collector/jvm/agent/agent_methods.h"

#include "jvmagent/protocol.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/base/text.h"

enum { TEXT_LIMIT_BYTES = 65535, TOTAL_LIMIT_BYTES = 192 << 20, ACC_NATIVE = 0x100 };

struct line {
    uint32_t first_bytecode_index;
    uint32_t line;
};

struct method {
    struct java_method names;
    /* The id, with the version that the lines are of. */
    uint64_t versioned_id;
    uint64_t named_ns;
    uint64_t generation;
    size_t bytes;
    size_t line_count;
    /* The texts follow. */
    struct line lines[];
};

struct agent_methods {
    struct hash_map by_id;
    uint64_t generation;
    uint64_t last_serial;
    size_t bytes;
    struct buffer texts;
};

static void add_characters(struct buffer *out, const char *text, const char *end)
{
    const char *start = text;
    while (text < end && !(*text & 0x80))
        text++;
    buffer_add(out, start, (size_t)(text - start));
    while (text < end)
        text_add_character(out, text_next_character(&text, end) ?: TEXT_REPLACEMENT_CHARACTER);
}

void agent_add_text(struct buffer *out, const char *text)
{
    add_characters(out, text, text + strnlen(text, TEXT_LIMIT_BYTES));
    buffer_add_u8(out, 0);
}

static const char *primitive_name(char code)
{
    static const char codes[] = "ZBCSIJFD";
    static const char *const names[] = {"boolean", "byte", "char",  "short",
                                        "int",     "long", "float", "double"};
    const char *found = code ? strchr(codes, code) : NULL;
    return found ? names[found - codes] : "?";
}

void agent_add_class_name(struct buffer *out, const char *signature)
{
    const char *end = signature + strnlen(signature, TEXT_LIMIT_BYTES);
    const char *element = signature;
    while (element < end && *element == '[')
        element++;
    if (end - element > 2 && *element == 'L') {
        size_t start = out->count;
        add_characters(out, element + 1, end - 1);
        /* JVMTI writes a hidden class as `Name.0x1234`, where the JVM itself has `Name+0x1234`. */
        uint8_t *dot = memchr(out->items + start, '.', out->count - start);
        if (dot)
            *dot = '+';
    } else {
        buffer_add_text(out, primitive_name(*element));
    }
    for (; signature < element; signature++)
        buffer_add_text(out, "[]");
    buffer_add_u8(out, 0);
}

struct agent_methods *agent_methods_new(void)
{
    struct agent_methods *methods = memory_zeroed(1, sizeof(*methods));
    methods->by_id = HASH_MAP_OF(uint64_t, struct method *);
    /* A JVM that is connected to again must get none of the serials of its earlier connection. */
    methods->last_serial = clock_monotonic_ns();
    return methods;
}

void agent_methods_free(struct agent_methods *methods)
{
    if (!methods)
        return;
    size_t position = 0;
    for (struct method **method; (method = hash_map_next(&methods->by_id, &position, NULL));)
        free(*method);
    hash_map_free(&methods->by_id);
    buffer_free(&methods->texts);
    free(methods);
}

static struct method *find(const struct agent_methods *methods, uint64_t id)
{
    struct method **method = hash_map_find(&methods->by_id, &(uint64_t){agent_method_id(id)});
    return method ? *method : NULL;
}

static int compare_lines(const void *left, const void *right)
{
    uint32_t a = ((const struct line *)left)->first_bytecode_index;
    uint32_t b = ((const struct line *)right)->first_bytecode_index;
    return (a > b) - (a < b);
}

static struct method *make_method(const struct buffer *texts, struct cursor lines)
{
    size_t line_count = cursor_left(&lines) / sizeof(struct agent_line);
    size_t line_bytes = line_count * sizeof(struct line);
    size_t bytes = sizeof(struct method) + line_bytes + texts->count;
    struct method *method = memory_zeroed(1, bytes);
    method->bytes = bytes;
    method->line_count = line_count;
    for (size_t i = 0; i < line_count; i++) {
        method->lines[i].first_bytecode_index = (uint32_t)cursor_little_endian(&lines, 8);
        method->lines[i].line = (uint32_t)cursor_little_endian(&lines, 8);
    }
    qsort(method->lines, line_count, sizeof(struct line), compare_lines);
    struct cursor copy =
        cursor_over(memcpy(method->lines + line_count, texts->items, texts->count), texts->count);
    method->names.class_name = cursor_text(&copy);
    method->names.name = cursor_text(&copy);
    method->names.signature = cursor_text(&copy);
    method->names.source_file = cursor_text(&copy);
    return method;
}

void agent_methods_add(struct agent_methods *methods, struct cursor record)
{
    uint64_t id = cursor_little_endian(&record, 8);
    uint64_t modifiers = cursor_little_endian(&record, 8);
    uint64_t named_ns = cursor_little_endian(&record, 8);
    const char *texts[4];
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        texts[i] = cursor_text(&record);
    agent_methods_keep(methods, id);
    struct method *earlier = find(methods, id);
    if (record.failed || !agent_method_id(id) || (earlier && earlier->versioned_id == id) ||
        methods->bytes > TOTAL_LIMIT_BYTES)
        return;
    methods->bytes -= earlier ? earlier->bytes : 0;
    free(earlier);

    methods->texts.count = 0;
    agent_add_class_name(&methods->texts, texts[0]);
    for (size_t i = 1; i < ARRAY_COUNT(texts); i++)
        agent_add_text(&methods->texts, texts[i]);
    struct method *method = make_method(&methods->texts, record);
    method->versioned_id = id;
    method->named_ns = named_ns;
    method->names.serial = ++methods->last_serial;
    method->names.modifiers = (uint32_t)modifiers;
    method->generation = methods->generation;
    methods->bytes += method->bytes;
    *(struct method **)hash_map_put(&methods->by_id, &(uint64_t){agent_method_id(id)}, NULL) =
        method;
}

static uint32_t find_line(const struct method *method, int64_t bytecode_index)
{
    size_t next =
        search_first(i, method->line_count, method->lines[i].first_bytecode_index > bytecode_index);
    /* Without an index, a frame is at its method's entry. */
    return method->line_count ? method->lines[next ? next - 1 : 0].line : 0;
}

bool agent_methods_add_frame(const struct agent_methods *methods, uint64_t id,
                             int64_t bytecode_index, enum frame_kind kind,
                             struct walked_stack *stack)
{
    const struct method *method = find(methods, id);
    if (!method)
        return false;
    bool has_lines = id == method->versioned_id || id == agent_method_id(id);
    vector_push(&stack->frames,
                (struct walked_frame){
                    .kind = method->names.modifiers & ACC_NATIVE ? FRAME_JAVA_NATIVE : kind,
                    .line = has_lines ? find_line(method, bytecode_index) : 0,
                    .method = &method->names,
                });
    return true;
}

const char *agent_methods_native_class(const struct agent_methods *methods, uint64_t id)
{
    const struct method *method = find(methods, id);
    return method && method->names.modifiers & ACC_NATIVE ? method->names.class_name : NULL;
}

bool agent_methods_knew(const struct agent_methods *methods, uint64_t id, uint64_t address,
                        uint64_t time_ns)
{
    const struct method *method = find(methods, id);
    return method && method->named_ns <= time_ns &&
           (method->versioned_id == id ||
            method->versioned_id == (id | agent_method_version(address)));
}

void agent_methods_keep(struct agent_methods *methods, uint64_t id)
{
    struct method *method = find(methods, id);
    if (method)
        method->generation = methods->generation;
}

void agent_methods_age(struct agent_methods *methods)
{
    struct hash_map kept = HASH_MAP_OF(uint64_t, struct method *);
    size_t position = 0;
    const void *id;
    for (struct method **method; (method = hash_map_next(&methods->by_id, &position, &id));) {
        if ((*method)->generation == methods->generation) {
            *(struct method **)hash_map_put(&kept, id, NULL) = *method;
        } else {
            methods->bytes -= (*method)->bytes;
            free(*method);
        }
    }
    hash_map_free(&methods->by_id);
    methods->by_id = kept;
    methods->generation++;
}
