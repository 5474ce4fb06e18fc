/* An agent's answers to signals, until the samples that they belong to come for them. */
#pragma once

#include "jvmagent/protocol.h"
#include "symbolizer/arch/snapshot.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/hash_map.h"

struct agent_stack {
    struct agent_stack *next;
    uint64_t arrival_ns;
    struct agent_stack_record record;
    size_t frame_count;
    struct agent_frame frames[];
};

/* Oldest first. */
struct agent_stack_list {
    struct agent_stack *first;
    struct agent_stack *last;
};

struct agent_answers {
    struct hash_map by_tid;
    uint64_t expired_ns;
    size_t bytes;
};
#define AGENT_ANSWERS_EMPTY \
    ((struct agent_answers){.by_tid = HASH_MAP_OF(uint32_t, struct agent_stack_list)})
void agent_answers_free(struct agent_answers *answers);

/* Takes an AGENT_RECORD_STACK. */
void agent_answers_add(struct agent_answers *answers, struct cursor record, uint64_t now_ns);
/* Drops those that nobody has taken for some seconds. */
void agent_answers_expire(struct agent_answers *answers, uint64_t now_ns);
/* The answer that `agent_link_take_stack` describes, for the caller to free; or NULL. */
struct agent_stack *agent_answers_take(struct agent_answers *answers, uint32_t tid,
                                       const struct snapshot *snapshot);
