/* Where the user wants a recording to go. */
#pragma once

#include "collector/export/push_target.h"
#include "collector/pipeline/settings.h"

/* What `start` adds. A COMMAND is then neither signalled nor waited for. */
struct record_background {
    /* Goes into the recording's default name, unless it is NULL. */
    const char *name;
    /* Sampling is on, and a file of the recording has got its name. With --loop, the later calls
     * come from another thread. A failure ends the recording. */
    int (*file_begun)(void *context, const char *path, int fd, struct error *error);
    void *context;
};

struct output_options {
    /* With `%p` and `%t`. */
    const char *recording_pattern;
    uint64_t keep_bytes;
    const char *capture_path;
    const char *push_url;
    enum push_format push_format;
    const char *push_credentials_path;
    VECTOR(const char *) labels;
    /* All zeros in the foreground. */
    struct record_background background;
};
