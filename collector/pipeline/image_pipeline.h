/* The work on one program image, in batches: it sets up the stages of sample_path.h, keeps a JVM
 * and the events up to date around each batch, and ends them all in order. */
#pragma once

#include "collector/pipeline/event_kind.h"

struct image_pipeline;
struct tick_ledger;

/* Takes over `image`, which has no mappings yet unless it was forked. `ticks` may be NULL. */
struct image_pipeline *image_pipeline_new(struct session_shared *shared, struct image *image,
                                          struct tick_ledger *ticks);
/* Waits a few seconds at most for the agent's last reports. */
void image_pipeline_free(struct image_pipeline *pipeline, const struct image_end *end);

struct image *image_pipeline_image(struct image_pipeline *pipeline);
/* Whether the observation says that it is of another image, whose exec or fork we missed. */
bool image_pipeline_is_outlived(const struct image_pipeline *pipeline,
                                const struct observation *observation);

/* Takes any kind up to OBSERVED_LOSS. */
void image_pipeline_take(struct image_pipeline *pipeline, struct observation *observation);
/* Ends a batch of observations, which may be empty. Returns when the next is needed even if nothing
 * is observed: 0 for as soon as possible, or UINT64_MAX. */
uint64_t image_pipeline_end_batch(struct image_pipeline *pipeline, uint64_t wall_ticks_done);
/* Whether, since the last call, a Java method has been named for the first time, or a stack has
 * been walked too late. */
bool image_pipeline_has_met_novelty(struct image_pipeline *pipeline);
/* Between batches: empties the caches, which fill again with what is sampled from now on. */
void image_pipeline_evict(struct image_pipeline *pipeline);
