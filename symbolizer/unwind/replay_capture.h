/* Walks that can be repeated without the process: for tests, fuzzing and bug reports.
 *
 * A capture holds snapshots, the bytes of the JVM that their walks read, the mappings that they
 * passed through, and the outcome of each native step, so that a replay needs no ELF file either.
 * File paths are blanked, but the rest of a stack's bytes are kept: they may hold secrets. */
#pragma once

#include "symbolizer/unwind/unwinder.h"

struct replay_capture;

/* Opens the JVM a second time, to see all that a fresh walker reads. `space` must outlive the
 * capture. Fails as `hotspot_open` does. */
int replay_capture_new(const struct hotspot_target *target, struct address_space *space,
                       struct replay_capture **out, struct error *error);
void replay_capture_free(struct replay_capture *capture);

/* As `hotspot_begin_batch`. */
void replay_capture_begin_batch(struct replay_capture *capture, uint64_t now_ns);
/* Walks `snapshot` and names its thread. False, adding nothing, once the capture has 256 MB. */
bool replay_capture_add(struct replay_capture *capture, const struct snapshot *snapshot);
/* Writes it as one zstd frame. Returns 0 or a negative errno. */
int replay_capture_write(const struct replay_capture *capture, int fd);
