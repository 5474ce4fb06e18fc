#include "collector/export/recording_files.h"

#include "collector/export/output_file.h"
#include "collector/export/push.h"
#include "collector/export/retention.h"
#include "collector/process/memory_budget.h"
#include "collector/user/invoking_user.h"
#include "collector/user/message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* With the time that push_finish may add, this is the manual's 10 s. */
#define LAST_PUSH_WAIT_NS (8 * NS_PER_SECOND)

struct file_content {
    uint64_t sample_count;
    uint64_t duration_ns;
};

struct recording_files {
    const struct output_options *options;
    bool is_loop;
    /* What `%p` stands for. */
    char pid[16];
    struct output_file file;
    bool is_open;
    /* The last is the file being written. */
    VECTOR(char *) paths;
    /* One for each of `paths`. */
    VECTOR(struct file_content) contents;
    struct removed_files removed;
    /* At the end of the last segment. */
    uint64_t sample_count;
    uint64_t unix_ns;
    /* From a rotation until the next write. */
    bool has_rotated;
    struct push *push;
    /* With `push`: the bytes of the segment being written. */
    struct buffer segment;
};

static const char *current_path(const struct recording_files *files)
{
    return files->paths.items[files->paths.count - 1];
}

/* A time of day comes twice when the clocks go back. A period whose name is taken gets that of the
 * next free second. */
static char *choose_path(const struct recording_files *files, uint64_t unix_ns)
{
    const struct output_options *options = files->options;
    for (;; unix_ns += NS_PER_SECOND) {
        char *path = output_path_expand(options->recording_pattern, files->pid, unix_ns);
        if (!files->is_loop || access(path, F_OK) != 0)
            return path;
        free(path);
    }
}

static int open_next(struct recording_files *files, uint64_t unix_ns, struct error *error)
{
    vector_push(&files->paths, choose_path(files, unix_ns));
    vector_push(&files->contents, (struct file_content){0});
    int result = output_file_open(&files->file, current_path(files),
                                  OUTPUT_PRIVATE | OUTPUT_KEEP_OLD, error);
    files->is_open = !result;
    return result;
}

static void notify(const char *message)
{
    message_print("%s", message);
}

int recording_files_open(const struct output_options *options,
                         const struct session_settings *settings, struct recording_files **out,
                         struct error *error)
{
    const pid_list *pids = &settings->plan.targets.pids;
    struct recording_files *files = memory_zeroed(1, sizeof(*files));
    files->options = options;
    files->is_loop = settings->loop_ns != 0;
    files->unix_ns = clock_unix_ns();
    snprintf(files->pid, sizeof(files->pid), pids->count ? "%d" : "all",
             pids->count ? pids->items[0] : 0);
    size_t push_bytes = memory_budget_share(settings->plan.memory_bytes, MEMORY_FOR_PUSH);
    struct push_options push = {.url = options->push_url,
                                .format = options->push_format,
                                .labels = options->labels.items,
                                .label_count = options->labels.count,
                                .credentials_path = options->push_credentials_path,
                                .period_ns = settings->segment_ns + NS_PER_SECOND,
                                .queue_limit_bytes = MIN(push_bytes, PUSH_USUAL_QUEUE_BYTES),
                                .notify = notify};
    int result = options->push_url ? push_start(&push, &files->push, error) : 0;
    if (!result && open_next(files, files->unix_ns, error))
        result = -EIO;
    if (result) {
        recording_files_free(files);
        return result;
    }
    *out = files;
    return 0;
}

int recording_files_publish(struct recording_files *files, struct error *error)
{
    const struct record_background *background = &files->options->background;
    int result = output_file_publish(&files->file, error);
    if (result || !background->file_begun)
        return result;
    return background->file_begun(background->context, current_path(files), files->file.fd, error);
}

/* Looks only up to the first file that is still there, unless `looks_at_all`. */
static void forget_removed(struct recording_files *files, bool looks_at_all)
{
    size_t kept = 0;
    for (size_t i = 0; i < files->paths.count; i++) {
        char *path = files->paths.items[i];
        struct file_content content = files->contents.items[i];
        if (i + 1 < files->paths.count && (looks_at_all || !kept) && access(path, F_OK) &&
            errno == ENOENT) {
            files->removed.count++;
            files->removed.sample_count += content.sample_count;
            free(path);
        } else {
            files->paths.items[kept] = path;
            files->contents.items[kept++] = content;
        }
    }
    files->paths.count = files->contents.count = kept;
}

/* A failure is no reason to stop recording. */
static void prune(struct recording_files *files, bool is_last)
{
    const struct output_options *options = files->options;
    struct file_rights rights;
    struct error error;
    if (invoking_user_enter(&rights, &error)) {
        message_print("%s", error.message);
        return;
    }
    if (options->keep_bytes && retention_apply(options->recording_pattern, current_path(files),
                                               options->keep_bytes, &error))
        message_print("%s", error.message);
    invoking_user_leave(&rights);
    forget_removed(files, is_last);
}

static void end_segment(void *context, uint64_t sample_count, uint64_t unix_ns)
{
    struct recording_files *files = context;
    struct file_content *content = &files->contents.items[files->contents.count - 1];
    content->sample_count += sample_count - files->sample_count;
    content->duration_ns += unix_ns - files->unix_ns;
    files->sample_count = sample_count;
    files->unix_ns = unix_ns;
    if (files->push)
        push_submit(files->push, &files->segment);
}

static int rotate(void *context, uint64_t unix_ns, struct error *error)
{
    struct recording_files *files = context;
    files->has_rotated = true;
    output_file_close(&files->file);
    return open_next(files, unix_ns, error);
}

/* A file takes its name only once it has a frame, so that a run of files always opens. */
static int write_bytes(void *context, const void *bytes, size_t size, struct error *error)
{
    struct recording_files *files = context;
    int result = file_write_all(files->file.fd, bytes, size);
    if (result)
        return output_file_explain(current_path(files), result, error);
    if (files->push)
        buffer_add(&files->segment, bytes, size);
    if (!files->has_rotated)
        return 0;
    files->has_rotated = false;
    result = recording_files_publish(files, error);
    prune(files, false);
    return result;
}

struct recording_sink recording_files_sink(struct recording_files *files)
{
    return (struct recording_sink){write_bytes, end_segment, rotate, files};
}

void recording_files_finish(struct recording_files *files)
{
    prune(files, true);
    if (!files->push)
        return;
    struct push_counts counts = push_finish(files->push, LAST_PUSH_WAIT_NS);
    files->push = NULL;
    message_print("pushed %" PRIu64 " samples; %" PRIu64 " refused, %" PRIu64 " dropped, %" PRIu64
                  " periods not sent",
                  counts.sent_samples, counts.refused_samples, counts.dropped_samples,
                  counts.dropped_periods);
}

void recording_files_free(struct recording_files *files)
{
    if (!files)
        return;
    push_finish(files->push, 0);
    if (files->is_open)
        output_file_close(&files->file);
    for (size_t i = 0; i < files->paths.count; i++)
        free(files->paths.items[i]);
    vector_free(&files->paths);
    vector_free(&files->contents);
    buffer_free(&files->segment);
    free(files);
}

const char *const *recording_files_paths(const struct recording_files *files, size_t *count)
{
    *count = files->paths.count;
    return (const char *const *)files->paths.items;
}

struct removed_files recording_files_removed(const struct recording_files *files)
{
    struct removed_files removed = files->removed;
    for (size_t i = 0; i < files->contents.count; i++)
        removed.remaining_ns += files->contents.items[i].duration_ns;
    return removed;
}
