/* `threads`: prints what every thread of a JVM is doing now. */
#include "collector/cli/commands.h"
#include "collector/jvm/jvm_list.h"
#include "collector/kernel/sampler_probe.h"
#include "collector/threads/dump_output.h"
#include "collector/threads/dump_taking.h"
#include "collector/user/message.h"
#include "symbolizer/base/file.h"

#include <unistd.h>

struct settings {
    const char *target;
    bool json;
};

static const struct option_spec option_specs[] = {
    {'p', "pid", "PID", "This JVM, by pid, main class or jar",
     .offset = offsetof(struct settings, target), .offer = OFFER_JVMS},
    {0, "json", NULL, "Print JSON", .offset = offsetof(struct settings, json)},
    {0},
};

static int print_dump(pid_t pid, bool json, struct error *error)
{
    struct dump_source source;
    struct buffer text = {0};
    int result = dump_source_open(&source, pid, error) ?: dump_take(&source, error);
    if (!result) {
        (json ? dump_add_json : dump_add_text)(&source.dump, &text);
        result = file_write_all(STDOUT_FILENO, text.items, text.count);
        if (result)
            error_format(error, "cannot write the threads: %s", strerror(-result));
    }
    if (!result && source.has_unsampled_threads && !sampler_probe_perf_events())
        message_print("running threads have no stacks: %s", sampler_probe_perf_refusal());
    buffer_free(&text);
    dump_source_close(&source);
    return result;
}

static int run_threads(int argc, char **argv)
{
    struct settings settings = {0};
    int status;
    if (!options_parse(&command_threads, &settings, argc, argv, NULL, &status))
        return status;
    struct error error;
    if (!settings.target || strchr(settings.target, ',')) {
        error_format(&error, "name one JVM, with -p PID");
        return message_usage("threads", &error);
    }
    pid_list pids = {0};
    bool failed = targets_check_proc(&error) || jvm_resolve_pids(settings.target, &pids, &error) ||
                  print_dump(pids.items[0], settings.json, &error);
    vector_free(&pids);
    return failed ? message_failure(&error) : EXIT_SUCCESS;
}

const struct command command_threads = {
    .name = "threads",
    .run = run_threads,
    .summary = "Show what each thread of a JVM is doing now",
    .synopsis = "-p PID [--json]",
    .description = "Prints each thread's state, stack and the lock that it waits for, and any "
                   "deadlocks.\nIt only reads, so it also works on a JVM that is hung, stopped or "
                   "out of memory.",
    .groups = (const struct option_group[]){{"Options", .specs = option_specs}, {0}},
};
