#include "collector/cli/record_options.h"

#include "bpf/sampler.h"
#include "collector/cli/message.h"
#include "collector/cli/output_file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <errno.h>
#include <string.h>

#define FIELD(field) .offset = offsetof(struct record_options, field)

enum { DEFAULT_MAX_DEPTH = 2048, LARGEST_MAX_DEPTH = 65535 };

static int add_pids(void *settings, const char *value, struct error *error)
{
    (void)error;
    vector_push(&((struct record_options *)settings)->pid_arguments, value);
    return 0;
}

static int set_duration(void *settings, const char *value, struct error *error)
{
    struct record_options *options = settings;
    int result = units_parse_time(value, NS_PER_SECOND, &options->duration_ns, error);
    if (!result && !options->duration_ns)
        return error_set(error, -EINVAL,
                         "the time must be more than 0; without -d there is no limit");
    return result;
}

/* The event's index, whether it is new or not; or a negative errno. */
static int add_event(struct record_options *options, const char *name, struct error *error)
{
    event_list *events = &options->settings.plan.events;
    struct event event;
    int result = event_parse(name, &event, error);
    if (result)
        return result;
    for (size_t i = 0; i < events->count; i++) {
        if (strcmp(events->items[i].name, event.name) == 0)
            return (int)i;
    }
    if (events->count == SAMPLER_MAX_EVENTS)
        return error_set(error, -EINVAL, "a recording holds at most %d events", SAMPLER_MAX_EVENTS);
    vector_push(events, event);
    return (int)events->count - 1;
}

static int add_events(void *settings, const char *value, struct error *error)
{
    struct record_options *options = settings;
    char *rest = memory_copy_text(value);
    vector_push(&options->owned, rest);
    int result = 0;
    for (const char *name; result >= 0 && (name = strsep(&rest, ","));)
        result = add_event(options, name, error);
    return result < 0 ? result : 0;
}

static int set_depth(void *settings, const char *value, struct error *error)
{
    uint64_t depth = 0;
    int result = units_parse_count(value, 1, LARGEST_MAX_DEPTH, &depth, error);
    ((struct record_options *)settings)->settings.max_depth = (uint32_t)depth;
    return result;
}

static int add_thread_ids(void *settings, const char *value, struct error *error)
{
    id_ranges *ids = &((struct record_options *)settings)->settings.plan.thread_ids;
    int result = units_parse_ids(value, ids, error);
    if (!result && ids->count > SAMPLER_MAX_THREAD_RANGES)
        return error_set(error, -EINVAL, "at most %d ids or ranges; join some, or use --thread",
                         SAMPLER_MAX_THREAD_RANGES);
    return result;
}

static int add_thread_pattern(void *settings, const char *value, struct error *error)
{
    (void)error;
    vector_push(&((struct record_options *)settings)->settings.plan.thread_patterns, value);
    return 0;
}

/* The index of `value` among words that `|` separates. */
static int choose_word(const char *value, const char *words, struct error *error)
{
    int index = 0;
    for (const char *word = words; *word; index++) {
        size_t length = strcspn(word, "|");
        if (strlen(value) == length && strncmp(word, value, length) == 0)
            return index;
        word += length + (word[length] == '|');
    }
    return error_set(error, -EINVAL, "'%s' is not one of %s", value, words);
}

static int set_java(void *settings, const char *value, struct error *error)
{
    int mode = choose_word(value, "auto|agent|outside|off", error);
    ((struct record_options *)settings)->settings.java = (enum java_mode)mode;
    return mode < 0 ? mode : 0;
}

static int set_sampler(void *settings, const char *value, struct error *error)
{
    int choice = choose_word(value, "auto|bpf|perf", error);
    ((struct record_options *)settings)->settings.plan.choice = (enum sampler_choice)choice;
    return choice < 0 ? choice : 0;
}

static int add_file(void *settings, const char *value, struct error *error)
{
    struct record_options *options = settings;
    if (!text_ends_with(value, ".data"))
        report_request_add_file(&options->reports, value);
    else if (options->recording_pattern)
        return error_set(error, -EINVAL, "there can be only one recording; copy it afterwards");
    else
        options->recording_pattern = value;
    return 0;
}

static int set_loop(void *settings, const char *value, struct error *error)
{
    uint64_t *loop_ns = &((struct record_options *)settings)->settings.loop_ns;
    int result = units_parse_time(value, NS_PER_SECOND, loop_ns, error);
    if (!result && *loop_ns < NS_PER_SECOND)
        return error_set(error, -EINVAL, "the shortest period is 1s");
    return result;
}

static int set_keep(void *settings, const char *value, struct error *error)
{
    struct record_options *options = settings;
    int result = units_parse_bytes(value, &options->keep_bytes, error);
    if (!result && !options->keep_bytes)
        return error_set(error, -EINVAL, "the size must be more than 0");
    return result;
}

static int add_label(void *settings, const char *value, struct error *error)
{
    (void)error;
    vector_push(&((struct record_options *)settings)->labels, value);
    return 0;
}

static const struct option_spec target_options[] = {
    {'p', "pid", "PID[,...]", "These processes, or JVMs by main class or jar", .apply = add_pids},
    {0, "cgroup", "PATH", "This cgroup and those below it", FIELD(cgroup_path)},
    {0, "filter", "IDS", "Only these thread ids: 120-127,132", .apply = add_thread_ids},
    {0, "thread", "PATTERN", "Only threads with such a name; repeatable",
     .apply = add_thread_pattern},
    {'d', "duration", "TIME", "30, 30s or 5m (default: until Ctrl-C, or until the targets exit)",
     .apply = set_duration},
    {0},
};

static const struct option_spec sampling_options[] = {
    {'e', "event", "EVENT[,...]",
     "cpu (default), wall, alloc, lock, exceptions, a perf event, a tracepoint, or "
     "uprobe:LIB:FUNCTION",
     .apply = add_events},
    {'i', "interval", "N", "Of the first event: 10ms, 500us, 512k or a count", FIELD(interval)},
    {0, "wall", "TIME", "Add wall, with this interval", FIELD(wall_interval)},
    {0, "alloc", "BYTES", "Add alloc, with a sample per this many bytes", FIELD(alloc_interval)},
    {0, "live", NULL, "Keep only allocations that are still alive at the end",
     FIELD(settings.alloc_live)},
    {0, "lock", "TIME", "Add lock, with a sample per this much waiting; 0 for every wait",
     FIELD(lock_interval)},
    {'j', "jstackdepth", "N", "Deepest stack kept (default: 2048)", .apply = set_depth},
    {0, "java", "MODE",
     "agent: load the agent. outside: never touch a JVM. off: no Java frames. auto (default): "
     "agent for -p and a COMMAND where that leaves no cost, else outside",
     .apply = set_java},
    {0, "no-walker", NULL, "Take Java frames from the agent alone", FIELD(settings.no_walker)},
    {0, "native-lines", NULL, "Record source lines of native code too; --lines implies it",
     FIELD(settings.native_lines)},
    {0, "sampler", "KIND", "bpf, perf (plain perf events), or auto (default)",
     .apply = set_sampler},
    {0},
};

static const struct option_spec file_options[] = {
    {'f', "file", "FILE",
     "The recording if it ends in .data (default: asprof.data), else a report; repeatable. %p is "
     "the pid, %t the time",
     .apply = add_file},
    {0, "loop", "TIME", "Begin a new recording this often; its name needs %t", .apply = set_loop},
    {0, "keep", "SIZE", "With --loop, delete the oldest recordings beyond this size",
     .apply = set_keep},
    {0, "push", "URL", "Send each recording to this Pyroscope server", FIELD(push_url)},
    {0, "push-credentials", "FILE", "ASPROF_PUSH_... lines, in place of the environment's",
     FIELD(push_credentials_path)},
    {0, "label", "NAME=VALUE", "A further label for --push; repeatable", .apply = add_label},
    {0, "capture", "FILE", "Also keep one JVM's raw stacks, to replay its walks",
     FIELD(capture_path)},
    {0},
};

/* --wall, --alloc and --lock add to the events of -e, or to cpu. */
static int settle_events(struct record_options *options, struct error *error)
{
    event_list *events = &options->settings.plan.events;
    const char *const added[][2] = {{"wall", options->wall_interval},
                                    {"alloc", options->alloc_interval},
                                    {"lock", options->lock_interval}};
    if (!events->count)
        add_event(options, "cpu", error);
    if (options->interval && event_set_interval(&events->items[0], options->interval, error))
        return error_set(error, -EINVAL, "-i: %s", error->message);
    for (size_t i = 0; i < ARRAY_COUNT(added); i++) {
        if (!added[i][1])
            continue;
        int index = add_event(options, added[i][0], error);
        if (index < 0 || event_set_interval(&events->items[index], added[i][1], error))
            return error_set(error, -EINVAL, "--%s: %s", added[i][0], error->message);
    }
    return 0;
}

static const char *find_conflict(const struct record_options *options)
{
    const struct session_settings *settings = &options->settings;
    const event_list *events = &settings->plan.events;
    bool has_alloc = event_list_find(events, EVENT_ALLOC) >= 0;
    if (!!options->pid_arguments.count + !!options->cgroup_path + !!options->command.count > 1)
        return "give only one of -p, --cgroup and a COMMAND";
    if (settings->alloc_live && !has_alloc)
        return "--live needs the event alloc";
    if (has_alloc && (settings->java == JAVA_OUTSIDE || settings->java == JAVA_OFF))
        return "the event alloc needs the agent; use --java agent";
    if (settings->java == JAVA_OFF && (event_list_find(events, EVENT_LOCK) >= 0 ||
                                       event_list_find(events, EVENT_EXCEPTIONS) >= 0))
        return "the events lock and exceptions need Java frames; leave out --java off";
    if (settings->loop_ns && !output_path_has_time(options->recording_pattern))
        return "with --loop the recording's name needs %t, as in -f 'host-%t.data'";
    if (options->keep_bytes && !settings->loop_ns)
        return "--keep needs --loop";
    if ((options->labels.count || options->push_credentials_path) && !options->push_url)
        return "--label and --push-credentials need --push";
    return NULL;
}

static int find_targets_and_events(struct record_options *options, struct error *error)
{
    struct sampling_plan *plan = &options->settings.plan;
    int result = targets_check_proc(error);
    for (size_t i = 0; !result && i < options->pid_arguments.count; i++) {
        plan->targets.kind = TARGET_PIDS;
        result = jvm_resolve_pids(options->pid_arguments.items[i], &plan->targets.pids, error);
    }
    if (!result && options->cgroup_path)
        result = targets_set_cgroup(&plan->targets, options->cgroup_path, error);
    for (size_t i = 0; !result && i < plan->events.count; i++)
        result = event_probe(&plan->events.items[i], error);
    return result;
}

static int settle(struct record_options *options, const char *command)
{
    struct error error;
    if (!options->recording_pattern) {
        const char *name = options->background.name;
        char *pattern = memory_format("asprof%s%s%s.data", name ? "-" : "", name ? name : "",
                                      options->settings.loop_ns ? "-%t" : "");
        vector_push(&options->owned, pattern);
        options->recording_pattern = pattern;
    }
    options->settings.native_lines |= options->reports.options.naming.lines;
    if (settle_events(options, &error))
        return message_usage(command, &error);
    const char *conflict = find_conflict(options);
    if (conflict) {
        error_format(&error, "%s", conflict);
        return message_usage(command, &error);
    }
    int status =
        report_request_has_outputs(&options->reports)
            ? report_request_check(&options->reports, command, &options->recording_pattern, 1)
            : EXIT_SUCCESS;
    if (!status && find_targets_and_events(options, &error))
        return message_failure(&error);
    return status;
}

bool record_options_parse(struct record_options *options, const struct command_syntax *syntax,
                          int argc, char **argv, int *exit_status)
{
    const struct option_group common[] = {{"What to record", target_options, options},
                                          {"How to sample", sampling_options, options},
                                          {"Files", file_options, options},
                                          REPORT_OPTION_GROUPS(&options->reports)};
    VECTOR(struct option_group) groups = {0};
    for (size_t i = 0; i < syntax->group_count + ARRAY_COUNT(common); i++)
        vector_push(&groups,
                    i < syntax->group_count ? syntax->groups[i] : common[i - syntax->group_count]);
    struct command_syntax whole = *syntax;
    whole.groups = groups.items;
    whole.group_count = groups.count;
    options->settings.max_depth = DEFAULT_MAX_DEPTH;
    bool parsed = options_parse(&whole, argc, argv, &options->command, exit_status);
    vector_free(&groups);
    if (parsed)
        *exit_status = settle(options, syntax->command);
    return parsed && *exit_status == EXIT_SUCCESS;
}

void record_options_free(struct record_options *options)
{
    struct sampling_plan *plan = &options->settings.plan;
    targets_free(&plan->targets);
    vector_free(&plan->events);
    vector_free(&plan->thread_ids);
    vector_free(&plan->thread_patterns);
    report_request_free(&options->reports);
    vector_free(&options->command);
    vector_free(&options->labels);
    vector_free(&options->pid_arguments);
    for (size_t i = 0; i < options->owned.count; i++)
        free(options->owned.items[i]);
    vector_free(&options->owned);
}
