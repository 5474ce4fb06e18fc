/* The profile that a recording is building, and the thread that writes it out once a second.
 *
 * To bound its memory, and for each new file, the profile is replaced by an empty one: a new
 * segment, in which no earlier id means anything. If the output blocks until a segment outgrows its
 * share of memory, the samples that wait become a counted loss. Every call is safe from any thread.
 */
#pragma once

#include "collector/pipeline/settings.h"
#include "symbolizer/profile/quality_summary.h"

struct segment {
    /* The settings' events have the same ids here. */
    struct profile *profile;
    /* From 1. */
    uint64_t serial;
};

struct recorder;

/* Has written the first frame when it returns. `sampler_name` is for the recording's properties. */
int recorder_start(const struct session_settings *settings, const char *sampler_name,
                   struct recorder **out, struct error *error);
/* If the plan starts paused, the recording's time begins only with this. Call it once. */
void recorder_resume(struct recorder *recorder);
/* Sampling has stopped. The recording covers no later time, however long its last samples take. */
void recorder_set_end(struct recorder *recorder, uint64_t end_ns);
/* Once the end is set: writes the rest. Returns the first failure to write. */
int recorder_finish(struct recorder *recorder, struct error *error);
void recorder_free(struct recorder *recorder);

/* Hold the lock only to add to the profile: never across a read of a target or a file. While the
 * segment is full, this waits a moment for the writing thread. */
const struct segment *recorder_lock(struct recorder *recorder);
void recorder_unlock(struct recorder *recorder);
/* Under the lock: profile_count, which also goes into the totals. */
void recorder_count(struct recorder *recorder, uint32_t process, const char *name, uint64_t amount);
/* Under the lock: profile_add_sample, with the time turned from monotonic into Unix time. */
void recorder_add_sample(struct recorder *recorder, struct profile_sample sample);

/* Without the lock, and never waits for the output. Adds `sample` with `[lost]` as its stack, for a
 * process that no worker can serve. */
void recorder_add_loss(struct recorder *recorder, uint32_t pid, const char *name,
                       struct profile_sample sample, const char *cause);
/* Ends the segment with the next write, unless its tables are small. */
void recorder_evict(struct recorder *recorder);

uint64_t recorder_unix_ns(const struct recorder *recorder, uint64_t monotonic_ns);
/* When the next block is due. It is in the past while one is being written. */
uint64_t recorder_next_write_ns(const struct recorder *recorder);
bool recorder_has_failed(const struct recorder *recorder);
uint64_t recorder_sample_count(const struct recorder *recorder);
/* Of all segments, once the recorder has finished. It holds until the recorder is freed. */
void recorder_summarize(struct recorder *recorder, struct quality_summary *summary);

/* Tells the user something, once. A lasting note also goes into every segment. */
void recorder_note(struct recorder *recorder, bool lasting, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The next note that has not been shown, or NULL. It lives as long as the recorder. */
const char *recorder_next_note(struct recorder *recorder);
/* Whether the one who shows notes has come back for more after the last. */
bool recorder_has_shown_notes(const struct recorder *recorder);
