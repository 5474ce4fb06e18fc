/* `dump` and `stop`: reports on a background recording, which `stop` ends first. */
#include "collector/background/run_state.h"
#include "collector/cli/commands.h"
#include "collector/cli/report_request.h"
#include "collector/user/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <unistd.h>

/* A sample is drained and unwound within this time, and then goes out with the next write. */
#define SAMPLE_DELAY_NS (100 * NS_PER_MS)
#define LONGEST_WRITE_WAIT_NS (5 * NS_PER_SECOND)
#define POLL_NS (10 * NS_PER_MS)

struct job {
    const struct command *command;
    bool stops;
    const char *name;
    struct report_request request;
    struct run_folder folder;
    struct run_state state;
    /* The recording's files that are still there. */
    run_names inputs;
};

static int find_inputs(struct job *job, struct error *error)
{
    run_names_free(&job->inputs);
    int result = run_state_load(&job->state, &job->folder, job->name, error);
    for (size_t i = 0; !result && i < job->state.files.count; i++) {
        char *path = run_file_locate(&job->state.files.items[i], NULL);
        if (path)
            vector_push(&job->inputs, path);
    }
    return result;
}

/* 0 if the file is gone. */
static uint64_t size_of(const struct run_file *file)
{
    uint64_t size_bytes = 0;
    char *path = run_file_locate(file, &size_bytes);
    size_bytes = path ? size_bytes : 0;
    free(path);
    return size_bytes;
}

/* Waits for the write that holds the samples up to now. The recorder writes once a second. */
static int await_write(struct job *job, struct error *error)
{
    uint64_t deadline_ns = clock_monotonic_ns() + LONGEST_WRITE_WAIT_NS;
    uint64_t identity = 0, size_bytes = 0;
    usleep(SAMPLE_DELAY_NS / NS_PER_US);
    for (; run_folder_is_running(&job->folder, job->name, NULL); usleep(POLL_NS / NS_PER_US)) {
        int result = run_state_load(&job->state, &job->folder, job->name, error);
        if (result)
            return result;
        const struct run_file *file = &job->state.files.items[job->state.files.count - 1];
        uint64_t now_bytes = size_of(file);
        /* A file's first write comes at once, and is no sign of progress. */
        if (!size_bytes) {
            identity = file->identity;
            size_bytes = now_bytes;
        } else if (now_bytes && (file->identity != identity || now_bytes != size_bytes)) {
            break;
        }
        if (clock_monotonic_ns() > deadline_ns) {
            message_print("warning: the recording does not grow, so its last seconds are missing");
            break;
        }
    }
    return 0;
}

static int bring_up_to_date(struct job *job, struct error *error)
{
    int result = 0;
    if (run_folder_is_running(&job->folder, job->name, NULL))
        result =
            job->stops ? run_folder_stop(&job->folder, job->name, error) : await_write(job, error);
    bool is_running = run_folder_is_running(&job->folder, job->name, NULL);
    if (!result)
        result = find_inputs(job, error);
    if (result)
        return result;
    run_log_print(&job->folder, job->name, stderr);
    if (!is_running && !job->state.end_unix_ns)
        message_print("warning: the recorder was killed, so its last second may be missing");
    if (!job->inputs.count)
        return error_set(error, -ENOENT,
                         "%s has been moved, replaced or deleted; give a copy to 'asprof-sys "
                         "report'",
                         job->state.files.items[job->state.files.count - 1].path);
    return 0;
}

static int run(struct job *job)
{
    struct error error;
    if (run_folder_open(&job->folder, &error) || find_inputs(job, &error))
        return message_failure(&error);
    /* A mistyped option must not end the recording. */
    int status = report_request_check(&job->request, job->command->name,
                                      (const char *const *)job->inputs.items, job->inputs.count);
    if (status)
        return status;
    if (bring_up_to_date(job, &error))
        return message_failure(&error);
    status = report_request_run(&job->request, (const char *const *)job->inputs.items,
                                job->inputs.count);
    return status ? status : job->stops && job->state.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int parse_and_run(struct job job, int argc, char **argv)
{
    job.name = RUN_DEFAULT_NAME;
    job.folder.fd = -1;
    job.request.allows_open_end = true;
    int status;
    if (options_parse(job.command, &job, argc, argv, NULL, &status))
        status = run(&job);
    run_names_free(&job.inputs);
    run_state_free(&job.state);
    run_folder_close(&job.folder);
    report_request_free(&job.request);
    return status;
}

static int run_dump(int argc, char **argv)
{
    return parse_and_run((struct job){.command = &command_dump}, argc, argv);
}

static int run_stop(int argc, char **argv)
{
    return parse_and_run((struct job){.command = &command_stop, .stops = true}, argc, argv);
}

static const struct option_spec specs[] = {
    {0, "name", "NAME", "The name that 'start' was given", .apply = run_name_set},
    {0},
};

static const struct option_group groups[] = {
    {"Which recording", specs, .offset = offsetof(struct job, name)},
    REPORT_OPTION_GROUPS(offsetof(struct job, request)),
    {0},
};

const struct command command_dump = {
    .name = "dump",
    .run = run_dump,
    .summary = "Report on a background recording while it goes on",
    .synopsis = "[OPTION...]",
    .description = "Reports on all that a background recording holds by now, and lets it go "
                   "on.\nIt can be repeated, also after the recording has ended.",
    .groups = groups,
};

const struct command command_stop = {
    .name = "stop",
    .run = run_stop,
    .summary = "End a background recording and report on it",
    .synopsis = "[OPTION...]",
    .description = "Ends a background recording and reports on it. It can be repeated with "
                   "other options.",
    .groups = groups,
};
