/* `--push`: sends a recording to Pyroscope or over OTLP, piece by piece, from its own thread.
 *
 * A slow or absent server holds up nobody: requests wait in a bounded queue, are tried again with
 * back-off, and are counted if they are dropped. docs/reference/continuous.md has the rules. */
#pragma once

#include "collector/export/push_target.h"
#include "symbolizer/base/buffer.h"

enum { PUSH_USUAL_QUEUE_BYTES = 32 << 20 };

struct push_options {
    const char *url;
    enum push_format format;
    /* Each `name=value`. */
    const char *const *labels;
    size_t label_count;
    /* A file of ASPROF_PUSH_… lines, which override the environment; or NULL. */
    const char *credentials_path;
    /* The time that a period covers at most. It may still hold older samples, as of --live. */
    uint64_t period_ns;
    /* Of the request bodies that wait, and again of the periods; 0 for the usual. */
    size_t queue_limit_bytes;
    /* Gets one line when sending starts to fail, fails in another way, or works again. It may be
     * called on the sender's thread, and the line may hold the server's own text. */
    void (*notify)(const char *message);
};

struct push_counts {
    uint64_t sent_samples;
    /* The server said no, for good. */
    uint64_t refused_samples;
    /* Not sent before the queue was full, before they were too old, or before the end. */
    uint64_t dropped_samples;
    /* Periods that were not even read, so that their samples are in none of the above. */
    uint64_t dropped_periods;
};

struct push;

/* Checks the options, which it copies, and starts the thread. Nothing is sent yet. Returns -EINVAL
 * for wrong usage. */
int push_start(const struct push_options *options, struct push **out, struct error *error);

/* Takes over `bytes`, a period that reads alone, and leaves them empty. Never waits. */
void push_submit(struct push *push, struct buffer *bytes);

/* Goes on sending for up to `wait_ns`, and gives up `push`. Returns at most 2 s after that: a
 * thread that is stuck, as in a name lookup, is left to end by itself. Accepts NULL. */
struct push_counts push_finish(struct push *push, uint64_t wait_ns);
