#include "collector/cli/recording_files.h"

#include "collector/cli/invoking_user.h"
#include "collector/cli/message.h"
#include "collector/cli/output_file.h"
#include "collector/fleet/push.h"
#include "collector/fleet/retention.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LAST_PUSH_WAIT_NS (10 * NS_PER_SECOND)

struct recording_files {
    const struct record_options *options;
    /* What `%p` stands for. */
    char pid[16];
    struct output_file file;
    bool is_open;
    /* The last is the file being written. */
    VECTOR(char *) paths;
    /* The one before it, from a rotation until the next write. */
    const char *finished_path;
    struct push *push;
};

static const char *current_path(const struct recording_files *files)
{
    return files->paths.items[files->paths.count - 1];
}

/* A time of day comes twice when the clocks go back. A period whose name is taken gets that of the
 * next free second. */
static char *choose_path(const struct recording_files *files, uint64_t unix_ns)
{
    const struct record_options *options = files->options;
    for (;; unix_ns += NS_PER_SECOND) {
        char *path = output_path_expand(options->recording_pattern, files->pid, unix_ns);
        if (!options->settings.loop_ns || access(path, F_OK) != 0)
            return path;
        free(path);
    }
}

static int open_next(struct recording_files *files, uint64_t unix_ns, struct error *error)
{
    vector_push(&files->paths, choose_path(files, unix_ns));
    int result = output_file_open(&files->file, current_path(files),
                                  OUTPUT_PRIVATE | OUTPUT_KEEP_OLD, error);
    files->is_open = !result;
    return result;
}

static void notify(const char *message)
{
    message_print("%s", message);
}

int recording_files_open(const struct record_options *options, struct recording_files **out,
                         struct error *error)
{
    const pid_list *pids = &options->settings.plan.targets.pids;
    struct recording_files *files = memory_zeroed(1, sizeof(*files));
    files->options = options;
    snprintf(files->pid, sizeof(files->pid), pids->count ? "%d" : "all",
             pids->count ? pids->items[0] : 0);
    struct push_options push = {.url = options->push_url,
                                .labels = options->labels.items,
                                .label_count = options->labels.count,
                                .credentials_path = options->push_credentials_path,
                                .notify = notify};
    int result = options->push_url ? push_start(&push, &files->push, error) : 0;
    if (!result && open_next(files, clock_unix_ns(), error))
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

static void forget_deleted(struct recording_files *files)
{
    size_t gone = 0;
    while (gone + 1 < files->paths.count && access(files->paths.items[gone], F_OK) &&
           errno == ENOENT)
        free(files->paths.items[gone++]);
    files->paths.count -= gone;
    memmove(files->paths.items, files->paths.items + gone, files->paths.count * sizeof(char *));
}

/* Neither of these is a reason to stop recording. */
static void push_and_prune(struct recording_files *files, const char *finished_path)
{
    const struct record_options *options = files->options;
    struct file_rights rights;
    struct error error;
    if (invoking_user_enter(&rights, &error)) {
        message_print("%s", error.message);
        return;
    }
    if (files->push && push_submit(files->push, finished_path, &error))
        message_print("%s", error.message);
    if (options->keep_bytes && retention_apply(options->recording_pattern, current_path(files),
                                               options->keep_bytes, &error))
        message_print("%s", error.message);
    invoking_user_leave(&rights);
    forget_deleted(files);
}

static int rotate(void *context, uint64_t unix_ns, struct error *error)
{
    struct recording_files *files = context;
    files->finished_path = current_path(files);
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
    if (!files->finished_path)
        return 0;
    result = recording_files_publish(files, error);
    push_and_prune(files, files->finished_path);
    files->finished_path = NULL;
    return result;
}

struct recording_sink recording_files_sink(struct recording_files *files)
{
    return (struct recording_sink){write_bytes, rotate, files};
}

void recording_files_finish(struct recording_files *files)
{
    push_and_prune(files, current_path(files));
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
    free(files);
}

const char *const *recording_files_paths(const struct recording_files *files, size_t *count)
{
    *count = files->paths.count;
    return (const char *const *)files->paths.items;
}
