/* A made-up JVM that compiles, collects garbage, loads classes and exits at chosen moments. */
#pragma once

#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/staleness/staleness.h"

enum { BASE = 0x10000, MOST_COUNTERS = 24, YOUNG = 0, OLD = 1, CONCURRENT = 2, LAST_ID = 500 };
enum { CACHE_START = 0x40000000, CACHE_BYTES = 240 << 20, NMETHOD_BYTES = 1000 };
enum trait { USUAL = 0, STRIPPED = 1, NO_PERF_DATA = 2 };
static const uint64_t UPTIME_NS = 100 * NS_PER_SECOND;

struct perf_entry {
    uint32_t bytes, name_offset, unused[2], value_offset, padding;
    char name[40];
    union {
        uint64_t number;
        char text[40];
    } value;
};

struct memory {
    uint64_t perf_address, heap_address;
    uint32_t first_offset, count;
    uint64_t collections, has_agent, committed_end;
    uint64_t compile_id, sweeps, safepoint_counter, redefined;
    struct perf_entry entries[MOST_COUNTERS];
};

#define ADDRESS(member) (BASE + offsetof(struct memory, member))

struct made_jvm {
    struct jvm jvm;
    struct objects objects;
    struct code_cache code_cache;
    struct staleness staleness;
    unsigned traits;
    struct memory memory;
    uint64_t *loaded, *unloaded, *safepoints, *safepoint_time, *compiled, *clock, *start_ms;
    uint64_t *entries[COUNTERS_COLLECTOR_LIMIT], *exits[COUNTERS_COLLECTOR_LIMIT],
        *invocations[COUNTERS_COLLECTOR_LIMIT];
    /* An old collection unloads a class before one of these reads, and ends before the other. */
    size_t unloading_read, ending_read;
    size_t read_count;
    bool has_exited;
    /* The last sample. */
    uint64_t sample_ns;
    struct jvm_counts_copy copy;
};

/* The last collections of each kind ended 10 s ago. */
void made_jvm_add_heap(struct made_jvm *made, const char *young_name, size_t collector_count);
void made_jvm_init(struct made_jvm *made, unsigned version, unsigned traits);
void made_jvm_first_look(struct made_jvm *made);
/* Begins a batch with the last sample. */
void made_jvm_walk(struct made_jvm *made);
/* With the counts, as BPF does. */
void made_jvm_sample(struct made_jvm *made);
void made_jvm_start(struct made_jvm *made, unsigned version, unsigned traits);
void made_jvm_pause(struct made_jvm *made);
