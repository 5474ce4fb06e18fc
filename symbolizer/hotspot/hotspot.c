#include "symbolizer/hotspot/hotspot.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/hotspot/walk_x86_64.h"

#include <errno.h>

enum { RELEASE_BYTES = 64, COMMAND_BYTES = 4096 };

struct hotspot {
    struct jvm jvm;
    struct activity activity;
    struct flags flags;
    struct objects objects;
    struct loaders loaders;
    struct threads threads;
    struct sites sites;
    struct buffer version;
    struct buffer class_name;
    char *command;
};

static void read_version(struct hotspot *hotspot)
{
    struct jvm *jvm = &hotspot->jvm;
    /* Up to JDK 8, HotSpot had version numbers of its own, and one code heap. */
    if (jvm_has(jvm, FIELD_CODE_HEAP)) {
        jvm->version = 8;
        buffer_format(&hotspot->version, "1.8.0_%u",
                      (unsigned)jvm_static(jvm, FIELD_VERSION_MINOR));
    } else {
        char release[RELEASE_BYTES];
        jvm->version = jvm_static(jvm, FIELD_VERSION_MAJOR);
        jvm_read_text(jvm, jvm_static(jvm, FIELD_VERSION_RELEASE), release, sizeof(release));
        text_add_printable(&hotspot->version, release);
    }
    buffer_add_u8(&hotspot->version, 0);
}

int hotspot_open(const struct hotspot_target *target, struct hotspot **out, struct error *error)
{
    struct hotspot *hotspot = memory_zeroed(1, sizeof(*hotspot));
    hotspot->jvm.memory = target->memory;
    int result = layout_read(target, &hotspot->jvm.layout, error);
    if (result) {
        free(hotspot);
        return result;
    }
    read_version(hotspot);
    activity_init(&hotspot->activity, &hotspot->jvm);
    sweeps_find_passes(&hotspot->activity.sweeps, &hotspot->jvm, target);
    redefinitions_find_phase(&hotspot->activity.redefinitions, &hotspot->jvm, target);
    flags_init(&hotspot->flags, &hotspot->jvm);
    objects_init(&hotspot->objects, &hotspot->flags);
    hotspot->loaders.objects = &hotspot->objects;
    threads_init(&hotspot->threads, &hotspot->activity, &hotspot->objects);
    if (sites_init(&hotspot->sites, &hotspot->activity, &hotspot->loaders)) {
        *out = hotspot;
        return 0;
    }
    result = hotspot->jvm.gone
                 ? error_set(error, -EAGAIN, "the JVM has exited")
                 : error_set(error, -ENOTSUP,
                             "the code cache of JVM %s is not laid out as its tables say; use "
                             "'--java agent' to get Java frames",
                             hotspot_version(hotspot));
    hotspot_free(hotspot);
    return result;
}

void hotspot_free(struct hotspot *hotspot)
{
    if (!hotspot)
        return;
    sites_free(&hotspot->sites);
    threads_free(&hotspot->threads);
    flags_free(&hotspot->flags);
    buffer_free(&hotspot->version);
    buffer_free(&hotspot->class_name);
    free(hotspot->command);
    free(hotspot);
}

bool hotspot_begin_batch(struct hotspot *hotspot, uint64_t now_ns)
{
    activity_begin_batch(&hotspot->activity, now_ns);
    return !hotspot->jvm.gone && sites_trim(&hotspot->sites);
}

void hotspot_ignore_clock(struct hotspot *hotspot)
{
    activity_ignore_clock(&hotspot->activity);
}

bool hotspot_owns(const struct hotspot *hotspot, uint64_t pc)
{
    return blobs_contain(&hotspot->sites.blobs, pc);
}

bool hotspot_walk(struct hotspot *hotspot, struct hotspot_walk *walk, size_t max_depth)
{
    activity_refresh(&hotspot->activity);
    return walk_generated_code(&hotspot->sites, &hotspot->threads, walk, max_depth);
}

bool hotspot_skip_to_java(struct hotspot *hotspot, struct hotspot_walk *walk)
{
    return walk_skip_to_java(&hotspot->sites, &hotspot->threads, walk);
}

bool hotspot_thread_capture(struct hotspot *hotspot, struct hotspot_thread_capture *capture)
{
    return threads_capture(&hotspot->threads, capture);
}

bool hotspot_find_thread(struct hotspot *hotspot, const struct snapshot *snapshot,
                         uint32_t inner_tid, struct hotspot_thread *thread)
{
    return threads_find(&hotspot->threads, snapshot, inner_tid, thread);
}

const char *hotspot_version(const struct hotspot *hotspot)
{
    return (const char *)hotspot->version.items;
}

unsigned hotspot_feature_version(const struct hotspot *hotspot)
{
    return hotspot->jvm.version;
}

const char *hotspot_java_command(struct hotspot *hotspot)
{
    struct jvm *jvm = &hotspot->jvm;
    char command[COMMAND_BYTES];
    if (!hotspot->command &&
        jvm_read_text(jvm, jvm_static(jvm, FIELD_JAVA_COMMAND), command, sizeof(command)))
        hotspot->command = memory_copy_text(command);
    return hotspot->command;
}

bool hotspot_flag(struct hotspot *hotspot, const char *name, bool *value)
{
    return flags_find(&hotspot->flags, name, value);
}

bool hotspot_object_layout(struct hotspot *hotspot, struct hotspot_object_layout *layout)
{
    const struct layout_entry *object = &hotspot->jvm.layout.entries[FIELD_THREAD_OBJECT];
    *layout = hotspot->objects.layout;
    layout->thread_object_offset = object->value;
    layout->thread_object_is_handle = object->is_handle;
    /* Reading a name also teaches `objects` to decode the copies that a sampler makes. */
    struct objects *objects = &hotspot->objects;
    uint64_t thread = threads_any_object(&hotspot->threads), name = 0;
    struct buffer text = {0};
    bool known = objects_read(objects, thread, JAVA_THREAD_NAME, &name) &&
                 objects_read_string(objects, name, &text);
    buffer_free(&text);
    layout->park_blocker_offset = objects_field_offset(objects, thread, JAVA_THREAD_BLOCKER);
    layout->thread_name_offset = objects_field_offset(objects, thread, JAVA_THREAD_NAME);
    layout->string_value_offset = objects_field_offset(objects, name, JAVA_STRING_VALUE);
    return known && layout->park_blocker_offset;
}

const char *hotspot_class_name(struct hotspot *hotspot, uint64_t class_bits)
{
    struct jvm *jvm = &hotspot->jvm;
    uint64_t class = objects_decode_class(&hotspot->objects, class_bits);
    hotspot->class_name.count = 0;
    /* Objects have a size, and arrays a negative shape: no class that has instances has 0. */
    if (class % sizeof(uint64_t) || !jvm_field(jvm, class, FIELD_CLASS_SHAPE) ||
        !jvm_read_symbol(jvm, jvm_field(jvm, class, FIELD_CLASS_NAME), &hotspot->class_name))
        return NULL;
    return buffer_text(&hotspot->class_name);
}
