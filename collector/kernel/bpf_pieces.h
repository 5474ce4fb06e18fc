/* Joins the pieces of a large stack to the snapshot that they came with. */
#pragma once

#include "collector/kernel/bpf_records.h"

/* A copy of `taken` whose `stack` is whole and in one part, or NULL if it needs no pieces or lacks
 * some. Release with free(). */
struct sampler_snapshot *bpf_pieces_join(const struct sampler_snapshot *taken,
                                         const bpf_chunks *chunks);
/* `snapshot` was made of that copy. If `taken` had a part with the Java frames, so has it now. */
void bpf_pieces_mark_java_stack(const struct sampler_snapshot *taken, struct snapshot *snapshot);
