#include "collector/pipeline/tag_reader.h"

#include "collector/pipeline/event_kind.h"
#include "collector/tags/java_tag_search.h"
#include "collector/tags/otel_context.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/quality.h"

#define CAUSE_NO_CONTEXT "no thread context for a wait read from outside"
#define CAUSE_NAMELESS "an attribute has no name"

/* These are told apart by their addresses. */
static const char CAUSE_EARLY[] = "sampled before the tags were found";
static const char CAUSE_UNREADABLE[] = "memory moved or not present";

struct tag_reader {
    struct session_shared *shared;
    struct image *image;
    struct tag_sets *sets;
    struct java_tag_search search;
    struct otel_context *otel;
    uint64_t otel_sought_ns;
    struct sampler_tag_source known;
    /* What BPF has been told, and under which key. */
    struct sampler_tag_source told;
    struct sampler_image key;
    uint32_t source_count;
    bool has_noted_java, has_noted_second_copy;
    struct buffer list;
};

struct tag_reader *tag_reader_new(struct session_shared *shared, struct image *image,
                                  struct tag_sets *sets)
{
    const struct tag_reader reader = {shared, image, sets, java_tag_search_make(),
                                      .otel = otel_context_new(image)};
    return memory_copy(&reader, sizeof(reader));
}

void tag_reader_free(struct tag_reader *reader)
{
    if (!reader)
        return;
    if (reader->source_count)
        bpf_sampler_describe_tags(reader->shared->bpf, &reader->key, NULL);
    java_tag_search_free(&reader->search);
    otel_context_free(reader->otel);
    buffer_free(&reader->list);
    free(reader);
}

static void note(const struct tag_reader *reader, const char *what, const char *why)
{
    recorder_note(reader->shared->recorder, true, "%s (pid %d): %s: %s", reader->image->name,
                  reader->image->pid, what, why);
}

static void note_java_lacks(struct tag_reader *reader)
{
    if (reader->search.has_second_copy && !reader->has_noted_second_copy)
        note(reader, "some tags are missing",
             "asprof-sys.jar is in several class loaders, and only one copy is read");
    reader->has_noted_second_copy = reader->search.has_second_copy;
    if (!reader->search.layout.thread_offset || reader->has_noted_java)
        return;
    reader->has_noted_java = true;
    const event_list *events = &reader->shared->settings->plan.events;
    if (!reader->shared->bpf)
        note(reader, "its samples lack their tags", "those need the BPF sampler");
    for (size_t i = 0; reader->shared->bpf && i < events->count; i++) {
        if (events->items[i].kind->java.agent_feature)
            note(reader, "what the agent reports has no tags", events->items[i].name);
    }
}

static void tell_bpf(struct tag_reader *reader, const struct sampler_image *key)
{
    reader->known.java = reader->search.layout;
    if (!key->pid || memcmp(&reader->known, &reader->told, sizeof(reader->told)) == 0)
        return;
    reader->key = *key;
    reader->told = reader->known;
    reader->source_count++;
    int result = bpf_sampler_describe_tags(reader->shared->bpf, key, &reader->known);
    if (result)
        note(reader, "its samples lack their tags", strerror(-result));
}

static void seek(struct tag_reader *reader, struct java_process *java,
                 const struct observed_sample *sample, bool is_java_thread, uint64_t now_ns)
{
    const struct sampler_tags *copy = sample->tags;
    /* BPF has been told all else that it needs once the objects are known. */
    if (is_java_thread && java_process_objects(java) && !(copy && copy->has_holder))
        java_tag_search_sampled(&reader->search, java->hotspot, &sample->snapshot, now_ns);
    note_java_lacks(reader);
    if (!reader->shared->bpf)
        return;
    if (reader->otel_sought_ns != now_ns) {
        reader->otel_sought_ns = now_ns;
        const char *failure = otel_context_seek(reader->otel, &reader->known.context);
        if (failure)
            note(reader, "its OpenTelemetry thread context cannot be read", failure);
    }
    tell_bpf(reader, &sample->image);
}

static const char *cause_of(enum sampler_tags_state state)
{
    return state == SAMPLER_TAGS_NOT_SOUGHT ? CAUSE_EARLY
           : state == SAMPLER_TAGS_WHOLE    ? NULL
           : state == SAMPLER_TAGS_CUT      ? TAGS_CAUSE_TOO_MANY
                                            : CAUSE_UNREADABLE;
}

/* These two return why tags are missing, or NULL. */
static const char *add_java_tags(struct tag_reader *reader, struct hotspot *hotspot,
                                 const struct sampler_tags *copy)
{
    if (copy->java_state != SAMPLER_TAGS_WHOLE && copy->java_state != SAMPLER_TAGS_CUT)
        return cause_of(copy->java_state);
    /* Compiled code can hold on to the moved Thread, while its old copy has the tags of before. */
    if (copy->has_holder && copy->stale_reference &&
        hotspot_resolve(hotspot, copy->stale_reference) != copy->thread_object)
        return CAUSE_UNREADABLE;
    const struct memory_copy texts = {.bytes = copy->java, .size = copy->java_bytes};
    return hotspot_decode_tags(&texts, copy->java_id, &reader->list) ? cause_of(copy->java_state)
                                                                     : CAUSE_UNREADABLE;
}

static const char *add_context(struct tag_reader *reader, const struct sampler_tags *copy,
                               uint64_t now_ns)
{
    bool is_copied =
        copy->context_state == SAMPLER_TAGS_WHOLE || copy->context_state == SAMPLER_TAGS_CUT;
    return !is_copied || otel_context_decode(reader->otel, &copy->context, now_ns, &reader->list)
               ? cause_of(copy->context_state)
               : CAUSE_NAMELESS;
}

static struct thread_tags finish_list(struct tag_reader *reader, const char *lack)
{
    struct thread_tags tags = tag_sets_add(reader->sets, &reader->list);
    tags.lack = lack ?: tags.lack;
    reader->list.count = 0;
    return tags;
}

struct thread_tags tag_reader_take(struct tag_reader *reader, struct java_process *java,
                                   const struct observed_sample *sample, bool is_java_thread,
                                   uint64_t now_ns)
{
    static const struct sampler_tags not_sought;
    seek(reader, java, sample, is_java_thread, now_ns);
    const struct sampler_tags *copy = sample->tags ?: &not_sought;
    const char *lack = NULL;
    if (reader->told.context.module || reader->told.context.offset)
        lack = add_context(reader, copy, now_ns);
    if (reader->told.java.thread_offset && is_java_thread)
        lack = add_java_tags(reader, java->hotspot, copy) ?: lack;
    return finish_list(reader, lack);
}

static struct thread_tags read_now(struct tag_reader *reader, struct java_process *java,
                                   uint64_t thread)
{
    const struct java_tag_layout *layout = &reader->search.layout;
    bool is_whole =
        !layout->thread_offset || hotspot_read_tags(java->hotspot, thread, layout, &reader->list);
    bool has_context = reader->told.context.module || reader->told.context.offset;
    return finish_list(reader, !is_whole     ? CAUSE_UNREADABLE
                               : has_context ? CAUSE_NO_CONTEXT
                                             : NULL);
}

struct thread_tags tag_reader_look(struct tag_reader *reader, struct java_process *java,
                                   uint64_t thread, uint64_t now_ns)
{
    if (!reader->search.layout.thread_offset && java_process_objects(java))
        java_tag_search_thread(&reader->search, java->hotspot, thread, now_ns);
    return read_now(reader, java, thread);
}

void tag_reader_confirm(struct tag_reader *reader, struct java_process *java, uint64_t thread,
                        struct thread_tags *tags)
{
    struct thread_tags now = read_now(reader, java, thread);
    tag_sets_renew(reader->sets, tags);
    if (now.set != tags->set)
        *tags = (struct thread_tags){.lack = TAG_READER_CAUSE_CHANGED};
}

uint32_t tag_reader_source_count(const struct tag_reader *reader)
{
    return reader->source_count;
}

bool tag_reader_may_get_more(struct thread_tags tags)
{
    return tags.lack == CAUSE_EARLY || tags.lack == CAUSE_UNREADABLE;
}
