#include "symbolizer/profile/name_filter.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <string.h>

struct matcher {
    const struct profile *profile;
    const pattern_list *patterns;
    /* The same patterns with dots for slashes. */
    struct buffer *dotted;
    struct buffer name;
};

bool patterns_match(const pattern_list *patterns, const char *text)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (text_matches(patterns->items[i], text))
            return true;
    }
    return false;
}

static bool name_matches(struct matcher *matcher, bool as_java, bool needs_parenthesis)
{
    const char *name = buffer_text(&matcher->name);
    for (size_t i = 0; i < matcher->patterns->count; i++) {
        const char *pattern =
            as_java ? buffer_text(&matcher->dotted[i]) : matcher->patterns->items[i];
        if ((!needs_parenthesis || strpbrk(pattern, "()")) && text_matches(pattern, name))
            return true;
    }
    return false;
}

static bool spelling_matches(struct matcher *matcher, uint32_t frame,
                             const struct naming_options *spelling, bool needs_parenthesis)
{
    enum frame_kind kind = matcher->profile->frames.items[frame].kind;
    bool as_java = frame_kind_is_java(kind) || kind == FRAME_CLASS || kind == FRAME_UNKNOWN;
    matcher->name.count = 0;
    frame_name_add(&matcher->name, matcher->profile, frame, spelling);
    if (as_java)
        frame_name_use_dots(&matcher->name, 0);
    if (name_matches(matcher, as_java, needs_parenthesis))
        return true;
    if (kind != FRAME_UNKNOWN)
        return false;
    /* Such a name is shown as it came, with any arguments. */
    matcher->name.count = frame_name_length_without_arguments(buffer_text(&matcher->name));
    return name_matches(matcher, as_java, needs_parenthesis);
}

static bool frame_matches(struct matcher *matcher, uint32_t frame,
                          const struct naming_options *shown)
{
    return spelling_matches(matcher, frame, &(struct naming_options){0}, false) ||
           spelling_matches(matcher, frame, &(struct naming_options){.signatures = true}, true) ||
           spelling_matches(matcher, frame, shown, false);
}

void name_filter_mark_stacks(const struct profile *profile, const pattern_list *patterns,
                             const struct naming_options *shown, uint8_t mark, uint8_t *marks)
{
    if (!patterns->count)
        return;
    struct matcher matcher = {.profile = profile, .patterns = patterns};
    matcher.dotted = memory_zeroed(patterns->count, sizeof(*matcher.dotted));
    for (size_t i = 0; i < patterns->count; i++) {
        buffer_add_text(&matcher.dotted[i], patterns->items[i]);
        frame_name_use_dots(&matcher.dotted[i], 0);
    }
    bool *matches = memory_zeroed(profile->frames.count, sizeof(*matches));
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        matches[frame] = profile->frames.items[frame].kind != FRAME_SUSPECT &&
                         frame_matches(&matcher, frame, shown);

    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        marks[id] |= matches[stack->frame] ? mark : marks[stack->parent] & mark;
    }
    /* Last, so that no other stack inherits it. */
    if (patterns_match(patterns, FRAME_NAME_NO_STACK))
        marks[PROFILE_EMPTY_STACK] |= mark;

    for (size_t i = 0; i < patterns->count; i++)
        buffer_free(&matcher.dotted[i]);
    free(matcher.dotted);
    free(matches);
    buffer_free(&matcher.name);
}
