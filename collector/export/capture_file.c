#include "collector/export/capture_file.h"

#include "collector/export/output_file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/unwind/replay_capture.h"

#include <errno.h>

struct capture_file {
    struct output_file output;
    bool is_written;
    int write_result;
};

/* A process that runs one JVM after another keeps the first. */
static void take(void *context, const struct replay_capture *capture)
{
    struct capture_file *file = context;
    if (!file->is_written)
        file->write_result = replay_capture_write(capture, file->output.fd);
    file->is_written = true;
}

static const char *find_conflict(const struct output_options *options,
                                 const struct session_settings *settings)
{
    if (settings->plan.targets.kind != TARGET_PIDS || settings->plan.targets.pids.count != 1)
        return "--capture needs one JVM; name it with -p";
    if (settings->java == JAVA_OFF || settings->no_walker)
        return "--capture needs the walker; leave out --java off and --no-walker";
    if (output_path_is_same(options->capture_path, options->recording_pattern))
        return "--capture would overwrite the recording; give it another name";
    return NULL;
}

int capture_file_open(const struct output_options *options, struct session_settings *settings,
                      struct capture_file **out, struct error *error)
{
    *out = NULL;
    if (!options->capture_path)
        return 0;
    const char *conflict = find_conflict(options, settings);
    if (conflict)
        return error_set(error, -EINVAL, "%s", conflict);
    struct capture_file file = {0};
    int result = output_file_open(&file.output, options->capture_path, OUTPUT_PRIVATE, error);
    if (result)
        return result;
    *out = memory_copy(&file, sizeof(file));
    settings->capture = (struct capture_sink){take, *out};
    return 0;
}

int capture_file_publish(struct capture_file *file, struct error *error)
{
    if (!file)
        return 0;
    if (!file->is_written)
        return error_set(error, -ENODATA,
                         "%s was not written: the walker got no sample of a JVM; name one that is "
                         "busy, or add --wall",
                         file->output.name);
    return file->write_result ? output_file_explain(file->output.name, file->write_result, error)
                              : output_file_publish(&file->output, error);
}

void capture_file_free(struct capture_file *file)
{
    if (file)
        output_file_close(&file->output);
    free(file);
}
