#include "symbolizer/hotspot/hotspot.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/hotspot/inlining/placements.h"
#include "symbolizer/hotspot/state/heap.h"
#include "symbolizer/hotspot/state/java_tags.h"
#include "symbolizer/hotspot/state/monitors.h"
#include "symbolizer/hotspot/state/platform_threads.h"
#include "symbolizer/hotspot/state/tlabs.h"
#include "symbolizer/hotspot/state/unmounted_threads.h"
#include "symbolizer/hotspot/state/virtual_census.h"
#include "symbolizer/hotspot/state/waits.h"
#include "symbolizer/hotspot/walk/walk.h"
#include "symbolizer/profile/jdk_versions.h"

#include <errno.h>

enum { RELEASE_BYTES = 64, COMMAND_BYTES = 4096, FIRST_VERSION_WITH_SYNC_APART = 13 };

struct hotspot {
    struct hotspot_target target;
    struct jvm jvm;
    struct code_cache code_cache;
    struct staleness staleness;
    struct flags flags;
    struct objects objects;
    struct threads threads;
    struct sites sites;
    struct placements placements;
    struct buffer version;
    struct buffer class_name;
    char *command;
    size_t owner_hint;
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

/* A JDK's being new is the likeliest cause of a layout that does not fit. */
static void refuse(struct jvm *jvm, int result, const struct error *cause, struct error *error)
{
    struct buffer caveat = {0};
    /* JDK 8, which has one code heap, gives HotSpot's own version. */
    if (result == -ENOTSUP && !jvm_has(jvm, FIELD_CODE_HEAP))
        jdk_add_caveat(&caveat, jvm_static(jvm, FIELD_VERSION_MAJOR));
    error_set(error, result, "%s%s%s", buffer_text(&caveat), caveat.count ? ", and " : "",
              cause->message);
    buffer_free(&caveat);
}

int hotspot_open(const struct hotspot_target *target, struct hotspot **out, struct error *error)
{
    struct hotspot *hotspot = memory_zeroed(1, sizeof(*hotspot));
    hotspot->target = *target;
    hotspot->jvm.memory = target->memory;
    struct error cause;
    int result = layout_read(target, &hotspot->jvm.layout, &cause);
    if (result) {
        refuse(&hotspot->jvm, result, &cause, error);
        free(hotspot);
        return result;
    }
    read_version(hotspot);
    flags_init(&hotspot->flags, &hotspot->jvm);
    objects_init(&hotspot->objects, &hotspot->flags);
    bool has_code_cache = code_cache_init(&hotspot->code_cache, &hotspot->jvm);
    staleness_init(&hotspot->staleness, &hotspot->objects, &hotspot->code_cache, target);
    hotspot->staleness.relocates_code = flags_is_on(&hotspot->flags, "NMethodRelocation");
    threads_init(&hotspot->threads, &hotspot->staleness, &hotspot->objects);
    placements_init(&hotspot->placements, &hotspot->sites.blobs, &hotspot->sites.methods);
    if (sites_init(&hotspot->sites, &hotspot->staleness) && has_code_cache) {
        *out = hotspot;
        return 0;
    }
    result = hotspot->jvm.gone
                 ? error_set(&cause, -EAGAIN, "the JVM has exited")
                 : error_set(&cause, -ENOTSUP,
                             "the code cache of JVM %s is not laid out as its tables say",
                             hotspot_version(hotspot));
    refuse(&hotspot->jvm, result, &cause, error);
    hotspot_free(hotspot);
    return result;
}

void hotspot_free(struct hotspot *hotspot)
{
    if (!hotspot)
        return;
    placements_clear(&hotspot->placements);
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
    staleness_begin_batch(&hotspot->staleness, now_ns);
    if (hotspot->jvm.gone || !sites_trim(&hotspot->sites))
        return false;
    placements_clear(&hotspot->placements);
    return true;
}

void hotspot_evict(struct hotspot *hotspot)
{
    if (hotspot->jvm.gone)
        return;
    placements_clear(&hotspot->placements);
    sites_clear(&hotspot->sites);
}

void hotspot_ignore_clock(struct hotspot *hotspot)
{
    staleness_ignore_clock(&hotspot->staleness);
}

bool hotspot_owns(const struct hotspot *hotspot, uint64_t pc)
{
    return blobs_contain(&hotspot->sites.blobs, pc);
}

bool hotspot_walk(struct hotspot *hotspot, struct hotspot_walk *walk, size_t max_depth)
{
    staleness_begin_sample(&hotspot->staleness, walk->snapshot->time_ns,
                           &walk->snapshot->jvm_counts);
    return walk_generated_code(&hotspot->sites, &hotspot->threads, walk, max_depth);
}

bool hotspot_skip_to_java(struct hotspot *hotspot, struct hotspot_walk *walk)
{
    return walk_skip_to_java(&hotspot->sites, &hotspot->threads, walk);
}

void hotspot_place(struct hotspot *hotspot, struct walked_stack *stack, uint64_t time_ns)
{
    placements_apply(&hotspot->placements, stack, time_ns);
}

bool hotspot_thread_capture(struct hotspot *hotspot, struct hotspot_thread_capture *capture)
{
    return threads_capture(&hotspot->threads, capture);
}

uint64_t hotspot_count_address(const struct hotspot *hotspot, size_t index)
{
    return hotspot->staleness.counters.addresses[index];
}

bool hotspot_find_thread(struct hotspot *hotspot, const struct snapshot *snapshot,
                         uint32_t inner_tid, struct hotspot_thread *thread)
{
    return threads_find(&hotspot->threads, snapshot, inner_tid, thread);
}

bool hotspot_find_thread_by_id(struct hotspot *hotspot, uint32_t tid, uint32_t inner_tid,
                               bool may_search, struct hotspot_thread *thread)
{
    return threads_find_by_id(&hotspot->threads, tid, inner_tid, may_search, thread);
}

bool hotspot_list_waits(struct hotspot *hotspot, hotspot_waits *waits)
{
    return waits_list(&hotspot->threads, waits);
}

bool hotspot_copy_waiter(struct hotspot *hotspot, const struct hotspot_wait *wait,
                         struct buffer *bytes, struct snapshot *snapshot)
{
    return waits_copy_stack(&hotspot->threads, wait, bytes, snapshot);
}

bool hotspot_thread_name(struct hotspot *hotspot, uint64_t object, struct buffer *name)
{
    struct objects *objects = &hotspot->objects;
    jvm_begin_nearby_reads(&hotspot->jvm);
    bool is_read =
        objects_read_string(objects, objects_get(objects, object, JAVA_THREAD_NAME), name);
    jvm_end_metadata_reads(&hotspot->jvm);
    return is_read;
}

uint64_t hotspot_lock_owner_id(struct hotspot *hotspot, const struct hotspot_thread_state *waiter)
{
    struct objects *objects = &hotspot->objects;
    if (waiter->wait == WAITS_FOR_MONITOR)
        return monitors_owner_id(&hotspot->threads, waiter->monitor, &hotspot->owner_hint);
    uint64_t lock = waiter->wait == WAITS_FOR_UNPARK ? waiter->lock : 0;
    return objects_get(objects, objects_get(objects, lock, JAVA_LOCK_OWNER), JAVA_THREAD_ID);
}

void hotspot_list_platform_threads(struct hotspot *hotspot, hotspot_platform_threads *threads)
{
    platform_threads_list(&hotspot->threads, threads);
}

bool hotspot_read_platform_thread(struct hotspot *hotspot, uint64_t thread,
                                  struct hotspot_thread_state *state)
{
    return platform_threads_read(&hotspot->threads, thread, state);
}

void hotspot_copy_platform_thread(struct hotspot *hotspot, uint64_t thread, struct buffer *bytes,
                                  struct snapshot *snapshot)
{
    platform_threads_copy(&hotspot->threads, thread, bytes, snapshot);
}

bool hotspot_has_virtual_threads(struct hotspot *hotspot)
{
    return virtual_census_has_any(&hotspot->threads);
}

void hotspot_list_virtual_threads(struct hotspot *hotspot, size_t most_count,
                                  struct hotspot_virtual_threads *threads)
{
    virtual_census_take(&hotspot->threads, most_count, threads);
}

enum virtual_place hotspot_read_virtual_thread(struct hotspot *hotspot, uint64_t object,
                                               struct hotspot_thread_state *state, size_t max_depth,
                                               struct walked_stack *stack)
{
    const struct chunk_walk walk = {&hotspot->sites, hotspot->staleness.now_ns, max_depth, stack};
    staleness_begin_sample(&hotspot->staleness, walk.time_ns, &(struct jvm_counts_copy){0});
    return unmounted_threads_read(&hotspot->objects, object, state, &walk);
}

uint64_t hotspot_current_thread(struct hotspot *hotspot, const struct snapshot *snapshot)
{
    return threads_current(&hotspot->threads, snapshot);
}

size_t hotspot_find_tag_layout(struct hotspot *hotspot, uint64_t thread,
                               struct java_tag_layout *layout, bool *has_second_copy)
{
    return java_tags_find_layout(&hotspot->objects, thread, layout, has_second_copy);
}

bool hotspot_read_tags(struct hotspot *hotspot, uint64_t thread,
                       const struct java_tag_layout *layout, struct buffer *list)
{
    return java_tags_read(&hotspot->objects, thread, layout, list);
}

uint64_t hotspot_resolve(struct hotspot *hotspot, uint64_t reference)
{
    return objects_resolve(&hotspot->objects, reference);
}

void hotspot_find_stall_places(struct hotspot *hotspot, struct hotspot_stall_places *places)
{
    const struct jvm *jvm = &hotspot->jvm;
    struct counters *counters = &hotspot->staleness.counters;
    counters_search(counters);
    *places = (struct hotspot_stall_places){
        .pause_count = counters->addresses[COUNTER_PAUSES],
        .pause_ns = counters->addresses[COUNTER_PAUSE_TIME],
        .sync_ns = counters->addresses[COUNTER_SYNC_TIME],
        .counts_sync_apart = jvm->version >= FIRST_VERSION_WITH_SYNC_APART,
        .pending_monitor = jvm_value(jvm, FIELD_THREAD_PENDING_MONITOR),
        .monitor_object = jvm_value(jvm, FIELD_MONITOR_OBJECT),
        .monitor_owner = jvm_value(jvm, FIELD_MONITOR_OWNER),
        .monitor_has_handle = monitors_have_handles(jvm)};
    memcpy(places->collection_starts, &counters->addresses[COUNTER_LAST_ENTRY],
           sizeof(places->collection_starts));
}

void hotspot_list_unsampled_tlabs(struct hotspot *hotspot, hotspot_tlabs *tlabs)
{
    tlabs_list_unsampled(&hotspot->threads, tlabs);
}

uint64_t hotspot_follow_tlab(struct hotspot *hotspot, struct hotspot_tlab *tlab)
{
    return tlabs_follow(&hotspot->jvm, tlab);
}

const char *hotspot_version(const struct hotspot *hotspot)
{
    return (const char *)hotspot->version.items;
}

unsigned hotspot_feature_version(const struct hotspot *hotspot)
{
    return hotspot->jvm.version;
}

const char *hotspot_object_fault(struct hotspot *hotspot)
{
    if (hotspot->objects.is_unproven)
        threads_any_object(&hotspot->threads);
    return hotspot->objects.fault;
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

bool hotspot_flag_number(struct hotspot *hotspot, const char *name, uint64_t *value)
{
    return flags_number(&hotspot->flags, name, value);
}

uint64_t hotspot_flag_address(struct hotspot *hotspot, const char *name, bool *is_default)
{
    return flags_address(&hotspot->flags, name, is_default);
}

bool hotspot_heap(struct hotspot *hotspot, struct hotspot_heap *heap)
{
    return heap_read(&hotspot->flags, heap);
}

bool hotspot_metaspace(struct hotspot *hotspot, uint64_t *committed_bytes)
{
    return heap_read_metaspace(&hotspot->jvm, &hotspot->target, committed_bytes);
}

static void describe_chunks(struct hotspot *hotspot, uint64_t thread,
                            struct hotspot_object_layout *layout)
{
    struct java_fields *fields = &hotspot->objects.fields;
    java_fields_find_classes(fields);
    uint64_t chunk = fields->classes[JAVA_CHUNK_SP];
    layout->tail_offset =
        java_fields_offset(fields, fields->classes[JAVA_CONTINUATION_TAIL], JAVA_CONTINUATION_TAIL);
    layout->chunk_parent_offset = java_fields_offset(fields, chunk, JAVA_CHUNK_PARENT);
    layout->chunk_sp_offset = java_fields_offset(fields, chunk, JAVA_CHUNK_SP);
    layout->chunk_bottom_offset = java_fields_offset(fields, chunk, JAVA_CHUNK_BOTTOM);
    layout->chunk_words_offset = objects_instance_size(&hotspot->objects, chunk);
    if (layout->chunk_bottom_offset)
        layout->continuation_offset =
            objects_field_offset(&hotspot->objects, thread, JAVA_THREAD_CONTINUATION);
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
    if (known && jvm_has(&hotspot->jvm, FIELD_THREAD_VIRTUAL))
        describe_chunks(hotspot, thread, layout);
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
