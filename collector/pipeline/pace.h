/* How long the draining thread sleeps. Waking up costs more than passing on a dozen samples, so it
 * hurries only while the workers need something from a process that may soon be gone. */
#pragma once

#include "collector/kernel/sampler.h"
#include "symbolizer/base/units.h"

#define PACE_BRISK_NS (20 * NS_PER_MS)
#define PACE_CALM_NS (250 * NS_PER_MS)
#define PACE_IDLE_NS NS_PER_SECOND

/* What a step has found. */
struct pace_findings {
    uint64_t now_ns;
    /* The start of the step before. */
    uint64_t previous_ns;
    /* When a target was last seen to fork, exec or map code, or as by
     * image_pipeline_has_met_novelty(). */
    uint64_t novelty_ns;
    /* When a step is needed even if nothing is observed. */
    uint64_t due_ns;
    /* When the recording's next block is written. */
    uint64_t write_ns;
    /* With those that are still held back. */
    size_t observation_count;
    /* The sampler has news, or the workers have not done the step before. */
    bool is_urgent;
};

struct pace {
    uint64_t until_ns;
    /* What is to end the sleep sooner. */
    enum sampler_alarm alarm;
};

struct pace pace_choose(const struct pace_findings *findings);
