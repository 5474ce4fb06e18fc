#include "collector/export/pyroscope_request.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/formats/pprof/pprof.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/report/report_source.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* The server's defaults: validation.max-profile-stacktrace-samples, and its burst size, which
     * is below its limit for one profile. Both count what is unpacked. */
    STACK_LIMIT = 16000,
    UNPACKED_LIMIT_BYTES = 2000000,
    /* validation.max-profile-stacktrace-depth. The server cuts off the leaf's end, unmarked. */
    DEPTH_LIMIT = 1000,
    /* Of those that the server adds to a series. */
    SERVER_LABEL_BYTES = 256,
};

struct total_key {
    uint32_t series;
    uint32_t event;
    uint32_t stack;
};

struct total {
    struct total_key key;
    double count;
    double occurrences;
    uint64_t weight;
};

struct conversion {
    const struct push_target *target;
    const struct profile *profile;
    push_requests *requests;
    uint64_t start_ns;
    uint64_t end_ns;
    struct string_table *series;
    /* By process, an id in `series`. */
    VECTOR(uint32_t) process_series;
    struct hash_map totals;
};

/* A body holds no threads or pids: the server would make a series of each. */
struct excerpt {
    const struct profile *source;
    struct profile *profile;
    /* From the source's ids. */
    struct hash_map stacks;
    VECTOR(uint32_t) path;
};

static uint32_t copy_frame(struct excerpt *excerpt, uint32_t id)
{
    const struct profile *source = excerpt->source;
    struct profile_frame frame = source->frames.items[id];
    struct profile_function function = source->functions.items[frame.function];
    uint32_t *texts[] = {&function.name, &function.owner, &function.signature,
                         &function.source_file};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        *texts[i] = profile_add_text(excerpt->profile, profile_text(source, *texts[i]));
    frame.function = profile_add_function(excerpt->profile, function);
    return profile_add_frame(excerpt->profile, frame);
}

static uint32_t copy_stack(struct excerpt *excerpt, uint32_t id)
{
    const struct profile_stack *stacks = excerpt->source->stacks.items;
    const uint32_t *known = NULL;
    for (; id && !(known = hash_map_find(&excerpt->stacks, &id)); id = stacks[id].parent)
        vector_push(&excerpt->path, id);
    uint32_t copy = known ? *known : PROFILE_EMPTY_STACK;
    while (excerpt->path.count) {
        id = excerpt->path.items[--excerpt->path.count];
        copy = profile_add_stack(excerpt->profile, copy, copy_frame(excerpt, stacks[id].frame));
        *(uint32_t *)hash_map_put(&excerpt->stacks, &id, NULL) = copy;
    }
    return copy;
}

/* Keeps the leaf's end of a stack that is too deep for the server, under the usual marker. */
static uint32_t copy_within_depth(struct excerpt *excerpt, uint32_t leaf)
{
    const struct profile_stack *stacks = excerpt->source->stacks.items;
    uint32_t frames[DEPTH_LIMIT];
    size_t depth = 0;
    uint32_t id = leaf;
    for (; id && depth < DEPTH_LIMIT; id = stacks[id].parent)
        frames[depth++] = stacks[id].frame;
    if (!id)
        return copy_stack(excerpt, leaf);
    struct profile *profile = excerpt->profile;
    uint32_t copy =
        profile_add_stack(profile, PROFILE_EMPTY_STACK,
                          profile_add_named_frame(profile, MARKER_TRUNCATED, FRAME_MARKER));
    for (depth--; depth > 0; depth--)
        copy = profile_add_stack(profile, copy, copy_frame(excerpt, frames[depth - 1]));
    return copy;
}

static struct profile *make_excerpt(const struct profile *source, const struct total *totals,
                                    size_t count, bool counts_occurrences)
{
    struct profile *profile = profile_new();
    struct excerpt excerpt = {source, profile, HASH_MAP_OF(uint32_t, uint32_t), {0}};
    const struct profile_event *event = &source->events.items[totals->key.event];
    struct profile_thread nobody = {.process = profile_add_process(profile, 0, 0)};
    struct profile_sample sample = {
        .event = profile_add_event(profile, profile_text(source, event->name), event->unit,
                                   event->interval),
        .thread = profile_add_thread(profile, nobody),
    };
    for (size_t i = 0; i < count; i++) {
        sample.stack = copy_within_depth(&excerpt, totals[i].key.stack);
        sample.count = counts_occurrences ? totals[i].occurrences : totals[i].count;
        sample.weight = totals[i].weight;
        profile_add_sample(profile, &sample);
    }
    hash_map_free(&excerpt.stacks);
    vector_free(&excerpt.path);
    return profile;
}

/* An event without a standard type goes under its own name, which `name` is to hold. */
static struct known_event choose_type(const struct profile *profile, uint32_t id,
                                      struct buffer *name)
{
    const struct profile_event *event = &profile->events.items[id];
    const struct known_event *known = known_event_find(profile_text(profile, event->name));
    if (known->pyroscope.weight)
        return *known;
    pyroscope_add_sample_type(profile_text(profile, event->name), name);
    const char *type = buffer_text(name);
    return (struct known_event){.pyroscope = {NULL, type, type, event->unit}};
}

static int write_pprof(const struct profile *profile, const struct pprof_types *types,
                       struct buffer *body, struct error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        return error_set(error, -ENOMEM, "out of memory");
    const struct report_options options = {0};
    struct report report = {.options = &options, .names = string_table_new()};
    int result = report_source_select(&report.source, profile, &options, NULL, "a period", error);
    if (!result) {
        report.source.naming = naming_new(profile, &options.naming, report.names);
        result = pprof_write_as(&report, types, out, error);
    }
    if (fclose(out) && !result)
        result = error_set(error, -ENOMEM, "out of memory");
    buffer_add(body, bytes, size);
    free(bytes);
    naming_free(report.source.naming);
    selection_free(report.source.selection);
    string_table_free(report.names);
    return result;
}

/* A gzip file ends with it. */
static uint64_t unpacked_bytes(const struct buffer *body)
{
    struct cursor end = cursor_over(body->items, body->count);
    cursor_seek(&end, body->count - 4);
    return cursor_little_endian(&end, 4);
}

static int make_request(struct conversion *conversion, const struct total *totals, size_t count,
                        size_t part, struct push_request *request, struct error *error)
{
    /* Parts of one series get times of their own, lest they be taken for copies of one another. */
    uint64_t start_ns = conversion->start_ns + part * NS_PER_MS;
    const char *series = string_table_text(conversion->series, totals->key.series);
    *request = (struct push_request){
        .url = pyroscope_target_url(conversion->target, series, start_ns, conversion->end_ns),
        .start_ns = start_ns,
    };
    double samples = 0.5;
    for (size_t i = 0; i < count; i++)
        samples += totals[i].count;
    request->samples = samples < 0x1p63 ? (uint64_t)samples : INT64_MAX;

    struct buffer name = {0};
    struct known_event type = choose_type(conversion->profile, totals->key.event, &name);
    struct profile *excerpt =
        make_excerpt(conversion->profile, totals, count, type.pyroscope_counts_occurrences);
    profile_cover_time(excerpt, start_ns, MAX(start_ns, conversion->end_ns));
    int result = write_pprof(excerpt, &type.pyroscope, &request->body, error);
    request->charged_bytes = unpacked_bytes(&request->body) + strlen(series) + SERVER_LABEL_BYTES;
    profile_free(excerpt);
    buffer_free(&name);
    return result;
}

/* `totals` are all of one series and event. */
static int add_parts(struct conversion *conversion, const struct total *totals, size_t left,
                     struct error *error)
{
    size_t count = STACK_LIMIT;
    for (size_t part = 0; left;) {
        count = count < left ? count : left;
        struct push_request request;
        int result = make_request(conversion, totals, count, part, &request, error);
        if (result || (count > 1 && unpacked_bytes(&request.body) > UNPACKED_LIMIT_BYTES)) {
            push_request_free(&request);
            if (result)
                return result;
            count = (count + 1) / 2;
            continue;
        }
        vector_push(conversion->requests, request);
        totals += count;
        left -= count;
        part++;
    }
    return 0;
}

static int add_to_total(void *context, const struct profile_sample *sample)
{
    struct conversion *conversion = context;
    uint32_t process = conversion->profile->threads.items[sample->thread].process;
    struct total_key key = {conversion->process_series.items[process], sample->event,
                            sample->stack};
    struct total *total = hash_map_put(&conversion->totals, &key, NULL);
    total->key = key;
    total->count += sample->count;
    total->occurrences += MAX(
        sample->count, sample->observed ? (double)sample->weight / (double)sample->observed : 0);
    total->weight += sample->weight;
    return 0;
}

static int compare_totals(const void *left, const void *right)
{
    const struct total_key *a = left;
    const struct total_key *b = right;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    if (a->event != b->event)
        return a->event < b->event ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
}

static int add_requests(struct conversion *conversion, struct error *error)
{
    VECTOR(struct total) totals = {0};
    size_t position = 0;
    for (const struct total *total; (total = hash_map_next(&conversion->totals, &position, NULL));)
        vector_push(&totals, *total);
    vector_sort(&totals, compare_totals);
    int result = 0;
    for (size_t first = 0, end = 0; first < totals.count && !result; first = end) {
        struct total_key key = totals.items[first].key;
        while (end < totals.count && totals.items[end].key.series == key.series &&
               totals.items[end].key.event == key.event)
            end++;
        result = add_parts(conversion, totals.items + first, end - first, error);
    }
    vector_free(&totals);
    return result;
}

int pyroscope_requests_add(const struct push_target *target, const struct profile *profile,
                           uint64_t period_ns, push_requests *requests, struct error *error)
{
    uint64_t end_ns = profile->end_ns ?: clock_unix_ns();
    struct conversion conversion = {
        .target = target,
        .profile = profile,
        .requests = requests,
        .start_ns = MAX(profile->start_ns ?: end_ns, end_ns - period_ns),
        .end_ns = end_ns,
        .series = string_table_new(),
        .totals = HASH_MAP_OF(struct total_key, struct total),
    };
    struct buffer series = {0};
    for (uint32_t process = 0; process < profile->processes.count; process++) {
        series.count = 0;
        pyroscope_target_add_series(target, profile, process, &series);
        vector_push(&conversion.process_series,
                    string_table_add(conversion.series, buffer_text(&series)));
    }
    buffer_free(&series);
    int result = sample_log_visit(profile->samples, add_to_total, &conversion);
    result = result ? selection_explain(result, error) : add_requests(&conversion, error);
    string_table_free(conversion.series);
    vector_free(&conversion.process_series);
    hash_map_free(&conversion.totals);
    return result;
}
