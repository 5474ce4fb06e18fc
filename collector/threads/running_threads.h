/* The threads whose registers /proc does not show, because they are on a CPU or wait for one. A
 * sampler gives their stacks. */
#pragma once

#include "collector/threads/dump_source.h"

/* Completes what resting_threads_read has left, as far as that is possible in a moment. */
void running_threads_read(struct dump_source *source, const file_mappings *mappings);
