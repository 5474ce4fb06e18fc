/* What `record` tells the user on standard error: progress on a terminal, notes, and a summary. */
#pragma once

#include "collector/export/recording_files.h"
#include "collector/pipeline/recorder.h"

struct recording_status {
    const event_list *events;
    /* 0 for no limit. */
    uint64_t duration_ns;
    struct recorder *recorder;
    uint64_t start_ns;
    uint64_t shown_ns;
    bool shows_progress;
    /* The notes on processes, without the process; and by their ids, how many had each. */
    struct string_table *note_texts;
    VECTOR(size_t) note_counts;
};

/* Progress is shown only with `may_show_progress`, and on a terminal. */
struct recording_status recording_status_begin(const struct session_settings *settings,
                                               struct recorder *recorder, uint64_t duration_ns,
                                               bool may_show_progress);
void recording_status_free(struct recording_status *status);
void recording_status_update(struct recording_status *status, uint64_t now_ns);
/* When the next update is wanted even if nothing happens. */
uint64_t recording_status_due_ns(const struct recording_status *status);
/* `end_ns` is when sampling stopped. */
void recording_status_summarize(struct recording_status *status, uint64_t end_ns,
                                const struct recording_files *files);
