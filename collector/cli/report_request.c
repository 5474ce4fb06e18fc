/* Reads a request's inputs once, and writes each of its outputs. */
#include "collector/cli/report_request.h"

#include "collector/cli/report_growth.h"
#include "collector/cli/report_memory.h"
#include "collector/cli/report_plan.h"
#include "collector/export/output_file.h"
#include "collector/user/invoking_user.h"
#include "collector/user/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/formats.h"
#include "symbolizer/formats/input.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/profile/lock_holders.h"
#include "symbolizer/report/doubts.h"
#include "symbolizer/report/report_source.h"
#include "symbolizer/report/tag_totals.h"
#include "symbolizer/report/text_figures.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { STREAM_BUFFER_BYTES = 64 << 10, TERMINAL_METHODS_WITH_CALLERS = 10 };
/* Two sides whose approximate shares are this many points apart can differ by that alone. */
static const double unlike_inlining_points = 10;

/* The inputs, or the base. */
struct side {
    struct profile *profile;
    /* What messages call it. */
    char *subject;
    const char *file_name;
    bool allows_open_end;
    struct frame_merging merging;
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
    bool has_warned_of_inlining;
};

static char *subject_of(const char *const *paths, size_t count)
{
    if (count != 1)
        return memory_copy_text("the merged input");
    return strcmp(paths[0], "-") == 0 ? memory_copy_text("standard input")
                                      : memory_format("'%s'", paths[0]);
}

static int read_side(const struct report_request *request, struct side *side,
                     const char *const *paths, size_t count, struct error *error)
{
    struct profile *profile = side->profile = profile_new();
    profile->allows_open_end = side->allows_open_end;
    profile->merging = side->merging;
    side->subject = subject_of(paths, count);
    side->file_name = count == 1 && strcmp(paths[0], "-") != 0 ? text_base_name(paths[0]) : NULL;
    struct file_rights rights;
    int result = invoking_user_enter(&rights, error);
    for (size_t i = 0; !result && i < count; i++)
        result = input_read(paths[i], profile, error);
    invoking_user_leave(&rights);
    for (size_t i = 0; i < profile->warnings.count; i++)
        message_print("warning: %s", profile_text(profile, profile->warnings.items[i]));
    if (!result && request->is_by_holder)
        result = lock_holders_turn(profile, side->subject, error);
    return result;
}

static void free_side(struct side *side)
{
    selection_free(side->source.selection);
    profile_free(side->profile);
    free(side->subject);
}

static void warn_of_caveat(const struct side *side)
{
    const struct selection_event *event = report_event(&side->source);
    if (event->caveat)
        message_print(
            "warning: %s lacks some events of %s (%s), so counts and totals can be too low",
            side->subject, event->name, event->caveat);
}

static int prepare_base(struct job *job, struct error *error)
{
    struct side *base = &job->base;
    int result = read_side(job->request, base, &job->request->base_path, 1, error);
    if (!result)
        result =
            report_source_select(&base->source, base->profile, &job->request->options,
                                 report_event(&job->current.source)->name, base->subject, error);
    if (result)
        return result;
    warn_of_caveat(base);
    base->source.file_name = base->file_name;
    job->current.source.file_name = job->current.file_name;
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

static bool has_event_like(const struct profile *profile, const char *prefix)
{
    for (size_t i = 0; i < profile->events.count; i++) {
        if (text_starts_with(profile_text(profile, profile->events.items[i].name), prefix))
            return true;
    }
    return false;
}

/* What was recorded with `-e alloc --live` can be asked for with `-e alloc`. */
static const char *event_to_show(const struct side *side, const char *asked)
{
    const struct known_event *known = known_event_find(asked ?: "");
    if (!known->stand_in || has_event_like(side->profile, known->name) ||
        !has_event_like(side->profile, known->stand_in))
        return asked;
    message_print("warning: %s has only %s; showing the event %s", side->subject,
                  known->stand_in_has, known->stand_in);
    return known->stand_in;
}

static void warn_of_unconfirmed_leaks(const struct side *side)
{
    const struct selection *selection = side->source.selection;
    int index = selection_find_event(selection, UNCONFIRMED_LEAK_EVENT);
    uint64_t bytes = index < 0 ? 0 : selection->events.items[index].weight;
    if (bytes && strcmp(report_event(&side->source)->name, LEAK_EVENT) == 0)
        message_print("warning: it is not known whether another %s were freed; -e %s shows them",
                      figure_of_amount(bytes, WEIGHT_BYTES).text, UNCONFIRMED_LEAK_EVENT);
}

static struct frame_merging merging_for(const struct naming_options *naming,
                                        const report_plan *plan)
{
    struct frame_merging merging = {.ignores_lines = !naming->lines,
                                    .ignores_tiers = !naming->annotate};
    for (size_t i = 0; i < plan->count; i++) {
        merging.ignores_lines &= !plan->items[i].format->holds_lines;
        merging.ignores_tiers &= !plan->items[i].format->holds_tiers;
    }
    return merging;
}

static int prepare(struct job *job, const report_plan *plan, struct error *error)
{
    const struct report_options *options = &job->request->options;
    struct side *current = &job->current;
    current->allows_open_end = job->request->allows_open_end;
    current->merging = job->base.merging = merging_for(&options->naming, plan);
    int result = read_side(job->request, current, job->inputs, job->input_count, error);
    const char *asked = options->event ?: job->request->is_by_holder ? LOCK_EVENT : NULL;
    /* Even an empty report is about some event. */
    if (!current->profile->events.count && !options->event)
        profile_add_event(current->profile, DEFAULT_EVENT, WEIGHT_NANOSECONDS, 0);
    if (!result)
        result = report_source_select(&current->source, current->profile, options,
                                      event_to_show(current, asked), current->subject, error);
    if (result)
        return result;
    const struct selection_event *event = report_event(&current->source);
    if (event->unfiltered_count == 0)
        message_print("warning: %s has no samples of %s, so the report is empty", current->subject,
                      event->name);
    warn_of_caveat(current);
    warn_of_unconfirmed_leaks(current);
    if (tag_totals_explain_absent(current->profile, options, current->subject, error))
        message_print("warning: %s", error->message);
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

static int write_stream(const struct report *report, const struct format *format,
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

static void describe_screen(struct report *report, int fd)
{
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    report->screen.columns = size.ws_col;
    report->screen.has_colour =
        isatty(fd) && !*(getenv("NO_COLOR") ?: "") && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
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
    describe_screen(report, file.fd);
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

static void tell_doubts(struct job *job, const struct report_argument *output,
                        const struct report *report)
{
    double percent = report->source.doubts->percent, base_percent = report->base.doubts->percent;
    if (job->has_warned_of_inlining)
        return;
    if (report->base.profile && fabs(percent - base_percent) >= unlike_inlining_points) {
        message_print(
            "warning: inlining is approximate in %.0f%% of %s and in %.0f%% of %s, so time "
            "can seem to move between a method and those that it inlines",
            percent, job->current.subject, base_percent, job->base.subject);
        job->has_warned_of_inlining = true;
    } else if (output->format->lacks_heading && report->source.doubts->methods.count) {
        struct buffer summary = {0};
        doubts_add_summary(&summary, report, &report->source);
        message_print("%s", buffer_text(&summary));
        buffer_free(&summary);
        job->has_warned_of_inlining = true;
    }
}

static int write_with_doubts(struct job *job, const struct report_argument *output,
                             struct report report, const char *pid, struct error *error)
{
    struct doubts doubts = {0}, base_doubts = {0};
    __auto_type build = output->format->holds_all_events ? doubts_build_of_any_event : doubts_build;
    int result = build(&report, &report.source, &doubts, error);
    if (!result && report.base.profile)
        result = build(&report, &report.base, &base_doubts, error);
    report.source.doubts = &doubts;
    report.base.doubts = &base_doubts;
    if (!result)
        result = write_file(job, output, &report, pid, error);
    if (!result)
        tell_doubts(job, output, &report);
    doubts_free(&doubts);
    doubts_free(&base_doubts);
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
            result = write_with_doubts(job, output, *report, pid, error);
    }
    return result;
}

static void begin_names(struct report *report)
{
    report->names = string_table_new();
    const struct naming_options *options = &report->options->naming;
    report->source.naming = naming_new(report->source.profile, options, report->names);
    if (report->base.profile)
        report->base.naming = naming_new(report->base.profile, options, report->names);
}

static void end_names(struct report *report)
{
    naming_free(report->source.naming);
    naming_free(report->base.naming);
    string_table_free(report->names);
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

    begin_names(&report);
    if (output_path_has_pid(output->path))
        result = write_file_per_process(job, output, &report, error);
    else
        result = write_with_doubts(job, output, report, "", error);
    end_names(&report);
    return result;
}

/* Of whole methods, however the reports name them. */
static int judge_growth(const struct job *job)
{
    struct report_options options = {.measure = job->options.measure, .naming.dotted = true};
    struct report report = {&options, job->current.source, .base = job->base.source};
    begin_names(&report);
    int status = report_growth_judge(&report, job->request->growth_points);
    end_names(&report);
    return status;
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
    report_memory_limit(request->memory_bytes);
    int status = report_plan_make(request, &plan, &error) || prepare(&job, &plan, &error)
                     ? message_failure(&error)
                     : write_outputs(&job, &plan);
    if (!status && request->fails_on_growth)
        status = judge_growth(&job);
    for (size_t i = 0; i < job.parts.count; i++)
        selection_free(job.parts.items[i].selection);
    vector_free(&job.parts);
    free_side(&job.current);
    free_side(&job.base);
    vector_free(&plan);
    return status;
}
