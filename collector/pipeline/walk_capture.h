/* `record --capture`: a JVM's snapshots and all that their walks read, kept for replaying. */
#pragma once

#include "collector/pipeline/shared.h"
#include "collector/process/image.h"
#include "symbolizer/arch/snapshot.h"

struct walk_capture;

/* NULL, which the other calls accept, if the settings ask for no capture. */
struct walk_capture *walk_capture_new(struct session_shared *shared, struct image *image);
/* Hands what there is to the settings' sink. Call it before the image is freed. */
void walk_capture_finish(struct walk_capture *capture);

/* Call only once the image's JVM can be walked. `batch_ns` is when the snapshot's batch began. */
void walk_capture_add(struct walk_capture *capture, const struct snapshot *snapshot,
                      uint64_t batch_ns);
