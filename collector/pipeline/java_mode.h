/* What `--java` means for a recording's JVMs. */
#pragma once

#include "collector/jvm/agent/agent_link.h"
#include "collector/pipeline/settings.h"

/* Whether the agent is loaded into a JVM that the walker can read. */
bool java_mode_loads_agent(const struct session_settings *settings);
/* Whether JVMs must be found even if they are never sampled. */
bool java_mode_seeks_jvms(const struct session_settings *settings);
/* Whether a JVM's DebugNonSafepoints may be turned on from outside. */
bool java_mode_sets_inlining(const struct session_settings *settings);

/* Whether a JVM that the agent would slow for good may get it, as far as can be told beforehand. */
bool java_mode_may_slow_jvms(const struct session_settings *settings);

/* Fails if an event that needs the agent is asked of a host or a cgroup where it would get no
 * agent. */
int java_mode_check(const struct session_settings *settings, struct error *error);

/* Sets `settings->gate` if the JVMs of a command that runs `program` are to wait at one. */
void java_mode_open_gate(const char *program, struct session_settings *settings);

/* What is known of one JVM. */
struct java_traits {
    /* The sampler is BPF's. */
    bool can_signal;
    bool is_walked;
    bool has_unknown_layout;
    /* Its memory is. */
    bool is_readable;
    /* As in `struct java_process`. */
    const char *const *lacks;
};

/* False if the JVM is to get no agent link. */
bool java_mode_request_agent(const struct session_settings *settings,
                             const struct java_traits *traits, struct agent_request *request);
