/* `info`: what a profile holds, and how good it is. */
#include "collector/cli/commands.h"
#include "collector/cli/invoking_user.h"
#include "collector/cli/message.h"
#include "collector/cli/options.h"
#include "symbolizer/base/file.h"
#include "symbolizer/input/input.h"
#include "symbolizer/output/overview.h"

#include <string.h>
#include <unistd.h>

enum { LISTED_PROCESSES = 20 };

struct info_settings {
    bool json;
    bool all;
};

static const struct option_spec info_options[] = {
    {0, "json", NULL, "Print JSON, with every process", NULL, offsetof(struct info_settings, json)},
    {0, "all", NULL, "List every process, not only the JVMs and the 20 busiest", NULL,
     offsetof(struct info_settings, all)},
    {0},
};

static int read_inputs(const operand_list *inputs, struct profile *profile, struct error *error)
{
    struct file_rights rights;
    int result = invoking_user_enter(&rights, error);
    if (!result && !inputs->count)
        result = input_read("asprof.data", profile, error);
    for (size_t i = 0; !result && i < inputs->count; i++)
        result = input_read(inputs->items[i], profile, error);
    invoking_user_leave(&rights);
    return result;
}

static int print_overview(const struct profile *profile, struct info_settings settings,
                          struct error *error)
{
    struct overview overview;
    struct buffer text = {0};
    int result = overview_build(profile, &overview);
    if (!result && settings.json)
        overview_add_json(&overview, &text);
    else if (!result)
        overview_add_text(&overview, settings.all ? SIZE_MAX : LISTED_PROCESSES, &text);
    if (!result)
        result = file_write_all(STDOUT_FILENO, text.items, text.count);
    if (result)
        error_format(error, "cannot write the summary: %s", strerror(-result));
    overview_free(&overview);
    buffer_free(&text);
    return result;
}

int command_info(int argc, char **argv)
{
    struct info_settings settings = {0};
    const struct option_group group = {"Options", info_options, &settings};
    const struct command_syntax syntax = {
        .command = "info",
        .synopsis = "[OPTION...] [INPUT...]",
        .description =
            "Shows the duration, events, processes and quality of a recording, a JFR file "
            "or collapsed\nstacks. INPUT defaults to asprof.data; several merge.",
        .groups = &group,
        .group_count = 1,
        .most_operands = SIZE_MAX,
    };
    operand_list inputs = {0};
    int status = EXIT_SUCCESS;
    if (options_parse(&syntax, argc, argv, &inputs, &status)) {
        struct error error;
        struct profile *profile = profile_new();
        bool failed =
            read_inputs(&inputs, profile, &error) || print_overview(profile, settings, &error);
        status = failed ? message_failure(&error) : EXIT_SUCCESS;
        profile_free(profile);
    }
    vector_free(&inputs);
    return status;
}
