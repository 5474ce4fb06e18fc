/* What an agent has published about each thread: its name, and its answers to signals. */
#pragma once

#include "jvmagent/protocol.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/snapshot.h"

struct agent_threads;

struct agent_threads *agent_threads_new(void);
void agent_threads_free(struct agent_threads *threads);

/* These take an AGENT_RECORD_THREAD and an AGENT_RECORD_STACK. */
void agent_threads_add_name(struct agent_threads *threads, struct cursor record);
void agent_threads_add_answer(struct agent_threads *threads, struct cursor record);
/* Drops the answers that nobody has taken for some seconds, and threads that are long gone. */
void agent_threads_expire(struct agent_threads *threads, uint64_t now_ns);

const char *agent_threads_name(const struct agent_threads *threads, uint32_t tid);

struct agent_stack {
    struct agent_stack *next;
    uint64_t arrival_ns;
    struct agent_stack_record record;
    size_t frame_count;
    struct agent_frame frames[];
};
/* The answer that `agent_link_take_stack` describes, for the caller to free; or NULL. */
struct agent_stack *agent_threads_take_answer(struct agent_threads *threads, uint32_t tid,
                                              const struct snapshot *snapshot);
