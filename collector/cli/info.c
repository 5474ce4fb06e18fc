/* `info`: what a profile holds, and how good it is. */
#include "collector/cli/commands.h"
#include "collector/cli/report_memory.h"
#include "collector/user/invoking_user.h"
#include "collector/user/message.h"
#include "collector/user/options.h"
#include "symbolizer/base/file.h"
#include "symbolizer/formats/formats.h"
#include "symbolizer/formats/input.h"
#include "symbolizer/views/overview.h"

#include <string.h>
#include <unistd.h>

enum { LISTED_PROCESSES = 20 };

struct info_settings {
    bool json;
    bool all;
    uint64_t memory_bytes;
};

static int set_memory(void *settings, const char *value, struct error *error)
{
    return report_memory_parse(value, &((struct info_settings *)settings)->memory_bytes, error);
}

static const struct option_spec info_options[] = {
    {0, "json", NULL, "Print JSON, with every process",
     .offset = offsetof(struct info_settings, json)},
    {0, "all", NULL, "List every process, not only the JVMs and the 20 busiest",
     .offset = offsetof(struct info_settings, all)},
    {0, "memory", "SIZE", REPORT_MEMORY_HELP, .apply = set_memory},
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

static int run_info(int argc, char **argv)
{
    struct info_settings settings = {0};
    operand_list inputs = {0};
    int status = EXIT_SUCCESS;
    if (options_parse(&command_info, &settings, argc, argv, &inputs, &status)) {
        struct error error;
        report_memory_limit(settings.memory_bytes);
        struct profile *profile = profile_new();
        bool failed =
            read_inputs(&inputs, profile, &error) || print_overview(profile, settings, &error);
        status = failed ? message_failure(&error) : EXIT_SUCCESS;
        profile_free(profile);
    }
    vector_free(&inputs);
    return status;
}

const struct command command_info = {
    .name = "info",
    .run = run_info,
    .summary = "Show what a recording holds, and how good it is",
    .synopsis = "[OPTION...] [INPUT...]",
    .description = "Shows the duration, events, processes and quality of an input, which is\n"
                   "{}.\nINPUT defaults to asprof.data; several merge.",
    .fill_description = formats_list_inputs,
    .operands = OPERANDS_FILES,
    .groups = (const struct option_group[]){{"Options", .specs = info_options}, {0}},
};
