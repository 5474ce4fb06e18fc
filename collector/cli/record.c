#include "collector/cli/record.h"

#include "collector/cli/capture_file.h"
#include "collector/cli/commands.h"
#include "collector/cli/launch.h"
#include "collector/cli/message.h"
#include "collector/cli/record_status.h"
#include "collector/cli/recording_files.h"
#include "collector/process/exit_watch.h"
#include "collector/session/session.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define EXIT_CHECK_PERIOD_NS (50 * NS_PER_MS)

/* The signal that asked us to stop: negative if the terminal sent it to the command too. */
static volatile sig_atomic_t stop_signal;

static void note_stop(int signal, siginfo_t *details, void *context)
{
    (void)context;
    stop_signal = details->si_code == SI_KERNEL ? -signal : signal;
}

static void prepare_process(void)
{
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction stop = {.sa_sigaction = note_stop, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < ARRAY_COUNT(stop_signals); i++) {
        struct sigaction before;
        /* Under nohup a hang-up stays ignored. */
        if (stop_signals[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN))
            sigaction(stop_signals[i], &stop, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);

    /* Each thread's perf events, and each mapped file, take a descriptor. */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    /* Snapshots come and go by the megabyte: giving that memory back each time costs page faults.
     */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    /* A process's caches pass from worker to worker. With a heap for each, the holes in one are
     * no use to the next, and malloc_trim shortens only the first. With one for all, many
     * workers would wait for its lock. */
    enum { CPUS_PER_HEAP = 4 };
    mallopt(M_ARENA_MAX, (int)howmany(sysconf(_SC_NPROCESSORS_ONLN), CPUS_PER_HEAP));
}

static void sample_until_done(const struct record_options *options, struct session *session,
                              struct exit_watch *watch, struct record_status *status)
{
    uint64_t deadline_ns =
        options->duration_ns ? status->start_ns + options->duration_ns : UINT64_MAX;
    uint64_t checked_ns = 0;
    while (!stop_signal && !recorder_has_failed(status->recorder)) {
        session_step(session, deadline_ns);
        uint64_t now_ns = clock_monotonic_ns();
        record_status_update(status, now_ns);
        if (now_ns >= deadline_ns)
            return;
        if (now_ns - checked_ns > EXIT_CHECK_PERIOD_NS) {
            checked_ns = now_ns;
            if (exit_watch_all_gone(watch))
                return;
        }
    }
}

static int run_session(struct record_options *options, struct launch *launch,
                       struct recording_files *files)
{
    struct error error, late_error;
    struct session *session = NULL;
    struct exit_watch *watch = exit_watch_new(&options->settings.plan.targets.pids);
    options->settings.sink = recording_files_sink(files);
    if (session_start(&options->settings, &session, &error)) {
        exit_watch_free(watch);
        return message_failure(&error);
    }
    struct record_status status = record_status_begin(options, session_recorder(session));
    size_t path_count;
    int result = launch->pid ? launch_release(launch, &error) : 0;
    if (!result)
        result = recording_files_publish(files, &error);
    if (!result)
        sample_until_done(options, session, watch, &status);

    uint64_t end_ns = clock_monotonic_ns();
    int late_result = session_finish(session, &late_error);
    if (!result && !late_result) {
        recording_files_finish(files);
        const char *const *paths = recording_files_paths(files, &path_count);
        record_status_summarize(&status, end_ns, paths, path_count);
    } else if (!result) {
        result = error_set(&error, late_result, "%s; the recording so far can be read",
                           late_error.message);
    }
    session_free(session);
    exit_watch_free(watch);
    return result ? message_failure(&error) : EXIT_SUCCESS;
}

/* A request to stop is meant for the command too. */
static int wait_for_command(struct launch *launch)
{
    int status;
    do {
        if (stop_signal > 0)
            kill(launch->pid, stop_signal);
        stop_signal = 0;
        status = launch_wait(launch);
    } while (status == -EINTR);
    return status;
}

int record_run(struct record_options *options)
{
    struct targets *targets = &options->settings.plan.targets;
    struct launch launch = {0};
    struct recording_files *files = NULL;
    struct capture_file *capture = NULL;
    struct error error;
    if (options->command.count) {
        if (launch_prepare(&launch, options->command.items, &error))
            return message_failure(&error);
        targets->kind = TARGET_COMMAND;
        vector_push(&targets->pids, launch.pid);
    }
    prepare_process();

    int result = capture_file_open(options, &capture, &error);
    if (!result)
        result = recording_files_open(options, &files, &error);
    int status = result == -EINVAL ? message_usage("record", &error)
                 : result          ? message_failure(&error)
                                   : run_session(options, &launch, files);
    int capture_status =
        !status && capture_file_publish(capture, &error) ? message_failure(&error) : EXIT_SUCCESS;
    capture_file_free(capture);
    if (!status && report_request_has_outputs(&options->reports)) {
        size_t count;
        const char *const *paths = recording_files_paths(files, &count);
        status = report_request_run(&options->reports, paths, count);
    }
    recording_files_free(files);
    bool waits = launch.pid && !options->background.file_begun;
    int command_status = waits ? wait_for_command(&launch) : EXIT_SUCCESS;
    return status ? status : capture_status ? capture_status : command_status;
}

int command_record(int argc, char **argv)
{
    const struct command_syntax syntax = {
        .command = "record",
        .synopsis = "[OPTION...] [-- COMMAND...]",
        .description =
            "Samples processes into a recording: those of -p or --cgroup, a COMMAND and its\n"
            "children, or else every process. Under sudo, the files belong to you and COMMAND\n"
            "runs as you.",
        .most_operands = SIZE_MAX,
        .operands_are_command = true};
    struct record_options options = {0};
    int status;
    if (record_options_parse(&options, &syntax, argc, argv, &status))
        status = record_run(&options);
    record_options_free(&options);
    return status;
}
