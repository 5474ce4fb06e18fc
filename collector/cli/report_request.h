/* `report`'s options and work, for every command that ends by writing reports.
 *
 *     struct report_request request = {0};
 *     ... options_parse, for a command that has REPORT_OPTION_GROUPS ...
 *     status = report_request_check(&request, "record", inputs, 1);
 *     ... record ...
 *     status = report_request_run(&request, inputs, 1);
 *     report_request_free(&request);
 *
 * report_options.c fills a request, report_plan.c checks it, and report_request.c runs it. */
#pragma once

#include "collector/user/options.h"
#include "symbolizer/report/report.h"

/* One `-o` or one `-f`. */
struct report_argument {
    /* NULL for an `-o`. */
    const char *path;
    const struct format *format;
    size_t limit;
};

/* All zeros is a summary on standard output. The texts are borrowed. */
struct report_request {
    struct report_options options;
    /* In the order of the command line. */
    VECTOR(struct report_argument) arguments;
    /* `--diff`, or NULL. */
    const char *base_path;
    /* `--by-holder` */
    bool is_by_holder;
    /* `--fail-above` */
    bool fails_on_growth;
    bool wants_leaks;
    double growth_points;
    /* `--memory`, or 0. */
    uint64_t memory_bytes;
    /* The caller knows whether the inputs are still being written. */
    bool allows_open_end;
    /* Private: texts that the options point into. */
    VECTOR(char *) owned;
};

/* Their settings are a `struct report_request`. */
extern const struct option_spec report_output_options[];
extern const struct option_spec report_selection_options[];
extern const struct option_spec report_naming_options[];

/* Three rows of `struct option_group`, for a request at the offset `at` in a command's settings. */
#define REPORT_OPTION_GROUPS(at)                                           \
    {"Reports", report_output_options, .offset = (at)},                    \
        {"What a report holds", report_selection_options, .offset = (at)}, \
    {                                                                      \
        "Names in a report", report_naming_options, .offset = (at)         \
    }

/* What `-f` does, for a command that has a `-f` of its own. Call it as the option is met. */
void report_request_add_file(struct report_request *request, const char *path);

/* Whether there was a `-o` or a `-f`. */
static inline bool report_request_has_outputs(const struct report_request *request)
{
    return request->arguments.count > 0;
}

/* Finds what can be found before there is a profile: wrong usage, outputs that cannot be written or
 * that would replace one of `inputs`, which need not exist yet. Prints any message, and returns an
 * exit status: 0 to go on. `command` is for the pointer to --help. */
int report_request_check(const struct report_request *request, const char *command,
                         const char *const *inputs, size_t input_count);

/* Merges the inputs, read with the invoking user's rights, and writes every report of a request
 * that has passed the check. Prints warnings and failures, and returns an exit status. The limit of
 * report_memory.h stays on the process. */
int report_request_run(const struct report_request *request, const char *const *inputs,
                       size_t input_count);

void report_request_free(struct report_request *request);
