#include "symbolizer/formats/jfr/reader/resolver.h"

#include "symbolizer/base/text.h"
#include "symbolizer/formats/jfr/reader/encoding.h"

#include <ctype.h>
#include <inttypes.h>

enum { WRAPPING_LIMIT = 4 };

struct jfr_constant *jfr_find_constant(const struct jfr_resolver *resolver,
                                       const struct jfr_object *object, enum jfr_role role)
{
    const struct jfr_field *field = object->type->roles[role];
    if (!field || !field->is_constant || field->is_array)
        return NULL;
    return jfr_chunk_constant(resolver->chunk, field->type, object->values[role]);
}

bool jfr_follow(const struct jfr_resolver *resolver, const struct jfr_object *object,
                enum jfr_role role, struct jfr_object *target)
{
    const struct jfr_constant *constant = jfr_find_constant(resolver, object, role);
    if (!constant)
        return false;
    struct cursor cursor = jfr_chunk_at(resolver->chunk, constant->offset);
    jfr_object_peek(cursor, object->type->roles[role]->type, target);
    return true;
}

static uint32_t remember(struct jfr_constant *constant, enum jfr_resolution as, uint32_t result)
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
    if (jfr_is_resolved(constant, JFR_RESOLVED_TEXT))
        return constant->result;
    if (!constant)
        return 0;
    return remember(constant, JFR_RESOLVED_TEXT,
                    text_at(resolver, type, constant->offset, depth + 1));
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
    struct jfr_constant *constant = jfr_find_constant(resolver, object, role);
    if (jfr_is_resolved(constant, JFR_RESOLVED_STATE))
        return constant->result;
    return remember(constant, JFR_RESOLVED_STATE,
                    jfr_state(jfr_resolve_text(resolver, object, role)));
}

/* Some classes, hidden ones above all, come with dots. A dot before a digit starts their suffix. */
static const char *with_slashes(struct buffer *name)
{
    for (size_t i = 0; i + 1 < name->count; i++) {
        if (name->items[i] == '.' && !isdigit(name->items[i + 1]))
            name->items[i] = '/';
    }
    return buffer_text(name);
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
    struct jfr_constant *constant = jfr_find_constant(resolver, object, role);
    if (jfr_is_resolved(constant, JFR_RESOLVED_CLASS))
        return constant->result;
    const struct jfr_field *field = object->type->roles[role];
    bool is_text = field && field->type->encoding == JFR_AS_STRING;
    struct jfr_object class;
    const char *name = is_text ? jfr_resolve_text(resolver, object, role)
                       : jfr_follow(resolver, object, role, &class)
                           ? jfr_resolve_text(resolver, &class, JFR_NAME)
                           : "";
    if (!*name)
        return JFR_MISSING;
    struct buffer *text = &resolver->text;
    text->count = 0;
    add_class_name(text, name);
    return remember(constant, JFR_RESOLVED_CLASS,
                    profile_add_named_frame(resolver->profile, with_slashes(text), FRAME_CLASS));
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
    struct jfr_constant *constant = jfr_find_constant(resolver, object, role);
    if (jfr_is_resolved(constant, JFR_RESOLVED_THREAD))
        return constant->result;
    struct jfr_object source, owner;
    if (!jfr_follow(resolver, object, role, &source))
        return JFR_MISSING;
    struct profile_thread thread = {
        .process = process,
        .tid = (uint32_t)jfr_object_amount(&source, JFR_OS_THREAD_ID),
        .name = text_id(resolver, &source, JFR_JAVA_NAME),
        .java_id = jfr_object_amount(&source, JFR_JAVA_THREAD_ID),
    };
    if (jfr_follow(resolver, &source, JFR_PROCESS, &owner))
        thread.process = add_process(resolver, &owner);
    if (!thread.name && source.values[JFR_VIRTUAL]) {
        resolver->text.count = 0;
        buffer_format(&resolver->text, "virtual-%" PRIu64, thread.java_id);
        thread.name = profile_add_text(resolver->profile, buffer_text(&resolver->text));
    }
    thread.is_java = thread.name != 0;
    if (!thread.name)
        thread.name = text_id(resolver, &source, JFR_OS_NAME);
    return remember(constant, JFR_RESOLVED_THREAD, add_thread(resolver->profile, thread));
}

bool jfr_is_lost(const struct jfr_resolver *resolver, const struct jfr_object *object,
                 enum jfr_role role)
{
    const struct jfr_field *field = object->type->roles[role];
    return resolver->is_broken && field && field->is_constant && object->values[role] &&
           !jfr_find_constant(resolver, object, role);
}

static uint32_t exact_address(struct jfr_resolver *resolver, int32_t line)
{
    if (!jfr_address_of_line(line))
        return 0;
    resolver->text.count = 0;
    buffer_format(&resolver->text, "0x%" PRIx32, jfr_address_of_line(line));
    return profile_add_text(resolver->profile, buffer_text(&resolver->text));
}

uint32_t jfr_resolve_frame(struct jfr_resolver *resolver, const struct jfr_object *source)
{
    struct profile *profile = resolver->profile;
    struct jfr_object method, class;
    if (!jfr_follow(resolver, source, JFR_METHOD, &method))
        return JFR_MISSING;
    struct profile_function function = {
        .name = text_id(resolver, &method, JFR_NAME),
        .signature = text_id(resolver, &method, JFR_DESCRIPTOR),
        .modifiers = (uint16_t)method.values[JFR_MODIFIERS],
    };
    bool has_class = jfr_follow(resolver, &method, JFR_TYPE, &class);
    if (jfr_is_lost(resolver, &method, JFR_DESCRIPTOR) ||
        jfr_is_lost(resolver, &method, JFR_TYPE) ||
        (has_class && jfr_is_lost(resolver, &class, JFR_NAME)))
        return JFR_MISSING;
    if (has_class)
        function.owner = text_id(resolver, &class, JFR_NAME);
    if (strcmp(profile_text(profile, function.signature), JFR_NO_DESCRIPTOR) == 0)
        function.signature = 0;
    struct profile_frame frame = {
        .kind = jfr_frame_kind(jfr_resolve_text(resolver, source, JFR_TYPE),
                               method.values[JFR_MODIFIERS], function.signature != 0),
        .line = (int32_t)source->values[JFR_LINE] > 0 ? (uint32_t)source->values[JFR_LINE] : 0,
    };
    if (!function.name || (frame_kind_is_java(frame.kind) && function.signature && !function.owner))
        return JFR_MISSING;
    const char *owner = profile_text(profile, function.owner);
    if (!frame_kind_is_java(frame.kind)) {
        function.modifiers = 0;
        function.signature = exact_address(resolver, (int32_t)source->values[JFR_LINE]);
    } else if (strchr(owner, '.')) {
        resolver->text.count = 0;
        buffer_add_text(&resolver->text, owner);
        function.owner = profile_add_text(profile, with_slashes(&resolver->text));
    }
    frame.function = profile_add_function(profile, function);
    return profile_add_frame(profile, frame);
}
