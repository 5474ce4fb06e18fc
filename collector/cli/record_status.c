#include "collector/cli/record_status.h"

#include "collector/cli/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_PERIOD_NS (250 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"
#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

struct record_status record_status_begin(const struct record_options *options,
                                         struct recorder *recorder)
{
    /* A started command has the terminal for itself. */
    return (struct record_status){.options = options,
                                  .recorder = recorder,
                                  .start_ns = clock_monotonic_ns(),
                                  .shows_progress = isatty(STDERR_FILENO) &&
                                                    !options->command.count &&
                                                    !options->background.file_begun};
}

static void print_notes(const struct record_status *status)
{
    for (const char *note; (note = recorder_next_note(status->recorder));) {
        fputs(status->shows_progress ? CLEAR_LINE : "", stderr);
        message_print("%s", note);
    }
}

void record_status_update(struct record_status *status, uint64_t now_ns)
{
    print_notes(status);
    if (!status->shows_progress || now_ns - status->shown_ns < PROGRESS_PERIOD_NS)
        return;
    status->shown_ns = now_ns;
    char limit[32] = "";
    if (status->options->duration_ns)
        snprintf(limit, sizeof(limit), " of %g",
                 (double)status->options->duration_ns / NS_PER_SECOND);
    fprintf(stderr, CLEAR_LINE "Recording: %" PRIu64 "%s s, %" PRIu64 " samples. Ctrl-C stops.",
            (now_ns - status->start_ns) / NS_PER_SECOND, limit,
            recorder_sample_count(status->recorder));
}

static void add_causes(struct buffer *out, const char *title, const struct quality_causes *causes)
{
    if (!causes->total)
        return;
    buffer_format(out, "%s:", title);
    for (size_t i = 0; i < causes->causes.count; i++)
        buffer_format(out, "%s %" PRIu64 " (%s)", i ? "," : "", causes->causes.items[i].count,
                      causes->causes.items[i].name);
    buffer_add_text(out, ".\n");
}

static void add_shell_word(struct buffer *out, const char *word)
{
    struct buffer printable = {0};
    text_add_printable(&printable, word);
    bool is_plain = !word[strspn(word, PLAIN_IN_SHELL)];
    buffer_add_text(out, is_plain ? "" : "'");
    for (const char *next = buffer_text(&printable); *next; next++) {
        if (*next == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_u8(out, (uint8_t)*next);
    }
    buffer_add_text(out, is_plain ? "" : "'");
    buffer_free(&printable);
}

void record_status_summarize(struct record_status *status, uint64_t end_ns,
                             const char *const *paths, size_t path_count)
{
    print_notes(status);
    const char *last_path = paths[path_count - 1];
    struct quality_summary quality = {0};
    struct buffer out = {0};
    recorder_summarize(status->recorder, &quality);
    buffer_format(&out, "%sRecorded %" PRIu64 " samples in %.1f s to ",
                  status->shows_progress ? CLEAR_LINE : "", recorder_sample_count(status->recorder),
                  (double)(end_ns - status->start_ns) / NS_PER_SECOND);
    add_shell_word(&out, last_path);
    if (path_count > 1)
        buffer_format(&out, " and %zu earlier file%s", path_count - 1, path_count > 2 ? "s" : "");
    buffer_add_text(&out, ".\n");
    if (quality_summary_java_stacks(&quality))
        buffer_format(&out,
                      "Java stacks: %" PRIu64 " from the agent, %" PRIu64
                      " from the walker, %" PRIu64 " incomplete.\n",
                      quality.java_agent, quality.java_walker, quality.java_incomplete);
    add_causes(&out, "Incomplete stacks", &quality.incomplete);
    add_causes(&out, "Lost samples", &quality.lost);
    add_causes(&out, "Thinned, with their weight kept", &quality.thinned);
    if (recorder_sample_count(status->recorder)) {
        buffer_add_text(&out, "Next: asprof-sys report -o flat --reverse");
        if (strcmp(last_path, "asprof.data") != 0) {
            buffer_add_text(&out, " ");
            add_shell_word(&out, last_path);
        }
        buffer_add_text(&out, "\n");
    } else if (status->options->settings.plan.events.items[0].source == EVENT_CPU) {
        buffer_add_text(
            &out, "No selected thread used a CPU. To see where they wait, record with -e wall.\n");
    }
    fputs(buffer_text(&out), stderr);
    buffer_free(&out);
    quality_summary_free(&quality);
}
