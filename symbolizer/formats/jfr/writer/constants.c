#include "symbolizer/formats/jfr/writer/constants.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/jfr/jfr_format.h"
#include "symbolizer/formats/jfr/writer/encoding.h"
#include "symbolizer/formats/jfr/writer/schema.h"
#include "symbolizer/formats/jfr/writer/thread_ids.h"
#include "symbolizer/profile/quality.h"

#include <string.h>

enum {
    FIRST_POOL = JFR_TYPE_FRAME_TYPE,
    POOL_COUNT = JFR_TYPE_SYMBOL - FIRST_POOL + 1,
};

#define NO_ONE_THREAD UINT32_MAX
/* Above the keys of thread_ids.h. */
#define NAMED_THREAD_KEYS (1ULL << 33)

struct pool {
    struct buffer entries;
    uint64_t count;
    /* A bit for each id of what a constant stands for. */
    VECTOR(uint8_t) is_written;
};

struct jfr_constants {
    const struct profile *profile;
    struct pool pools[POOL_COUNT];
    /* A symbol's key is its id here plus 1. A class and a package have the key of their name. */
    struct string_table *symbols;
    /* By thread. */
    struct jfr_thread_ids *thread_ids;
    /* From a process and a name in `symbols` to a thread, or NO_ONE_THREAD. Filled when needed. */
    struct hash_map threads_by_name;
    struct buffer text;
};

struct jfr_constants *jfr_constants_new(const struct profile *profile)
{
    struct jfr_constants *constants = memory_zeroed(1, sizeof(*constants));
    constants->profile = profile;
    constants->symbols = string_table_new();
    constants->thread_ids = jfr_thread_ids_new(profile);
    constants->threads_by_name = HASH_MAP_OF(uint32_t[2], uint32_t);
    return constants;
}

void jfr_constants_free(struct jfr_constants *constants)
{
    if (!constants)
        return;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        buffer_free(&constants->pools[i].entries);
        vector_free(&constants->pools[i].is_written);
    }
    string_table_free(constants->symbols);
    free(constants->thread_ids);
    hash_map_free(&constants->threads_by_name);
    buffer_free(&constants->text);
    free(constants);
}

/* Where the new constant's fields go, or NULL if the chunk has it. */
static struct buffer *start_constant(struct jfr_constants *constants, enum jfr_type_id type,
                                     size_t id, uint64_t key)
{
    struct pool *pool = &constants->pools[type - FIRST_POOL];
    vector_extend(&pool->is_written, id / 8 + 1);
    if (pool->is_written.items[id / 8] & 1U << id % 8)
        return NULL;
    pool->is_written.items[id / 8] |= 1U << id % 8;
    pool->count++;
    jfr_add_varint(&pool->entries, key);
    return &pool->entries;
}

static uint32_t symbol_key_of_bytes(struct jfr_constants *constants, const char *text, size_t size)
{
    uint32_t id = string_table_add_bytes(constants->symbols, text, size);
    struct buffer *out = start_constant(constants, JFR_TYPE_SYMBOL, id, id + 1);
    if (out)
        jfr_add_string(out, string_table_text(constants->symbols, id));
    return id + 1;
}

static uint32_t symbol_key(struct jfr_constants *constants, const char *text)
{
    return symbol_key_of_bytes(constants, text, strlen(text));
}

uint64_t jfr_text_key(struct jfr_constants *constants, const char *text)
{
    return *text ? symbol_key(constants, text) : 0;
}

/* The length of `java/util` in `java/util/List`. A hidden class's name may end in `/0x…`. */
static size_t package_length(const char *class_name)
{
    size_t length = 0;
    for (const char *slash = class_name; (slash = strchr(slash, '/')); slash++) {
        if (slash[1] < '0' || slash[1] > '9')
            length = (size_t)(slash - class_name);
    }
    return length;
}

static uint32_t package_key(struct jfr_constants *constants, const char *class_name)
{
    size_t dimensions = strspn(class_name, "[");
    const char *element = dimensions ? class_name + dimensions + 1 : class_name;
    size_t length = package_length(element);
    if (!length)
        return 0;
    uint32_t key = symbol_key_of_bytes(constants, element, length);
    struct buffer *out = start_constant(constants, JFR_TYPE_PACKAGE, key, key);
    if (out)
        jfr_add_varint(out, key);
    return key;
}

/* `int[][]` becomes `[[I`. Other names lose their brackets, as `[vdso]` does: readers would take
 * them for arrays. */
static void add_jvm_class_name(struct buffer *out, const char *name)
{
    name += strspn(name, "[");
    size_t length = strcspn(name, "[]");
    size_t dimensions = 0;
    while (text_starts_with(name + length + 2 * dimensions, "[]"))
        dimensions++;
    memset(buffer_extend(out, dimensions), '[', dimensions);
    char code = dimensions ? jfr_primitive_code(name, length) : 0;
    if (code)
        buffer_add_u8(out, (uint8_t)code);
    else
        buffer_format(out, dimensions ? "L%.*s;" : "%.*s", (int)length, name);
}

uint64_t jfr_named_class_key(struct jfr_constants *constants, const char *name)
{
    constants->text.count = 0;
    add_jvm_class_name(&constants->text, name);
    uint32_t key = symbol_key(constants, buffer_text(&constants->text));
    struct buffer *out = start_constant(constants, JFR_TYPE_CLASS, key, key);
    if (out) {
        jfr_add_varint(out, 0);
        jfr_add_varint(out, key);
        jfr_add_varint(out, package_key(constants, buffer_text(&constants->text)));
        jfr_add_varint(out, 0);
    }
    return key;
}

uint64_t jfr_class_key(struct jfr_constants *constants, uint32_t frame)
{
    const struct profile *profile = constants->profile;
    uint32_t function = profile->frames.items[frame].function;
    return jfr_named_class_key(constants,
                               profile_text(profile, profile->functions.items[function].name));
}

/* What follows the type at the start of `text`, or NULL if there is none. */
static const char *skip_type(const char *text)
{
    text += strspn(text, "[");
    if (*text != 'L')
        return *text && strchr("ZBCSIJFDV", *text) ? text + 1 : NULL;
    text += strcspn(text, ";()");
    return *text == ';' ? text + 1 : NULL;
}

/* The JDK's tools throw on a malformed one. */
static bool has_descriptor(const struct profile *profile, const struct profile_function *function)
{
    const char *text = profile_text(profile, function->signature);
    if (!function->owner || *text++ != '(')
        return false;
    while (text && *text != ')')
        text = skip_type(text);
    text = text ? skip_type(text + 1) : NULL;
    return text && !*text;
}

static uint64_t method_key(struct jfr_constants *constants, const struct profile_frame *frame)
{
    const struct profile *profile = constants->profile;
    uint32_t kind_modifiers = jfr_kind_modifiers(frame->kind);
    bool is_java = frame_kind_is_java(frame->kind);
    /* A function is a method for each kind of its frames, except that Java's tiers share one. */
    size_t id = (size_t)frame->function * FRAME_KIND_COUNT +
                (is_java && !kind_modifiers ? FRAME_COMPILED : frame->kind);
    struct buffer *out = start_constant(constants, JFR_TYPE_METHOD, id, id + 1);
    if (!out)
        return id + 1;
    const struct profile_function *function = &profile->functions.items[frame->function];
    const char *descriptor = is_java && has_descriptor(profile, function)
                                 ? profile_text(profile, function->signature)
                                 : JFR_NO_DESCRIPTOR;
    jfr_add_varint(out, jfr_named_class_key(constants, profile_text(profile, function->owner)));
    jfr_add_varint(out, symbol_key(constants, profile_text(profile, function->name)));
    jfr_add_varint(out, symbol_key(constants, descriptor));
    jfr_add_varint(out, (uint16_t)function->modifiers | kind_modifiers);
    buffer_add_u8(out, false);
    return id + 1;
}

static void add_frame(struct jfr_constants *constants, struct buffer *out,
                      const struct profile_frame *frame)
{
    const struct profile *profile = constants->profile;
    const char *signature =
        profile_text(profile, profile->functions.items[frame->function].signature);
    jfr_add_varint(out, method_key(constants, frame));
    jfr_add_varint(out, frame->line ? frame->line : (uint32_t)jfr_line_of_address(signature));
    jfr_add_varint(out, 0);
    jfr_add_varint(out, jfr_frame_type_of(frame->kind));
}

uint64_t jfr_stack_part_key(struct jfr_constants *constants, uint32_t stack, uint32_t root)
{
    const struct profile *profile = constants->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    size_t index = root == PROFILE_EMPTY_STACK ? stack : profile->stacks.count + stack;
    struct buffer *out = start_constant(constants, JFR_TYPE_STACK_TRACE, index, index + 1);
    if (!out)
        return index + 1;
    size_t depth = 0;
    uint32_t outermost = PROFILE_EMPTY_STACK;
    for (uint32_t id = stack; id != root; id = stacks[id].parent, depth++)
        outermost = id;
    const char *marker = root ? NULL : profile_stack_marker(profile, outermost);
    buffer_add_u8(out, marker && strcmp(marker, MARKER_TRUNCATED) == 0);
    jfr_add_varint(out, depth);
    for (uint32_t id = stack; id != root; id = stacks[id].parent)
        add_frame(constants, out, &profile->frames.items[stacks[id].frame]);
    return index + 1;
}

uint64_t jfr_stack_key(struct jfr_constants *constants, uint32_t stack)
{
    return jfr_stack_part_key(constants, stack, PROFILE_EMPTY_STACK);
}

/* A process is also the group of its threads, by which Mission Control can sort and filter. */
static uint64_t process_key(struct jfr_constants *constants, uint32_t id)
{
    const struct profile *profile = constants->profile;
    const struct profile_process *process = &profile->processes.items[id];
    struct buffer *out = start_constant(constants, JFR_TYPE_PROCESS, id, id + 1);
    if (!out)
        return id + 1;
    jfr_add_varint(out, process->pid);
    jfr_add_varint(out, process->identity);
    const uint32_t texts[] = {process->name, process->host, process->cgroup, process->container};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        jfr_add_varint(out, symbol_key(constants, profile_text(profile, texts[i])));

    out = start_constant(constants, JFR_TYPE_THREAD_GROUP, id, id + 1);
    constants->text.count = 0;
    buffer_format(&constants->text, "%s pid=%u", profile_text(profile, process->name),
                  process->pid);
    jfr_add_varint(out, 0);
    jfr_add_string(out, buffer_text(&constants->text));
    return id + 1;
}

static void add_thread(struct buffer *out, const char *name, uint32_t tid, uint64_t java_id,
                       uint64_t process)
{
    jfr_add_string(out, name);
    jfr_add_varint(out, tid);
    /* Of a thread with a Java id, the JDK's tools show only the Java name. */
    jfr_add_string(out, name);
    jfr_add_varint(out, java_id);
    jfr_add_varint(out, process);
    jfr_add_varint(out, process);
}

uint64_t jfr_thread_key(struct jfr_constants *constants, uint32_t id)
{
    const struct profile_thread *thread = &constants->profile->threads.items[id];
    struct jfr_thread_ids ids = constants->thread_ids[id];
    struct buffer *out = start_constant(constants, JFR_TYPE_THREAD, id, ids.key);
    if (out)
        add_thread(out, profile_text(constants->profile, thread->name), thread->tid, ids.java_id,
                   process_key(constants, thread->process));
    return ids.key;
}

static void index_thread_names(struct jfr_constants *constants)
{
    const struct profile *profile = constants->profile;
    for (uint32_t id = 0; id < profile->threads.count; id++) {
        const struct profile_thread *thread = &profile->threads.items[id];
        const uint32_t key[] = {
            thread->process,
            string_table_add(constants->symbols, profile_text(profile, thread->name))};
        bool is_first;
        uint32_t *found = hash_map_put(&constants->threads_by_name, key, &is_first);
        if (is_first)
            *found = id;
        else if (*found != NO_ONE_THREAD && profile->threads.items[*found].tid != thread->tid)
            *found = NO_ONE_THREAD;
    }
}

uint64_t jfr_named_thread_key(struct jfr_constants *constants, uint32_t process, const char *name)
{
    if (!constants->threads_by_name.count)
        index_thread_names(constants);
    uint32_t symbol = string_table_add(constants->symbols, name);
    const uint32_t *found =
        hash_map_find(&constants->threads_by_name, (uint32_t[]){process, symbol});
    if (found && *found != NO_ONE_THREAD)
        return jfr_thread_key(constants, *found);
    uint64_t key = NAMED_THREAD_KEYS + symbol;
    struct buffer *out =
        start_constant(constants, JFR_TYPE_THREAD, constants->profile->threads.count + symbol, key);
    if (out)
        add_thread(out, name, 0, 0, 0);
    return key;
}

static void add_name(struct jfr_constants *constants, enum jfr_type_id type, uint64_t key,
                     const char *name)
{
    jfr_add_string(start_constant(constants, type, key, key), name);
}

/* Used or not: jfrconv tells C functions from Java's native methods by the frame type `Kernel`
 * being there, and refuses a --state that is not. */
static void add_enumerations(struct jfr_constants *constants)
{
    for (enum jfr_frame_type type = 0; type < JFR_FRAME_TYPE_COUNT; type++)
        add_name(constants, JFR_TYPE_FRAME_TYPE, type, jfr_frame_type_name(type));
    add_name(constants, JFR_TYPE_CPU_STATE, JFR_CPU_STATE_KEY, jfr_state_name(THREAD_RUNNING));
    add_name(constants, JFR_TYPE_THREAD_STATE, JFR_CPU_STATE_KEY, JFR_CPU_STATE);
    for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++)
        add_name(constants, JFR_TYPE_THREAD_STATE, jfr_state_key(state), jfr_state_name(state));
}

size_t jfr_constants_size(const struct jfr_constants *constants)
{
    size_t size = 0;
    for (size_t i = 0; i < POOL_COUNT; i++)
        size += constants->pools[i].entries.count;
    return size;
}

void jfr_constants_move(struct jfr_constants *constants, uint64_t ticks, struct buffer *out)
{
    struct buffer record = {0};
    add_enumerations(constants);
    size_t filled = 0;
    for (size_t i = 0; i < POOL_COUNT; i++)
        filled += constants->pools[i].count > 0;
    /* It takes no time, has no checkpoint before it, and no flags. */
    const uint64_t fields[] = {JFR_CHECKPOINT_ID, ticks, 0, 0, 0, filled};
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        jfr_add_varint(&record, fields[i]);
    for (size_t i = 0; i < POOL_COUNT; i++) {
        struct pool *pool = &constants->pools[i];
        /* JDK 17 and later reject an empty pool. */
        if (!pool->count)
            continue;
        jfr_add_varint(&record, FIRST_POOL + i);
        jfr_add_varint(&record, pool->count);
        buffer_add(&record, pool->entries.items, pool->entries.count);
        pool->count = pool->entries.count = pool->is_written.count = 0;
    }
    jfr_move_record(out, &record);
    buffer_free(&record);
}
