/* Appends a growing profile to a recording. docs/reference/recording-format.md describes the bytes.
 *
 * A recording is a run of segments, each with ids of its own, so that a long recording can drop its
 * profile and start another. One writer writes one segment. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/profile.h"

struct recording_writer;

struct recording_writer *recording_writer_new(void);
void recording_writer_free(struct recording_writer *writer);

/* Encodes what `profile` gained since the last call (entries, changed processes, counters, its time
 * range and samples) and clears its samples. Quick, so that it can run under a lock. `last` marks a
 * recording that ended in order: a reader warns about one that did not. */
void recording_writer_take(struct recording_writer *writer, struct profile *profile, bool last);

/* Compresses what was taken and adds it to `out` as whole blocks, ready to append to the file.
 * Returns 0 or a negative errno. */
int recording_writer_compress(struct recording_writer *writer, struct buffer *out);
