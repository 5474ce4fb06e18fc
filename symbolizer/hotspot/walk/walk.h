/* Steps through the frames of a JVM's generated code. hotspot.h has the contracts. */
#pragma once

#include "symbolizer/hotspot/walk/sites.h"
#include "symbolizer/hotspot/walk/threads.h"

bool walk_generated_code(struct sites *sites, struct threads *threads, struct hotspot_walk *walk,
                         size_t max_depth);
bool walk_skip_to_java(struct sites *sites, struct threads *threads, struct hotspot_walk *walk);
