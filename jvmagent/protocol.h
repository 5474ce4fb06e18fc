/* The contract between the agent in a JVM and the collector.
 *
 * A loaded agent holds two sealed memfds, which a collector opens through /proc/PID/fd: the kernel
 * allows that to root and the JVM's own user. The first is `agent_control`, and shows in the JVM's
 * mappings. To the second, each collector appends the memory of its session, which the agent fills
 * with records. The session lasts as long as the collector's lock, so it also ends when that is
 * killed.
 *
 * Any change here needs a new AGENT_VERSION: an agent never unloads, and agents of several versions
 * may share a JVM. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define AGENT_VERSION "4"
#define AGENT_NAME_PREFIX "asprof-agent."
#define AGENT_CONTROL_NAME AGENT_NAME_PREFIX AGENT_VERSION "."
#define AGENT_MEMORY_NAME "asprof-shared"

enum {
    AGENT_DEPTH_LIMIT = 1 << 15,
    AGENT_TID_RANGE_LIMIT = 32,
    AGENT_PATTERN_BYTES = 1024,
    /* A thread with less than this left of its own stack gets no signal, and the handler does
     * nothing on it. It is what HotSpot keeps free below Java code: its guard pages, and room for a
     * signal frame and a call into the JVM. */
    AGENT_STACK_RESERVE_BYTES = 96 * 1024,
    /* A wait for a monitor that lasts this long, and at least the interval, is always reported and
     * weighs its own length. */
    AGENT_LONG_WAIT_NS = 200 * 1000 * 1000,
    AGENT_LIVE_SLOTS = 1 << 16,
    AGENT_METHOD_ID_BITS = 48,
};

/* What a session can give, as bits. */
enum agent_feature {
    AGENT_STACKS = 1 << 0,
    AGENT_CODE_MAP = 1 << 1,
    AGENT_ALLOCATIONS = 1 << 2,
    AGENT_LIVE_ONLY = 1 << 3,
    AGENT_MONITORS = 1 << 4,
    /* Each method is published as its class is prepared, and not when a record mentions it. */
    AGENT_ALL_METHODS = 1 << 5,
};

struct agent_settings {
    uint32_t features;
    uint32_t max_depth;
    /* Of `agent_shared` in the second file. The ring's size is a power of two. */
    uint64_t memory_offset;
    uint64_t ring_bytes;
    /* Added to the JVM's CLOCK_MONOTONIC, gives the collector's. */
    int64_t clock_offset_ns;
    uint64_t alloc_interval_bytes;
    uint64_t monitor_interval_ns;
    /* The most that the agent may spend on the JVM's classes. */
    uint64_t memory_budget_bytes;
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
    AGENT_PROBLEM_NO_JVMTI,
    AGENT_PROBLEM_NO_MEMORY,
    AGENT_PROBLEM_UNKNOWN_VM,
    AGENT_PROBLEM_NO_SIGNAL,
    AGENT_PROBLEM_SLOW_METHOD_IDS,
    AGENT_PROBLEM_UNSAFE_CODE_MAP,
    AGENT_PROBLEM_NO_HEAP_SAMPLING,
    AGENT_PROBLEM_HEAP_SAMPLING_TAKEN,
    AGENT_PROBLEM_NO_MONITORS,
    AGENT_PROBLEM_STRANDED_METHOD_IDS,
    AGENT_PROBLEM_MEMORY_BUDGET,
    AGENT_PROBLEM_COUNT,
};

/* Tells a sampler where a thread's stack is, and what the thread is running. */
struct agent_thread_layout {
    /* The address of HotSpot's Thread is at this distance from the thread pointer. */
    int32_t slot_offset;
    /* In that Thread. Only a JavaThread has a state. */
    uint32_t state_offset;
    uint32_t stack_base_offset;
    uint32_t stack_size_offset;
};

/* How to ask a thread for its stack. */
struct agent_signal {
    /* 0 if none may be sent. */
    uint64_t number;
    uint64_t handler;
    struct agent_thread_layout thread;
};

/* The records and fields that `progress` speaks of are written before it. */
struct agent_status {
    _Atomic uint32_t progress;
    _Atomic uint32_t problems;
    uint32_t jdk_version;
    /* Once finished, with AGENT_CODE_MAP: how many threads were still blocked on a monitor. */
    uint32_t open_waits;
    struct agent_signal signal;
};

struct agent_control {
    int32_t memory_fd;
    /* A futex. Whoever has news for the agent's thread counts it up. */
    _Atomic uint32_t bell;
    /* These are numbers of sessions: the last that a collector took; the one that `settings` is
     * for, or 0; the one that `status` is of; and one whose last events are wanted. */
    _Atomic uint32_t last_session, asked, served, finishing;
    struct agent_settings settings;
    struct agent_status status;
};

/* The bytes of that file which are locked: by the agent, for as long as it can be reached; by a
 * collector while it asks, and from then on unless others may take its place; and, plus its number,
 * throughout a session. */
#define AGENT_LOCK_ALIVE 0
#define AGENT_LOCK_TURN 1
#define AGENT_LOCK_SESSIONS INT64_C(2)

enum agent_loss { AGENT_LOSS_ALLOCATION, AGENT_LOSS_MONITOR, AGENT_LOSS_CODE, AGENT_LOSS_COUNT };

/* With AGENT_LIVE_ONLY: when the live table was last brought up to date. */
struct agent_census {
    /* The start of the last garbage collection before that, or 0. */
    uint64_t collection_ns;
    /* Each object in the table stands for this many times its weight. */
    uint64_t thinning;
    uint64_t is_last;
};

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
    struct agent_census census;
    /* The collector raises the interval to this while samples of monitors come too fast. */
    uint64_t monitor_interval_ns;
    /* The live table: for each slot, the tag of the object that is watched there, or 0. */
    uint8_t live_tags[AGENT_LIVE_SLOTS];
};
enum { AGENT_RING_OFFSET = 4096 + AGENT_LIVE_SLOTS };

/* In a record, a method is its jmethodID, and in the bits above a number that changes when its
 * class is redefined. That version is 0 where the agent does not know it. */
static inline uint64_t agent_method_id(uint64_t method)
{
    return method & ((UINT64_C(1) << AGENT_METHOD_ID_BITS) - 1);
}

static inline uint64_t agent_hash(uint64_t value, unsigned bits)
{
    return value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* Those upper bits, from the address of HotSpot's Method. */
static inline uint64_t agent_method_version(uint64_t address)
{
    return (agent_hash(address, 64 - AGENT_METHOD_ID_BITS) ?: 1) << AGENT_METHOD_ID_BITS;
}

/* Text is modified UTF-8 and ends in NUL. */
enum agent_record_kind {
    /* agent_stack_record, agent_frame[] */
    AGENT_RECORD_STACK = 1,
    /* agent_method_record, class signature, name, signature, source file, agent_line[] */
    AGENT_RECORD_METHOD,
    /* Empty. From here on, methods will be published anew before they are used. */
    AGENT_RECORD_METHODS_FORGOTTEN,
    /* agent_code_record, agent_scope[] */
    AGENT_RECORD_COMPILED,
    /* agent_code_record, name */
    AGENT_RECORD_STUB,
    /* agent_code_record */
    AGENT_RECORD_UNLOADED,
    /* agent_event_record, class signature, thread name, agent_frame[] */
    AGENT_RECORD_ALLOCATION,
    AGENT_RECORD_MONITOR,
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
    AGENT_STACK_NO_BUFFER = -14,
};

struct agent_stack_record {
    uint64_t time_ns;
    uint64_t pc;
    uint64_t sp;
    uint32_t tid;
    int32_t result;
};

struct agent_method_record {
    uint64_t method;
    uint64_t modifiers;
    uint64_t time_ns;
};

/* As jvmtiLineNumberEntry. */
struct agent_line {
    uint64_t first_bytecode_index;
    uint32_t line;
    uint32_t padding;
};

struct agent_code_record {
    /* When the JVM told of it, which is a little after the fact. */
    uint64_t time_ns;
    uint64_t address;
    uint64_t size;
    uint64_t method;
};

/* A frame at a point of compiled code that has debug information. The points are in order. Each
 * lists its frames outermost first, without the outer ones that the point before has too. */
struct agent_scope {
    uint64_t method;
    uint32_t code_offset;
    uint16_t bytecode_index;
    uint16_t depth;
};

struct agent_event_record {
    uint64_t time_ns;
    /* The object's bytes, or the wait's nanoseconds. */
    uint64_t observed;
    /* The bytes or nanoseconds that the sample stands for. */
    uint64_t weight;
    uint32_t tid;
    /* How many other samples it also stands for, which were passed over to spare the ring. */
    uint32_t skipped;
    /* `tag * AGENT_LIVE_SLOTS + slot` of an object in the live table, or 0. */
    uint64_t live_ticket;
};

/* A JVM that `record` starts needs no attach. It has LAUNCH_LIBRARY preloaded, which stops it
 * before the application's first class, and maps the gate file that LAUNCH_VARIABLE names. The
 * collector sees that mapping, and writes its answer in the file. It holds a lock on the file for
 * as long as it gives answers. LAUNCH_AGENT lies in the same folder. */
#define LAUNCH_LIBRARY "libasprof-launch.so"
#define LAUNCH_AGENT "libasprof-agent.so"
#define LAUNCH_GATE_PREFIX "asprof-gate."
#define LAUNCH_VARIABLE "ASPROF_GATE"
/* If this is set too, the first process takes all of it out of its environment again. */
#define LAUNCH_ALONE_VARIABLE "ASPROF_GATE_ALONE"

enum {
    LAUNCH_GATE_NAME_BYTES = 32,
    /* The gate file is an array of this many words, each `ticket | answer`. */
    LAUNCH_GATE_WORDS = 512,
    LAUNCH_ANSWER_MASK = 3,
};

enum launch_answer {
    LAUNCH_NO_ANSWER,
    /* Load the agent, and wait for LAUNCH_GO_ON. */
    LAUNCH_LOAD,
    LAUNCH_GO_ON,
};

/* From where the JVM has mapped the gate, and its pid in its own namespace. Address 0 is for a JVM
 * that has not come yet. */
static inline uint64_t launch_gate_ticket(uint64_t address, uint32_t pid)
{
    return address ^ (uint64_t)pid << 40;
}
