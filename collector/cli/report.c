#include "collector/cli/commands.h"
#include "collector/cli/report_request.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/formats/formats.h"

static int run_report(int argc, char **argv)
{
    static const char *const default_inputs[] = {"asprof.data"};
    struct report_request request = {0};
    operand_list operands = {0};
    int status;
    if (options_parse(&command_report, &request, argc, argv, &operands, &status)) {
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

const struct command command_report = {
    .name = "report",
    .run = run_report,
    .summary = "Turn recordings and other tools' profiles into reports",
    .synopsis = "[OPTION...] [INPUT...]",
    .description = "Makes reports from inputs, each of which is {}.\n"
                   "Several merge. The default input is asprof.data, and - is standard input.\n\n"
                   "  asprof-sys report\n"
                   "  asprof-sys report -o flat --reverse\n"
                   "  asprof-sys report -t -I 'java.util.*' -f flame.html -f profile.jfr",
    .fill_description = formats_list_inputs,
    .operands = OPERANDS_FILES,
    .groups = (const struct option_group[]){REPORT_OPTION_GROUPS(0), {0}},
};
