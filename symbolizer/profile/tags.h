/* Tags: the keys and values that an application had given a thread when it was sampled.
 *
 *     uint32_t tags = tags_add(profile, TAGS_NONE, "endpoint", "/cart");
 *     for (uint32_t id = tags; id; id = profile->tags.items[id].parent)
 *         ... profile->tags.items[id].key, .value ...
 *
 * A sample's tags are one id. No key is in them twice. */
#pragma once

#include "symbolizer/profile/profile.h"

enum {
    TAGS_NONE = 0,
    TAGS_MOST_IN_SAMPLE = 32,
    /* A longer key or value is cut, and then ends in `...`. */
    TAG_MOST_BYTES = 512,
};

/* Returns `tags` with one more, or with another value for that key. A tag without a key or a value
 * is none. One beyond TAGS_MOST_IN_SAMPLE is left out, and counted. */
uint32_t tags_add(struct profile *profile, uint32_t tags, const char *key, const char *value);
uint32_t tags_remove(struct profile *profile, uint32_t tags, const char *key);
/* The string id of the key's value, or 0. */
uint32_t tags_find(const struct profile *profile, uint32_t tags, const char *key);
