#include "symbolizer/formats/jfr/reader/old/old_types.h"

#include "symbolizer/base/memory.h"

/* Types may share a structure, so their fields can outnumber the file's bytes. */
enum { FIELD_LIMIT = 65536 };

struct renaming {
    const char *old_name;
    const char *name;
};

static const struct renaming event_names[] = {
    {"vm/prof/execution_sample", "jdk.ExecutionSample"},
    {"java/object_alloc_in_new_TLAB", "jdk.ObjectAllocationInNewTLAB"},
    {"java/object_alloc_outside_TLAB", "jdk.ObjectAllocationOutsideTLAB"},
    {"java/monitor_enter", "jdk.JavaMonitorEnter"},
    {"java/thread_park", "jdk.ThreadPark"},
    {"java/exception_throw", "jdk.JavaExceptionThrow"},
    {"java/error_throw", "jdk.JavaErrorThrow"},
    {"java/file_read", "jdk.FileRead"},
    {"java/file_write", "jdk.FileWrite"},
    {"java/socket_read", "jdk.SocketRead"},
    {"java/socket_write", "jdk.SocketWrite"},
    {"vm/gc/phases/pause", "jdk.GCPhasePause"},
    {"vm/runtime/execute_vm_operation", "jdk.ExecuteVMOperation"},
    {"vm/info", "jdk.JVMInformation"},
    {0},
};
static const struct renaming event_fields[] = {
    {"class", "objectClass"}, {"klass", "objectClass"}, {0}};
static const struct renaming constant_fields[] = {
    {"class", "type"}, {"signature", "descriptor"}, {"line", "lineNumber"}, {0}};

struct builder {
    const struct jfr_old_metadata *old;
    struct jfr_metadata *metadata;
    size_t field_count;
    bool is_full;
};

static const char *find_name(const struct renaming *renaming, const char *old_name)
{
    while (renaming->old_name && strcmp(renaming->old_name, old_name) != 0)
        renaming++;
    return renaming->name;
}

const char *jfr_old_event_name(const struct jfr_old_event *event)
{
    return find_name(event_names, event->path);
}

static void add_type(struct builder *builder, const char *name, uint64_t id)
{
    builder->is_full |= !jfr_metadata_add_type(builder->metadata, name, id);
}

static void add_field(struct builder *builder, const char *name, struct jfr_field field)
{
    builder->is_full |= !jfr_metadata_add_field(builder->metadata, name, field) ||
                        ++builder->field_count > FIELD_LIMIT;
}

static void add_plain(struct builder *builder, const char *name, uint64_t type_id)
{
    add_field(builder, name, (struct jfr_field){.type_id = type_id});
}

static void add_old_field(struct builder *builder, const char *name, struct jfr_old_field old)
{
    struct jfr_field field = {.type_id = JFR_OLD_NUMBER_TYPE, .is_array = old.is_array};
    if (old.form == JFR_OLD_STRUCT) {
        field.type_id = jfr_old_type_id(JFR_OLD_STRUCTURE_TYPES, old.structure);
    } else if (old.form >= JFR_OLD_UTF8) {
        field.type_id = JFR_OLD_TEXT_TYPE;
    } else if (hash_map_find(&builder->old->pools, &old.pool)) {
        field.type_id = jfr_old_type_id(JFR_OLD_POOL_TYPES, old.pool);
        field.is_constant = true;
    }
    add_field(builder, name, field);
}

static void add_structure(struct builder *builder, size_t index, const struct renaming *renamings)
{
    const struct jfr_old_structure *structure = &builder->old->structures.items[index];
    for (size_t i = 0; i < structure->fields.count && !builder->is_full; i++) {
        struct jfr_old_field field = structure->fields.items[i];
        add_old_field(builder, find_name(renamings, field.name) ?: field.name, field);
    }
}

static void add_event(struct builder *builder, uint32_t id, const struct jfr_old_event *event)
{
    add_type(builder, jfr_old_event_name(event), jfr_old_type_id(JFR_OLD_EVENT_TYPES, id));
    add_plain(builder, "startTime", JFR_OLD_NUMBER_TYPE);
    add_plain(builder, "duration", JFR_OLD_NUMBER_TYPE);
    if (event->has_thread)
        add_old_field(builder, "eventThread", (struct jfr_old_field){.pool = JFR_OLD_THREADS});
    if (event->has_stack)
        add_old_field(builder, "stackTrace", (struct jfr_old_field){.pool = JFR_OLD_STACKS});
    add_structure(builder, event->structure, event_fields);
}

static void add_pool(struct builder *builder, uint32_t id, const struct jfr_old_pool *pool)
{
    add_type(builder, "constant", jfr_old_type_id(JFR_OLD_POOL_TYPES, id));
    if (id != JFR_OLD_THREADS) {
        add_structure(builder, pool->structure, constant_fields);
        return;
    }
    add_plain(builder, "osName", JFR_OLD_TEXT_TYPE);
    add_plain(builder, "osThreadId", JFR_OLD_NUMBER_TYPE);
    add_plain(builder, "javaName", JFR_OLD_TEXT_TYPE);
    add_plain(builder, "javaThreadId", JFR_OLD_NUMBER_TYPE);
}

struct jfr_metadata *jfr_old_types_new(const struct jfr_old_metadata *old)
{
    struct builder builder = {.old = old, .metadata = jfr_metadata_new()};
    add_type(&builder, "long", JFR_OLD_NUMBER_TYPE);
    add_type(&builder, "java.lang.String", JFR_OLD_TEXT_TYPE);
    add_type(&builder, "jdk.ActiveSetting", JFR_OLD_SETTING_TYPE);
    add_plain(&builder, "id", JFR_OLD_NUMBER_TYPE);
    add_plain(&builder, "name", JFR_OLD_TEXT_TYPE);
    add_plain(&builder, "value", JFR_OLD_TEXT_TYPE);
    add_type(&builder, "jdk.DataLoss", JFR_OLD_LOSS_TYPE);
    add_plain(&builder, "amount", JFR_OLD_NUMBER_TYPE);
    for (size_t i = 0; i < old->structures.count && !builder.is_full; i++) {
        add_type(&builder, "structure", jfr_old_type_id(JFR_OLD_STRUCTURE_TYPES, i));
        add_structure(&builder, i, constant_fields);
    }
    const void *id, *value;
    for (size_t at = 0; !builder.is_full && (value = hash_map_next(&old->events, &at, &id));) {
        if (jfr_old_event_name(value))
            add_event(&builder, *(const uint32_t *)id, value);
    }
    for (size_t at = 0; !builder.is_full && (value = hash_map_next(&old->pools, &at, &id));)
        add_pool(&builder, *(const uint32_t *)id, value);
    if (!builder.is_full && jfr_metadata_link(builder.metadata))
        return builder.metadata;
    jfr_metadata_free(builder.metadata);
    return NULL;
}
