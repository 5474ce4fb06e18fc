/* What a recording is asked to do. */
#pragma once

#include "collector/kernel/sampling_plan.h"

enum { DEFAULT_MAX_DEPTH = 2048 };

enum java_mode { JAVA_AUTO, JAVA_AGENT, JAVA_OUTSIDE, JAVA_OFF };

/* Where the recording's bytes go. Called from one thread at a time. */
struct recording_sink {
    int (*write)(void *context, const void *bytes, size_t size, struct error *error);
    /* What was written since the last call reads alone, and ends the recording's first
     * `sample_count` samples at `unix_ns`. It comes before each rotation, and last. May be NULL. */
    void (*end_segment)(void *context, uint64_t sample_count, uint64_t unix_ns);
    /* Ends a file and begins the next, whose period starts at `unix_ns`. */
    int (*rotate)(void *context, uint64_t unix_ns, struct error *error);
    void *context;
};

struct launch_gate;
struct replay_capture;
struct thread_log;

/* Gets the capture of a JVM's walks when that JVM or the recording ends. */
struct capture_sink {
    void (*take)(void *context, const struct replay_capture *capture);
    void *context;
};

struct session_settings {
    struct sampling_plan plan;
    enum java_mode java;
    /* Where a command's JVMs wait, or NULL. */
    struct launch_gate *gate;
    /* --thread-log, or NULL. */
    struct thread_log *thread_log;
    uint32_t max_depth;
    /* Java stacks from the agent alone. */
    bool no_walker;
    bool native_lines;
    /* --memory, or 0. */
    uint64_t most_memory_bytes;
    /* 0 for one file. */
    uint64_t loop_ns;
    /* A segment ends after this long, if not 0. */
    uint64_t segment_ns;
    struct recording_sink sink;
    /* All zeros for none. */
    struct capture_sink capture;
};
