/* Turns the bytes of an agent's ring into stacks, names and events. It needs no process, and no
 * bytes can crash it, hang it or make it grow without bound. */
#pragma once

#include "collector/jvm/agent/agent_answers.h"
#include "collector/jvm/agent/agent_link.h"
#include "collector/jvm/agent/agent_ring.h"
#include "collector/jvm/agent/code_map.h"
#include "collector/jvm/agent/live_objects.h"
#include "collector/jvm/agent/monitor_pace.h"

struct agent_reader {
    struct agent_ring *ring;
    uint32_t max_depth;
    struct agent_methods *methods;
    struct code_map *code;
    struct monitor_pace pace;

    /* The rest is private. */
    struct agent_answers answers;
    struct live_objects live;
    uint64_t start_ns;
    uint64_t now_ns;
    struct buffer record;
    /* Each waiting event as its kind, its size and its record. */
    struct buffer events;
    size_t events_taken_bytes;
    unsigned losses_reported;
    struct buffer event_texts;
    struct walked_stack event_stack;
};

struct agent_reader *agent_reader_new(struct agent_ring *ring, uint32_t max_depth);
void agent_reader_free(struct agent_reader *reader);

/* Reads for some milliseconds at most. Returns 1 if it has read all that is ready, 0 if not, or
 * -EBADMSG if the ring is damaged. */
int agent_reader_drain(struct agent_reader *reader);

/* Turns the objects that are alive now into events. */
struct live_verdict agent_reader_release_live(struct agent_reader *reader);

/* As in agent_link.h. */
enum agent_answer agent_reader_take_stack(struct agent_reader *reader,
                                          const struct snapshot *snapshot, uint32_t inner_tid,
                                          struct walked_stack *stack);
bool agent_reader_next_event(struct agent_reader *reader, struct agent_event *event);
