#include "symbolizer/input/jfr/resolver.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/input/jfr/encoding.h"
#include "symbolizer/profile/quality.h"

#include <inttypes.h>

/* A file chooses its fields' types, so one constant could be asked for as two things. */
enum resolution {
    AS_TEXT = 1,
    AS_STATE,
    AS_CLASS,
    AS_THREAD,
    AS_STACK,
    /* Flags beside AS_STACK. */
    STACK_TRUNCATED = 0x100,
    STACK_HAS_HOLES = 0x200,
    RESOLUTION_MASK = 0xff,
};

enum { WRAPPING_LIMIT = 4, STACK_DEPTH_LIMIT = 65536, FRAME_CACHE_LIMIT = 1 << 16 };

struct cached_frame {
    const struct jfr_type *type;
    uint64_t method_key;
    uint64_t kind_key;
    uint32_t line;
    uint32_t frame;
};

struct jfr_resolver {
    struct jfr_chunk *chunk;
    struct profile *profile;
    struct buffer text;
    /* The stack in hand, leaf first. */
    VECTOR(uint32_t) frames;
    /* Direct-mapped. Stacks hold millions of frames, and some thousand distinct ones. */
    struct cached_frame *frame_cache;
    size_t frame_cache_size;
};

struct jfr_resolver *jfr_resolver_new(struct jfr_chunk *chunk, struct profile *profile)
{
    struct jfr_resolver *resolver = memory_zeroed(1, sizeof(*resolver));
    resolver->chunk = chunk;
    resolver->profile = profile;
    size_t size = 1;
    while (size < FRAME_CACHE_LIMIT && size * sizeof(struct cached_frame) < chunk->bytes.size)
        size *= 2;
    resolver->frame_cache = memory_zeroed(size, sizeof(struct cached_frame));
    resolver->frame_cache_size = size;
    return resolver;
}

void jfr_resolver_free(struct jfr_resolver *resolver)
{
    if (!resolver)
        return;
    buffer_free(&resolver->text);
    vector_free(&resolver->frames);
    free(resolver->frame_cache);
    free(resolver);
}

static struct jfr_constant *find_constant(const struct jfr_resolver *resolver,
                                          const struct jfr_object *object, enum jfr_role role)
{
    const struct jfr_field *field = object->type->roles[role];
    if (!field || !field->is_constant || field->is_array)
        return NULL;
    return jfr_chunk_constant(resolver->chunk, field->type, object->values[role]);
}

/* Reads what the field refers to. Returns false if that is missing. */
static bool follow(const struct jfr_resolver *resolver, const struct jfr_object *object,
                   enum jfr_role role, struct jfr_object *target)
{
    const struct jfr_constant *constant = find_constant(resolver, object, role);
    if (!constant)
        return false;
    struct cursor cursor = jfr_chunk_at(resolver->chunk, constant->offset);
    jfr_object_read(&cursor, object->type->roles[role]->type, target);
    return !cursor.failed;
}

static bool is_resolved(const struct jfr_constant *constant, enum resolution as)
{
    return constant && (constant->resolved_as & RESOLUTION_MASK) == as;
}

static uint32_t remember(struct jfr_constant *constant, unsigned as, uint32_t result)
{
    if (constant) {
        constant->resolved_as = as;
        constant->result = result;
    }
    return result;
}

static uint32_t text_at(struct jfr_resolver *resolver, const struct jfr_type *type, uint64_t offset,
                        unsigned depth);

static uint32_t constant_text(struct jfr_resolver *resolver, const struct jfr_type *type,
                              uint64_t key, unsigned depth)
{
    struct jfr_constant *constant = jfr_chunk_constant(resolver->chunk, type, key);
    if (is_resolved(constant, AS_TEXT))
        return constant->result;
    if (!constant)
        return 0;
    return remember(constant, AS_TEXT, text_at(resolver, type, constant->offset, depth + 1));
}

static uint32_t text_at(struct jfr_resolver *resolver, const struct jfr_type *type, uint64_t offset,
                        unsigned depth)
{
    struct cursor cursor = jfr_chunk_at(resolver->chunk, offset);
    if (depth > WRAPPING_LIMIT)
        return 0;
    if (type->encoding == JFR_AS_STRING) {
        uint64_t key;
        resolver->text.count = 0;
        if (jfr_read_string(&cursor, &resolver->text, &key))
            return constant_text(resolver, type, key, depth);
        return profile_add_text(resolver->profile, buffer_text(&resolver->text));
    }
    if (!type->fields.count || type->fields.items[0].is_array)
        return 0;
    const struct jfr_field *wrapped = &type->fields.items[0];
    if (wrapped->is_constant)
        return constant_text(resolver, wrapped->type, jfr_read_varint(&cursor), depth);
    return text_at(resolver, wrapped->type, offset, depth + 1);
}

static uint32_t text_id(struct jfr_resolver *resolver, const struct jfr_object *object,
                        enum jfr_role role)
{
    const struct jfr_field *field = object->type->roles[role];
    if (!field || field->is_array)
        return 0;
    if (field->is_constant)
        return constant_text(resolver, field->type, object->values[role], 0);
    return text_at(resolver, field->type, object->values[role], 0);
}

const char *jfr_resolve_text(struct jfr_resolver *resolver, const struct jfr_object *object,
                             enum jfr_role role)
{
    return profile_text(resolver->profile, text_id(resolver, object, role));
}

enum thread_state jfr_resolve_state(struct jfr_resolver *resolver, const struct jfr_object *object,
                                    enum jfr_role role)
{
    struct jfr_constant *constant = find_constant(resolver, object, role);
    if (is_resolved(constant, AS_STATE))
        return constant->result;
    return remember(constant, AS_STATE, jfr_state(jfr_resolve_text(resolver, object, role)));
}

/* `[[I` becomes `int[][]`, and `[Ljava/lang/String;` becomes `java/lang/String[]`. */
static void add_class_name(struct buffer *out, const char *name)
{
    size_t dimensions = strspn(name, "[");
    const char *element = name + dimensions;
    const char *primitive = strlen(element) == 1 ? jfr_primitive_name(*element) : NULL;
    if (dimensions && primitive) {
        buffer_add_text(out, primitive);
    } else if (dimensions && *element == 'L' && text_ends_with(element, ";")) {
        buffer_add(out, element + 1, strlen(element) - 2);
    } else {
        buffer_add_text(out, name);
        return;
    }
    while (dimensions-- > 0)
        buffer_add_text(out, "[]");
}

uint32_t jfr_resolve_class(struct jfr_resolver *resolver, const struct jfr_object *object,
                           enum jfr_role role)
{
    struct jfr_constant *constant = find_constant(resolver, object, role);
    if (is_resolved(constant, AS_CLASS))
        return constant->result;
    const struct jfr_field *field = object->type->roles[role];
    bool is_text = field && field->type->encoding == JFR_AS_STRING;
    struct jfr_object class;
    const char *name = is_text ? jfr_resolve_text(resolver, object, role)
                       : follow(resolver, object, role, &class)
                           ? jfr_resolve_text(resolver, &class, JFR_NAME)
                           : "";
    if (!*name)
        return JFR_MISSING;
    struct buffer *text = &resolver->text;
    text->count = 0;
    add_class_name(text, name);
    /* Such text comes from Class.getName. */
    for (size_t i = 0; is_text && i < text->count; i++)
        text->items[i] = text->items[i] == '.' ? '/' : text->items[i];
    return remember(constant, AS_CLASS,
                    profile_add_named_frame(resolver->profile, buffer_text(text), FRAME_CLASS));
}

static uint32_t add_process(struct jfr_resolver *resolver, const struct jfr_object *object)
{
    struct profile *profile = resolver->profile;
    uint32_t id = profile_add_process(profile, (uint32_t)jfr_object_amount(object, JFR_PID),
                                      object->values[JFR_IDENTITY]);
    struct profile_process *process = &profile->processes.items[id];
    process->name = text_id(resolver, object, JFR_NAME);
    process->host = text_id(resolver, object, JFR_HOST);
    process->cgroup = text_id(resolver, object, JFR_CGROUP);
    process->container = text_id(resolver, object, JFR_CONTAINER);
    return id;
}

static uint32_t add_thread(struct profile *profile, struct profile_thread thread)
{
    if (thread.process == PROFILE_NO_PROCESS)
        thread.process = profile_add_process(profile, 0, 0);
    return profile_add_thread(profile, thread);
}

uint32_t jfr_unknown_thread(struct jfr_resolver *resolver, uint32_t process)
{
    return add_thread(resolver->profile, (struct profile_thread){.process = process});
}

uint32_t jfr_resolve_thread(struct jfr_resolver *resolver, const struct jfr_object *object,
                            enum jfr_role role, uint32_t process)
{
    struct jfr_constant *constant = find_constant(resolver, object, role);
    if (is_resolved(constant, AS_THREAD))
        return constant->result;
    struct jfr_object source, owner;
    if (!follow(resolver, object, role, &source))
        return JFR_MISSING;
    struct profile_thread thread = {
        .process = process,
        .tid = (uint32_t)jfr_object_amount(&source, JFR_OS_THREAD_ID),
        .name = text_id(resolver, &source, JFR_JAVA_NAME),
        .java_id = jfr_object_amount(&source, JFR_JAVA_THREAD_ID),
    };
    if (follow(resolver, &source, JFR_PROCESS, &owner))
        thread.process = add_process(resolver, &owner);
    if (!thread.name && source.values[JFR_VIRTUAL]) {
        resolver->text.count = 0;
        buffer_format(&resolver->text, "virtual-%" PRIu64, thread.java_id);
        thread.name = profile_add_text(resolver->profile, buffer_text(&resolver->text));
    }
    thread.is_java = thread.name != 0;
    if (!thread.name)
        thread.name = text_id(resolver, &source, JFR_OS_NAME);
    return remember(constant, AS_THREAD, add_thread(resolver->profile, thread));
}

/* JFR_MISSING if the chunk lacks a part of the method. */
static uint32_t add_frame(struct jfr_resolver *resolver, const struct jfr_object *source)
{
    struct profile *profile = resolver->profile;
    struct jfr_object method, class;
    if (!follow(resolver, source, JFR_METHOD, &method))
        return JFR_MISSING;
    struct profile_function function = {
        .name = text_id(resolver, &method, JFR_NAME),
        .signature = text_id(resolver, &method, JFR_DESCRIPTOR),
        .modifiers = (uint16_t)method.values[JFR_MODIFIERS],
    };
    if (follow(resolver, &method, JFR_TYPE, &class))
        function.owner = text_id(resolver, &class, JFR_NAME);
    struct profile_frame frame = {
        .kind = jfr_frame_kind(jfr_resolve_text(resolver, source, JFR_TYPE)),
        .line = (int32_t)source->values[JFR_LINE] > 0 ? (uint32_t)source->values[JFR_LINE] : 0,
    };
    if (strcmp(profile_text(profile, function.signature), JFR_NO_DESCRIPTOR) == 0) {
        function.signature = 0;
        frame.kind = frame.kind == FRAME_JAVA_NATIVE ? FRAME_NATIVE : frame.kind;
    } else if (frame_kind_is_java(frame.kind) && !function.owner) {
        return JFR_MISSING;
    }
    if (!frame_kind_is_java(frame.kind))
        function.signature = function.modifiers = 0;
    if (!function.name)
        return JFR_MISSING;
    frame.function = profile_add_function(profile, function);
    return profile_add_frame(profile, frame);
}

static uint32_t cached_frame(struct jfr_resolver *resolver, const struct jfr_object *source)
{
    struct cached_frame wanted = {source->type, source->values[JFR_METHOD],
                                  source->values[JFR_TYPE], (uint32_t)source->values[JFR_LINE], 0};
    uint64_t hash = wanted.method_key * 0x9e3779b97f4a7c15U +
                    (wanted.line * 16 + wanted.kind_key) * 0xc2b2ae3d27d4eb4fU;
    struct cached_frame *slot =
        &resolver->frame_cache[hash >> 48 & (resolver->frame_cache_size - 1)];
    if (slot->method_key != wanted.method_key || slot->line != wanted.line ||
        slot->kind_key != wanted.kind_key || slot->type != wanted.type) {
        wanted.frame = add_frame(resolver, source);
        *slot = wanted;
    }
    return slot->frame;
}

/* Fills `resolver->frames`, and returns the stack's flags. */
static unsigned read_frames(struct jfr_resolver *resolver, const struct jfr_object *stack)
{
    unsigned flags = stack->values[JFR_TRUNCATED] ? STACK_TRUNCATED : 0;
    resolver->frames.count = 0;
    const struct jfr_field *field = stack->type->roles[JFR_FRAMES];
    if (!field || !field->is_array || field->encoding != JFR_AS_FIELDS)
        return flags;
    struct cursor cursor = jfr_chunk_at(resolver->chunk, stack->values[JFR_FRAMES]);
    uint64_t count = jfr_read_count(&cursor);
    if (count > STACK_DEPTH_LIMIT) {
        count = STACK_DEPTH_LIMIT;
        flags |= STACK_TRUNCATED;
    }
    vector_reserve(&resolver->frames, count);
    struct jfr_object source = {.type = field->type};
    for (size_t i = 0; i < count; i++) {
        jfr_object_read_next(&cursor, &source);
        uint32_t frame = cached_frame(resolver, &source);
        if (frame == JFR_MISSING) {
            frame = profile_add_named_frame(resolver->profile, "[unknown]", FRAME_UNKNOWN);
            flags |= STACK_HAS_HOLES;
        }
        resolver->frames.items[i] = frame;
    }
    resolver->frames.count = count;
    return flags;
}

static void add_stack(struct jfr_resolver *resolver, const struct jfr_object *source,
                      struct jfr_constant *constant)
{
    struct profile *profile = resolver->profile;
    unsigned flags = read_frames(resolver, source);
    size_t depth = resolver->frames.count;
    const uint32_t *frames = resolver->frames.items;
    uint32_t stack = PROFILE_EMPTY_STACK;
    bool is_marked = depth && profile->frames.items[frames[depth - 1]].kind == FRAME_MARKER;
    if (flags & STACK_TRUNCATED && !is_marked)
        stack = profile_add_stack(profile, stack,
                                  profile_add_named_frame(profile, MARKER_TRUNCATED, FRAME_MARKER));
    while (depth > 0)
        stack = profile_add_stack(profile, stack, frames[--depth]);
    remember(constant, AS_STACK | flags, stack);
}

struct jfr_stack jfr_resolve_stack(struct jfr_resolver *resolver, const struct jfr_object *object,
                                   enum jfr_role role)
{
    struct jfr_constant *constant = find_constant(resolver, object, role);
    if (!is_resolved(constant, AS_STACK)) {
        struct jfr_object source;
        if (!constant || !follow(resolver, object, role, &source))
            return (struct jfr_stack){.id = JFR_MISSING};
        add_stack(resolver, &source, constant);
    }
    return (struct jfr_stack){.id = constant->result,
                              .is_truncated = constant->resolved_as & STACK_TRUNCATED,
                              .has_holes = constant->resolved_as & STACK_HAS_HOLES};
}
