/* The part of a plain perf sample that holds a thread's registers and stacks. */
#pragma once

#include "collector/kernel/observation.h"
#include "symbolizer/base/cursor.h"

#include <linux/perf_event.h>

/* Adds that part to what the event records. It comes last in each sample. */
void perf_snapshot_ask(struct perf_event_attr *attributes, uint32_t stack_bytes, bool sees_kernel);
/* `body` stands at that part. Returns an OBSERVED_SAMPLE without an event or a weight, or NULL if
 * the record is cut short. */
struct observation *perf_snapshot_parse(struct cursor *body, uint64_t time_ns, uint32_t pid,
                                        uint32_t tid);
