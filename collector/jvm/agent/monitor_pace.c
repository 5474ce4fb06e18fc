#include "collector/jvm/agent/monitor_pace.h"

#include "symbolizer/base/units.h"

#include <stddef.h>
#include <sys/param.h>

enum { MOST_SAMPLES_PER_SECOND = 500 };

#define WINDOW_NS (100 * NS_PER_MS)

void monitor_pace_count(struct monitor_pace *pace, struct cursor record)
{
    cursor_seek(&record, offsetof(struct agent_event_record, observed));
    if (cursor_little_endian(&record, 8) >= AGENT_LONG_WAIT_NS)
        return;
    pace->count++;
    pace->waited_ns += cursor_little_endian(&record, 8);
}

void monitor_pace_adapt(struct monitor_pace *pace, struct agent_shared *shared, uint64_t now_ns)
{
    uint64_t elapsed_ns = now_ns - pace->window_ns;
    if (!pace->least_interval_ns || elapsed_ns < WINDOW_NS)
        return;
    uint64_t allowed = elapsed_ns * MOST_SAMPLES_PER_SECOND / NS_PER_SECOND;
    if (pace->count > allowed)
        pace->interval_ns = pace->waited_ns / allowed;
    else if (pace->count < allowed / 4)
        pace->interval_ns /= 4;
    __atomic_store_n(&shared->monitor_interval_ns, MAX(pace->interval_ns, pace->least_interval_ns),
                     __ATOMIC_RELAXED);
    pace->window_ns = now_ns;
    pace->count = pace->waited_ns = 0;
}
