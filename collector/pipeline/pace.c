#include "collector/pipeline/pace.h"

#include <sys/param.h>

/* A step comes this long before each write, so that a block, and a file of --loop, has nearly all
 * the samples of its time. */
#define WRITE_LEAD_NS (2 * PACE_BRISK_NS)

enum {
    /* A pause is at most this share of the time since the last novelty. So where novelties keep
     * coming, less than one on average waits in the rings when its process ends. */
    NOVELTY_DIVISOR = 2,
    /* Larger batches would save next to nothing, and leave less room in the rings. */
    AMPLE_BATCH = 64,
};

struct pace pace_choose(const struct pace_findings *findings)
{
    uint64_t now_ns = findings->now_ns, pause_ns = PACE_IDLE_NS;
    size_t count = findings->observation_count;
    uint64_t calm_ns = (now_ns - MIN(now_ns, findings->novelty_ns)) / NOVELTY_DIVISOR;
    if (count) {
        uint64_t batch_ns = (now_ns - findings->previous_ns) * AMPLE_BATCH / count;
        pause_ns = MIN(MIN(calm_ns, batch_ns), PACE_CALM_NS);
        if (findings->write_ns > now_ns + WRITE_LEAD_NS)
            pause_ns = MIN(pause_ns, findings->write_ns - WRITE_LEAD_NS - now_ns);
    }
    pause_ns = MIN(pause_ns, findings->due_ns - MIN(findings->due_ns, now_ns));
    if (findings->is_urgent || MIN(calm_ns, pause_ns) <= PACE_BRISK_NS)
        return (struct pace){now_ns + PACE_BRISK_NS, SAMPLER_ALARM_OFF};
    return (struct pace){now_ns + pause_ns, count ? SAMPLER_ALARM_ON_NEWS : SAMPLER_ALARM_ON_ANY};
}
