#include "collector/fleet/pyroscope_request.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/output/pprof.h"
#include "symbolizer/output/report_source.h"

#include <errno.h>

/* The server's defaults: validation.max-profile-stacktrace-samples, and its burst size, which is
 * below its limit for one profile. Both count what is unpacked. */
enum { STACK_LIMIT = 16000, UNPACKED_LIMIT_BYTES = 2000000 };

struct total_key {
    uint32_t series;
    uint32_t event;
    uint32_t stack;
};

struct total {
    struct total_key key;
    double count;
    uint64_t weight;
};

struct conversion {
    const struct pyroscope_target *target;
    const struct profile *profile;
    pyroscope_requests *requests;
    uint64_t start_ns;
    uint64_t end_ns;
    struct string_table *series;
    /* By process, an id in `series`. */
    VECTOR(uint32_t) process_series;
    struct hash_map totals;
};

void pyroscope_request_free(struct pyroscope_request *request)
{
    free(request->url);
    buffer_free(&request->body);
}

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

static struct profile *make_excerpt(const struct profile *source, const struct total *totals,
                                    size_t count)
{
    struct profile *profile = profile_new();
    struct excerpt excerpt = {source, profile, HASH_MAP_OF(uint32_t, uint32_t), {0}};
    const struct profile_event *event = &source->events.items[totals->key.event];
    struct buffer type = {0};
    pyroscope_add_sample_type(profile_text(source, event->name), &type);
    struct profile_thread nobody = {.process = profile_add_process(profile, 0, 0)};
    struct profile_sample sample = {
        .event = profile_add_event(profile, buffer_text(&type), event->unit, event->interval),
        .thread = profile_add_thread(profile, nobody),
    };
    for (size_t i = 0; i < count; i++) {
        sample.stack = copy_stack(&excerpt, totals[i].key.stack);
        sample.count = totals[i].count;
        sample.weight = totals[i].weight;
        profile_add_sample(profile, &sample);
    }
    buffer_free(&type);
    hash_map_free(&excerpt.stacks);
    vector_free(&excerpt.path);
    return profile;
}

static int write_pprof(const struct profile *profile, struct buffer *body, struct error *error)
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
        result = pprof_write(&report, out, error);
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
                        size_t part, struct pyroscope_request *request, struct error *error)
{
    /* Parts of one series get times of their own, lest they be taken for copies of one another. */
    uint64_t start_ns = conversion->start_ns + part * NS_PER_MS;
    const char *series = string_table_text(conversion->series, totals->key.series);
    *request = (struct pyroscope_request){
        .url = pyroscope_target_url(conversion->target, series, start_ns, conversion->end_ns),
        .end_ns = conversion->end_ns,
    };
    double samples = 0.5;
    for (size_t i = 0; i < count; i++)
        samples += totals[i].count;
    request->samples = samples < 0x1p63 ? (uint64_t)samples : INT64_MAX;

    struct profile *excerpt = make_excerpt(conversion->profile, totals, count);
    profile_cover_time(excerpt, start_ns, conversion->end_ns);
    int result = write_pprof(excerpt, &request->body, error);
    profile_free(excerpt);
    return result;
}

/* `totals` are all of one series and event. */
static int add_parts(struct conversion *conversion, const struct total *totals, size_t left,
                     struct error *error)
{
    size_t count = STACK_LIMIT;
    for (size_t part = 0; left;) {
        count = count < left ? count : left;
        struct pyroscope_request request;
        int result = make_request(conversion, totals, count, part, &request, error);
        if (result || (count > 1 && unpacked_bytes(&request.body) > UNPACKED_LIMIT_BYTES)) {
            pyroscope_request_free(&request);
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

int pyroscope_requests_add(const struct pyroscope_target *target, const struct profile *profile,
                           pyroscope_requests *requests, struct error *error)
{
    uint64_t now_ns = clock_unix_ns();
    struct conversion conversion = {
        .target = target,
        .profile = profile,
        .requests = requests,
        .start_ns = profile->start_ns ? profile->start_ns : now_ns,
        .end_ns = profile->start_ns ? profile->end_ns : now_ns,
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
