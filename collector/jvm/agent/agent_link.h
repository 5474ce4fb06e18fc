/* The collector's side of the agent in one JVM: getting it in, and reading what it publishes.
 *
 * No call waits for the JVM. One thread at a time may use a link. Times are the collector's
 * CLOCK_MONOTONIC, and thread ids are those of the JVM's own PID namespace. */
#pragma once

#include "jvmagent/protocol.h"
#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/hotspot.h"
#include "symbolizer/profile/walked_stack.h"

#include <stdatomic.h>
#include <sys/types.h>

#define AGENT_NO_HEAP_SAMPLING \
    "the JVM lacks JVMTI heap sampling, which alloc needs; use JDK 11 or later"

struct agent_link;
struct code_map;
struct launch_gate;
struct map_walker;
struct memory_budget;

struct agent_request {
    pid_t pid;
    /* Otherwise only an agent that is in the JVM already is used. */
    bool may_load;
    /* Where the JVM may be waiting, or NULL. */
    struct launch_gate *gate;
    /* Of the attaches under way, shared by all links that may exist at once; or NULL. */
    atomic_uint *attach_count;
    /* The shared memory comes out of this, which may be NULL. */
    struct memory_budget *budget;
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
    /* The names of all methods, which a walk by that map needs. */
    bool want_all_methods;
    /* Spares other threads the cost of events, where it can. NULL and 0 choose all. These are read
     * only by `agent_link_new`. */
    const id_ranges *thread_ids;
    const char *const *thread_patterns;
    size_t thread_pattern_count;
};

struct agent_link *agent_link_new(const struct agent_request *request);
/* Turns the agent's events off. */
void agent_link_free(struct agent_link *link);

enum agent_state {
    AGENT_ATTACHING,
    /* Once at most: agent_link_reason is a warning, which the user must get before the next poll.
     */
    AGENT_WARNS,
    AGENT_READY,
    /* There is no reason if no agent was there, and none was to be loaded. If the agent has never
     * been ready, later polls try again now and then. */
    AGENT_REFUSED,
};

/* Moves the attach on, or reads what the agent has published since the last call.
 * `hotspot`, which may be NULL, tells whether that is safe. */
enum agent_state agent_link_poll(struct agent_link *link, struct hotspot *hotspot);
/* When the next poll is due without a sample: 0 for within 20 ms or so, or UINT64_MAX if one every
 * few seconds is enough. */
uint64_t agent_link_due_ns(const struct agent_link *link);
/* Why the JVM was refused, is still not attached, or gives less than was requested; else NULL. */
const char *agent_link_reason(const struct agent_link *link);
/* The signal that asks a thread for its stack. Its number is 0 unless it may be sent. */
struct agent_signal agent_link_signal(const struct agent_link *link);
/* Of a link that is ready: those bits of `enum agent_feature` that the JVM does give. */
uint32_t agent_link_features(const struct agent_link *link);
/* The agent was loaded at the launch gate, before the JVM's first class. */
bool agent_link_came_at_gate(const struct agent_link *link);
/* Whether the agent listens for compiled code, which makes inlining exact. */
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
/* Sets the parts of `walker` that come from the agent, until the next poll. False if it has none.
 */
bool agent_link_supply_walker(const struct agent_link *link, struct map_walker *walker);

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
    /* Further samples that this one stands for. `weight` includes them. */
    uint32_t skipped;
};
bool agent_link_next_event(struct agent_link *link, struct agent_event *event);

/* Asks for the last events, such as the live allocations. Go on polling until it returns true. */
bool agent_link_finish(struct agent_link *link);
