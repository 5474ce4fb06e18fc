/* What a recording is asked to do. */
#pragma once

#include "collector/kernel/sampling_plan.h"

enum java_mode { JAVA_AUTO, JAVA_AGENT, JAVA_OUTSIDE, JAVA_OFF };

/* Where the recording's bytes go. Called from one thread at a time. */
struct recording_sink {
    int (*write)(void *context, const void *bytes, size_t size, struct error *error);
    /* Ends a file and begins the next, whose period starts at `unix_ns`. */
    int (*rotate)(void *context, uint64_t unix_ns, struct error *error);
    void *context;
};

struct replay_capture;

/* Gets the capture of a JVM's walks when that JVM or the recording ends. */
struct capture_sink {
    void (*take)(void *context, const struct replay_capture *capture);
    void *context;
};

struct session_settings {
    struct sampling_plan plan;
    enum java_mode java;
    uint32_t max_depth;
    /* Java stacks from the agent alone. */
    bool no_walker;
    bool native_lines;
    bool alloc_live;
    /* 0 for one file. */
    uint64_t loop_ns;
    struct recording_sink sink;
    /* All zeros for none. */
    struct capture_sink capture;
};
