/* What the BPF sampler is told of one JVM: where its threads and objects keep what a snapshot
 * should copy, and the agent's signal. */
#pragma once

#include "collector/pipeline/java_process.h"

/* Starts as all zeros. */
struct java_bpf {
    struct sampler_image key;
    struct sampler_jvm described;
    /* BPF has been allowed to signal the agent at some time. */
    bool has_signalled;
};

/* Tells the sampler what is known by now. `key` is all zeros until a sample has told it. */
void java_bpf_update(struct java_bpf *told, struct java_process *java,
                     const struct sampler_image *key);
/* Whether some event sends no samples until BPF is told more. No sample would bring us back. */
bool java_bpf_is_awaited(const struct java_bpf *told, const struct java_process *java);
void java_bpf_forget(const struct java_bpf *told, const struct java_process *java);

/* Adds to `jvm` what is known by now, apart from the signal. `objects` may be NULL. */
void java_bpf_describe(struct hotspot *hotspot, const struct hotspot_object_layout *objects,
                       struct sampler_jvm *jvm);
