/* What the user asks of `record` and `start`. */
#pragma once

#include "collector/cli/report_request.h"
#include "collector/session/settings.h"

/* What `start` adds. A COMMAND is then neither signalled nor waited for. */
struct record_background {
    /* Goes into the recording's default name, unless it is NULL. */
    const char *name;
    /* Sampling is on, and a file of the recording has got its name. With --loop, the later calls
     * come from another thread. A failure ends the recording. */
    int (*file_begun)(void *context, const char *path, int fd, struct error *error);
    void *context;
};

struct record_options {
    struct session_settings settings;
    struct report_request reports;
    /* The command to start, if any. */
    operand_list command;
    /* 0 for no limit. */
    uint64_t duration_ns;
    /* With `%p` and `%t`. */
    const char *recording_pattern;
    uint64_t keep_bytes;
    const char *capture_path;
    const char *push_url;
    const char *push_credentials_path;
    VECTOR(const char *) labels;
    /* All zeros in the foreground. */
    struct record_background background;

    /* Private. */
    VECTOR(const char *) pid_arguments;
    const char *cgroup_path;
    const char *interval;
    const char *wall_interval;
    const char *alloc_interval;
    const char *lock_interval;
    VECTOR(char *) owned;
};

/* Parses the command line into zeroed `options`, finds the targets, and checks that the events
 * exist and the reports can be written. Returns true to go on; else a message or the help has been
 * printed, and `*exit_status` is set. `syntax` has the command's texts, and any options of its own.
 */
bool record_options_parse(struct record_options *options, const struct command_syntax *syntax,
                          int argc, char **argv, int *exit_status);
void record_options_free(struct record_options *options);
