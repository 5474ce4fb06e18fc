#include "collector/tags/otel_context.h"

#include "collector/tags/thread_variable.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"
#include "symbolizer/profile/tags.h"

#include <sys/param.h>

#define VARIABLE_NAME "otel_thread_ctx_v1"
#define SIGNATURE "OTEL_CTX"
#define KEYS_ATTRIBUTE "threadlocal.attribute_key_map"
#define FIRST_PAUSE_NS (10 * NS_PER_MS)
#define LONGEST_PAUSE_NS (5 * NS_PER_SECOND)

enum { HEADER_VERSION = 2, MOST_PAYLOAD_BYTES = 1 << 20, MOST_KEYS = 256 };

/* Field numbers, by message. */
enum { CONTEXT_ATTRIBUTES = 2, PAIR_KEY = 1, PAIR_VALUE = 2 };
enum { VALUE_STRING = 1, VALUE_ARRAY = 5, ARRAY_VALUES = 1 };

struct process_header {
    char signature[8];
    uint32_t version;
    uint32_t payload_bytes;
    /* 0 during an update. */
    uint64_t published_ns;
    uint64_t payload;
};

struct otel_context {
    struct image *image;
    uint64_t seen_generation;
    /* The load biases of the files that were looked at, as a set. */
    struct hash_map seen_files;
    struct variable_access access;
    bool is_settled;

    /* Of the `struct process_header`, or 0. */
    uint64_t header_address;
    uint64_t published_ns;
    uint64_t read_ns, next_search_ns, pause_ns;
    VECTOR(char *) keys;
};

struct otel_context *otel_context_new(struct image *image)
{
    struct otel_context *context = memory_zeroed(1, sizeof(*context));
    context->image = image;
    context->seen_files = HASH_MAP_OF(uint64_t, bool);
    return context;
}

void otel_context_free(struct otel_context *context)
{
    if (!context)
        return;
    for (size_t i = 0; i < context->keys.count; i++)
        free(context->keys.items[i]);
    vector_free(&context->keys);
    hash_map_free(&context->seen_files);
    free(context);
}

static void look_at_new_files(struct otel_context *context)
{
    struct image *image = context->image;
    size_t count;
    const struct mapping *mappings = address_space_mappings(image->space, &count);
    for (size_t i = 0; i < count && !context->access.kind; i++) {
        if (!mappings[i].module || hash_map_find(&context->seen_files, &mappings[i].load_bias))
            continue;
        if (image_open_memory(image))
            break;
        hash_map_put(&context->seen_files, &mappings[i].load_bias, NULL);
        context->access = thread_variable_find(image_memory(image), &mappings[i], VARIABLE_NAME);
    }
    context->seen_generation = address_space_generation(image->space);
}

static bool uses_musl(const struct image *image)
{
    size_t count;
    const struct mapping *mappings = address_space_mappings(image->space, &count);
    for (size_t i = 0; i < count; i++) {
        if (text_starts_with(text_base_name(mappings[i].path), "ld-musl-"))
            return true;
    }
    return false;
}

const char *otel_context_seek(struct otel_context *context,
                              struct sampler_thread_variable *variable)
{
    struct image *image = context->image;
    if (!context->access.kind && context->seen_generation != address_space_generation(image->space))
        look_at_new_files(context);
    struct sampler_thread_variable found = {0};
    if (context->is_settled || !context->access.kind || image_open_memory(image) ||
        !thread_variable_resolve(image_memory(image), context->access, &found))
        return NULL;
    context->is_settled = true;
    if (context->access.kind == ACCESS_UNSUPPORTED)
        return "no relocation of its library names " VARIABLE_NAME;
    if (found.module && uses_musl(image))
        return "musl keeps " VARIABLE_NAME " in a table that this program does not read";
    *variable = found;
    return NULL;
}

/* The next field with that number that has a length. Fails at the message's end. */
static struct cursor next_field(struct cursor *message, uint64_t number)
{
    enum { VARINT = 0, FIXED_64 = 1, SIZED = 2, FIXED_32 = 5 };
    while (cursor_left(message)) {
        uint64_t tag = cursor_varint(message), type = tag & 7;
        uint64_t value = type == VARINT || type == SIZED ? cursor_varint(message) : 0;
        struct cursor field = cursor_slice(message, type == SIZED      ? value
                                                    : type == FIXED_64 ? 8
                                                    : type == FIXED_32 ? 4
                                                                       : 0);
        if (tag == (number << 3 | SIZED))
            return field;
    }
    return (struct cursor){.failed = true};
}

/* A NUL would end it early. */
static void add_text(struct buffer *list, struct cursor text)
{
    while (cursor_left(&text))
        buffer_add_u8(list, cursor_u8(&text) ?: '?');
    buffer_add_u8(list, 0);
}

/* Keys are only ever added. */
static void add_new_keys(struct otel_context *context, struct cursor payload)
{
    for (struct cursor pair; !(pair = next_field(&payload, CONTEXT_ATTRIBUTES)).failed;) {
        struct cursor again = pair, name = next_field(&again, PAIR_KEY);
        if (name.size != strlen(KEYS_ATTRIBUTE) ||
            memcmp(name.start, KEYS_ATTRIBUTE, name.size) != 0)
            continue;
        struct cursor value = next_field(&pair, PAIR_VALUE),
                      array = next_field(&value, VALUE_ARRAY);
        for (size_t i = 0; i < MOST_KEYS && !(value = next_field(&array, ARRAY_VALUES)).failed;
             i++) {
            struct cursor text = next_field(&value, VALUE_STRING);
            struct buffer key = {0};
            if (i < context->keys.count)
                continue;
            add_text(&key, cursor_slice(&text, MIN(text.size, TAG_MOST_BYTES + 1)));
            vector_push(&context->keys, (char *)key.items);
        }
    }
}

static bool read_header(const struct otel_context *context, struct process_header *header)
{
    struct memory_reader memory = image_memory(context->image);
    return context->header_address &&
           !memory.read(memory.context, context->header_address, header, sizeof(*header)) &&
           memcmp(header->signature, SIGNATURE, sizeof(header->signature)) == 0 &&
           header->version == HEADER_VERSION;
}

/* Reading the mappings is dear, so it is done ever more rarely. */
static void search_header(struct otel_context *context, uint64_t now_ns)
{
    if (now_ns < context->next_search_ns)
        return;
    context->pause_ns = MIN(2 * context->pause_ns ?: FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
    context->next_search_ns = now_ns + context->pause_ns;
    struct buffer text = {0};
    file_mappings listed = {0};
    image_list_mappings(context->image, &text, &listed);
    for (size_t i = 0; i < listed.count; i++) {
        const char *path = listed.items[i].path;
        if (text_starts_with(path, "/memfd:" SIGNATURE) ||
            text_matches("[anon*:" SIGNATURE "]", path))
            context->header_address = listed.items[i].start;
    }
    vector_free(&listed);
    buffer_free(&text);
}

static void read_keys(struct otel_context *context, uint64_t now_ns)
{
    struct process_header header, again;
    if (image_open_memory(context->image))
        return;
    if (!read_header(context, &header))
        search_header(context, now_ns);
    if (!read_header(context, &header) || !header.published_ns ||
        header.published_ns == context->published_ns || header.payload_bytes > MOST_PAYLOAD_BYTES)
        return;
    struct memory_reader memory = image_memory(context->image);
    struct buffer payload = {0};
    if (!memory.read(memory.context, header.payload, buffer_extend(&payload, header.payload_bytes),
                     header.payload_bytes) &&
        read_header(context, &again) && again.published_ns == header.published_ns) {
        context->published_ns = header.published_ns;
        add_new_keys(context, cursor_over(payload.items, payload.count));
    }
    buffer_free(&payload);
}

static void add_id(struct buffer *list, const char *key, const uint8_t *id, size_t size)
{
    static const uint8_t zeros[16];
    if (memcmp(id, zeros, size) == 0)
        return;
    buffer_add(list, key, strlen(key) + 1);
    for (size_t i = 0; i < size; i++)
        buffer_format(list, "%02x", id[i]);
    buffer_add_u8(list, 0);
}

bool otel_context_decode(struct otel_context *context, const struct sampler_context *record,
                         uint64_t now_ns, struct buffer *list)
{
    if (record->valid != 1)
        return true;
    add_id(list, "span_id", record->span_id, sizeof(record->span_id));
    add_id(list, "trace_id", record->trace_id, sizeof(record->trace_id));
    /* The last value of a key counts. */
    struct cursor values[MOST_KEYS] = {0};
    struct cursor attributes =
        cursor_over(record->attributes, MIN(record->attribute_bytes, sizeof(record->attributes)));
    size_t key_count = 0;
    while (cursor_left(&attributes)) {
        uint8_t key = cursor_u8(&attributes);
        struct cursor value = cursor_slice(&attributes, cursor_u8(&attributes));
        if (attributes.failed)
            break;
        values[key] = value;
        key_count = MAX(key_count, key + 1U);
    }
    if (key_count > context->keys.count && now_ns != context->read_ns) {
        context->read_ns = now_ns;
        read_keys(context, now_ns);
    }
    for (size_t key = MIN(key_count, context->keys.count); key-- > 0;) {
        const char *name = context->keys.items[key];
        if (values[key].size && *name) {
            buffer_add(list, name, strlen(name) + 1);
            add_text(list, values[key]);
        }
    }
    return key_count <= context->keys.count;
}
