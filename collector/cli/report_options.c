/* The option tables of report_request.h. */
#include "collector/cli/report_request.h"

#include "collector/cli/report_memory.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/formats/formats.h"
#include "symbolizer/profile/known_events.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

enum { MOST_CALLER_DEPTH = 100000 };

#define FIELD(name) .offset = offsetof(struct report_request, name)

static struct report_options *options_of(void *request)
{
    return &((struct report_request *)request)->options;
}

void report_request_add_file(struct report_request *request, const char *path)
{
    vector_push(&request->arguments, (struct report_argument){.path = path});
}

void report_request_free(struct report_request *request)
{
    selection_options_free(&request->options.selection);
    for (size_t i = 0; i < request->owned.count; i++)
        free(request->owned.items[i]);
    vector_free(&request->owned);
    vector_free(&request->arguments);
}

static int add_format(void *settings, const char *value, struct error *error)
{
    struct report_request *request = settings;
    struct report_argument argument = {0};
    int result = format_parse(value, &argument.format, &argument.limit, error);
    if (!result)
        vector_push(&request->arguments, argument);
    return result;
}

static int add_file(void *settings, const char *value, struct error *error)
{
    if (!*value)
        return error_set(error, -EINVAL, "the file's name is empty");
    report_request_add_file(settings, value);
    return 0;
}

static int set_measure(void *settings, enum report_measure measure, struct error *error)
{
    struct report_options *options = options_of(settings);
    if (options->measure != MEASURE_DEFAULT && options->measure != measure)
        return error_set(error, -EINVAL, "give either --samples or --total");
    options->measure = measure;
    return 0;
}

static int set_samples(void *settings, const char *value, struct error *error)
{
    (void)value;
    return set_measure(settings, MEASURE_SAMPLES, error);
}

static int set_total(void *settings, const char *value, struct error *error)
{
    (void)value;
    return set_measure(settings, MEASURE_TOTAL, error);
}

static int parse_percent(const char *value, double *percent, struct error *error)
{
    char *end;
    *percent = strtod(value, &end);
    if (end == value || end[*end == '%'] || !(*percent >= 0 && *percent <= 100))
        return error_set(error, -EINVAL, "'%s' is not a percentage from 0 to 100", value);
    return 0;
}

static int set_minimum_width(void *settings, const char *value, struct error *error)
{
    return parse_percent(value, &options_of(settings)->minimum_width_percent, error);
}

static int set_growth(void *settings, const char *value, struct error *error)
{
    struct report_request *request = settings;
    request->fails_on_growth = true;
    return parse_percent(value, &request->growth_points, error);
}

static int set_depth(void *settings, const char *value, struct error *error)
{
    uint64_t depth;
    int result = units_parse_count(value, 1, MOST_CALLER_DEPTH, &depth, error);
    if (!result)
        options_of(settings)->caller_depth = (unsigned)depth;
    return result;
}

static int set_memory(void *settings, const char *value, struct error *error)
{
    return report_memory_parse(value, &((struct report_request *)settings)->memory_bytes, error);
}

static int add_pattern(pattern_list *patterns, const char *value, struct error *error)
{
    if (!*value)
        return error_set(error, -EINVAL, "the pattern is empty; give a name, with * for any text");
    vector_push(patterns, value);
    return 0;
}

static int add_include(void *settings, const char *value, struct error *error)
{
    return add_pattern(&options_of(settings)->selection.include, value, error);
}

static int add_exclude(void *settings, const char *value, struct error *error)
{
    return add_pattern(&options_of(settings)->selection.exclude, value, error);
}

static int add_cgroup(void *settings, const char *value, struct error *error)
{
    return add_pattern(&options_of(settings)->selection.cgroups, value, error);
}

static int add_pod(void *settings, const char *value, struct error *error)
{
    return add_pattern(&options_of(settings)->selection.pods, value, error);
}

static int add_container(void *settings, const char *value, struct error *error)
{
    if (!*value || value[strspn(value, "0123456789abcdef")])
        return error_set(error, -EINVAL,
                         "'%s' is no container id; give its first hexadecimal digits, as "
                         "'asprof-sys info' shows them",
                         value);
    vector_push(&options_of(settings)->selection.containers, value);
    return 0;
}

static int add_thread_name(void *settings, const char *value, struct error *error)
{
    return add_pattern(&options_of(settings)->selection.thread_names, value, error);
}

static int add_tag(void *settings, const char *value, struct error *error)
{
    const char *sign = strchr(value, '=');
    if (!sign || sign == value || !sign[1])
        return error_set(error, -EINVAL, "'%s' is not KEY=VALUE; for any value, give KEY=*", value);
    vector_push(&options_of(settings)->selection.tags, value);
    return 0;
}

static int set_tag_key(void *settings, const char *value, struct error *error)
{
    struct naming_options *naming = &options_of(settings)->naming;
    if (!*value || naming->tag_key)
        return error_set(error, -EINVAL, "give one key, once");
    naming->tag_key = value;
    return 0;
}

static int add_thread_ids(void *settings, const char *value, struct error *error)
{
    return units_parse_ids(value, &options_of(settings)->selection.tids, error);
}

/* Applies `add` to each item of a comma-separated list. The items live as long as the request. */
static int add_each(struct report_request *request, const char *list,
                    int (*add)(struct selection_options *, const char *, struct error *),
                    struct error *error)
{
    char *rest = memory_copy_text(list);
    vector_push(&request->owned, rest);
    int result = 0;
    while (rest && !result)
        result = add(&request->options.selection, strsep(&rest, ","), error);
    return result;
}

static int add_process(struct selection_options *selection, const char *item, struct error *error)
{
    if (!item[strspn(item, "0123456789-")])
        return units_parse_ids(item, &selection->pids, error);
    vector_push(&selection->process_names, item);
    return 0;
}

static int add_processes(void *settings, const char *value, struct error *error)
{
    return add_each(settings, value, add_process, error);
}

static int add_state(struct selection_options *selection, const char *item, struct error *error)
{
    static const char *const names[THREAD_STATE_COUNT] = {[THREAD_RUNNING] = "running",
                                                          [THREAD_RUNNABLE] = "runnable",
                                                          [THREAD_SLEEPING] = "sleeping"};
    for (unsigned state = 0; state < THREAD_STATE_COUNT; state++) {
        if (names[state] && strcasecmp(item, names[state]) == 0) {
            selection->states |= 1U << state;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "unknown state '%s'; use running, runnable or sleeping", item);
}

static int add_states(void *settings, const char *value, struct error *error)
{
    return add_each(settings, value, add_state, error);
}

/* `--leak` and `-e nativemem` may come in either order. */
static int settle_event(void *settings, struct error *error)
{
    struct report_options *options = options_of(settings);
    if (!((struct report_request *)settings)->wants_leaks)
        return 0;
    if (options->event && strcmp(options->event, "nativemem") != 0 &&
        strcmp(options->event, LEAK_EVENT) != 0)
        return error_set(
            error, -EINVAL,
            "--leak is for the event nativemem; for the Java heap, record with --live");
    options->event = LEAK_EVENT;
    return 0;
}

static int set_event(void *settings, const char *value, struct error *error)
{
    options_of(settings)->event = value;
    return settle_event(settings, error);
}

static int set_leak(void *settings, const char *value, struct error *error)
{
    (void)value;
    ((struct report_request *)settings)->wants_leaks = true;
    return settle_event(settings, error);
}

static int set_from(void *settings, const char *value, struct error *error)
{
    return time_bound_parse(value, &options_of(settings)->selection.from, error);
}

static int set_to(void *settings, const char *value, struct error *error)
{
    return time_bound_parse(value, &options_of(settings)->selection.to, error);
}

const struct option_spec report_output_options[] = {
    {'o', "output", "FORMAT",
     "{}. A lone -o is for every file; of several, each is for the -f that follows it",
     .apply = add_format, .fill_help = formats_list_usage, .words = "{}",
     .fill_words = formats_list_names},
    {'f', "file", "FILE",
     "Write to this file; repeatable. Without -o its ending picks the format: {}. "
     "%p writes a file per process, and %t is the time",
     .apply = add_file, .fill_help = formats_list_extensions, .offer = OFFER_FILES},
    {'t', "threads", NULL, "Keep threads apart", FIELD(options.per_thread)},
    {0, "pools", NULL, "As -t, with worker-1, worker-2... together, and processes of one name",
     FIELD(options.naming.pools)},
    {0, "by-tag", "KEY", "Keep the values of this tag apart, under a root frame [KEY=VALUE]",
     .apply = set_tag_key},
    {0, "reverse", NULL, "Leaf first; with flat, each method's callers below it",
     FIELD(options.reverse)},
    {0, "by-holder", NULL, "Put the waits for locks to the threads and stacks that held them",
     FIELD(is_by_holder)},
    {0, "depth", "N", "Levels of callers in flat --reverse (default 8)", .apply = set_depth},
    {0, "no-fold", NULL, "Show every frame in flat --reverse and top-down, plumbing too",
     FIELD(options.shows_plumbing)},
    {0, "json", NULL, "The summary or the stalls as JSON", FIELD(options.json)},
    {0, "samples", NULL, "Count events (the default, but for allocations)", .apply = set_samples},
    {0, "total", NULL, "Sum their nanoseconds or bytes", .apply = set_total},
    {0, "diff", "BASE", "Compare with this other input", FIELD(base_path), .offer = OFFER_FILES},
    {0, "fail-above", "POINTS",
     "With --diff: exit with status 3 if a method's share grew by more, and not by chance",
     .apply = set_growth},
    {0, "title", "TEXT", "The report's title", FIELD(options.title)},
    {0, "minwidth", "PERCENT",
     "Leave out a graph's or a tree's frames, and flat's callers, below this share",
     .apply = set_minimum_width},
    {0, "memory", "SIZE", REPORT_MEMORY_HELP, .apply = set_memory},
    {0},
};

const struct option_spec report_selection_options[] = {
    {'e', "event", "EVENT", "This event (default: cpu, else the first one present)",
     .apply = set_event, .offer = OFFER_EVENTS},
    {0, "leak", NULL, "Of nativemem, only what was not freed by the end", .apply = set_leak},
    {'I', "include", "PATTERN",
     "Only stacks with such a frame or thread name; * is any text; repeatable",
     .apply = add_include},
    {'X', "exclude", "PATTERN", "No stacks with such a frame or thread name; repeatable",
     .apply = add_exclude},
    {'p', "pid", "PID[,...]", "Only these processes, by id or by name", .apply = add_processes,
     .offer = OFFER_JVMS},
    {0, "cgroup", "PATTERN",
     "Only processes in or below a cgroup with such a path or name; repeatable",
     .apply = add_cgroup},
    {0, "container", "ID", "Only processes of the container whose id starts so; repeatable",
     .apply = add_container},
    {0, "pod", "PATTERN",
     "Only processes of such Kubernetes pods: POD or NAMESPACE/POD[/CONTAINER]; repeatable",
     .apply = add_pod},
    {0, "filter", "IDS", "Only these thread ids: 120-127,132", .apply = add_thread_ids},
    {0, "thread", "PATTERN", "Only threads with such a name; repeatable", .apply = add_thread_name},
    {0, "tag", "KEY=VALUE", "Only samples with such a tag; * in VALUE is any text; repeatable",
     .apply = add_tag},
    {0, "state", "STATE[,...]", "Only threads that were running, runnable or sleeping",
     .apply = add_states, .words = "running|runnable|sleeping"},
    {0, "from", "TIME", "From 10s after the start, -10s before the end, or an ISO 8601 time",
     .apply = set_from},
    {0, "to", "TIME", "Up to that time", .apply = set_to},
    {0},
};

const struct option_spec report_naming_options[] = {
    {'a', "ann", NULL,
     "Annotate Java frames: _[j] compiled, _[i] inlined, _[1] C1, _[0] interpreted",
     FIELD(options.naming.annotate)},
    {'s', "simple", NULL, "Java classes without their package", FIELD(options.naming.simple)},
    {'g', "sig", NULL, "Java signatures and C++ arguments", FIELD(options.naming.signatures)},
    {'l', "lib", NULL, "Library names before native functions", FIELD(options.naming.libraries)},
    {0, "dot", NULL, "Java names with dots, as the text reports have them",
     FIELD(options.naming.dotted)},
    {0, "lines", NULL, "Line numbers", FIELD(options.naming.lines)},
    {0},
};
