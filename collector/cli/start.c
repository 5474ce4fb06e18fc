/* `start`: `record` in a child that outlives the terminal. */
#include "collector/background/run_state.h"
#include "collector/cli/commands.h"
#include "collector/cli/record.h"
#include "collector/cli/report_plan.h"
#include "collector/jvm/guard/attach_guard.h"
#include "collector/pipeline/java_mode.h"
#include "collector/user/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct background {
    struct run_folder folder;
    const char *name;
    struct run_state state;
    int claim_fd;
    /* Gets one byte once sampling has begun, and is -1 from then on. */
    int ready_fd;
};

/* Until now the recorder's messages have gone straight to the user. A COMMAND's still do. */
static int redirect_to_log(const struct background *background, struct error *error)
{
    int fd = run_folder_open_file(&background->folder, background->name, ".log",
                                  O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
    if (fd < 0)
        return error_set(error, fd, "cannot write in %s: %s", background->folder.path,
                         strerror(-fd));
    dup2(fd, STDOUT_FILENO);
    dup2(fd, STDERR_FILENO);
    close(fd);
    return 0;
}

static int note_file(void *context, const char *path, int fd, struct error *error)
{
    struct background *background = context;
    bool is_first = background->ready_fd >= 0;
    if (is_first)
        background->state.start_unix_ns = clock_unix_ns();
    run_state_add_file(&background->state, path, fd);
    int result = run_state_save(&background->state, &background->folder, background->name, error);
    if (!is_first) {
        /* The recording itself is unharmed. */
        if (result)
            message_print("%s; 'dump' and 'stop' will leave out %s", error->message, path);
        return 0;
    }
    if (!result)
        result = redirect_to_log(background, error);
    if (result)
        return result;
    run_folder_announce(background->claim_fd);
    file_write_all(background->ready_fd, "", 1);
    file_close(&background->ready_fd);
    return 0;
}

static int run_recorder(struct background *background, struct record_options *options)
{
    struct error error;
    setsid();
    int nothing_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing_fd, STDIN_FILENO);
    file_close(&nothing_fd);
    /* The lock lasts until this process has exited. */
    background->claim_fd = run_folder_claim(&background->folder, background->name, &error);
    if (background->claim_fd < 0)
        return message_failure(&error);

    options->output.background.file_begun = note_file;
    options->output.background.context = background;
    int status = record_run(options);
    background->state.end_unix_ns = clock_unix_ns();
    background->state.has_failed = status != EXIT_SUCCESS;
    if (background->ready_fd < 0 &&
        run_state_save(&background->state, &background->folder, background->name, &error))
        return message_failure(&error);
    return status;
}

static int await_recorder(struct background *background, pid_t pid, int ready_fd)
{
    char ready;
    if (TEMP_FAILURE_RETRY(read(ready_fd, &ready, 1)) != 1) {
        int status = 0;
        waitpid(pid, &status, 0);
        if (WIFEXITED(status))
            return WEXITSTATUS(status);
        message_print("the recorder ended before it began: %s", strsignal(WTERMSIG(status)));
        return EXIT_FAILURE;
    }
    struct error error;
    if (run_state_load(&background->state, &background->folder, background->name, &error))
        return message_failure(&error);
    bool is_named = strcmp(background->name, RUN_DEFAULT_NAME) != 0;
    message_print("recording to %s in the background (pid %d); next: status, dump or stop%s%s",
                  background->state.files.items[0].path, pid, is_named ? " --name " : "",
                  is_named ? background->name : "");
    return EXIT_SUCCESS;
}

/* Returns in both processes. */
static int fork_recorder(struct background *background, struct record_options *options)
{
    int ready[2];
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = pipe2(ready, O_CLOEXEC) ? -1 : fork();
    if (pid < 0) {
        message_print("cannot start the recorder: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    if (pid == 0) {
        close(ready[0]);
        background->ready_fd = ready[1];
        return run_recorder(background, options);
    }
    close(ready[1]);
    int status = await_recorder(background, pid, ready[0]);
    close(ready[0]);
    return status;
}

static bool reports_to_standard_output(const struct report_request *reports)
{
    report_plan plan = {0};
    bool found = false;
    if (report_request_has_outputs(reports))
        report_plan_make(reports, &plan, NULL);
    for (size_t i = 0; i < plan.count; i++)
        found |= strcmp(plan.items[i].path, "-") == 0;
    vector_free(&plan);
    return found;
}

static int start(struct record_options *options, int argc, char **argv)
{
    struct error error;
    if (reports_to_standard_output(&options->reports)) {
        error_format(&error, "in the background a report needs a file; add -f FILE, or give -o to "
                             "'dump' or 'stop'");
        return message_usage("start", &error);
    }
    /* By the time that the recorder knows, its messages go to its log. */
    if (java_mode_may_slow_jvms(&options->settings))
        message_print(ATTACH_MAY_SLOW);
    struct buffer arguments = {0};
    for (int i = 1; i < argc; i++)
        buffer_format(&arguments, "%s%s", i > 1 ? " " : "", argv[i]);
    struct background background = {.name = options->output.background.name ?: RUN_DEFAULT_NAME,
                                    .state.arguments = memory_copy_text(buffer_text(&arguments))};
    buffer_free(&arguments);
    int status = run_folder_open(&background.folder, &error) ? message_failure(&error)
                                                             : fork_recorder(&background, options);
    run_state_free(&background.state);
    run_folder_close(&background.folder);
    return status;
}

static const struct option_spec specs[] = {
    {0, "name", "NAME", "Tells several apart; the recording defaults to asprof-NAME.data",
     .apply = run_name_set},
    {0},
};

static int run_start(int argc, char **argv)
{
    struct record_options options = {0};
    int status;
    if (record_options_parse(&options, &command_start, argc, argv, &status))
        status = start(&options, argc, argv);
    record_options_free(&options);
    return status;
}

const struct command command_start = {
    .name = "start",
    .run = run_start,
    .summary = "Record in the background",
    .synopsis = "[OPTION...] [-- COMMAND...]",
    .description = "Does what 'record' does, in the background, and returns once sampling has "
                   "begun.\n'status', 'dump' and 'stop' act on it. A COMMAND runs on after "
                   "'stop'.",
    .operands = OPERANDS_COMMAND,
    .groups = (const struct option_group[]){{"In the background", specs,
                                             .offset = offsetof(struct record_options,
                                                                output.background.name)},
                                            RECORD_OPTION_GROUPS,
                                            {0}},
};
