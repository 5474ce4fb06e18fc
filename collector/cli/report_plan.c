#include "collector/cli/report_plan.h"

#include "collector/export/output_file.h"
#include "collector/user/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/formats/formats.h"
#include "symbolizer/profile/lock_holders.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool is_standard_stream(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* These options mean nothing to a summary. */
static bool asks_for_table(const struct report_request *request)
{
    const struct report_options *options = &request->options;
    return !options->json &&
           (request->base_path || options->reverse || options->per_thread || options->naming.pools);
}

/* `chosen` is the `-o` that applies, or NULL. */
static int add_output(const struct report_request *request, report_plan *plan, const char *path,
                      const struct report_argument *chosen, struct error *error)
{
    struct report_argument output = {path, &formats[0], REPORT_LIMIT_UNSET};
    if (asks_for_table(request) && format_parse("flat", &output.format, &output.limit, error))
        return -EINVAL;
    if (chosen) {
        output.format = chosen->format;
        output.limit = chosen->limit;
    } else if (!is_standard_stream(path) && !request->options.json &&
               format_of_path(path, &output.format, error)) {
        return -EINVAL;
    }
    vector_push(plan, output);
    return 0;
}

int report_plan_make(const struct report_request *request, report_plan *plan, struct error *error)
{
    const struct report_argument *arguments = request->arguments.items;
    size_t count = request->arguments.count;
    const struct report_argument *lone = NULL;
    size_t format_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!arguments[i].path)
            lone = format_count++ ? NULL : &arguments[i];
    }
    for (size_t i = 0; i < count; i++) {
        if (arguments[i].path) {
            const struct report_argument *before =
                i > 0 && !arguments[i - 1].path ? &arguments[i - 1] : NULL;
            if (add_output(request, plan, arguments[i].path, lone ? lone : before, error))
                return -EINVAL;
        } else if (!lone && (i + 1 == count || !arguments[i + 1].path)) {
            return error_set(error, -EINVAL,
                             "-o %s has no file: with several -o, follow each with its -f",
                             arguments[i].format->name);
        }
    }
    return plan->count ? 0 : add_output(request, plan, "-", lone, error);
}

int report_plan_protect_inputs(const struct report_request *request, const char *path,
                               const char *const *inputs, size_t input_count, struct error *error)
{
    for (size_t i = 0; i <= input_count; i++) {
        const char *input = i < input_count ? inputs[i] : request->base_path;
        if (input && output_path_is_same(path, input))
            return error_set(
                error, -EINVAL,
                "writing '%s' would overwrite the input '%s'; name another file with -f", path,
                input);
    }
    return 0;
}

static int check_inputs(const struct report_request *request, const char *const *inputs,
                        size_t input_count, struct error *error)
{
    if (request->fails_on_growth && !request->base_path)
        return error_set(error, -EINVAL, "--fail-above needs a base; add --diff BASE");
    const char *event = request->options.event;
    if (request->is_by_holder && event && !lock_holders_apply_to(event))
        return error_set(error, -EINVAL, "--by-holder is for the event %s; leave out -e %s",
                         LOCK_EVENT, event);
    size_t readers = request->base_path && is_standard_stream(request->base_path);
    for (size_t i = 0; i < input_count; i++)
        readers += is_standard_stream(inputs[i]);
    if (readers > 1)
        return error_set(error, -EINVAL, "standard input can be read only once; give - once");
    return 0;
}

static int check_range(const struct selection_options *selection, struct error *error)
{
    struct time_bound from = selection->from;
    struct time_bound to = selection->to;
    bool in_order = from.kind == TIME_BOUND_BEFORE_END ? from.ns > to.ns : from.ns < to.ns;
    if (from.kind && from.kind == to.kind && !in_order)
        return error_set(error, -EINVAL, "the time range is empty: --from must come before --to");
    return 0;
}

static int check_output(const struct report_request *request, const report_plan *plan, size_t index,
                        struct error *error)
{
    const struct report_argument *output = &plan->items[index];
    if (request->options.json && !output->format->has_json)
        return error_set(error, -EINVAL,
                         "the format %s has no JSON; leave out --json, or use -o %s",
                         output->format->name, formats[0].name);
    if (request->base_path && format_check_comparable(output->format, error))
        return -EINVAL;
    if (request->base_path && output_path_has_pid(output->path))
        return error_set(error, -EINVAL,
                         "--diff cannot pair the processes for '%s'; pick one with -p NAME, and "
                         "leave out %%p",
                         output->path);
    if (output->format->is_binary && is_standard_stream(output->path) && isatty(STDOUT_FILENO))
        return error_set(error, -EINVAL,
                         "the format %s is binary, and standard output is a terminal; name a file "
                         "with -f",
                         output->format->name);
    for (size_t i = 0; i < index; i++) {
        if (output_path_is_same(output->path, plan->items[i].path))
            return error_set(error, -EINVAL,
                             "two reports would go to '%s'; give each a file of its own",
                             output->path);
    }
    return 0;
}

/* Returns an exit status, with a message if it is not 0. */
static int check_file(const struct report_request *request, const char *pattern,
                      const char *const *inputs, size_t input_count, struct error *error)
{
    char *path = output_path_expand(pattern, "%p", clock_unix_ns());
    /* A folder with a pid in its name cannot be checked before the pid is known. */
    const char *pid = strstr(path, "%p");
    bool has_known_folder = !pid || !strchr(pid, '/');
    int status = EXIT_SUCCESS;
    if (report_plan_protect_inputs(request, path, inputs, input_count, error))
        status = EXIT_USAGE;
    else if (has_known_folder && output_file_check(path, error))
        status = EXIT_FAILURE;
    free(path);
    return status;
}

int report_request_check(const struct report_request *request, const char *command,
                         const char *const *inputs, size_t input_count)
{
    struct error error;
    report_plan plan = {0};
    int status = EXIT_SUCCESS;
    if (report_plan_make(request, &plan, &error) ||
        check_inputs(request, inputs, input_count, &error) ||
        check_range(&request->options.selection, &error))
        status = EXIT_USAGE;
    for (size_t i = 0; !status && i < plan.count; i++)
        status = check_output(request, &plan, i, &error) ? EXIT_USAGE : EXIT_SUCCESS;
    for (size_t i = 0; !status && i < plan.count; i++)
        status = check_file(request, plan.items[i].path, inputs, input_count, &error);
    vector_free(&plan);
    if (status == EXIT_USAGE)
        return message_usage(command, &error);
    return status ? message_failure(&error) : EXIT_SUCCESS;
}
