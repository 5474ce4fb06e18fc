#include "collector/export/recording_status.h"

#include "collector/pipeline/event_kind.h"
#include "collector/user/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/known_events.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_PERIOD_NS (250 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"
#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

struct recording_status recording_status_begin(const struct session_settings *settings,
                                               struct recorder *recorder, uint64_t duration_ns,
                                               bool may_show_progress)
{
    return (struct recording_status){.events = &settings->plan.events,
                                     .note_texts = string_table_new(),
                                     .duration_ns = duration_ns,
                                     .recorder = recorder,
                                     .start_ns = clock_monotonic_ns(),
                                     .shows_progress = may_show_progress && isatty(STDERR_FILENO)};
}

void recording_status_free(struct recording_status *status)
{
    string_table_free(status->note_texts);
    vector_free(&status->note_counts);
}

/* Counts a note of the form `NAME (pid N): TEXT`. True if another process had that text. */
static bool repeats_note(struct recording_status *status, const char *note)
{
    const char *pid = strstr(note, " (pid "), *end = pid ? strchr(pid, ')') : NULL;
    /* With an earlier colon, it is another note that cites a process. */
    if (!end || !text_starts_with(end, "): ") || strstr(note, ": ") != end + 1)
        return false;
    uint32_t id = string_table_add(status->note_texts, end + strlen("): "));
    vector_extend(&status->note_counts, (size_t)id + 1);
    return status->note_counts.items[id]++ > 0;
}

static void print_notes(struct recording_status *status)
{
    for (const char *note; (note = recorder_next_note(status->recorder));) {
        if (repeats_note(status, note))
            continue;
        fputs(status->shows_progress ? CLEAR_LINE : "", stderr);
        message_print("%s", note);
    }
}

static void print_note_counts(const struct recording_status *status)
{
    for (uint32_t id = 0; id < status->note_counts.count; id++) {
        if (status->note_counts.items[id] < 2)
            continue;
        fputs(status->shows_progress ? CLEAR_LINE : "", stderr);
        message_print("%zu processes in all: %s", status->note_counts.items[id],
                      string_table_text(status->note_texts, id));
    }
}

void recording_status_update(struct recording_status *status, uint64_t now_ns)
{
    print_notes(status);
    if (!status->shows_progress || now_ns - status->shown_ns < PROGRESS_PERIOD_NS)
        return;
    status->shown_ns = now_ns;
    char limit[32] = "";
    if (status->duration_ns)
        snprintf(limit, sizeof(limit), " of %g", (double)status->duration_ns / NS_PER_SECOND);
    fprintf(stderr, CLEAR_LINE "Recording: %" PRIu64 "%s s, %" PRIu64 " samples. Ctrl-C stops.",
            (now_ns - status->start_ns) / NS_PER_SECOND, limit,
            recorder_sample_count(status->recorder));
}

uint64_t recording_status_due_ns(const struct recording_status *status)
{
    return status->shows_progress ? status->shown_ns + PROGRESS_PERIOD_NS : UINT64_MAX;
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

/* Returns the last file's path. */
static const char *add_files(struct buffer *out, const struct recording_status *status,
                             uint64_t end_ns, const struct recording_files *files)
{
    size_t count;
    const char *const *paths = recording_files_paths(files, &count);
    struct removed_files removed = recording_files_removed(files);
    uint64_t duration_ns = removed.count ? removed.remaining_ns : end_ns - status->start_ns;
    buffer_format(out, "Recorded %" PRIu64 " samples in %.1f s to ",
                  recorder_sample_count(status->recorder) - removed.sample_count,
                  (double)duration_ns / NS_PER_SECOND);
    add_shell_word(out, paths[count - 1]);
    if (count > 1)
        buffer_format(out, " and %zu earlier file%s", count - 1, count > 2 ? "s" : "");
    buffer_add_text(out, ".\n");
    if (removed.count)
        buffer_format(out,
                      "Removed: %zu more file%s, with %" PRIu64
                      " samples. Any counts below include them.\n",
                      removed.count, removed.count > 1 ? "s" : "", removed.sample_count);
    return paths[count - 1];
}

/* The summary fits every event, but shows one at a time. */
static void add_next_steps(struct buffer *out, const event_list *events, const char *path)
{
    for (size_t i = 0; i < events->count; i++) {
        if (strcmp(events->items[i].name, UNCONFIRMED_LEAK_EVENT) == 0)
            continue;
        buffer_format(out, "%-5s asprof-sys report", i ? "" : "Next:");
        if (strcmp(events->items[i].name, LEAK_EVENT) == 0) {
            buffer_add_text(out, " --leak");
        } else if (events->count > 1) {
            buffer_add_text(out, " -e ");
            add_shell_word(out, events->items[i].name);
        }
        if (strcmp(path, "asprof.data") != 0) {
            buffer_add_text(out, " ");
            add_shell_word(out, path);
        }
        buffer_add_text(out, "\n");
    }
}

void recording_status_summarize(struct recording_status *status, uint64_t end_ns,
                                const struct recording_files *files)
{
    print_notes(status);
    print_note_counts(status);
    struct quality_summary quality = {0};
    struct buffer out = {0};
    recorder_summarize(status->recorder, &quality);
    buffer_add_text(&out, status->shows_progress ? CLEAR_LINE : "");
    const char *last_path = add_files(&out, status, end_ns, files);
    if (quality_summary_java_stacks(&quality))
        buffer_format(&out,
                      "Java stacks: %" PRIu64 " from the agent, %" PRIu64
                      " from the walker, %" PRIu64 " incomplete.\n",
                      quality.java_agent, quality.java_walker, quality.java_incomplete);
    add_causes(&out, "Incomplete stacks", &quality.incomplete);
    add_causes(&out, "Lost samples", &quality.lost);
    add_causes(&out, "Lacking some or all of their tags", &quality.lacking_tags);
    add_causes(&out, "Thinned, with their weight kept", &quality.thinned);
    const char *advice = status->events->items[0].kind->advice_if_empty;
    if (recorder_sample_count(status->recorder))
        add_next_steps(&out, status->events, last_path);
    else if (advice)
        buffer_format(&out, "%s\n", advice);
    fputs(buffer_text(&out), stderr);
    buffer_free(&out);
    quality_summary_free(&quality);
}
