/* Whether the targets can give the events that need something of them: a JVM, the agent, or a
 * function to probe. Every call is safe from any thread. */
#pragma once

#include "collector/kernel/sampling_plan.h"
#include "collector/process/image.h"

struct event_supply;

/* `plan` must outlive it. */
struct event_supply *event_supply_new(const struct sampling_plan *plan);
void event_supply_free(struct event_supply *supply);

/* `event` is an index into the plan's events. */
void event_supply_grant(struct event_supply *supply, size_t event);
/* The image will never give the event. */
void event_supply_deny(struct event_supply *supply, size_t event, const struct image *image,
                       const char *reason);
/* For an image that is no JVM now. Returns true to be called again soon: it may be about to be one.
 */
bool event_supply_note_native(struct event_supply *supply, const struct image *image);

/* Fails if an event has come from no target, and none is left that could give it. A host, a
 * cgroup or a command may get new processes until the recording `is_over`. */
int event_supply_check(struct event_supply *supply, bool is_over, struct error *error);
