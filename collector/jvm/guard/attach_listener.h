/* The state of a JVM's attach listener, seen without touching it. */
#pragma once

#include "collector/jvm/guard/attach_subject.h"

enum attach_listener {
    LISTENER_NONE,
    LISTENER_RUNNING,
    /* It runs, but nobody can reach it: something has cleaned /tmp. */
    LISTENER_WITHOUT_FILE,
};

int attach_listener_find(pid_t pid, pid_t inner_pid, enum attach_listener *listener,
                         struct error *error);
/* Whether SIGQUIT is known to make this JVM replace a listener that has lost its file. */
bool attach_listener_restarts(const struct attach_subject *subject);
