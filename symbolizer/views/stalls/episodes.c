#include "symbolizer/views/stalls/episodes.h"

#include "symbolizer/profile/stall_frames.h"
#include "symbolizer/views/text_formats.h"

#include <errno.h>
#include <string.h>

struct culprit {
    uint32_t process, cause, detail, place;
};

static uint32_t leaf_name(const struct episodes *episodes, uint32_t stack)
{
    const struct report_source *source = &episodes->source;
    return naming_frame(source->naming, source->profile->stacks.items[stack].frame);
}

/* Sets `*text` and returns true if the stack ends in `PREFIX TEXT]`. */
static bool take_part(const struct episodes *episodes, uint32_t stack, const char *prefix,
                      uint32_t *text)
{
    const char *name = report_name(episodes->report, leaf_name(episodes, stack));
    struct buffer inner = {0};
    if (!stall_frame_read(name, prefix, &inner))
        return false;
    *text = string_table_add(episodes->report->names, buffer_text(&inner));
    buffer_free(&inner);
    return true;
}

/* The innermost of the user's own code, and what that had called: `Audit.write > [sleep]`. */
static uint32_t find_place(const struct episodes *episodes, uint32_t leaf, uint32_t root)
{
    const struct profile_stack *stacks = episodes->source.profile->stacks.items;
    enum code_owner nearest = OWNER_NONE;
    uint32_t own = 0, called = 0, callee = 0, activity = 0;
    for (uint32_t stack = leaf; stack != root; stack = stacks[stack].parent) {
        uint32_t name = leaf_name(episodes, stack);
        struct frame_role role = frame_roles_of(&episodes->roles, name);
        if (role.owner > nearest) {
            nearest = role.owner;
            own = name;
            called = activity ?: callee;
        }
        activity = role.activity_label ?: activity;
        callee = name;
    }
    if (!called)
        return own;
    struct buffer text = {0};
    buffer_format(&text, "%s > %s", report_name(episodes->report, own),
                  report_name(episodes->report, called));
    uint32_t place = string_table_add(episodes->report->names, buffer_text(&text));
    buffer_free(&text);
    return place;
}

static struct stall_parts take_apart(const struct episodes *episodes, uint32_t leaf)
{
    const struct profile_stack *stacks = episodes->source.profile->stacks.items;
    struct stall_parts parts = {0};
    uint32_t stack = leaf;
    for (; stack && !parts.cause; stack = stacks[stack].parent) {
        if (take_part(episodes, stack, STALL_BLAMED_PREFIX, &parts.blamed_thread)) {
            parts.blamed_stack = leaf;
            parts.blamed_root = stack;
        }
        take_part(episodes, stack, STALL_DETAIL_PREFIX, &parts.detail);
        take_part(episodes, stack, STALL_CAUSE_PREFIX, &parts.cause);
    }
    parts.stack = stack;
    const char *cause = report_name(episodes->report, parts.cause);
    parts.place_is_culprit = !parts.blamed_thread && strcmp(cause, STALL_CPU) != 0 &&
                             strcmp(cause, STALL_THROTTLED) != 0;
    parts.place = find_place(episodes, parts.stack, PROFILE_EMPTY_STACK);
    parts.blamed_place = find_place(episodes, parts.blamed_stack, parts.blamed_root);
    return parts;
}

static void add_to_total(struct hash_map *indexes, stall_totals *totals, const void *key,
                         const struct episode *episode, const struct profile_sample *sample)
{
    uint32_t index =
        hash_map_intern(indexes, totals, key, (struct stall_total){.longest = *episode});
    struct stall_total *total = &totals->items[index];
    total->count += sample->count;
    total->duration_ns += sample->weight;
    total->has_several_blamed |= total->longest.parts.blamed_thread != episode->parts.blamed_thread;
    if (episode->duration_ns > total->longest.duration_ns)
        total->longest = *episode;
}

static int longest_first(const void *left, const void *right)
{
    const struct episode *one = left, *other = right;
    if (one->duration_ns != other->duration_ns)
        return one->duration_ns > other->duration_ns ? -1 : 1;
    return (one->time_ns > other->time_ns) - (one->time_ns < other->time_ns);
}

static int largest_first(const void *left, const void *right)
{
    const struct stall_total *one = left, *other = right;
    if (one->duration_ns != other->duration_ns)
        return one->duration_ns > other->duration_ns ? -1 : 1;
    return longest_first(&one->longest, &other->longest);
}

static void keep_longest(struct episodes *episodes)
{
    vector_sort(&episodes->longest, longest_first);
    if (episodes->limit && episodes->longest.count > episodes->limit)
        episodes->longest.count = episodes->limit;
}

static int take_sample(void *context, const struct profile_sample *sample)
{
    struct episodes *episodes = context;
    bool is_new;
    struct stall_parts *parts = hash_map_put(&episodes->parts_by_stack, &sample->stack, &is_new);
    if (is_new)
        *parts = take_apart(episodes, sample->stack);
    if (!parts->cause) {
        episodes->lost_count += sample->count;
        return 0;
    }
    const struct episode episode = {sample->time_ns, sample->observed ?: sample->weight,
                                    sample->thread, *parts};
    const struct culprit culprit = {
        episodes->source.profile->threads.items[sample->thread].process, parts->cause,
        parts->detail,
        parts->blamed_place ?: parts->blamed_thread ?: parts->place_is_culprit ? parts->place : 0};
    add_to_total(&episodes->cause_indexes, &episodes->by_cause, &parts->cause, &episode, sample);
    add_to_total(&episodes->culprit_indexes, &episodes->by_culprit, &culprit, &episode, sample);
    episodes->count++;
    vector_push(&episodes->longest, episode);
    if (episodes->longest.count == 2 * episodes->limit)
        keep_longest(episodes);
    return 0;
}

bool episodes_are_in(const struct report *report)
{
    const struct selection *selection = report->source.selection;
    int event = selection_find_event(selection, STALLS_EVENT);
    return event >= 0 && selection->events.items[event].count > 0;
}

int episodes_build(const struct report *report, size_t limit, struct episodes *episodes,
                   struct error *error)
{
    *episodes = (struct episodes){report,
                                  report->source,
                                  .limit = limit,
                                  .parts_by_stack = HASH_MAP_OF(uint32_t, struct stall_parts),
                                  .cause_indexes = HASH_MAP_OF(uint32_t, uint32_t),
                                  .culprit_indexes = HASH_MAP_OF(struct culprit, uint32_t)};
    int event = selection_find_event(report->source.selection, STALLS_EVENT);
    if (event < 0)
        return error_set(error, -ENOENT, "the input has no stalls; record with -e stalls");
    episodes->source.event = (uint32_t)event;
    frame_roles_build(report, &episodes->roles);
    int result = report_visit(&episodes->source, (uint32_t)event, take_sample, episodes, error);
    keep_longest(episodes);
    vector_sort(&episodes->by_cause, largest_first);
    vector_sort(&episodes->by_culprit, largest_first);
    return result;
}

void episodes_free(struct episodes *episodes)
{
    vector_free(&episodes->by_cause);
    vector_free(&episodes->by_culprit);
    vector_free(&episodes->longest);
    vector_free(&episodes->roles);
    hash_map_free(&episodes->parts_by_stack);
    hash_map_free(&episodes->cause_indexes);
    hash_map_free(&episodes->culprit_indexes);
}

int stalls_write(const struct report *report, FILE *out, struct error *error)
{
    struct episodes episodes;
    struct buffer json = {0};
    int result = episodes_build(report, report->limit, &episodes, error);
    if (!result && report->options->json) {
        episodes_add_json(&episodes, &json);
        fputs(buffer_text(&json), out);
    } else if (!result) {
        episodes_print_text(&episodes, out);
    }
    buffer_free(&json);
    episodes_free(&episodes);
    return result;
}
