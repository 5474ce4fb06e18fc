/* The two ways into one JVM while it is recorded: the walker, and the agent if it gets one. */
#pragma once

#include "collector/jvm/agent/agent_link.h"
#include "collector/pipeline/exact_inlining.h"
#include "collector/pipeline/java_view.h"
#include "collector/pipeline/sample_writer.h"
#include "symbolizer/base/thread_map.h"

/* Anyone may read the fields. */
struct java_process {
    struct session_shared *shared;
    struct image *image;
    bool is_named;

    /* The JVM as read from outside, and the same if it is also to be walked; else NULL. */
    struct java_view view;
    struct hotspot *hotspot;
    struct exact_inlining inlining;
    struct hotspot_object_layout objects;
    bool knows_objects;
    /* By the threads' ids in the JVM's own namespace. */
    struct thread_map java_ids;

    /* NULL unless the agent is wanted, or may be there already. */
    struct agent_link *agent;
    enum agent_state agent_state;
    bool agent_decided;
    bool agent_was_ready;
    /* By the index of an event: why this JVM cannot give it, or NULL. */
    const char *lacks[SAMPLER_MAX_EVENTS];
};

struct java_process *java_process_new(struct session_shared *shared, struct image *image);
void java_process_free(struct java_process *java);

/* Call before a batch's first sample, and when it is due. Returns true
 * if the walker has forgotten the methods that it gave so far. */
bool java_process_poll(struct java_process *java, uint64_t now_ns);
/* As agent_link_due_ns. */
uint64_t java_process_due_ns(const struct java_process *java);
/* Whether the JVM has all that it will get. */
bool java_process_is_settled(const struct java_process *java);

/* NULL unless the agent is at work, or has been. */
struct agent_link *java_process_agent(const struct java_process *java);
/* NULL while it is unknown. */
const struct hotspot_object_layout *java_process_objects(struct java_process *java);
/* The class of the object that began with `header`, or NULL. The name holds until the next call.
 * `java` may be NULL. */
const char *java_process_find_class(struct java_process *java, const uint64_t header[2],
                                    uint64_t *class_bits);
/* Replaces what `thread` says, if it is a Java thread. The name holds until the next call. */
void java_process_name_thread(struct java_process *java, const struct observed_sample *sample,
                              struct sampled_thread *thread);
/* Thread.getId() of a platform thread, or 0 if it ended before this was first asked. */
uint64_t java_process_find_java_id(struct java_process *java, uint32_t inner_tid);
/* Tells the user something of this JVM. */
void java_process_note(const struct java_process *java, const char *text);
