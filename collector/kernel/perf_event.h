/* perf_event_open, and the kernel's settings for it. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/units.h"

#include <linux/perf_event.h>
#include <sys/types.h>

/* Stamped by the monotonic clock, as BPF's samples are. */
struct perf_event_attr perf_event_attributes(uint32_t type, uint64_t config);

/* A descriptor, or a negative errno. */
int perf_event_open(struct perf_event_attr *attributes, pid_t pid, int cpu, unsigned long flags);
/* Whether that would succeed: 0, or its negative errno. */
int perf_event_try(struct perf_event_attr *attributes, pid_t pid, int cpu);
/* Puts a failure of either into words, and returns `code`. */
int perf_event_explain(int code, const char *event_name, struct error *error);

/* Whether the kernel's lockdown mode is `confidentiality`, which hides its memory even from root.
 */
bool perf_event_is_locked_down(void);
#define PERF_EVENT_LOCKDOWN "the kernel's lockdown mode is confidentiality"

bool perf_event_uprobe_type(uint32_t *type);
bool perf_event_kprobe_type(uint32_t *type);
/* A number from /proc/sys/kernel, or `fallback`. */
long perf_event_setting(const char *name, long fallback);

/* Replaces `cpus` with those that are online. */
void perf_event_online_cpus(id_ranges *cpus);
/* One more than the highest number that a CPU can ever have. */
int perf_event_possible_cpus(void);
