#include "collector/jvm/guard/attach_needs.h"

#include "collector/jvm/guard/agent_steps.h"
#include "collector/jvm/guard/attach_guard.h"
#include "collector/process/headroom.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <sys/param.h>

#define MEGABYTE (UINT64_C(1) << 20)

enum {
    /* HotSpot starts threads for its compilers and collectors as it needs them, and other JVMs
     * under the same limit may be getting the agent too. */
    SPARE_THREADS = 2 * ATTACH_MOST_AT_ONCE,
    /* An attach and a recording hold up to 6 at once, and 2 for good. */
    DESCRIPTORS = 16,
    /* The library, two threads with their guard pages and heaps, and the agent's tables: about 30.
     */
    MAPPINGS = 256,
    /* Listing a JVM's classes and threads takes memory in proportion to their number. */
    SHARE_FOR_LISTS = 50,
    /* Of the free memory, for the agent's budget. */
    SHARE_FOR_BUDGET = 4,
    STACK_BUFFERS = 64,
};

/* The agent's fixed tables take up to 5 MB, and its budget a quarter of what is free. */
#define LEAST_MEMORY_BYTES (24 * MEGABYTE)
#define LEAVING_MEMORY_BYTES (6 * MEGABYTE)
/* glibc reserves 64 MB for each new thread's heap, and twice that for a moment. */
#define HEAP_ADDRESS_BYTES (128 * MEGABYTE)

static uint64_t address_space_bytes(const struct attach_subject *subject, unsigned steps)
{
    /* The listener's stack is as large as -Xss says. */
    uint64_t stack_kilobytes = 0;
    if (steps & AGENT_STEP_START_LISTENER && subject->hotspot)
        hotspot_flag_number(subject->hotspot, "ThreadStackSize", &stack_kilobytes);
    const struct agent_settings *settings = subject->settings;
    return 2 * HEAP_ADDRESS_BYTES + (uint32_t)stack_kilobytes * UINT64_C(1024) +
           settings->ring_bytes + STACK_BUFFERS * sizeof(struct agent_frame) * settings->max_depth;
}

int attach_needs_check(const struct attach_subject *subject, unsigned steps,
                       uint64_t *memory_budget_bytes, struct error *error)
{
    struct proc_status status;
    if (proc_read_status(subject->pid, &status))
        return error_set(error, -ESRCH, "the JVM has exited");
    unsigned threads = !!(steps & AGENT_STEP_START_LISTENER) + !!(steps & AGENT_STEP_LOAD);
    const struct {
        enum headroom_resource resource;
        uint64_t wanted;
    } needs[] = {
        {HEADROOM_THREADS, threads ? threads + SPARE_THREADS : 0},
        {HEADROOM_DESCRIPTORS, DESCRIPTORS},
        {HEADROOM_MAPPINGS, MAPPINGS},
        {HEADROOM_ADDRESS_SPACE, address_space_bytes(subject, steps)},
        {HEADROOM_MEMORY, LEAST_MEMORY_BYTES + status.anonymous_bytes / SHARE_FOR_LISTS},
    };
    for (size_t i = 0; i < ARRAY_COUNT(needs); i++) {
        uint64_t left = 0;
        int result = needs[i].wanted ? headroom_check(subject->pid, needs[i].resource,
                                                      needs[i].wanted, &left, error)
                                     : 0;
        if (result)
            return result;
        if (needs[i].resource == HEADROOM_MEMORY)
            *memory_budget_bytes = left / SHARE_FOR_BUDGET;
    }
    return 0;
}

/* Leaving helps only a JVM that grows slowly: at this rate it passes through its last 6 MB in a
 * tenth of the shortest pause. So the next is due when such growth could have used up what is left.
 */
int attach_needs_check_again(pid_t pid, uint64_t *pause_ns, struct error *error)
{
    enum { GROWTH_BYTES_PER_MS = 256 * 1024, SHORTEST_PAUSE_MS = 250, LONGEST_PAUSE_MS = 4000 };
    uint64_t left = 0;
    int result = headroom_check(pid, HEADROOM_MEMORY, LEAVING_MEMORY_BYTES, &left, error);
    uint64_t pause_ms = result ? 0 : MIN(left / GROWTH_BYTES_PER_MS, LONGEST_PAUSE_MS);
    *pause_ns = MAX(pause_ms, SHORTEST_PAUSE_MS) * NS_PER_MS;
    /* Other failures come from a JVM that is exiting. */
    return result == -ENOSPC ? result : 0;
}
