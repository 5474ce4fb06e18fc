#include "symbolizer/report/tag_totals.h"

#include "symbolizer/base/memory.h"

#include <string.h>

enum { MOST_KEYS_NAMED = 8 };

struct sums {
    bool by_weight;
    /* By the profile's ids. */
    double *of_tags;
};

static int add_sample(void *context, const struct profile_sample *sample)
{
    struct sums *sums = context;
    sums->of_tags[sample->tags] += sums->by_weight ? (double)sample->weight : sample->count;
    return 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct tag_value_total *a = left, *b = right;
    if (a->amount != b->amount)
        return a->amount < b->amount ? 1 : -1;
    return (a->text > b->text) - (a->text < b->text);
}

static int fewest_values_first(const void *left, const void *right)
{
    const struct tag_key_total *a = left, *b = right;
    if (a->values.count != b->values.count)
        return a->values.count > b->values.count ? 1 : -1;
    return (a->text > b->text) - (a->text < b->text);
}

static void sort(const struct report *report, tag_totals *totals)
{
    const char *first_key = report->options->naming.tag_key ?: "";
    vector_sort(totals, fewest_values_first);
    for (size_t i = 0; i < totals->count; i++) {
        struct tag_key_total key = totals->items[i];
        vector_sort(&key.values, largest_first);
        if (strcmp(profile_text(report->source.profile, key.text), first_key) == 0) {
            memmove(totals->items + 1, totals->items, i * sizeof(key));
            totals->items[0] = key;
        }
    }
}

int tag_totals_build(const struct report *report, uint32_t event, bool by_weight,
                     tag_totals *totals, struct error *error)
{
    const struct profile *profile = report->source.profile;
    if (profile->tags.count == 1)
        return 0;
    struct sums sums = {by_weight, memory_zeroed(profile->tags.count, sizeof(double))};
    int result = report_visit(&report->source, event, add_sample, &sums, error);
    struct hash_map keys = HASH_MAP_OF(uint32_t, uint32_t);
    struct hash_map values = HASH_MAP_OF(uint32_t[2], uint32_t);
    /* A set's parent has a smaller id, so it has its children's sums by its turn. */
    for (size_t id = profile->tags.count - 1; id > 0; id--) {
        const struct profile_tag *tag = &profile->tags.items[id];
        double amount = sums.of_tags[id];
        if (amount <= 0)
            continue;
        sums.of_tags[tag->parent] += amount;
        uint32_t index =
            hash_map_intern(&keys, totals, &tag->key, (struct tag_key_total){.text = tag->key});
        struct tag_key_total *key = &totals->items[index];
        const uint32_t pair[] = {tag->key, tag->value};
        index = hash_map_intern(&values, &key->values, pair,
                                (struct tag_value_total){.text = tag->value});
        key->amount += amount;
        key->values.items[index].amount += amount;
    }
    sort(report, totals);
    hash_map_free(&keys);
    hash_map_free(&values);
    free(sums.of_tags);
    return result;
}

void tag_totals_free(tag_totals *totals)
{
    for (size_t i = 0; i < totals->count; i++)
        vector_free(&totals->items[i].values);
    vector_free(totals);
}

/* `wanted` is a key, which `=` and more may follow. */
static bool has_key(const struct profile *profile, const char *wanted)
{
    for (size_t id = 1; id < profile->tags.count; id++) {
        const char *key = profile_text(profile, profile->tags.items[id].key);
        size_t length = strlen(key);
        if (strncmp(wanted, key, length) == 0 && (!wanted[length] || wanted[length] == '='))
            return true;
    }
    return false;
}

bool tag_totals_explain_absent(const struct profile *profile, const struct report_options *options,
                               const char *subject, struct error *error)
{
    const char *absent = options->naming.tag_key;
    if (absent && has_key(profile, absent))
        absent = NULL;
    for (size_t i = 0; !absent && i < options->selection.tags.count; i++) {
        if (!has_key(profile, options->selection.tags.items[i]))
            absent = options->selection.tags.items[i];
    }
    if (!absent)
        return false;
    struct hash_map named = HASH_MAP_OF(uint32_t, bool);
    struct buffer present = {0};
    for (size_t id = 1; id < profile->tags.count && named.count < MOST_KEYS_NAMED; id++) {
        uint32_t key = profile->tags.items[id].key;
        bool is_new;
        hash_map_put(&named, &key, &is_new);
        if (is_new)
            buffer_format(&present, "%s%s", present.count ? ", " : "", profile_text(profile, key));
    }
    error_format(error, "%s has no tag '%.*s'; it has: %s", subject, (int)strcspn(absent, "="),
                 absent, present.count ? buffer_text(&present) : "none");
    buffer_free(&present);
    hash_map_free(&named);
    return true;
}
