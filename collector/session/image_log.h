/* Puts one image's samples, counters and description into the recording's current segment. */
#pragma once

#include "collector/session/frame_namer.h"

struct sampled_thread {
    uint32_t tid;
    const char *name;
    bool is_java;
    uint64_t java_id;
};

/* As in `struct profile_process`. Any may be NULL. */
struct java_description {
    const char *mode;
    const char *reason;
    const char *version;
    const char *inlining;
};

struct image_log;

struct image_log *image_log_new(struct session_shared *shared, const struct image *image);
/* Commits first. */
void image_log_free(struct image_log *log);

/* `sample` has a monotonic time, and no thread or stack yet. `namer` must be the one of the last
 * call, unless image_log_forget_frames came between. */
void image_log_add(struct image_log *log, const struct frame_namer *namer,
                   const struct sampled_thread *thread, const named_stack *stack,
                   struct profile_sample sample);
void image_log_forget_frames(struct image_log *log);

/* `cause` is "" for a counter that has none. Both texts must be constants. */
void image_log_count(struct image_log *log, const char *name, const char *cause, uint64_t amount);
/* The texts are copied. A JVM is in the recording even without samples, to show its `reason`. */
void image_log_describe_java(struct image_log *log, const struct java_description *java);
/* Brings the counters and the description in the recording up to date. */
void image_log_commit(struct image_log *log);
