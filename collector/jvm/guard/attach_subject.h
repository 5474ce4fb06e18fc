/* The JVM that the guard and its checks are asked about. */
#pragma once

#include "collector/jvm/jvm_mappings.h"
#include "symbolizer/hotspot/hotspot.h"

struct attach_subject {
    pid_t pid;
    const struct jvm_mappings *mappings;
    /* NULL if the JVM cannot be read from outside. */
    struct hotspot *hotspot;
    /* What the agent will be asked for. */
    const struct agent_settings *settings;
    /* It waits at our launch gate. */
    bool is_at_gate;
};
