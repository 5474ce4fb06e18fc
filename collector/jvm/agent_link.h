/* The collector's side of the agent in one JVM: getting it in, and reading what it publishes.
 *
 * No call waits for the JVM. One thread at a time may use a link. Times are the collector's
 * CLOCK_MONOTONIC, and thread ids are those of the JVM's own PID namespace. */
#pragma once

#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/hotspot.h"
#include "symbolizer/profile/walked_stack.h"

#include <sys/types.h>

struct agent_link;
struct code_map;

struct agent_request {
    pid_t pid;
    uint32_t max_depth;
    /* How often a thread may be signalled, to size the shared memory; 0 if never. */
    uint64_t signal_interval_ns;
    /* Mean bytes between allocation samples; 0 for none. */
    uint64_t alloc_interval_bytes;
    /* Keep only the allocations that are still alive at the end. */
    bool alloc_live;
    bool want_monitors;
    /* One monitor sample per this much accumulated waiting; 0 for every wait. */
    uint64_t monitor_interval_ns;
    /* The JIT method map, which costs the JVM some work for each method that it compiles. */
    bool want_code_map;
    /* Spares other threads the cost of events, where it can. NULL and 0 choose all. These are read
     * only by `agent_link_new`. */
    const id_ranges *thread_ids;
    const char *const *thread_patterns;
    size_t thread_pattern_count;
};

/* Whether using the agent leaves a JDK of this version (8, 11, 17…) slower until it exits: any use
 * of JVMTI turns on bookkeeping at each switch of a virtual thread, which nothing turns off. */
bool agent_slows_for_good(unsigned feature_version);

struct agent_link *agent_link_new(const struct agent_request *request);
/* Turns the agent's events off. */
void agent_link_free(struct agent_link *link);

enum agent_state { AGENT_ATTACHING, AGENT_READY, AGENT_REFUSED };

/* Moves the attach on, or reads what the agent has published since the last call. Call it every
 * 20 ms or so. `hotspot`, which may be NULL, tells the JVM's flags. */
enum agent_state agent_link_poll(struct agent_link *link, struct hotspot *hotspot);
/* Why the JVM was refused, is still not attached, or gives less than was requested; else NULL. */
const char *agent_link_reason(const struct agent_link *link);
/* The signal that asks a thread for its stack; 0 unless it is safe to send. */
int agent_link_signal(const struct agent_link *link);
/* False once the agent no longer listens for compiled code, which is what makes inlining exact. */
bool agent_link_follows_code(const struct agent_link *link);

enum agent_answer {
    AGENT_NO_ANSWER,
    /* `stack->incomplete` names the cause. */
    AGENT_FAILED,
    /* Java frames only, which AsyncGetCallTrace may have ended short of the root without saying so.
     * There are none for a thread that runs no Java code. */
    AGENT_ANSWERED,
};
/* The answer to the signal that followed `snapshot`: the thread's first later one, within a time
 * bound, with the same pc and stack pointer. Each answer is given once. */
enum agent_answer agent_link_take_stack(struct agent_link *link, const struct snapshot *snapshot,
                                        uint32_t inner_tid, struct walked_stack *stack);

/* Appends what the JIT method map had at `address` at that time: a stub, or a compiled method with
 * the methods inlined there, leaf first. */
bool agent_link_find_code(struct agent_link *link, uint64_t address, uint64_t time_ns,
                          struct walked_stack *stack);
/* The map, once it holds all the code that was there at the start; else NULL. */
const struct code_map *agent_link_whole_code_map(const struct agent_link *link);
/* The Java name that the agent last saw for the thread, or NULL. */
const char *agent_link_thread_name(struct agent_link *link, uint32_t inner_tid);

enum agent_event_kind { AGENT_EVENT_ALLOC, AGENT_EVENT_MONITOR };

/* The pointers hold until the next call on the link. */
struct agent_event {
    enum agent_event_kind kind;
    uint64_t time_ns;
    uint32_t inner_tid;
    const char *thread_name;
    /* As for FRAME_CLASS. */
    const char *class_name;
    /* As in `struct profile_sample`. */
    uint64_t weight;
    uint64_t observed;
    /* NULL for `lost_count` events that found no room. */
    const struct walked_stack *stack;
    uint64_t lost_count;
};
bool agent_link_next_event(struct agent_link *link, struct agent_event *event);

/* Asks for the last events, such as the live allocations. Go on polling until it returns true. */
bool agent_link_finish(struct agent_link *link);
