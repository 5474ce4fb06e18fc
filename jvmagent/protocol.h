/* The contract between the agent in a JVM and the collector.
 *
 * A loaded agent listens on an abstract Unix socket, and shows its address as the name of a page
 * that it maps: `/memfd:asprof-agent.VERSION.RANDOM` in /proc/PID/maps. A collector connects and
 * sends `agent_settings` with a sealed memfd, which the agent fills with records. The session lasts
 * as long as the connection, so it also ends when the collector is killed.
 *
 * Any change here needs a new AGENT_VERSION: an agent never unloads, and agents of several versions
 * may share a JVM. */
#pragma once

#include <stdint.h>

#define AGENT_VERSION "1"
#define AGENT_ADDRESS_PREFIX "asprof-agent." AGENT_VERSION "."

enum {
    /* The prefix and the random part, with room for a NUL. */
    AGENT_ADDRESS_BYTES = 48,
    AGENT_DEPTH_LIMIT = 1 << 15,
    AGENT_TID_RANGE_LIMIT = 32,
    AGENT_PATTERN_BYTES = 1024,
};

/* What a session can give, as bits. */
enum agent_feature {
    AGENT_STACKS = 1 << 0,
    AGENT_CODE_MAP = 1 << 1,
    AGENT_ALLOCATIONS = 1 << 2,
    AGENT_LIVE_ONLY = 1 << 3,
    AGENT_MONITORS = 1 << 4,
};

/* The collector's first message. Any later one asks for the last events. */
struct agent_settings {
    uint32_t features;
    uint32_t max_depth;
    /* A power of two. */
    uint64_t ring_bytes;
    /* Added to the JVM's CLOCK_MONOTONIC, gives the collector's. */
    int64_t clock_offset_ns;
    uint64_t alloc_interval_bytes;
    uint64_t monitor_interval_ns;
    /* Events are wanted only from these threads, unless a list is empty. This saves work, and may
     * let others through. The ranges end at the first `last` of 0. */
    struct {
        uint32_t first;
        uint32_t last;
    } tids[AGENT_TID_RANGE_LIMIT];
    /* For fnmatch, each with a NUL, and ended by an empty one. */
    char thread_patterns[AGENT_PATTERN_BYTES];
};

enum agent_progress {
    AGENT_PROGRESS_NONE,
    AGENT_PROGRESS_REFUSED,
    AGENT_PROGRESS_STARTED,
    /* All code that was there at the start has been published. */
    AGENT_PROGRESS_CODE_LISTED,
    AGENT_PROGRESS_FINISHED,
};

/* Why a session was refused, or gives less than was asked. These number the bits of `problems`. */
enum agent_problem {
    AGENT_PROBLEM_BUSY,
    AGENT_PROBLEM_NO_JVMTI,
    AGENT_PROBLEM_NO_MEMORY,
    AGENT_PROBLEM_UNKNOWN_VM,
    AGENT_PROBLEM_NO_SIGNAL,
    AGENT_PROBLEM_SLOW_METHOD_IDS,
    AGENT_PROBLEM_UNSAFE_CODE_MAP,
    AGENT_PROBLEM_NO_HEAP_SAMPLING,
    AGENT_PROBLEM_HEAP_SAMPLING_TAKEN,
    AGENT_PROBLEM_NO_COLLECTION,
    AGENT_PROBLEM_NO_MONITORS,
    AGENT_PROBLEM_STRANDED_METHOD_IDS,
    AGENT_PROBLEM_COUNT,
};

/* The agent's only message, sent on each change. The records that it speaks of come before it. */
struct agent_status {
    uint32_t progress;
    uint32_t problems;
    /* Asks a thread for its stack; 0 if none may be sent. */
    uint32_t signal;
    /* Once finished: how many threads were still blocked on a monitor. */
    uint32_t open_waits;
};

enum agent_loss { AGENT_LOSS_ALLOCATION, AGENT_LOSS_MONITOR, AGENT_LOSS_CODE, AGENT_LOSS_COUNT };

/* The shared memory: this header, and the ring at AGENT_RING_OFFSET.
 *
 * A record is a word of 8 bytes, `kind << 32 | size`, then `size` bytes that may wrap around, then
 * padding up to a multiple of 8. A writer stores the word last. The reader zeroes what it has read,
 * so a word of 0 means that nothing more is ready. */
struct agent_shared {
    uint64_t read_bytes;
    /* Records that found no room, and their weight in bytes or nanoseconds. */
    struct agent_lost {
        uint64_t count;
        uint64_t weight;
    } lost[AGENT_LOSS_COUNT];
};
enum { AGENT_RING_OFFSET = 4096 };

/* Text is modified UTF-8 and ends in NUL. Methods are jmethodIDs. */
enum agent_record_kind {
    /* agent_stack_record, agent_frame[] */
    AGENT_RECORD_STACK = 1,
    /* agent_method_record, class signature, name, signature, source file, agent_line[] */
    AGENT_RECORD_METHOD,
    /* Empty. From here on, methods will be published anew before they are used. */
    AGENT_RECORD_METHODS_FORGOTTEN,
    /* agent_code_record, then for each point that has debug information, in order, as varints: its
     * offset; how many outer frames it shares with the point before; how many frames follow; and
     * for each of those, outermost first, the method and the bytecode index plus 1. */
    AGENT_RECORD_COMPILED,
    /* agent_code_record, name */
    AGENT_RECORD_STUB,
    /* agent_code_record */
    AGENT_RECORD_UNLOADED,
    /* agent_thread_record, name */
    AGENT_RECORD_THREAD,
    /* agent_event_record, class signature, thread name, agent_frame[] */
    AGENT_RECORD_ALLOCATION,
    AGENT_RECORD_MONITOR,
    /* With AGENT_LIVE_ONLY: an id of 8 bytes, then as AGENT_RECORD_ALLOCATION */
    AGENT_RECORD_SURVIVOR,
    /* A survivor's id */
    AGENT_RECORD_DEATH,
    /* agent_census_record */
    AGENT_RECORD_CENSUS,
    AGENT_RECORD_KIND_COUNT,
};

/* The leaf comes first. There is one frame more than `max_depth` if the stack goes on. */
struct agent_frame {
    uint64_t method;
    /* Negative if there is none. */
    int64_t bytecode_index;
};

/* From -1 down to -10, a stack's `result` is AsyncGetCallTrace's own. These say why it was not
 * called. */
enum agent_stack_result {
    AGENT_STACK_WALKED = 0,
    AGENT_STACK_IN_VM = -11,
    AGENT_STACK_IN_STUB = -12,
    AGENT_STACK_PARTIAL_FRAME = -13,
    AGENT_STACK_IN_LIBC = -14,
    AGENT_STACK_OTHER_STACK = -15,
    AGENT_STACK_NO_BUFFER = -16,
};

struct agent_stack_record {
    uint64_t time_ns;
    uint64_t pc;
    uint64_t sp;
    /* HotSpot's JavaThread, or 0. */
    uint64_t thread_address;
    uint32_t tid;
    int32_t result;
};

struct agent_method_record {
    uint64_t method;
    uint64_t modifiers;
};

struct agent_line {
    uint32_t first_bytecode_index;
    uint32_t line;
};

struct agent_code_record {
    /* When the JVM told of it, which is a little after the fact. */
    uint64_t time_ns;
    uint64_t address;
    uint64_t size;
    uint64_t method;
};

struct agent_thread_record {
    uint64_t thread_address;
    /* 0 for a thread that began before the session: its stacks tell. */
    uint64_t tid;
};

struct agent_census_record {
    /* Every survivor stands for this many times its weight. */
    uint64_t thinning;
    /* Allocated since the last collection, and so not yet known to be alive. */
    uint64_t young_bytes;
    uint64_t is_last;
};

struct agent_event_record {
    uint64_t time_ns;
    /* The object's bytes, or the wait's nanoseconds. */
    uint64_t observed;
    /* The bytes or nanoseconds that the sample stands for. */
    uint64_t weight;
    uint64_t tid;
};
