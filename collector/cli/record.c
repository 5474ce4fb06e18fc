#include "collector/cli/record.h"

#include "collector/cli/commands.h"
#include "collector/export/capture_file.h"
#include "collector/export/push_credentials.h"
#include "collector/export/recording_files.h"
#include "collector/export/recording_status.h"
#include "collector/jvm/attach/launch_gate.h"
#include "collector/pipeline/java_mode.h"
#include "collector/pipeline/session.h"
#include "collector/pipeline/target_deaths.h"
#include "collector/process/launch.h"
#include "collector/process/memory_budget.h"
#include "collector/user/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_CHECK_PERIOD_NS (50 * NS_PER_MS)

/* The signal that asked us to stop: negative if the terminal sent it to the command too. */
static volatile sig_atomic_t stop_signal;
/* An eventfd, for a signal that comes just before a long sleep. */
static int stop_fd = -1;

static void note_stop(int signal, siginfo_t *details, void *context)
{
    (void)context;
    stop_signal = details->si_code == SI_KERNEL ? -signal : signal;
    int interrupted_errno = errno;
    eventfd_write(stop_fd, 1);
    errno = interrupted_errno;
}

static void prepare_process(void)
{
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction stop = {.sa_sigaction = note_stop, .sa_flags = SA_SIGINFO};
    stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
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
                              struct target_deaths *deaths, struct recording_status *status)
{
    uint64_t deadline_ns =
        options->duration_ns ? status->start_ns + options->duration_ns : UINT64_MAX;
    uint64_t checked_ns = 0;
    session_watch(session, stop_fd);
    session_watch(session, target_deaths_fd(deaths));
    while (!stop_signal && !recorder_has_failed(status->recorder) &&
           !session_lacks_event(session)) {
        uint64_t shown_ns = recording_status_due_ns(status);
        bool is_woken = session_step(session, MIN(deadline_ns, shown_ns));
        uint64_t now_ns = clock_monotonic_ns();
        recording_status_update(status, now_ns);
        if (now_ns >= deadline_ns || stop_signal)
            break;
        if (is_woken || now_ns - checked_ns > EXIT_CHECK_PERIOD_NS) {
            checked_ns = now_ns;
            if (target_deaths_check(deaths, status->recorder, now_ns - status->start_ns))
                return;
        }
    }
    /* A command that the user's own Ctrl-C has ended is no news. */
    if (stop_signal >= 0 || !options->command.count)
        target_deaths_check(deaths, status->recorder, clock_monotonic_ns() - status->start_ns);
}

static int run_session(struct record_options *options, struct launch *launch,
                       struct recording_files *files, bool *lacks_event)
{
    struct error error, late_error;
    struct session *session = NULL;
    struct target_deaths *deaths = target_deaths_new(&options->settings.plan);
    options->settings.sink = recording_files_sink(files);
    if (session_start(&options->settings, &session, &error)) {
        target_deaths_free(deaths);
        return message_failure(&error);
    }
    target_deaths_use_bpf(deaths, session_bpf(session));
    /* A started command has the terminal for itself. */
    bool owns_terminal = !options->command.count && !options->output.background.file_begun;
    struct recording_status status = recording_status_begin(
        &options->settings, session_recorder(session), options->duration_ns, owns_terminal);
    int result = launch->pid ? launch_release(launch, &error) : 0;
    if (!result)
        result = recording_files_publish(files, &error);
    if (!result)
        sample_until_done(options, session, deaths, &status);

    uint64_t end_ns = clock_monotonic_ns();
    launch_gate_close(options->settings.gate);
    int late_result = session_finish(session, &late_error);
    *lacks_event = session_lacks_event(session);
    if (!result && !late_result) {
        recording_files_finish(files);
        recording_status_summarize(&status, end_ns, files);
    } else if (!result) {
        result = error_set(&error, late_result, "%s; the recording so far can be read",
                           late_error.message);
    }
    recording_status_free(&status);
    options->has_hung_workers = !session_free(session);
    target_deaths_free(deaths);
    return result ? message_failure(&error) : EXIT_SUCCESS;
}

/* A report that reaches its memory limit ends its process, and ours has yet to wait for the command
 * or to save its state. So a child writes the reports, if one can be had. */
static int write_reports(const struct report_request *reports, struct recording_files *files)
{
    size_t count;
    const char *const *paths = recording_files_paths(files, &count);
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        return report_request_run(reports, paths, count);
    int status = 0;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        status = report_request_run(reports, paths, count);
        fflush(NULL);
        _exit(status);
    }
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    message_print("the report was not finished: %s", strsignal(WTERMSIG(status)));
    return EXIT_FAILURE;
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

static void set_command_environment(void *gate)
{
    push_credentials_unset_secrets();
    if (gate)
        launch_gate_export(gate);
}

int record_run(struct record_options *options)
{
    struct targets *targets = &options->settings.plan.targets;
    struct launch launch = {0};
    struct recording_files *files = NULL;
    struct capture_file *capture = NULL;
    struct error error;
    if (options->command.count) {
        java_mode_open_gate(options->command.items[0], &options->settings);
        if (launch_prepare(&launch, options->command.items, set_command_environment,
                           options->settings.gate, &error))
            return message_failure(&error);
        vector_push(&targets->pids, launch.pid);
    }
    prepare_process();
    options->settings.plan.memory_bytes = memory_budget_find(options->settings.most_memory_bytes);

    bool lacks_event = false;
    int result = capture_file_open(&options->output, &options->settings, &capture, &error);
    if (!result)
        result = recording_files_open(&options->output, &options->settings, &files, &error);
    int status = result == -EINVAL ? message_usage("record", &error)
                 : result          ? message_failure(&error)
                                   : run_session(options, &launch, files, &lacks_event);
    int capture_status =
        !status && capture_file_publish(capture, &error) ? message_failure(&error) : EXIT_SUCCESS;
    capture_file_free(capture);
    if (!status && report_request_has_outputs(&options->reports))
        status = write_reports(&options->reports, files);
    status = status ?: lacks_event ? EXIT_FAILURE : EXIT_SUCCESS;
    recording_files_free(files);
    bool waits = launch.pid && !options->output.background.file_begun;
    int launch_status = waits ? wait_for_command(&launch) : EXIT_SUCCESS;
    return status ? status : capture_status ? capture_status : launch_status;
}

static int run_record(int argc, char **argv)
{
    struct record_options options = {0};
    int status;
    if (record_options_parse(&options, &command_record, argc, argv, &status))
        status = record_run(&options);
    record_options_free(&options);
    return status;
}

const struct command command_record = {
    .name = "record",
    .run = run_record,
    .summary = "Sample processes, a command or the whole host into a recording",
    .synopsis = "[OPTION...] [-- COMMAND...]",
    .description =
        "Samples processes into a recording: those of -p, --cgroup or --pod, a COMMAND and its\n"
        "children, or else every process. Under sudo, the files belong to you and COMMAND\n"
        "runs as you.",
    .operands = OPERANDS_COMMAND,
    .groups = (const struct option_group[]){RECORD_OPTION_GROUPS, {0}},
};
