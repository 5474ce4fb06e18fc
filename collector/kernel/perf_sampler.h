/* Samples one event through plain perf events, where BPF is missing, denied or unsafe. */
#pragma once

#include "collector/kernel/observation.h"
#include "collector/kernel/perf_rings.h"
#include "collector/kernel/sampling_plan.h"

struct perf_sampler;

/* Whether the event can be had without BPF. */
bool perf_sampler_supports(const struct event *event);
/* Whether this user may sample a thread while it is in the kernel. */
bool perf_sampler_sees_kernel(void);

/* `where` gives the scope and the epoll descriptor. */
int perf_sampler_open(const struct sampling_plan *plan, uint32_t event,
                      const struct perf_rings_request *where, struct perf_sampler **out,
                      struct error *error);
void perf_sampler_free(struct perf_sampler *sampler);

struct perf_rings *perf_sampler_rings(struct perf_sampler *sampler);
/* With `last`, also adds the losses that the kernel had no room left to report. */
void perf_sampler_drain(struct perf_sampler *sampler, bool last, observation_list *out);
/* How often the kernel has paused the event because it fired too fast. */
uint64_t perf_sampler_throttles(const struct perf_sampler *sampler);
/* Each thread's event starts a whole interval anew, so a thread that runs for less gives no sample.
 * After the last drain: the share of the event that went unsampled, or 0 if that cannot be told. */
double perf_sampler_unsampled_share(const struct perf_sampler *sampler);
