#include "symbolizer/profile/tags.h"

#include "symbolizer/profile/quality.h"

#include <stdio.h>
#include <string.h>

static uint32_t add_bounded_text(struct profile *profile, const char *text)
{
    if (strnlen(text, TAG_MOST_BYTES + 1) <= TAG_MOST_BYTES)
        return profile_add_text(profile, text);
    char cut[TAG_MOST_BYTES + 1];
    int length = TAG_MOST_BYTES - (int)strlen("...");
    /* Not inside a character of UTF-8. */
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    snprintf(cut, sizeof(cut), "%.*s...", length, text);
    return profile_add_text(profile, cut);
}

static uint32_t append(struct profile *profile, uint32_t parent, struct profile_tag tag)
{
    tag.parent = parent;
    return hash_map_intern(&profile->tag_ids, &profile->tags, &tag, tag);
}

/* `*count` becomes the number of those that are left. */
static uint32_t without(struct profile *profile, uint32_t tags, uint32_t key, size_t *count)
{
    struct profile_tag others[TAGS_MOST_IN_SAMPLE];
    bool has_key = false;
    *count = 0;
    for (uint32_t id = tags; id; id = profile->tags.items[id].parent) {
        if (profile->tags.items[id].key == key)
            has_key = true;
        else
            others[(*count)++] = profile->tags.items[id];
    }
    if (!has_key)
        return tags;
    tags = TAGS_NONE;
    for (size_t i = *count; i > 0; i--)
        tags = append(profile, tags, others[i - 1]);
    return tags;
}

uint32_t tags_add(struct profile *profile, uint32_t tags, const char *key, const char *value)
{
    if (!*key || !*value)
        return tags;
    struct profile_tag added = {.key = add_bounded_text(profile, key)};
    added.value = add_bounded_text(profile, value);
    size_t count;
    tags = without(profile, tags, added.key, &count);
    if (count < TAGS_MOST_IN_SAMPLE)
        return append(profile, tags, added);
    profile_count(profile, PROFILE_NO_PROCESS, COUNTER_TAGS_PREFIX TAGS_CAUSE_TOO_MANY, 1);
    return tags;
}

uint32_t tags_remove(struct profile *profile, uint32_t tags, const char *key)
{
    size_t count;
    return without(profile, tags, add_bounded_text(profile, key), &count);
}

uint32_t tags_find(const struct profile *profile, uint32_t tags, const char *key)
{
    for (uint32_t id = tags; id; id = profile->tags.items[id].parent) {
        if (strcmp(profile_text(profile, profile->tags.items[id].key), key) == 0)
            return profile->tags.items[id].value;
    }
    return 0;
}
