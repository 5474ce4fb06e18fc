/* The JSON of `threads`. Its keys are promises; docs/reference/threads.md lists them. */
#include "collector/threads/dump_output.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/frame_name.h"
#include "symbolizer/views/overview.h"

#include <inttypes.h>

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

/* These add a member that follows another. 0 is null. */
static void add_number(struct buffer *out, const char *key, uint64_t number)
{
    if (number)
        buffer_format(out, ", \"%s\": %" PRIu64, key, number);
    else
        buffer_format(out, ", \"%s\": null", key);
}

static void add_text(struct buffer *out, const char *key, const char *text)
{
    buffer_format(out, ", \"%s\": ", key);
    if (text)
        text_add_json(out, text);
    else
        buffer_add_text(out, "null");
}

/* Begins an object. */
static void open_thread(struct buffer *out, const struct thread_dump *dump, uint32_t name,
                        uint64_t java_id)
{
    buffer_add_text(out, "{\"name\": ");
    text_add_json(out, thread_dump_text(dump, name));
    add_number(out, "id", java_id);
}

/* The thread with that id, or the virtual one with it that a thread carries. */
static void add_thread_of_id(struct buffer *out, const struct thread_dump *dump, uint64_t java_id)
{
    const struct dumped_thread *thread = thread_dump_find(dump, java_id);
    if (!java_id) {
        buffer_add_text(out, "null");
        return;
    }
    uint32_t name = !thread                           ? 0
                    : thread->java.java_id == java_id ? thread->name
                                                      : thread->mounted_name;
    open_thread(out, dump, name, java_id);
    buffer_add_u8(out, '}');
}

static void add_wait(struct buffer *out, const struct thread_dump *dump,
                     const struct dumped_thread *entry)
{
    static const char *const kinds[] = {[WAITS_FOR_MONITOR] = "monitor",
                                        [WAITS_FOR_NOTIFY] = "notify",
                                        [WAITS_FOR_UNPARK] = "park"};
    if (!entry->java.wait) {
        buffer_add_text(out, "null");
        return;
    }
    buffer_format(out, "{\"kind\": \"%s\"", kinds[entry->java.wait]);
    add_text(out, "class", entry->lock_class ? thread_dump_text(dump, entry->lock_class) : NULL);
    if (entry->java.lock)
        buffer_format(out, ", \"address\": \"0x%" PRIx64 "\"", entry->java.lock);
    else
        add_text(out, "address", NULL);
    buffer_add_text(out, ", \"owner\": ");
    add_thread_of_id(out, dump, entry->owner_id);
    buffer_add_u8(out, '}');
}

static void add_stack(struct buffer *out, const struct thread_dump *dump, uint32_t stack)
{
    const struct naming_options options = {.dotted = true};
    VECTOR(uint32_t) frames = {0};
    struct buffer name = {0};
    for (; stack != PROFILE_EMPTY_STACK; stack = dump->stacks.items[stack].parent)
        vector_push(&frames, dump->stacks.items[stack].frame);
    buffer_add_u8(out, '[');
    for (size_t i = frames.count; i-- > 0;) {
        const struct profile_frame *frame = &dump->frames->frames.items[frames.items[i]];
        name.count = 0;
        frame_name_add(&name, dump->frames, frames.items[i], &options);
        buffer_add_text(out, "{\"name\": ");
        text_add_json(out, buffer_text(&name));
        add_text(out, "kind",
                 frame_kind_is_java(frame->kind) ? "java"
                 : frame->kind == FRAME_KERNEL   ? "kernel"
                 : frame->kind == FRAME_MARKER   ? "marker"
                                                 : "native");
        add_number(out, "line", frame->line);
        buffer_add_text(out, i ? "}, " : "}");
    }
    buffer_add_u8(out, ']');
    buffer_free(&name);
    vector_free(&frames);
}

static void add_entry(struct buffer *out, const struct thread_dump *dump,
                      const struct dumped_thread *entry)
{
    const struct hotspot_thread_state *java = &entry->java;
    open_thread(out, dump, entry->name, java->java_id);
    add_number(out, "tid", entry->tid);
    add_number(out, "count", entry->count);
    add_text(out, "state", java->java_id ? thread_dump_state_name(java->state) : NULL);
    buffer_format(
        out, ", \"virtual\": %s, \"daemon\": %s, \"running\": %s, \"pinned\": %s, \"carries\": ",
        truth(!entry->tid), truth(java->is_daemon), truth(entry->is_running),
        truth(thread_dump_is_pinned(entry)));
    add_thread_of_id(out, dump, java->mounted_id);
    buffer_add_text(out, ", \"waits\": ");
    add_wait(out, dump, entry);
    buffer_add_text(out, ", \"stack\": ");
    add_stack(out, dump, entry->stack);
    buffer_add_u8(out, '}');
}

static void add_deadlocks(struct buffer *out, const struct thread_dump *dump)
{
    buffer_add_text(out, ",\n  \"deadlocks\": [");
    for (size_t i = 0; i < dump->deadlocks.count; i++) {
        const deadlock *members = &dump->deadlocks.items[i];
        buffer_add_text(out, i ? ", [" : "[");
        for (size_t j = 0; j < members->count; j++) {
            const struct hotspot_thread_state *java = &dump->threads.items[members->items[j]].java;
            buffer_add_text(out, j ? ", " : "");
            add_thread_of_id(out, dump, java->mounted_id ?: java->java_id);
        }
        buffer_add_u8(out, ']');
    }
    buffer_add_u8(out, ']');
}

void dump_add_json(const struct thread_dump *dump, struct buffer *out)
{
    buffer_format(out, "{\n  \"pid\": %d", dump->pid);
    add_text(out, "name", thread_dump_text(dump, dump->name));
    add_text(out, "version", thread_dump_text(dump, dump->version));
    buffer_add_text(out, ", \"time\": \"");
    overview_add_time(out, dump->unix_ns);
    buffer_format(out,
                  "\",\n  \"stopped\": %s, \"unseen_virtual_threads\": ", truth(dump->is_stopped));
    if (dump->is_partial)
        buffer_add_text(out, "null");
    else
        buffer_format(out, "%" PRIu64, dump->untracked_count + dump->unreadable_count);
    add_deadlocks(out, dump);
    dumped_threads entries = {0};
    thread_dump_list_entries(dump, &entries);
    buffer_add_text(out, ",\n  \"threads\": [");
    for (size_t i = 0; i < entries.count; i++) {
        buffer_add_text(out, i ? ",\n    " : "\n    ");
        add_entry(out, dump, &entries.items[i]);
    }
    buffer_add_text(out, "\n  ]\n}\n");
    vector_free(&entries);
}
