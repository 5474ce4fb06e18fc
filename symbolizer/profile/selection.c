#include "symbolizer/profile/selection.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/profile/selection_filter.h"

#include <errno.h>
#include <string.h>

/* Far above any real profile. Events are looked up by a search. */
enum { MOST_EVENTS = 4096 };

/* The indexes in `selection->events` that one of the profile's events counts in. */
struct membership {
    /* At most two wholes, and its own. */
    uint32_t indexes[3];
    size_t count;
};

/* The state of a pass over the samples that fills in a selection's totals. */
struct census {
    struct selection *selection;
    struct membership *memberships;
    const struct profile_process *first_process;
    double count;
};

void selection_options_free(struct selection_options *options)
{
    vector_free(&options->include);
    vector_free(&options->exclude);
    vector_free(&options->pids);
    vector_free(&options->process_names);
    vector_free(&options->cgroups);
    vector_free(&options->containers);
    vector_free(&options->pods);
    vector_free(&options->tids);
    vector_free(&options->thread_names);
    vector_free(&options->tags);
}

void selection_free(struct selection *selection)
{
    if (!selection)
        return;
    for (size_t i = 0; i < selection->events.count; i++) {
        vector_free(&selection->events.items[i].members);
        free(selection->events.items[i].title);
    }
    vector_free(&selection->events);
    selection_filter_free(selection->filter);
    sample_log_free(selection->own_samples);
    free(selection);
}

int selection_explain(int code, struct error *error)
{
    return error_set(error, code,
                     "cannot read back the samples from their temporary file: %s; set TMPDIR to "
                     "another folder",
                     strerror(-code));
}

static int find_named(const struct selection *selection, const char *name)
{
    for (size_t i = 0; i < selection->events.count; i++) {
        if (strcmp(selection->events.items[i].name, name) == 0)
            return (int)i;
    }
    return -1;
}

int selection_find_event(const struct selection *selection, const char *name)
{
    int found = find_named(selection, name ? name : DEFAULT_EVENT);
    if (name || (found >= 0 && selection->events.items[found].unfiltered_count > 0))
        return found;
    for (size_t i = 0; i < selection->events.count; i++) {
        if (selection->events.items[i].unfiltered_count > 0)
            return (int)i;
    }
    return found < 0 && selection->events.count ? 0 : found;
}

/* Makes the profile's event `member` count under `name`. */
static uint32_t join_event(struct selection *selection, const char *name, uint32_t member)
{
    const struct profile_event *event = &selection->profile->events.items[member];
    int index = find_named(selection, name);
    if (index < 0) {
        index = (int)selection->events.count;
        vector_push(&selection->events, (struct selection_event){.name = name,
                                                                 .unit = event->unit,
                                                                 .interval = event->interval});
    }
    struct selection_event *joined = &selection->events.items[index];
    vector_push(&joined->members, member);
    if (event->caveat && !joined->caveat)
        joined->caveat = profile_text(selection->profile, event->caveat);
    const char *words = known_event_find(name)->title ?: name;
    free(joined->title);
    joined->title = joined->caveat ? memory_format("%s (%s)", words, joined->caveat)
                                   : memory_format("%s", words);
    return (uint32_t)index;
}

static struct census census_start(const struct profile *profile)
{
    struct census census = {
        .selection = memory_zeroed(1, sizeof(*census.selection)),
        .memberships = memory_zeroed(profile->events.count, sizeof(*census.memberships)),
    };
    census.selection->profile = profile;
    for (uint32_t id = 0; id < profile->events.count; id++) {
        const char *name = profile_text(profile, profile->events.items[id].name);
        struct membership *membership = &census.memberships[id];
        const struct known_event *known = known_event_find(name);
        for (size_t i = 0; i < ARRAY_COUNT(known->wholes) && known->wholes[i]; i++)
            membership->indexes[membership->count++] =
                join_event(census.selection, known->wholes[i], id);
        membership->indexes[membership->count++] = join_event(census.selection, name, id);
    }
    return census;
}

static const struct profile_process *process_of(const struct profile *profile, uint32_t thread)
{
    return &profile->processes.items[profile->threads.items[thread].process];
}

/* Processes that a report would name alike count as one. */
static void note_process(struct census *census, uint32_t thread)
{
    const struct profile_process *process = process_of(census->selection->profile, thread);
    if (!census->first_process)
        census->first_process = process;
    if (process->pid != census->first_process->pid || process->name != census->first_process->name)
        census->selection->has_several_processes = true;
}

static void count_in(const struct profile *profile, struct selection_event *event,
                     double unfiltered_count, const struct profile_sample *selected)
{
    event->unfiltered_count += unfiltered_count;
    if (selected) {
        event->count += selected->count;
        event->weight += selected->weight;
        event->lacks_weights |= profile_lacks_weight(profile, selected);
    }
}

/* What is selected of `sample`: itself, a part of it in `cut`, or NULL. */
static const struct profile_sample *apply_filter(const struct selection_filter *filter,
                                                 const struct profile_sample *sample,
                                                 struct profile_sample *cut)
{
    if (!filter)
        return sample;
    *cut = *sample;
    return selection_filter_apply(filter, cut) ? cut : NULL;
}

static int take_census(void *context, const struct profile_sample *sample)
{
    struct census *census = context;
    const struct selection_filter *filter = census->selection->filter;
    census->count += sample->count;
    if (!filter || selection_filter_keeps_process_of(filter, sample->thread))
        note_process(census, sample->thread);
    struct profile_sample cut;
    const struct profile_sample *selected = apply_filter(filter, sample, &cut);
    struct selection_event *events = census->selection->events.items;
    const struct membership *membership = &census->memberships[sample->event];
    for (size_t i = 0; i < membership->count; i++)
        count_in(census->selection->profile, &events[membership->indexes[i]], sample->count,
                 selected);
    return 0;
}

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

int selection_new(const struct profile *profile, const struct selection_options *options,
                  const struct naming_options *shown, struct selection **out, struct error *error)
{
    if (profile->events.count > MOST_EVENTS)
        return error_set(error, -EFBIG,
                         "the input has %zu kinds of event, and a report takes at most %d; give "
                         "fewer inputs",
                         profile->events.count, MOST_EVENTS);
    struct census census = census_start(profile);
    struct selection *selection = census.selection;
    selection->filter = selection_filter_new(profile, options, shown);
    selection->start_ns = clamp(selection->filter->from_ns, profile->start_ns, profile->end_ns);
    selection->end_ns = clamp(selection->filter->to_ns, selection->start_ns, profile->end_ns);
    if (selection->filter->keeps_all) {
        selection_filter_free(selection->filter);
        selection->filter = NULL;
    }
    int result = sample_log_visit(profile->samples, take_census, &census);
    selection->profile_count = census.count;
    free(census.memberships);
    if (result) {
        selection_free(selection);
        return selection_explain(result, error);
    }
    *out = selection;
    return 0;
}

struct visit {
    const struct selection_filter *filter;
    /* By the profile's event ids; NULL for all. */
    bool *wanted_events;
    sample_visitor visitor;
    void *context;
};

static int visit_if_selected(void *context, const struct profile_sample *sample)
{
    const struct visit *visit = context;
    if (visit->wanted_events && !visit->wanted_events[sample->event])
        return 0;
    struct profile_sample cut;
    const struct profile_sample *selected = apply_filter(visit->filter, sample, &cut);
    return selected ? visit->visitor(visit->context, selected) : 0;
}

int selection_visit(const struct selection *selection, uint32_t event, sample_visitor visit,
                    void *context)
{
    struct visit state = {.filter = selection->filter, .visitor = visit, .context = context};
    if (event != SELECTION_ALL_EVENTS) {
        const struct selection_event *wanted = &selection->events.items[event];
        state.wanted_events = memory_zeroed(selection->profile->events.count, sizeof(bool));
        for (size_t i = 0; i < wanted->members.count; i++)
            state.wanted_events[wanted->members.items[i]] = true;
    }
    const struct sample_log *log =
        selection->own_samples ? selection->own_samples : selection->profile->samples;
    int result = sample_log_visit(log, visit_if_selected, &state);
    free(state.wanted_events);
    return result;
}

struct split {
    const struct selection *whole;
    selection_parts *parts;
    /* From pid to `struct census`. */
    struct hash_map censuses;
};

static int add_to_part(void *context, const struct profile_sample *sample)
{
    struct split *split = context;
    uint32_t pid = process_of(split->whole->profile, sample->thread)->pid;
    bool added;
    struct census *census = hash_map_put(&split->censuses, &pid, &added);
    if (added) {
        *census = census_start(split->whole->profile);
        census->selection->start_ns = split->whole->start_ns;
        census->selection->end_ns = split->whole->end_ns;
        census->selection->profile_count = split->whole->profile_count;
        census->selection->own_samples = sample_log_new();
        vector_push(split->parts, (struct selection_part){pid, census->selection});
    }
    sample_log_add(census->selection->own_samples, sample);
    return take_census(census, sample);
}

int selection_split_by_pid(const struct selection *selection, selection_parts *parts,
                           struct error *error)
{
    struct split split = {selection, parts, HASH_MAP_OF(uint32_t, struct census)};
    int result = selection_visit(selection, SELECTION_ALL_EVENTS, add_to_part, &split);
    size_t position = 0;
    for (struct census *census; (census = hash_map_next(&split.censuses, &position, NULL));)
        free(census->memberships);
    hash_map_free(&split.censuses);
    return result ? selection_explain(result, error) : 0;
}
