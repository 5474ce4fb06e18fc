/* Repeats the walks that symbolizer/unwind/replay_capture.h has kept, without the process. */
#pragma once

#include "symbolizer/unwind/unwinder.h"

struct replay;

/* `bytes` are a capture, compressed or not, and untrusted. They are copied. */
int replay_open(const void *bytes, size_t size, struct replay **out, struct error *error);
void replay_free(struct replay *replay);

/* Moves on to the next snapshot, and the JVM's memory to what it was then. NULL at the end. The
 * snapshot holds until the next call. */
const struct snapshot *replay_next(struct replay *replay);
/* For `unwind`. Its mappings have base names and no modules. */
const struct process_view *replay_view(const struct replay *replay);
/* The JVM's memory as far as the replay has come, for opening it once more. */
struct hotspot_target replay_target(struct replay *replay);
