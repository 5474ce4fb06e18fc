#include "collector/cli/record_options.h"

#include "bpf/sampler.h"
#include "collector/events/events.h"
#include "collector/export/output_file.h"
#include "collector/jvm/attach/launch_gate.h"
#include "collector/jvm/jvm_list.h"
#include "collector/pipeline/java_mode.h"
#include "collector/pipeline/thread_log.h"
#include "collector/process/memory_budget.h"
#include "collector/procfs/pods.h"
#include "collector/user/invoking_user.h"
#include "collector/user/message.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/known_events.h"

#include <errno.h>
#include <string.h>

#define FIELD(field) .offset = offsetof(struct record_options, field)

/* In the order of their enums. */
#define JAVA_MODES "auto|agent|outside|off"
#define SAMPLERS "auto|bpf|perf"
#define PUSH_FORMATS "pyroscope|otlp"

enum { LARGEST_MAX_DEPTH = 65535 };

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
    int result = events_parse(name, &event, error);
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
    while (result >= 0 && rest) {
        char *name = rest, *end = rest + events_name_length(rest);
        rest = *end ? end + 1 : NULL;
        *end = '\0';
        result = add_event(options, name, error);
    }
    return result < 0 ? result : 0;
}

static int set_depth(void *settings, const char *value, struct error *error)
{
    uint64_t depth = 0;
    int result = units_parse_count(value, 1, LARGEST_MAX_DEPTH, &depth, error);
    ((struct record_options *)settings)->settings.max_depth = (uint32_t)depth;
    return result;
}

static int set_probe_time(void *settings, const char *value, struct error *error)
{
    uint64_t percent = 0;
    int result = units_parse_count(value, 1, 100, &percent, error);
    ((struct record_options *)settings)->settings.plan.probe_percent = (unsigned)percent;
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

static int open_thread_log(void *settings, const char *value, struct error *error)
{
    struct thread_log **log = &((struct record_options *)settings)->settings.thread_log;
    if (*log)
        return error_set(error, -EINVAL, "give only one");
    struct file_rights rights;
    int result = invoking_user_enter(&rights, error) ?: thread_log_open(value, log, error);
    invoking_user_leave(&rights);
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
    int mode = choose_word(value, JAVA_MODES, error);
    ((struct record_options *)settings)->settings.java = (enum java_mode)mode;
    return mode < 0 ? mode : 0;
}

static int set_sampler(void *settings, const char *value, struct error *error)
{
    int choice = choose_word(value, SAMPLERS, error);
    ((struct record_options *)settings)->settings.plan.choice = (enum sampler_choice)choice;
    return choice < 0 ? choice : 0;
}

static int set_push_format(void *settings, const char *value, struct error *error)
{
    int format = choose_word(value, PUSH_FORMATS, error);
    ((struct record_options *)settings)->output.push_format = (enum push_format)format;
    return format < 0 ? format : 0;
}

static int add_file(void *settings, const char *value, struct error *error)
{
    struct record_options *options = settings;
    if (!text_ends_with(value, ".data"))
        report_request_add_file(&options->reports, value);
    else if (options->output.recording_pattern)
        return error_set(error, -EINVAL, "there can be only one recording; copy it afterwards");
    else
        options->output.recording_pattern = value;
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

/* Pyroscope refuses a profile that starts over an hour ago, and retries need some of that hour. */
static int set_push_every(void *settings, const char *value, struct error *error)
{
    uint64_t *every_ns = &((struct record_options *)settings)->settings.segment_ns;
    int result = units_parse_time(value, NS_PER_SECOND, every_ns, error);
    if (!result && (*every_ns < NS_PER_SECOND || *every_ns > 600 * NS_PER_SECOND))
        return error_set(error, -EINVAL, "the time must be from 1s to 10m");
    return result;
}

static int set_memory(void *settings, const char *value, struct error *error)
{
    uint64_t *bytes = &((struct record_options *)settings)->settings.most_memory_bytes;
    int result = units_parse_bytes(value, bytes, error);
    if (!result && *bytes < MEMORY_BUDGET_LEAST_BYTES)
        return error_set(error, -EINVAL, "the collector needs at least %dm",
                         MEMORY_BUDGET_LEAST_BYTES >> 20);
    return result;
}

static int set_keep(void *settings, const char *value, struct error *error)
{
    struct record_options *options = settings;
    int result = units_parse_bytes(value, &options->output.keep_bytes, error);
    if (!result && !options->output.keep_bytes)
        return error_set(error, -EINVAL, "the size must be more than 0");
    return result;
}

static int add_label(void *settings, const char *value, struct error *error)
{
    (void)error;
    vector_push(&((struct record_options *)settings)->output.labels, value);
    return 0;
}

const struct option_spec record_target_options[] = {
    {'p', "pid", "PID[,...]", "These processes, or JVMs by main class or jar", .apply = add_pids,
     .offer = OFFER_JVMS},
    {0, "cgroup", "PATH", "This cgroup and those below it", FIELD(cgroup_path),
     .offer = OFFER_CGROUPS},
    {0, "pod", "PATTERN", "The one Kubernetes pod that matches: POD or NAMESPACE/POD",
     FIELD(pod_pattern)},
    {0, "filter", "IDS", "Only these thread ids: 120-127,132", .apply = add_thread_ids},
    {0, "thread", "PATTERN", "Only threads with such a name; repeatable",
     .apply = add_thread_pattern},
    {0, "thread-log", "FILE",
     "Only Java threads while this file has them as added, as the Java API writes it",
     .apply = open_thread_log, .offer = OFFER_FILES},
    {'d', "duration", "TIME", "30, 30s or 5m (default: until Ctrl-C, or until the targets exit)",
     .apply = set_duration},
    {0},
};

static const struct option_spec event_options[] = {
    {'e', "event", "EVENT[,...]",
     "Such as cpu (default), wall, alloc, lock, stalls, nativemem, nativelock, exceptions, a perf "
     "event, a tracepoint, kprobe:FUNCTION or uprobe:LIB:FUNCTION. 'asprof-sys list' shows all",
     .apply = add_events, .offer = OFFER_EVENTS},
    {'i', "interval", "N", "Of the first event: 10ms, 500us, 512k or a count", FIELD(interval)},
};

/* The events' own options come between these two tables. */
static const struct option_spec sampling_options[] = {
    {0, "live", NULL, "Make alloc the event live: only objects still alive at the end",
     FIELD(keeps_live)},
    {0, "probe-time", "PERCENT",
     "How much of a process's time nativemem may take (default: 60); 100 for no limit",
     .apply = set_probe_time},
    {'j', "jstackdepth", "N", "Deepest stack kept (default: 2048)", .apply = set_depth},
    {0, "java", "MODE",
     "agent: load the agent where that is safe. outside: never touch a JVM. off: no Java frames. "
     "auto (default): with -p or a COMMAND, load it for alloc, for lock, and where the JVM cannot "
     "be read from outside",
     .apply = set_java, .words = JAVA_MODES},
    {0, "no-walker", NULL, "Take Java frames from the agent alone", FIELD(settings.no_walker)},
    {0, "native-lines", NULL,
     "Record native source lines and inlined functions; --lines implies it",
     FIELD(settings.native_lines)},
    {0, "sampler", "KIND", "bpf, perf (plain perf events), or auto (default)", .apply = set_sampler,
     .words = SAMPLERS},
    {0, "memory", "SIZE",
     "The collector's budget (default: an eighth of the host's memory, within its cgroup's limit)",
     .apply = set_memory},
    {0},
};

const struct option_spec record_file_options[] = {
    {'f', "file", "FILE",
     "The recording if it ends in .data (default: asprof.data), else a report; repeatable. %p is "
     "the pid, %t the time",
     .apply = add_file, .offer = OFFER_FILES},
    {0, "loop", "TIME", "Begin a new recording this often; its name needs %t", .apply = set_loop},
    {0, "keep", "SIZE", "With --loop, delete the oldest recordings beyond this size",
     .apply = set_keep},
    {0, "push", "URL", "Send the samples to this server", FIELD(output.push_url)},
    {0, "push-format", "FORM", "How --push sends: pyroscope (default), or otlp over HTTP",
     .apply = set_push_format, .words = PUSH_FORMATS},
    {0, "push-every", "TIME", "How often --push sends, at the least (default: 1m)",
     .apply = set_push_every},
    {0, "push-credentials", "FILE", "ASPROF_PUSH_... lines, in place of the environment's",
     FIELD(output.push_credentials_path), .offer = OFFER_FILES},
    {0, "label", "NAME=VALUE", "A further label for --push; repeatable", .apply = add_label},
    {0, "capture", "FILE", "Also keep one JVM's raw stacks, to replay its walks",
     FIELD(output.capture_path), .offer = OFFER_FILES},
    {0},
};

/* The kinds of event that have an option of their own, by number, and NULL after the last. */
static const struct event_kind *kind_with_option(size_t number)
{
    const struct event_kind *kind;
    for (size_t i = 0; (kind = events_kind(i)); i++) {
        if (kind->option_help && !number--)
            break;
    }
    return kind;
}

void record_list_sampling_options(option_table *table)
{
    static const char *const value_names[] = {
        [WEIGHT_COUNT] = "N", [WEIGHT_NANOSECONDS] = "TIME", [WEIGHT_BYTES] = "BYTES"};
    for (size_t i = 0; i < ARRAY_COUNT(event_options); i++)
        vector_push(table, event_options[i]);
    const struct event_kind *kind;
    for (size_t i = 0; (kind = kind_with_option(i)); i++)
        vector_push(table, (struct option_spec){0, kind->name,
                                                value_names[known_event_find(kind->name)->unit],
                                                kind->option_help, FIELD(added_intervals[i])});
    for (size_t i = 0; i < ARRAY_COUNT(sampling_options); i++)
        vector_push(table, sampling_options[i]);
}

static int check_java_mode(const struct event *event, enum java_mode mode, struct error *error)
{
    const struct event_java *needs = &event->kind->java;
    if (needs->needs_agent && (mode == JAVA_OUTSIDE || mode == JAVA_OFF))
        return error_set(error, -EINVAL, "the event %s needs the agent; use --java agent",
                         event->name);
    if (needs->needs_jvm && mode == JAVA_OFF)
        return error_set(error, -EINVAL, "the event %s needs Java frames; leave out --java off",
                         event->name);
    return 0;
}

/* An event's own option adds it to those of -e, or to the default. */
static int settle_events(struct record_options *options, struct error *error)
{
    event_list *events = &options->settings.plan.events;
    if (!events->count)
        add_event(options, DEFAULT_EVENT, error);
    if (options->interval && events_set_interval(&events->items[0], options->interval, error))
        return error_set(error, -EINVAL, "-i: %s", error->message);
    const struct event_kind *kind;
    for (size_t i = 0; (kind = kind_with_option(i)); i++) {
        const char *interval = options->added_intervals[i];
        if (!interval)
            continue;
        int index = add_event(options, kind->name, error);
        if (index < 0 || events_set_interval(&events->items[index], interval, error))
            return error_set(error, -EINVAL, "--%s: %s", kind->name, error->message);
    }
    int result = 0;
    for (size_t i = 0; !result && i < events->count; i++)
        result = check_java_mode(&events->items[i], options->settings.java, error);
    if (!result && options->keeps_live && !events_keep_live(events))
        return error_set(error, -EINVAL, "--live needs the event alloc");
    if (!result && !events_add_companions(events))
        return error_set(error, -EINVAL,
                         "a recording holds at most %d events, and nativemem counts as 3",
                         SAMPLER_MAX_EVENTS);
    return result;
}

static const char *find_conflict(const struct record_options *options)
{
    const struct session_settings *settings = &options->settings;
    if (!!options->pid_arguments.count + !!options->cgroup_path + !!options->pod_pattern +
            !!options->command.count >
        1)
        return "give only one of -p, --cgroup, --pod and a COMMAND";
    if (settings->loop_ns && !output_path_has_time(options->output.recording_pattern))
        return "with --loop the recording's name needs %t, as in -f 'host-%t.data'";
    if (options->output.keep_bytes && !settings->loop_ns)
        return "--keep needs --loop";
    if ((options->output.labels.count || options->output.push_credentials_path ||
         options->output.push_format || settings->segment_ns) &&
        !options->output.push_url)
        return "--label, --push-format, --push-every and --push-credentials need --push";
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
    char *pod_folder = NULL;
    if (!result && options->pod_pattern)
        result = pods_find_folder(options->pod_pattern, &pod_folder, error)
                     ?: targets_set_cgroup(&plan->targets, pod_folder, error);
    free(pod_folder);
    for (size_t i = 0; !result && i < plan->events.count; i++)
        result = events_probe(&plan->events.items[i], error);
    if (options->command.count)
        plan->targets.kind = TARGET_COMMAND;
    return result ?: java_mode_check(&options->settings, error);
}

static int settle(struct record_options *options, const char *command)
{
    struct error error;
    if (!options->output.recording_pattern) {
        const char *name = options->output.background.name;
        char *pattern = memory_format("asprof%s%s%s.data", name ? "-" : "", name ? name : "",
                                      options->settings.loop_ns ? "-%t" : "");
        vector_push(&options->owned, pattern);
        options->output.recording_pattern = pattern;
    }
    if (options->output.push_url && !options->settings.segment_ns)
        options->settings.segment_ns = 60 * NS_PER_SECOND;
    options->settings.native_lines |= options->reports.options.naming.lines;
    if (settle_events(options, &error))
        return message_usage(command, &error);
    const char *conflict = find_conflict(options);
    if (conflict) {
        error_format(&error, "%s", conflict);
        return message_usage(command, &error);
    }
    int status = report_request_has_outputs(&options->reports)
                     ? report_request_check(&options->reports, command,
                                            &options->output.recording_pattern, 1)
                     : EXIT_SUCCESS;
    if (!status && find_targets_and_events(options, &error))
        return message_failure(&error);
    return status;
}

bool record_options_parse(struct record_options *options, const struct command *command, int argc,
                          char **argv, int *exit_status)
{
    options->settings.max_depth = DEFAULT_MAX_DEPTH;
    bool parsed = options_parse(command, options, argc, argv, &options->command, exit_status);
    if (parsed)
        *exit_status = settle(options, command->name);
    return parsed && *exit_status == EXIT_SUCCESS;
}

void record_options_free(struct record_options *options)
{
    struct sampling_plan *plan = &options->settings.plan;
    report_request_free(&options->reports);
    vector_free(&options->command);
    vector_free(&options->output.labels);
    vector_free(&options->pid_arguments);
    if (options->has_hung_workers)
        return;
    thread_log_free(options->settings.thread_log);
    launch_gate_free(options->settings.gate);
    targets_free(&plan->targets);
    vector_free(&plan->events);
    vector_free(&plan->thread_ids);
    vector_free(&plan->thread_patterns);
    for (size_t i = 0; i < options->owned.count; i++)
        free(options->owned.items[i]);
    vector_free(&options->owned);
}
