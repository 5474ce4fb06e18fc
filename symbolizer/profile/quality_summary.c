#include "symbolizer/profile/quality_summary.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/quality.h"

#include <string.h>

struct field {
    const char *counter;
    size_t offset;
};

static const struct field totals[] = {
    {COUNTER_JAVA_AGENT, offsetof(struct quality_summary, java_agent)},
    {COUNTER_JAVA_WALKER, offsetof(struct quality_summary, java_walker)},
    {COUNTER_JAVA_INCOMPLETE, offsetof(struct quality_summary, java_incomplete)},
    {COUNTER_JAVA_COMPARED, offsetof(struct quality_summary, java_compared)},
    {COUNTER_JAVA_AGREED, offsetof(struct quality_summary, java_agreed)},
    {COUNTER_TRUNCATED, offsetof(struct quality_summary, truncated)},
    {COUNTER_UNNAMED, offsetof(struct quality_summary, unnamed)},
};

static const struct field groups[] = {
    {COUNTER_LOST_PREFIX, offsetof(struct quality_summary, lost)},
    {COUNTER_INCOMPLETE_PREFIX, offsetof(struct quality_summary, incomplete)},
    {COUNTER_AGENT_FAILED_PREFIX, offsetof(struct quality_summary, agent_failed)},
    {COUNTER_TAGS_PREFIX, offsetof(struct quality_summary, lacking_tags)},
    {COUNTER_THINNED_PREFIX, offsetof(struct quality_summary, thinned)},
};

static void *field_in(struct quality_summary *summary, struct field field)
{
    return (char *)summary + field.offset;
}

static void add_counter(struct quality_summary *summary, const char *name, uint64_t value)
{
    for (size_t i = 0; i < ARRAY_COUNT(totals); i++) {
        if (strcmp(name, totals[i].counter) == 0)
            *(uint64_t *)field_in(summary, totals[i]) = value;
    }
    for (size_t i = 0; i < ARRAY_COUNT(groups); i++) {
        if (!text_starts_with(name, groups[i].counter))
            continue;
        struct quality_causes *group = field_in(summary, groups[i]);
        group->total += value;
        vector_push(&group->causes,
                    (struct quality_cause){name + strlen(groups[i].counter), value});
    }
}

static int most_frequent_first(const void *left, const void *right)
{
    const struct quality_cause *a = left;
    const struct quality_cause *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return strcmp(a->name, b->name);
}

void quality_summary_build(const struct profile *profile, uint32_t process,
                           struct quality_summary *summary)
{
    struct hash_map by_name = HASH_MAP_OF(uint32_t, uint64_t);
    for (size_t i = 0; i < profile->counters.count; i++) {
        const struct profile_counter *counter = &profile->counters.items[i];
        if (counter->value && (process == PROFILE_NO_PROCESS || counter->process == process))
            *(uint64_t *)hash_map_put(&by_name, &counter->name, NULL) += counter->value;
    }
    *summary = (struct quality_summary){0};
    size_t position = 0;
    const void *name;
    for (const uint64_t *value; (value = hash_map_next(&by_name, &position, &name));)
        add_counter(summary, profile_text(profile, *(const uint32_t *)name), *value);
    hash_map_free(&by_name);
    for (size_t i = 0; i < ARRAY_COUNT(groups); i++) {
        struct quality_causes *group = field_in(summary, groups[i]);
        vector_sort(&group->causes, most_frequent_first);
    }
}

void quality_summary_free(struct quality_summary *summary)
{
    for (size_t i = 0; i < ARRAY_COUNT(groups); i++) {
        struct quality_causes *group = field_in(summary, groups[i]);
        vector_free(&group->causes);
    }
}
