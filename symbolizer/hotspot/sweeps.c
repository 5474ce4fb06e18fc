#include "symbolizer/hotspot/sweeps.h"

#include <string.h>
#include <sys/param.h>

enum {
    LAST_VERSION_SWEEPING_AT_SAFEPOINTS = 11,
    LAST_VERSION_WITH_SWEEPER = 19,
    /* The sweeper starts once code of 0.5 % of the cache, or of 1.2 MB, has gone out of use. A tick
     * is half of that, less the size of a few large methods that go at once. */
    TICKS_PER_CACHE = 400,
    TICK_BYTES_LIMIT = 600 << 10,
    BURST_BYTES = 32 << 10,
    /* Two passes free the code of a loop that was entered by on-stack replacement. */
    TICKS_PER_PASS = 2,
    /* The older sweeper also starts after one safepoint for each such part of the cache. */
    CACHE_BYTES_PER_SAFEPOINT = 16 << 20,
    /* A JVM without counters is taken to compile a megabyte a second. */
    ASSUMED_NS_PER_BYTE = 1000,
};

static const char *const COUNTER_NAMES[SWEEP_CAUSE_COUNT] = {
    [SWEEP_COMPILED_BYTES] = "sun.ci.nmethodSize",
    [SWEEP_SAFEPOINTS] = "sun.rt.safepoints",
    [SWEEP_FULL_COLLECTIONS] = "sun.gc.collector.1.invocations",
    [SWEEP_CONCURRENT_PAUSES] = "sun.gc.collector.2.invocations",
};

void sweeps_find_passes(struct sweeps *sweeps, const struct jvm *jvm,
                        const struct hotspot_target *target)
{
    if (jvm->version <= LAST_VERSION_WITH_SWEEPER)
        sweeps->passes_address =
            target->find_symbol(target->memory.context, "_ZN14NMethodSweeper11_traversalsE");
}

void sweeps_note_counter(struct sweeps *sweeps, const char *name, uint64_t address)
{
    for (size_t i = 0; i < SWEEP_CAUSE_COUNT; i++)
        if (strcmp(name, COUNTER_NAMES[i]) == 0)
            sweeps->counters[i] = address;
}

static uint64_t count_compiled_ticks(const struct sweeps *sweeps, struct jvm *jvm,
                                     uint64_t uptime_ns)
{
    uint64_t counter = sweeps->counters[SWEEP_COMPILED_BYTES];
    uint64_t bytes = counter ? jvm_word(jvm, counter) : uptime_ns / ASSUMED_NS_PER_BYTE;
    uint64_t tick_bytes = MIN(sweeps->cache_bytes / TICKS_PER_CACHE, TICK_BYTES_LIMIT);
    return bytes / (tick_bytes > BURST_BYTES ? tick_bytes - BURST_BYTES : 1);
}

static uint64_t count_ticks(const struct sweeps *sweeps, struct jvm *jvm, uint64_t uptime_ns)
{
    const uint64_t *counters = sweeps->counters;
    /* A concurrent collection has two pauses or more. */
    uint64_t ticks = TICKS_PER_PASS * jvm_word(jvm, counters[SWEEP_FULL_COLLECTIONS]) +
                     jvm_word(jvm, counters[SWEEP_CONCURRENT_PAUSES]);
    if (sweeps->passes_address)
        return ticks + TICKS_PER_PASS * jvm_word(jvm, sweeps->passes_address);
    if (jvm->version > LAST_VERSION_WITH_SWEEPER && counters[SWEEP_COMPILED_BYTES])
        return ticks;
    ticks += count_compiled_ticks(sweeps, jvm, uptime_ns);
    if (jvm->version <= LAST_VERSION_SWEEPING_AT_SAFEPOINTS)
        ticks += jvm_word(jvm, counters[SWEEP_SAFEPOINTS]) /
                 MAX(sweeps->cache_bytes / CACHE_BYTES_PER_SAFEPOINT, 1);
    return ticks;
}

void sweeps_look(struct sweeps *sweeps, struct jvm *jvm, uint64_t now_ns, uint64_t uptime_ns)
{
    uint64_t count = count_ticks(sweeps, jvm, uptime_ns);
    if (jvm->gone)
        return;
    if (sweeps->looked_ns) {
        for (size_t fresh = MIN(count - sweeps->tick_count, SWEEP_TICKS); fresh > 0; fresh--) {
            memmove(sweeps->ticks_ns + 1, sweeps->ticks_ns, (SWEEP_TICKS - 1) * sizeof(uint64_t));
            sweeps->ticks_ns[0] = now_ns;
        }
    } else {
        /* Code gets a successor no faster than the JVM both frees and compiles. The last tick may
         * have been just now, and those to come add to it. */
        uint64_t compiled = count_compiled_ticks(sweeps, jvm, uptime_ns);
        uint64_t slower = MIN(count, MAX(compiled, 1));
        for (size_t i = 0; i < MIN(slower, SWEEP_TICKS); i++)
            sweeps->ticks_ns[i] = now_ns - MIN(uptime_ns / slower * i, now_ns);
        sweeps->first_spared_ns = sweeps->ticks_ns[SWEEP_TICKS - 1];
    }
    sweeps->tick_count = count;
    sweeps->looked_ns = now_ns;
}

uint64_t sweeps_passed_twice_ns(const struct sweeps *sweeps)
{
    return sweeps->ticks_ns[SWEEP_TICKS - 1];
}

uint64_t sweeps_spared_from_ns(const struct sweeps *sweeps, uint64_t compiled_ns)
{
    uint64_t spared_ns = MIN(sweeps_passed_twice_ns(sweeps), compiled_ns);
    return MAX(spared_ns, sweeps->first_spared_ns);
}
