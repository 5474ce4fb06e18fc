/* Gets the agent into one JVM, by the route that the guard allows. No call waits for
 * the JVM. */
#pragma once

#include "collector/jvm/agent/agent_link.h"
#include "collector/jvm/attach/launch_gate.h"
#include "collector/jvm/guard/attach_guard.h"

struct agent_entry;

/* `settings` must outlive the entry. */
struct agent_entry *agent_entry_new(const struct agent_request *request,
                                    const struct agent_settings *settings);
void agent_entry_free(struct agent_entry *entry);
/* After ENTRY_DECLINED or ENTRY_LOADED: the next poll begins again, with the guard. */
void agent_entry_restart(struct agent_entry *entry);

enum agent_entry_state {
    /* `reason` says what it waits for. */
    ENTRY_PENDING,
    /* `reason` is a warning, which the user must get before the next call. */
    ENTRY_WARNS,
    /* The rest end the polling. There is no agent, and none was to be loaded. */
    ENTRY_NOT_WANTED,
    /* `reason` says why. */
    ENTRY_DECLINED,
    ENTRY_LOADED,
};
/* `hotspot` may be NULL. */
enum agent_entry_state agent_entry_poll(struct agent_entry *entry, struct hotspot *hotspot,
                                        struct error *reason);

/* What the guard has allowed, once the agent is loaded. */
const struct attach_plan *agent_entry_plan(const struct agent_entry *entry);
/* Lets a JVM that waits at the gate go on. */
void agent_entry_release(struct agent_entry *entry);

/* Finds out, without touching the JVM, whether an entry would succeed. It may take two seconds.
 * Returns 0 or a negative errno, and either way tells the outcome in `text`. */
int agent_entry_rehearse(pid_t pid, const struct agent_settings *settings, struct hotspot *hotspot,
                         struct error *text);
