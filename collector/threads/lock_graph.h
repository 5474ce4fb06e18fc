/* Who waits for whom in a thread dump. */
#pragma once

#include "collector/threads/dump_source.h"

/* Fills in the dump's `locks` and `deadlocks`. */
void lock_graph_build(struct dump_source *source);
