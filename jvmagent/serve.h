/* The agent's own thread during a session: it starts the parts, does their work, and stops them. */
#pragma once

#include <jni.h>

/* Serves the collector that the channel has accepted, until its session ends. */
void serve_collector(JavaVM *vm);
