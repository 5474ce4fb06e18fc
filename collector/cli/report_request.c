/* Reads a request's inputs once, and writes each of its outputs. */
#include "collector/cli/report_request.h"

#include "collector/cli/invoking_user.h"
#include "collector/cli/message.h"
#include "collector/cli/output_file.h"
#include "collector/cli/report_plan.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/input/input.h"
#include "symbolizer/output/formats.h"
#include "symbolizer/output/report_source.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { STREAM_BUFFER_BYTES = 64 << 10, TERMINAL_METHODS_WITH_CALLERS = 10 };

/* The inputs, or the base. */
struct side {
    struct profile *profile;
    /* What messages call it. */
    char *subject;
    bool allows_open_end;
    struct report_source source;
};

struct job {
    const struct report_request *request;
    const char *const *inputs;
    size_t input_count;
    uint64_t unix_ns;
    struct side current;
    struct side base;
    /* The request's, with what follows from them and from the inputs. */
    struct report_options options;
    /* Made when the first `%p` needs them. */
    selection_parts parts;
};

static char *subject_of(const char *const *paths, size_t count)
{
    if (count != 1)
        return memory_copy_text("the merged input");
    return strcmp(paths[0], "-") == 0 ? memory_copy_text("standard input")
                                      : memory_format("'%s'", paths[0]);
}

static int read_side(struct side *side, const char *const *paths, size_t count, struct error *error)
{
    struct profile *profile = side->profile = profile_new();
    profile->allows_open_end = side->allows_open_end;
    side->subject = subject_of(paths, count);
    struct file_rights rights;
    int result = invoking_user_enter(&rights, error);
    for (size_t i = 0; !result && i < count; i++)
        result = input_read(paths[i], profile, error);
    invoking_user_leave(&rights);
    for (size_t i = 0; i < profile->warnings.count; i++)
        message_print("warning: %s", profile_text(profile, profile->warnings.items[i]));
    return result;
}

static void free_side(struct side *side)
{
    selection_free(side->source.selection);
    profile_free(side->profile);
    free(side->subject);
}

static int prepare_base(struct job *job, struct error *error)
{
    struct side *base = &job->base;
    int result = read_side(base, &job->request->base_path, 1, error);
    if (!result)
        result =
            report_source_select(&base->source, base->profile, &job->request->options,
                                 report_event(&job->current.source)->name, base->subject, error);
    if (result)
        return result;
    /* Code that only the newer run has is a finding, not a mistake. */
    if (report_source_check_filtered(&base->source, base->subject, error))
        message_print("warning: %s", error->message);
    base->source.shows_processes |= job->current.source.shows_processes;
    job->current.source.shows_processes = base->source.shows_processes;
    return 0;
}

static void settle_options(struct job *job)
{
    struct report_options *options = &job->options;
    *options = job->request->options;
    options->per_thread |= options->naming.pools;
    options->naming.without_ids = job->base.profile;
    struct report report = {options, job->current.source, .base = job->base.source};
    if (options->measure == MEASURE_TOTAL && report_lacks_weights(&report)) {
        message_print("warning: collapsed stacks have no weights, so --total shows the counts");
        options->measure = MEASURE_SAMPLES;
    }
}

static int prepare(struct job *job, struct error *error)
{
    const struct report_options *options = &job->request->options;
    struct side *current = &job->current;
    current->allows_open_end = job->request->allows_open_end;
    int result = read_side(current, job->inputs, job->input_count, error);
    /* Even an empty report is about some event. */
    if (!current->profile->events.count && !options->event)
        profile_add_event(current->profile, "cpu", WEIGHT_NANOSECONDS, 0);
    if (!result)
        result = report_source_select(&current->source, current->profile, options, options->event,
                                      current->subject, error);
    if (result)
        return result;
    const struct selection_event *event = report_event(&current->source);
    if (event->unfiltered_count == 0)
        message_print("warning: %s has no samples of %s, so the report is empty", current->subject,
                      event->name);
    result = job->request->base_path ? prepare_base(job, error) : 0;
    if (!result)
        settle_options(job);
    return result;
}

/* A stream that keeps the cause of its first failure, which stdio would lose. */
struct sink {
    int fd;
    int result;
};

static ssize_t write_to_sink(void *cookie, const char *bytes, size_t size)
{
    struct sink *sink = cookie;
    if (!sink->result)
        sink->result = file_write_all(sink->fd, bytes, size);
    return sink->result ? 0 : (ssize_t)size;
}

static int write_stream(const struct report *report, const struct report_format *format,
                        const struct output_file *file, struct error *error)
{
    char buffer[STREAM_BUFFER_BYTES];
    struct sink sink = {.fd = file->fd};
    FILE *out = fopencookie(&sink, "w", (cookie_io_functions_t){.write = write_to_sink});
    if (!out)
        return output_file_explain(file->name, -ENOMEM, error);
    setvbuf(out, buffer, _IOFBF, sizeof(buffer));
    int result = format->write(report, out, error);
    fclose(out);
    return sink.result ? output_file_explain(file->name, sink.result, error) : result;
}

static size_t limit_of(const struct report_argument *output, bool reverse, int fd)
{
    if (output->limit != REPORT_LIMIT_UNSET)
        return output->limit;
    size_t limit = isatty(fd) ? output->format->terminal_limit : 0;
    return reverse && limit ? TERMINAL_METHODS_WITH_CALLERS : limit;
}

static int write_file(const struct job *job, const struct report_argument *output,
                      struct report *report, const char *pid, struct error *error)
{
    struct output_file file;
    char *path = output_path_expand(output->path, pid, job->unix_ns);
    int result =
        report_plan_protect_inputs(job->request, path, job->inputs, job->input_count, error);
    if (!result)
        result = output_file_open(&file, path, 0, error);
    free(path);
    if (result)
        return result;
    report->limit = limit_of(output, report->options->reverse, file.fd);
    if (output->format->is_binary && isatty(file.fd))
        result = error_set(error, -EINVAL,
                           "the format %s is binary, and %s is a terminal; name a file with -f",
                           output->format->name, file.name);
    if (!result)
        result = write_stream(report, output->format, &file, error);
    if (!result)
        result = output_file_publish(&file, error);
    if (!result && strcmp(output->path, "-") != 0 && isatty(STDERR_FILENO))
        message_print("wrote %s (%s)", file.name, output->format->name);
    output_file_close(&file);
    return result;
}

static bool takes_any_event(const struct job *job, const struct report_argument *output)
{
    return output->format->holds_all_events && !job->request->options.event;
}

static int write_file_per_process(struct job *job, const struct report_argument *output,
                                  struct report *report, struct error *error)
{
    int result = 0;
    if (!job->parts.count)
        result = selection_split_by_pid(job->current.source.selection, &job->parts, error);
    for (size_t i = 0; !result && i < job->parts.count; i++) {
        const struct selection_part *part = &job->parts.items[i];
        report->source.selection = part->selection;
        report->source.shows_processes = part->selection->has_several_processes;
        report->source.event = job->current.source.event;
        if (takes_any_event(job, output))
            report_source_turn_to_any_event(&report->source);
        char pid[16];
        snprintf(pid, sizeof(pid), "%u", part->pid);
        if (report_event(&report->source)->count > 0)
            result = write_file(job, output, report, pid, error);
    }
    return result;
}

static int write_output(struct job *job, const struct report_argument *output, struct error *error)
{
    struct report_options options = job->options;
    options.naming.dotted |= output->format->is_dotted;
    struct report report = {&options, job->current.source, .base = job->base.source};
    if (takes_any_event(job, output))
        report_source_turn_to_any_event(&report.source);
    int result = report_source_check_filtered(&report.source, job->current.subject, error);
    if (result)
        return result;

    report.names = string_table_new();
    report.source.naming = naming_new(report.source.profile, &options.naming, report.names);
    if (report.base.profile)
        report.base.naming = naming_new(report.base.profile, &options.naming, report.names);
    if (output_path_has_pid(output->path))
        result = write_file_per_process(job, output, &report, error);
    else
        result = write_file(job, output, &report, "", error);
    naming_free(report.source.naming);
    naming_free(report.base.naming);
    string_table_free(report.names);
    return result;
}

/* One output that fails does not cost the others. */
static int write_outputs(struct job *job, const report_plan *plan)
{
    struct sigaction ignore = {.sa_handler = SIG_IGN};
    struct sigaction on_pipe, on_file_size;
    sigaction(SIGPIPE, &ignore, &on_pipe);
    sigaction(SIGXFSZ, &ignore, &on_file_size);
    int status = EXIT_SUCCESS;
    struct error said = {""};
    for (size_t i = 0; i < plan->count; i++) {
        struct error error;
        int result = write_output(job, &plan->items[i], &error);
        /* `report | head` has got what it wanted. */
        if (!result || (result == -EPIPE && strcmp(plan->items[i].path, "-") == 0))
            continue;
        if (strcmp(error.message, said.message) != 0)
            status = message_failure(&error);
        said = error;
    }
    sigaction(SIGPIPE, &on_pipe, NULL);
    sigaction(SIGXFSZ, &on_file_size, NULL);
    return status;
}

int report_request_run(const struct report_request *request, const char *const *inputs,
                       size_t input_count)
{
    struct job job = {request, inputs, input_count, .unix_ns = clock_unix_ns()};
    struct error error;
    report_plan plan = {0};
    int status = report_plan_make(request, &plan, &error) || prepare(&job, &error)
                     ? message_failure(&error)
                     : write_outputs(&job, &plan);
    for (size_t i = 0; i < job.parts.count; i++)
        selection_free(job.parts.items[i].selection);
    vector_free(&job.parts);
    free_side(&job.current);
    free_side(&job.base);
    vector_free(&plan);
    return status;
}
