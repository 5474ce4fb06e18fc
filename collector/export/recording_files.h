/* The files of a recording: one, or with --loop one for each period, pushed and pruned as asked. */
#pragma once

#include "collector/export/output_options.h"

struct recording_files;

/* Opens the first file under a temporary name. Returns -EINVAL for wrong usage of --push. */
int recording_files_open(const struct output_options *options,
                         const struct session_settings *settings, struct recording_files **out,
                         struct error *error);
struct recording_sink recording_files_sink(struct recording_files *files);
/* Gives the first file its name, once nothing can stop the recording from starting. */
int recording_files_publish(struct recording_files *files, struct error *error);
/* After the last write: prunes once more, sends what is left, and says how the pushing went. */
void recording_files_finish(struct recording_files *files);
/* A file that was never published is removed. */
void recording_files_free(struct recording_files *files);

/* The files that are still there, oldest first. They live until the next rotation. */
const char *const *recording_files_paths(const struct recording_files *files, size_t *count);

/* The files of this recording that are no longer there, and what they held. */
struct removed_files {
    size_t count;
    uint64_t sample_count;
    /* The time that the other files cover. */
    uint64_t remaining_ns;
};
struct removed_files recording_files_removed(const struct recording_files *files);
