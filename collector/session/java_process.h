/* One JVM while it is recorded: its walker, its agent, and what the BPF sampler is told of it. */
#pragma once

#include "collector/jvm/agent_link.h"
#include "collector/session/image_log.h"

struct java_process;

/* Whether JVMs must be found even if they are never sampled, to get the agent into them. */
bool java_process_wants_agent(const struct session_settings *settings);

struct java_process *java_process_new(struct session_shared *shared, struct image *image,
                                      struct image_log *log);
void java_process_free(struct java_process *java);

/* Call before a batch's first sample, and every 20 ms while java_process_is_restless. Returns true
 * if the walker has forgotten the methods that it gave so far. */
bool java_process_poll(struct java_process *java, uint64_t now_ns);
bool java_process_is_restless(const struct java_process *java);
/* Tells the sampler what is known by now. */
void java_process_describe(struct java_process *java, const struct sampler_image *key);

/* Both may be NULL. */
struct hotspot *java_process_hotspot(struct java_process *java);
struct agent_link *java_process_agent(struct java_process *java);

/* The class of the object that began with `header`, or NULL. The name holds until the next call. */
const char *java_process_find_class(struct java_process *java, const uint64_t header[2],
                                    uint64_t *class_bits);
/* Replaces what `thread` says, if it is a Java thread. The name holds until the next call. */
void java_process_name_thread(struct java_process *java, const struct observed_sample *sample,
                              struct sampled_thread *thread);
/* Without the walker, cuts a walk at the first generated code: the frame pointers that led past it
 * may have skipped frames. */
void java_process_end_walk(struct java_process *java, struct walked_stack *walk);
/* Improves `walk` with what the agent has for the sample, and counts where its frames came from. */
void java_process_merge(struct java_process *java, const struct observed_sample *sample,
                        const struct sampled_thread *thread, struct walked_stack *walk);
