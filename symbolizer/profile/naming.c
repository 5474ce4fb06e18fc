#include "symbolizer/profile/naming.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/tags.h"

#include <ctype.h>

struct naming {
    const struct profile *profile;
    struct naming_options options;
    struct string_table *names;
    /* By the profile's ids; 0 until asked for. */
    uint32_t *frames;
    uint32_t *threads;
    uint32_t *processes;
    uint32_t *tags;
    struct buffer raw;
    struct buffer printable;
};

struct naming *naming_new(const struct profile *profile, const struct naming_options *options,
                          struct string_table *names)
{
    struct naming *naming = memory_zeroed(1, sizeof(*naming));
    naming->profile = profile;
    naming->options = *options;
    naming->names = names;
    naming->frames = memory_zeroed(profile->frames.count, sizeof(uint32_t));
    naming->threads = memory_zeroed(profile->threads.count, sizeof(uint32_t));
    naming->processes = memory_zeroed(profile->processes.count, sizeof(uint32_t));
    naming->tags = memory_zeroed(profile->tags.count, sizeof(uint32_t));
    return naming;
}

void naming_free(struct naming *naming)
{
    if (!naming)
        return;
    free(naming->frames);
    free(naming->threads);
    free(naming->processes);
    free(naming->tags);
    buffer_free(&naming->raw);
    buffer_free(&naming->printable);
    free(naming);
}

/* Moves what is in `raw` to the table. */
static uint32_t finish_name(struct naming *naming)
{
    naming->printable.count = 0;
    text_add_printable(&naming->printable, buffer_text(&naming->raw));
    naming->raw.count = 0;
    return string_table_add(naming->names, buffer_text(&naming->printable));
}

uint32_t naming_frame(struct naming *naming, uint32_t frame)
{
    if (!naming->frames[frame]) {
        enum frame_kind kind = naming->profile->frames.items[frame].kind;
        frame_name_add(&naming->raw, naming->profile, frame, &naming->options);
        buffer_add_text(&naming->raw, frame_name_annotation(kind, &naming->options));
        naming->frames[frame] = finish_name(naming);
    }
    return naming->frames[frame];
}

/* Each number becomes `#`, but for a digit that is part of a short word: `C2`, `G1`, `Log4j`.
 * `out` must not be empty. */
static void add_pool_name(struct buffer *out, const char *name)
{
    size_t letters = 0;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (!isdigit(*at)) {
            letters = isalpha(*at) ? letters + 1 : 0;
            buffer_add_u8(out, *at);
            continue;
        }
        if ((letters == 1 && at[1] == ' ') || (letters > 0 && isalpha(at[1])))
            buffer_add_u8(out, *at);
        else if (out->items[out->count - 1] != '#')
            buffer_add_u8(out, '#');
        while (isdigit(at[1]))
            at++;
        letters = 0;
    }
}

static uint32_t make_label(struct naming *naming, uint32_t name, const char *id_name, uint32_t id,
                           bool hides_numbers)
{
    if (!name && !id)
        return 0;
    const char *text = profile_text(naming->profile, name);
    buffer_add_u8(&naming->raw, '[');
    if (hides_numbers)
        add_pool_name(&naming->raw, text);
    else
        buffer_add_text(&naming->raw, text);
    if (id && !naming->options.pools && !naming->options.without_ids)
        buffer_format(&naming->raw, "%s%s=%u", name ? " " : "", id_name, id);
    else if (!name)
        buffer_add_text(&naming->raw, "unnamed");
    buffer_add_u8(&naming->raw, ']');
    return finish_name(naming);
}

uint32_t naming_thread(struct naming *naming, uint32_t thread)
{
    const struct profile_thread *entry = &naming->profile->threads.items[thread];
    if (!naming->threads[thread])
        naming->threads[thread] =
            make_label(naming, entry->name, "tid", entry->tid, naming->options.pools);
    return naming->threads[thread];
}

uint32_t naming_process(struct naming *naming, uint32_t process)
{
    const struct profile_process *entry = &naming->profile->processes.items[process];
    if (!naming->processes[process])
        naming->processes[process] = make_label(naming, entry->name, "pid", entry->pid, false);
    return naming->processes[process];
}

uint32_t naming_tags(struct naming *naming, uint32_t tags)
{
    const char *key = naming->options.tag_key;
    if (key && !naming->tags[tags]) {
        uint32_t value = tags_find(naming->profile, tags, key);
        if (value)
            buffer_format(&naming->raw, "[%s=%s]", key, profile_text(naming->profile, value));
        else
            buffer_format(&naming->raw, "[no %s]", key);
        naming->tags[tags] = finish_name(naming);
    }
    return naming->tags[tags];
}
