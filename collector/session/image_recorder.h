/* Turns the observations of one image into samples of the recording. */
#pragma once

#include "collector/process/image.h"
#include "collector/session/shared.h"

struct image_recorder;

/* Takes over `image`, which has no mappings yet unless it was forked. */
struct image_recorder *image_recorder_new(struct session_shared *shared, struct image *image);
/* Waits a few seconds at most for the agent's last events. */
void image_recorder_free(struct image_recorder *recorder, uint64_t wall_ticks_done);

struct image *image_recorder_image(struct image_recorder *recorder);
/* Whether the observation says that it is of another image, whose exec or fork we missed. */
bool image_recorder_is_outlived(const struct image_recorder *recorder,
                                const struct observation *observation);

/* Takes any kind up to OBSERVED_LOSS. */
void image_recorder_add(struct image_recorder *recorder, struct observation *observation);
/* Ends a batch of observations, which may be empty. Returns whether to call again in 20 ms even if
 * nothing is observed. */
bool image_recorder_end_batch(struct image_recorder *recorder, uint64_t wall_ticks_done);
