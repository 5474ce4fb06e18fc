/* The BPF sampler's records as observations. */
#pragma once

#include "collector/kernel/observation.h"

/* Of one ring: those whose snapshots are still to come. */
typedef VECTOR(struct sampler_chunk *) bpf_chunks;

/* `record` starts with a header, whose kind says what follows. A chunk gives NULL. `chunks` may be
 * NULL for a record that is a header alone. */
struct observation *bpf_records_parse(const void *record, bpf_chunks *chunks);
void bpf_records_free_chunks(bpf_chunks *chunks);

/* Whether two records are of one sample. */
static inline bool bpf_records_belong_together(const struct sampler_header *one,
                                               const struct sampler_header *other)
{
    return one->tid == other->tid && one->time_ns == other->time_ns && one->event == other->event;
}
