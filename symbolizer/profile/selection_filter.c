#include "symbolizer/profile/selection_filter.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/pod_name.h"
#include "symbolizer/profile/sample_run.h"
#include "symbolizer/profile/stall_frames.h"

#include <string.h>

/* A sample passes if the marks of its stack, thread and tags together are INCLUDED alone. */
enum { INCLUDED = 1, EXCLUDED = 2, OTHER_PROCESS = 4 };

static bool is_in_cgroup(const pattern_list *patterns, const char *cgroup)
{
    char *path = memory_copy_text(cgroup);
    /* Even a process that was gone before its cgroup could be read is below the root. */
    bool found = false;
    for (size_t i = 0; i < patterns->count; i++)
        found |= strcmp(patterns->items[i], "/") == 0;
    for (char *slash; !found && (slash = strrchr(path, '/')); *slash = '\0')
        found = patterns_match(patterns, path) || patterns_match(patterns, slash + 1);
    free(path);
    return found;
}

static bool is_in_container(const pattern_list *ids, const char *container)
{
    for (size_t i = 0; *container && i < ids->count; i++) {
        if (strncmp(ids->items[i], container, strnlen(ids->items[i], strlen(container))) == 0)
            return true;
    }
    return false;
}

static bool is_in_pod(const pattern_list *patterns, const char *pod)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (pod_name_matches(patterns->items[i], pod))
            return true;
    }
    return false;
}

static bool is_wanted_process(const struct profile *profile,
                              const struct selection_options *options, uint32_t id)
{
    const struct profile_process *process = &profile->processes.items[id];
    if ((options->cgroups.count &&
         !is_in_cgroup(&options->cgroups, profile_text(profile, process->cgroup))) ||
        (options->pods.count && !is_in_pod(&options->pods, profile_text(profile, process->pod))) ||
        (options->containers.count &&
         !is_in_container(&options->containers, profile_text(profile, process->container))))
        return false;
    return (!options->pids.count && !options->process_names.count) ||
           id_ranges_hold(&options->pids, process->pid) ||
           patterns_match(&options->process_names, profile_text(profile, process->name));
}

static uint8_t thread_marks(const struct profile *profile, const struct selection_options *options,
                            const struct profile_thread *thread)
{
    const char *name = profile_text(profile, thread->name);
    uint8_t marks = is_wanted_process(profile, options, thread->process) ? 0 : OTHER_PROCESS;
    if (!options->include.count || patterns_match(&options->include, name))
        marks |= INCLUDED;
    if (patterns_match(&options->exclude, name) ||
        (options->tids.count && !id_ranges_hold(&options->tids, thread->tid)) ||
        (options->thread_names.count && !patterns_match(&options->thread_names, name)))
        marks |= EXCLUDED;
    return marks;
}

/* Whether one of the tags has the key that `wanted` begins with, and a value that matches the rest.
 */
static bool has_tag(const struct profile *profile, uint32_t tags, const char *wanted)
{
    for (uint32_t id = tags; id; id = profile->tags.items[id].parent) {
        const char *key = profile_text(profile, profile->tags.items[id].key);
        if (text_starts_with(wanted, key) && wanted[strlen(key)] == '=' &&
            text_matches(wanted + strlen(key) + 1,
                         profile_text(profile, profile->tags.items[id].value)))
            return true;
    }
    return false;
}

static bool has_wanted_tags(const struct profile *profile, const pattern_list *wanted,
                            uint32_t tags)
{
    for (size_t i = 0; i < wanted->count; i++) {
        size_t key_length = strcspn(wanted->items[i], "=") + 1;
        bool has_one = false;
        for (size_t other = 0; !has_one && other < wanted->count; other++)
            has_one = strncmp(wanted->items[i], wanted->items[other], key_length) == 0 &&
                      has_tag(profile, tags, wanted->items[other]);
        if (!has_one)
            return false;
    }
    return true;
}

/* A pause holds up the threads that were picked by name or by id, too. */
static void keep_pauses(const struct profile *profile, const struct selection_options *options,
                        uint8_t *marks)
{
    const struct profile_thread *threads = profile->threads.items;
    bool *has_picked = memory_zeroed(profile->processes.count + 1, sizeof(bool));
    for (size_t i = 0; i < profile->threads.count; i++)
        has_picked[threads[i].process] |= !(marks[i] & EXCLUDED);
    for (size_t i = 0; i < profile->threads.count; i++) {
        if (!threads[i].tid && has_picked[threads[i].process] &&
            strcmp(profile_text(profile, threads[i].name), STALL_ALL_THREADS) == 0 &&
            !patterns_match(&options->exclude, STALL_ALL_THREADS))
            marks[i] &= ~EXCLUDED;
    }
    free(has_picked);
}

static bool all_have(const uint8_t *marks, size_t count, uint8_t wanted)
{
    size_t at = 0;
    while (at < count && marks[at] == wanted)
        at++;
    return at == count;
}

struct selection_filter *selection_filter_new(const struct profile *profile,
                                              const struct selection_options *options,
                                              const struct naming_options *shown)
{
    struct selection_filter *filter = memory_zeroed(1, sizeof(*filter));
    filter->stacks = memory_zeroed(profile->stacks.count, 1);
    name_filter_mark_stacks(profile, &options->include, shown, INCLUDED, filter->stacks);
    name_filter_mark_stacks(profile, &options->exclude, shown, EXCLUDED, filter->stacks);
    filter->threads = memory_zeroed(profile->threads.count, 1);
    for (size_t i = 0; i < profile->threads.count; i++)
        filter->threads[i] = thread_marks(profile, options, &profile->threads.items[i]);
    filter->tags = memory_zeroed(profile->tags.count, 1);
    for (uint32_t id = 0; id < profile->tags.count; id++)
        filter->tags[id] = has_wanted_tags(profile, &options->tags, id) ? 0 : EXCLUDED;
    keep_pauses(profile, options, filter->threads);
    filter->states = options->states ? options->states : ~0U;
    filter->lasting_event = UINT32_MAX;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        if (strcmp(profile_text(profile, profile->events.items[i].name), STALLS_EVENT) == 0)
            filter->lasting_event = i;
    }
    filter->has_range = options->from.kind || options->to.kind;
    filter->to_ns = UINT64_MAX;
    if (options->from.kind)
        filter->from_ns = time_bound_resolve(options->from, profile->start_ns, profile->end_ns);
    if (options->to.kind)
        filter->to_ns = time_bound_resolve(options->to, profile->start_ns, profile->end_ns);
    filter->keeps_all = !options->exclude.count && !options->states && !filter->has_range &&
                        all_have(filter->threads, profile->threads.count, INCLUDED) &&
                        all_have(filter->tags, profile->tags.count, 0);
    return filter;
}

void selection_filter_free(struct selection_filter *filter)
{
    if (!filter)
        return;
    free(filter->stacks);
    free(filter->threads);
    free(filter->tags);
    free(filter);
}

bool selection_filter_keeps_process_of(const struct selection_filter *filter, uint32_t thread)
{
    return !(filter->threads[thread] & OTHER_PROCESS);
}

bool selection_filter_apply(const struct selection_filter *filter, struct profile_sample *sample)
{
    if ((filter->stacks[sample->stack] | filter->threads[sample->thread] |
         filter->tags[sample->tags]) != INCLUDED ||
        !(filter->states & 1U << sample->state))
        return false;
    if (!filter->has_range)
        return true;
    if (!sample->time_ns)
        return false;
    if (sample_is_run(sample))
        return sample_run_cut(sample, filter->from_ns, filter->to_ns);
    uint64_t lasts_ns = sample->event == filter->lasting_event ? sample->observed : 0;
    return sample->time_ns + lasts_ns >= filter->from_ns && sample->time_ns < filter->to_ns;
}
