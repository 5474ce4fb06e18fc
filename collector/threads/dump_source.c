#include "collector/threads/dump_source.h"

#include "collector/jvm/discovery.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/profile/frame_name.h"
#include "symbolizer/profile/lock_class.h"
#include "symbolizer/unwind/unwinder.h"

#include <errno.h>

static void name_process(struct dump_source *source)
{
    struct thread_dump *dump = &source->dump;
    char *name = jvm_name_from_command(hotspot_java_command(source->hotspot));
    dump->name = string_table_add(dump->strings, name ?: source->image->name);
    dump->version = string_table_add(dump->strings, hotspot_version(source->hotspot));
    free(name);
}

int dump_source_open(struct dump_source *source, pid_t pid, struct error *error)
{
    *source = (struct dump_source){
        .settings.max_depth = DEFAULT_MAX_DEPTH,
        .shared = {.settings = &source->settings,
                   .modules = elf_cache_new(),
                   .kernel_names = kernel_names_new()},
        .stack_ids = HASH_MAP_OF(struct profile_stack, uint32_t),
    };
    thread_dump_init(&source->dump, pid);
    if (!jvm_is_mapped(pid))
        return error_set(error, -EINVAL,
                         "process %d is no JVM, or another user's; see 'sudo asprof-sys list'",
                         pid);
    source->image = image_find(pid, source->shared.modules);
    image_reload(source->image);
    struct error cause;
    int result = image_open_hotspot(source->image, &source->hotspot, &cause);
    if (result)
        return error_set(error, result, "cannot read the threads of process %d: %s", pid,
                         cause.message);
    source->namer = frame_namer_new(&source->shared, source->image);
    source->dump.frames = frame_namer_dictionary(source->namer);
    source->dump.unix_ns = clock_unix_ns();
    name_process(source);
    hotspot_begin_batch(source->hotspot, clock_monotonic_ns());
    const char *fault = hotspot_object_fault(source->hotspot);
    if (fault)
        return error_set(error, -ENOTSUP,
                         "cannot read the threads of process %d: in JVM %s, %s; use jstack", pid,
                         hotspot_version(source->hotspot), fault);
    return 0;
}

void dump_source_close(struct dump_source *source)
{
    thread_dump_free(&source->dump);
    frame_namer_free(source->namer);
    hotspot_free(source->hotspot);
    image_free(source->image);
    elf_cache_free(source->shared.modules);
    kernel_names_free(source->shared.kernel_names);
    hash_map_free(&source->stack_ids);
    vector_free(&source->walk.frames);
    vector_free(&source->named);
    buffer_free(&source->text);
}

/* `*name` stays if the object has none to read. */
static void read_name(struct dump_source *source, uint64_t object, uint32_t *name)
{
    source->text.count = 0;
    if (object && hotspot_thread_name(source->hotspot, object, &source->text))
        *name = string_table_add(source->dump.strings, buffer_text(&source->text));
}

void dump_source_describe(struct dump_source *source, struct dumped_thread *thread)
{
    const struct hotspot_thread_state *java = &thread->java;
    thread->owner_id = hotspot_lock_owner_id(source->hotspot, java);
    read_name(source, java->object, &thread->name);
    read_name(source, java->mounted, &thread->mounted_name);
    const char *class_name = hotspot_class_name(source->hotspot, java->class_bits) ?: "";
    thread->waits_for_lock = java->wait == WAITS_FOR_MONITOR || thread->owner_id ||
                             (java->wait == WAITS_FOR_UNPARK && lock_class_is_lock(class_name));
    source->text.count = 0;
    buffer_add_text(&source->text, class_name);
    frame_name_use_dots(&source->text, 0);
    thread->lock_class = string_table_add(source->dump.strings, buffer_text(&source->text));
}

void dump_source_unwind(struct dump_source *source, const struct snapshot *snapshot)
{
    const struct process_view view = {.space = source->image->space, .hotspot = source->hotspot};
    unwind(&view, snapshot, unwind_depth_for_root(source->settings.max_depth), &source->walk);
    unwind_shorten(&source->walk, source->settings.max_depth);
}

/* How a method was compiled must not tell two stacks apart. */
void dump_source_name_walk(struct dump_source *source)
{
    for (size_t i = 0; i < source->walk.frames.count; i++) {
        struct walked_frame *frame = &source->walk.frames.items[i];
        if (frame_kind_is_java(frame->kind) && frame->kind != FRAME_JAVA_NATIVE)
            frame->kind = FRAME_JAVA;
    }
    source->named.count = 0;
    frame_namer_add_walk(source->namer, &source->walk, 0, &source->named);
}

void dump_source_keep_stack(struct dump_source *source, struct dumped_thread *thread)
{
    thread->stack = PROFILE_EMPTY_STACK;
    thread->is_final = !source->walk.incomplete;
    for (size_t i = 0; i < source->named.count; i++) {
        const struct profile_stack longer = {thread->stack, source->named.items[i]};
        thread->stack = hash_map_intern(&source->stack_ids, &source->dump.stacks, &longer, longer);
    }
}
