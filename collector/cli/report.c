#include "collector/cli/commands.h"
#include "collector/cli/report_request.h"
#include "symbolizer/base/memory.h"

int command_report(int argc, char **argv)
{
    static const char *const default_inputs[] = {"asprof.data"};
    struct report_request request = {0};
    const struct option_group groups[] = {REPORT_OPTION_GROUPS(&request)};
    const struct command_syntax syntax = {
        .command = "report",
        .synopsis = "[OPTION...] [INPUT...]",
        .description =
            "Turns recordings, JFR files or collapsed stacks into reports. Several inputs merge.\n"
            "The default input is asprof.data, and - is standard input.\n\n"
            "  asprof-sys report -o flat --reverse\n"
            "  asprof-sys report -t -I 'java.util.*' -f flame.html -f profile.jfr",
        .groups = groups,
        .group_count = ARRAY_COUNT(groups),
        .most_operands = SIZE_MAX,
    };
    operand_list operands = {0};
    int status;
    if (options_parse(&syntax, argc, argv, &operands, &status)) {
        const char *const *inputs =
            operands.count ? (const char *const *)operands.items : default_inputs;
        size_t input_count = operands.count ? operands.count : ARRAY_COUNT(default_inputs);
        status = report_request_check(&request, "report", inputs, input_count);
        if (!status)
            status = report_request_run(&request, inputs, input_count);
    }
    vector_free(&operands);
    report_request_free(&request);
    return status;
}
