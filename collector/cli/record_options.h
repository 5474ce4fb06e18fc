/* What the user asks of `record` and `start`. */
#pragma once

#include "collector/cli/report_request.h"
#include "collector/export/output_options.h"
#include "collector/pipeline/settings.h"

struct record_options {
    struct session_settings settings;
    struct report_request reports;
    /* The command to start, if any. */
    operand_list command;
    /* 0 for no limit. */
    uint64_t duration_ns;
    struct output_options output;
    /* They may wake, and use what the settings point to. So that is never freed. */
    bool has_hung_workers;

    /* Private. */
    VECTOR(const char *) pid_arguments;
    const char *cgroup_path;
    const char *pod_pattern;
    const char *interval;
    /* The values of the events' own options, such as --wall, in the order of their table. */
    const char *added_intervals[SAMPLER_MAX_EVENTS];
    bool keeps_live;
    VECTOR(char *) owned;
};

extern const struct option_spec record_target_options[];
void record_list_sampling_options(option_table *table);
extern const struct option_spec record_file_options[];

/* Rows of `struct option_group`, for a command whose settings are a `struct record_options`. */
#define RECORD_OPTION_GROUPS                                           \
    {"What to record", .specs = record_target_options},                \
        {"How to sample", .list_specs = record_list_sampling_options}, \
        {"Files", .specs = record_file_options},                       \
        REPORT_OPTION_GROUPS(offsetof(struct record_options, reports))

/* Parses the command line into zeroed `options`, finds the targets, and checks that the events
 * exist and the reports can be written. Returns true to go on; else a message or the help has been
 * printed, and `*exit_status` is set. `command` must have RECORD_OPTION_GROUPS. */
bool record_options_parse(struct record_options *options, const struct command *command, int argc,
                          char **argv, int *exit_status);
void record_options_free(struct record_options *options);
