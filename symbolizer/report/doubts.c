#include "symbolizer/report/doubts.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/profile/suspects.h"

#include <math.h>
#include <string.h>

/* In points of the report: the doubt that is worth a mark, and a frame or a mention of its own. */
static const double least_marked = 1;
static const double least_named = 5;
enum { HIDDEN_SUSPECTS_NAMED = 3 };

/* The samples with one stack, either of unflagged processes or of the others. */
struct stack_shares {
    /* By stack: one more than an index in `percents`, or 0. */
    uint32_t *links;
    VECTOR(double) percents;
};

/* Samples are added this many at a time, so that their cache misses overlap. */
enum { BATCH_SAMPLES = 64 };

struct waiting_sample {
    struct stack_shares *shares;
    uint32_t *link;
    double percent;
};

struct census {
    const struct report *report;
    const struct report_source *source;
    /* Leaves out what tells one method's frames apart. */
    struct naming *method_naming;
    bool by_weight;
    /* By process: it has approximate frames that are not flagged as such. */
    bool *is_unflagged;
    /* The second is of those processes. Each is made when first needed. */
    struct stack_shares shares[2];
    struct waiting_sample batch[BATCH_SAMPLES];
    size_t batch_count;
    struct hash_map indexes;
    VECTOR(struct method_doubt) methods;
};

/* So it is in a recording without the walker, and in one from before it named suspects. */
static bool *find_unflagged(const struct profile *profile, bool *any)
{
    bool *is_unflagged = memory_zeroed(profile->processes.count + 1, sizeof(bool));
    for (size_t i = 0; i < profile->processes.count; i++) {
        uint32_t inlining = profile->processes.items[i].java_inlining;
        is_unflagged[i] = inlining && strcmp(profile_text(profile, inlining), "exact") != 0;
    }
    for (size_t i = 0; i < profile->counters.count; i++) {
        const struct profile_counter *counter = &profile->counters.items[i];
        if (counter->process < profile->processes.count &&
            strcmp(profile_text(profile, counter->name), COUNTER_JAVA_PLACED) == 0)
            is_unflagged[counter->process] = false;
    }
    for (size_t i = 0; i < profile->processes.count; i++)
        *any |= is_unflagged[i];
    return is_unflagged;
}

static void add_batch(struct census *census)
{
    const struct waiting_sample *end = census->batch + census->batch_count;
    for (const struct waiting_sample *at = census->batch; at < end; at++) {
        if (!*at->link) {
            vector_push(&at->shares->percents, 0);
            *at->link = (uint32_t)at->shares->percents.count;
        }
        __builtin_prefetch(&at->shares->percents.items[*at->link - 1]);
    }
    for (const struct waiting_sample *at = census->batch; at < end; at++)
        at->shares->percents.items[*at->link - 1] += at->percent;
    census->batch_count = 0;
}

static int add_sample(void *context, const struct profile_sample *sample)
{
    struct census *census = context;
    const struct selection_event *event = report_event(census->source);
    const struct profile *profile = census->source->profile;
    struct stack_shares *shares =
        &census->shares[census->is_unflagged[profile->threads.items[sample->thread].process]];
    if (!shares->links)
        shares->links = memory_zeroed(profile->stacks.count, sizeof(*shares->links));
    __builtin_prefetch(&shares->links[sample->stack]);
    double part = census->by_weight ? (double)sample->weight / (double)event->weight
                                    : sample->count / event->count;
    census->batch[census->batch_count++] =
        (struct waiting_sample){shares, &shares->links[sample->stack], 100 * part};
    if (census->batch_count == BATCH_SAMPLES)
        add_batch(census);
    return 0;
}

static struct method_doubt *method_of(struct census *census, uint32_t frame)
{
    uint32_t name = naming_frame(census->method_naming, frame);
    uint32_t index = hash_map_intern(&census->indexes, &census->methods, &name,
                                     (struct method_doubt){.name = name});
    return &census->methods.items[index];
}

static bool may_be_inlining(enum frame_kind kind)
{
    return frame_kind_is_java(kind) && kind != FRAME_INTERPRETED && kind != FRAME_JAVA_NATIVE;
}

/* Returns whether the stack is approximate. Methods without a bound get an infinite one. */
static bool add_stack(struct census *census, uint32_t whole, bool is_unflagged, double percent)
{
    const struct profile *profile = census->source->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    const struct profile_frame *frames = profile->frames.items;
    uint32_t stack = suspects_strip(profile, whole), estimate = stack;
    while (whole != stack && estimate && !frame_kind_is_java(frames[stacks[estimate].frame].kind))
        estimate = stacks[estimate].parent;
    estimate = estimate ? estimate : stack;
    if (!stack)
        return false;
    bool has_suspects = whole != stack && suspects_are_named(profile, whole);
    is_unflagged &= may_be_inlining(frames[stacks[stack].frame].kind);

    struct method_doubt *leaf = method_of(census, stacks[stack].frame);
    /* Even where the method is certain, its line is not. */
    bool is_doubted = has_suspects || (whole != stack && census->report->options->naming.lines);
    leaf->shown += percent;
    leaf->least += (is_doubted && estimate == stack) || is_unflagged ? 0 : percent;
    leaf->most += is_unflagged ? INFINITY : percent;
    if (is_doubted && estimate != stack)
        method_of(census, stacks[estimate].frame)->as_caller += percent;
    for (uint32_t id = whole; has_suspects && estimate == stack && id != stack;
         id = stacks[id].parent)
        method_of(census, stacks[id].frame)->most += percent;
    return whole != stack || is_unflagged;
}

static double own_width(const struct method_doubt *doubt)
{
    return fmax(doubt->most, doubt->shown) - doubt->least;
}

static double width(const struct method_doubt *doubt)
{
    return fmax(own_width(doubt), doubt->as_caller);
}

static int widest_first(const void *left, const void *right)
{
    const struct method_doubt *one = left, *other = right;
    if (width(one) != width(other))
        return width(one) < width(other) ? 1 : -1;
    return (one->name > other->name) - (one->name < other->name);
}

static void keep_doubtful(struct census *census, struct doubts *doubts)
{
    for (size_t i = 0; i < census->methods.count; i++) {
        struct method_doubt doubt = census->methods.items[i];
        doubt.most = isinf(doubt.most) ? 0 : fmin(doubt.most, 100);
        if (width(&doubt) >= least_marked)
            vector_push(&doubts->methods, doubt);
    }
    vector_sort(&doubts->methods, widest_first);

    hash_map_free(&census->indexes);
    for (uint32_t i = 0; i < doubts->methods.count; i++)
        *(uint32_t *)hash_map_put(&census->indexes, &doubts->methods.items[i].name, NULL) = i;
    for (uint32_t frame = 0; doubts->methods.count && frame < census->source->profile->frames.count;
         frame++) {
        uint32_t method = naming_frame(census->method_naming, frame);
        const uint32_t *index = hash_map_find(&census->indexes, &method);
        if (!index)
            continue;
        uint32_t shown = naming_frame(census->source->naming, frame);
        *(uint32_t *)hash_map_put(&doubts->by_name, &shown, NULL) = *index;
    }
}

/* Also frees them. */
static void add_shares(struct census *census, bool is_unflagged, struct doubts *doubts)
{
    struct stack_shares *shares = &census->shares[is_unflagged];
    for (size_t stack = 0, left = shares->percents.count; left > 0; stack++) {
        if (!shares->links[stack])
            continue;
        left--;
        double percent = shares->percents.items[shares->links[stack] - 1];
        if (percent > 0 && add_stack(census, (uint32_t)stack, is_unflagged, percent))
            doubts->percent += percent;
    }
    free(shares->links);
    vector_free(&shares->percents);
}

static int take_census(struct census *census, struct doubts *doubts, struct error *error)
{
    const struct report_source *source = census->source;
    struct naming_options plain = census->report->options->naming;
    plain.lines = plain.annotate = false;
    census->method_naming = naming_new(source->profile, &plain, census->report->names);

    int result = report_visit_with_suspects(source, source->event, add_sample, census, error);
    add_batch(census);
    add_shares(census, false, doubts);
    add_shares(census, true, doubts);
    keep_doubtful(census, doubts);
    naming_free(census->method_naming);
    hash_map_free(&census->indexes);
    vector_free(&census->methods);
    return result;
}

int doubts_build(const struct report *report, const struct report_source *source,
                 struct doubts *doubts, struct error *error)
{
    const struct profile *profile = source->profile;
    const struct selection_event *event = report_event(source);
    *doubts = (struct doubts){.event = event->name, .by_name = HASH_MAP_OF(uint32_t, uint32_t)};
    bool has_any = source->has_suspects;
    struct census census = {
        .report = report,
        .source = source,
        .by_weight = event->weight && !report_lacks_weights(report) &&
                     report->options->measure != MEASURE_SAMPLES,
        .is_unflagged = find_unflagged(profile, &has_any),
        .indexes = HASH_MAP_OF(uint32_t, uint32_t),
    };
    int result = has_any && event->count > 0 ? take_census(&census, doubts, error) : 0;
    free(census.is_unflagged);
    return result;
}

int doubts_build_of_any_event(const struct report *report, const struct report_source *source,
                              struct doubts *doubts, struct error *error)
{
    int result = doubts_build(report, source, doubts, error);
    struct report_source other = *source;
    for (other.event = 0;
         !result && doubts->percent <= 0 && other.event < source->selection->events.count;
         other.event++) {
        doubts_free(doubts);
        result = other.event == source->event ? 0 : doubts_build(report, &other, doubts, error);
    }
    return result;
}

void doubts_free(struct doubts *doubts)
{
    vector_free(&doubts->methods);
    hash_map_free(&doubts->by_name);
}

const struct method_doubt *doubts_find(const struct doubts *doubts, uint32_t name)
{
    const uint32_t *index = doubts ? hash_map_find(&doubts->by_name, &name) : NULL;
    return index ? &doubts->methods.items[*index] : NULL;
}

bool doubt_is_of_own_share(const struct method_doubt *doubt)
{
    return doubt && own_width(doubt) >= least_marked;
}

bool doubt_is_of_calls(const struct method_doubt *doubt)
{
    return doubt && doubt->as_caller >= least_marked;
}

uint32_t doubts_mark_name(const struct report *report, uint32_t name)
{
    if (!doubts_find(report->source.doubts, name) && !doubts_find(report->base.doubts, name))
        return name;
    char *text = memory_format("%s" DOUBT_MARK, report_name(report, name));
    uint32_t marked = string_table_add(report->names, text);
    free(text);
    return marked;
}

static bool matters(const struct report_source *source, uint32_t frame)
{
    const struct method_doubt *doubt =
        doubts_find(source->doubts, naming_frame(source->naming, frame));
    return doubt && width(doubt) >= least_named;
}

uint32_t doubts_name_suspects(const struct report *report, const struct report_source *source,
                              uint32_t stack)
{
    const struct profile *profile = source->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    if (!suspects_are_named(profile, stack))
        return 0;
    uint32_t estimate = suspects_strip(profile, stack);
    struct buffer text = {0};
    bool is_wanted = false;
    for (uint32_t id = stack; id != estimate; id = stacks[id].parent) {
        buffer_format(&text, "%s%s", id == stack ? SUSPECTS_PREFIX : SUSPECTS_SEPARATOR,
                      report_name(report, naming_frame(source->naming, stacks[id].frame)));
        is_wanted |= matters(source, stacks[id].frame);
    }
    buffer_add_u8(&text, ']');
    while (estimate && !frame_kind_is_java(profile->frames.items[stacks[estimate].frame].kind))
        estimate = stacks[estimate].parent;
    is_wanted |= estimate && matters(source, stacks[estimate].frame);
    uint32_t name = is_wanted ? string_table_add(report->names, buffer_text(&text)) : 0;
    buffer_free(&text);
    return name;
}

void doubt_add_range(struct buffer *out, const struct method_doubt *doubt)
{
    if (doubt->most > 0 && doubt_is_of_own_share(doubt))
        buffer_format(out, "%.0f%% to %.0f%%", floor(doubt->least), ceil(doubt->most - 1e-6));
}

void doubts_add_summary(struct buffer *out, const struct report *report,
                        const struct report_source *source)
{
    const struct doubts *doubts = source->doubts;
    if (!doubts || doubts->percent <= 0)
        return;
    buffer_format(out, "inlining is approximate in %.1f%%", fmax(doubts->percent, 0.1));
    size_t named = 0;
    for (size_t i = 0; i < doubts->methods.count && named < HIDDEN_SUSPECTS_NAMED; i++) {
        const struct method_doubt *doubt = &doubts->methods.items[i];
        if (doubt->shown < least_marked && doubt->most >= least_named)
            buffer_format(out, "%s%s (up to %.0f%%)",
                          named++ ? ", " : "; also suspected: ", report_name(report, doubt->name),
                          ceil(doubt->most - 1e-6));
    }
}
