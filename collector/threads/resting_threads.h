/* The threads that are off their CPUs. /proc tells their stack pointers, so their stacks can be
 * copied without BPF or perf events. */
#pragma once

#include "collector/threads/dump_source.h"

/* Reads the state and the stack of each thread that counts as running and has no whole stack yet,
 * and clears `is_running` if it rests. A thread that has ended gets a `tid` of 0. */
void resting_threads_read(struct dump_source *source, const file_mappings *mappings);
