/* `--push`: sends each finished period to Grafana Pyroscope, from a thread of its own.
 *
 * A slow or absent server holds up nobody: requests wait in a bounded queue, are tried again with
 * back-off, and are counted if they are dropped. docs/continuous.md has the rules. */
#pragma once

#include "symbolizer/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct push_options {
    const char *url;
    /* Each `name=value`. */
    const char *const *labels;
    size_t label_count;
    /* A file of ASPROF_PUSH_… lines, which override the environment; or NULL. */
    const char *credentials_path;
    /* Of request bodies that wait; 0 for the default. */
    size_t queue_limit_bytes;
    /* Gets one line when sending starts to fail, fails in another way, or works again. It is called
     * on the sender's thread, and the line may hold the server's own text. */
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

/* Hands over a finished period. Only opens the file, with the caller's rights: it may be renamed or
 * deleted afterwards. A failure is counted too. */
int push_submit(struct push *push, const char *path, struct error *error);

/* Goes on sending for up to `wait_ns` and about a second more, then frees `push`. Accepts NULL. */
struct push_counts push_finish(struct push *push, uint64_t wait_ns);
