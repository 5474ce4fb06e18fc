/* What `record` tells the user on standard error: progress on a terminal, notes, and a summary. */
#pragma once

#include "collector/cli/record_options.h"
#include "collector/session/recorder.h"

struct record_status {
    const struct record_options *options;
    struct recorder *recorder;
    uint64_t start_ns;
    uint64_t shown_ns;
    bool shows_progress;
};

struct record_status record_status_begin(const struct record_options *options,
                                         struct recorder *recorder);
void record_status_update(struct record_status *status, uint64_t now_ns);
/* `end_ns` is when sampling stopped. */
void record_status_summarize(struct record_status *status, uint64_t end_ns,
                             const char *const *paths, size_t path_count);
