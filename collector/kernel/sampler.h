/* All that the kernel tells a recording, as one stream of observations in order of time: samples,
 * from BPF or plain perf events, and the life of the processes that they belong to. */
#pragma once

#include "collector/kernel/bpf_sampler.h"
#include "collector/kernel/kernel_names.h"
#include "collector/kernel/wall_poller.h"

struct sampler;

/* Reads `kernel_names` if samples may have kernel frames, and starts sampling. `plan` must outlive
 * the sampler, and its events must have been probed. */
int sampler_start(const struct sampling_plan *plan, struct kernel_names *kernel_names,
                  struct sampler **out, struct error *error);
/* Ends the sampling; the next drain is the last and holds nothing back. */
void sampler_stop(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

/* An epoll descriptor that is readable when a drain should not wait. Others may be added to it. */
int sampler_epoll_fd(const struct sampler *sampler);

/* Adds observations to `out`, and returns the time up to which they are complete. */
uint64_t sampler_drain(struct sampler *sampler, observation_list *out);
/* How many observations the last drain has kept for a later one. */
size_t sampler_held_count(const struct sampler *sampler);
/* Whether there has been news since the last call: something that should not wait in the rings,
 * as bpf/news.bpf.h defines it. Always true for a sampler that cannot tell. */
bool sampler_take_news(struct sampler *sampler);
/* Makes the epoll descriptor readable at the next such record, once. Returns false if one may have
 * come since the last drain. */
bool sampler_set_alarm(struct sampler *sampler, enum sampler_alarm alarm);
/* Follows CPUs that come online and processes that arrive from outside. Call it once a second. */
void sampler_maintain(struct sampler *sampler);

/* NULL with plain perf events. */
struct bpf_sampler *sampler_bpf(struct sampler *sampler);
/* NULL unless the wall event is recorded without BPF. */
struct wall_poller *sampler_poller(struct sampler *sampler);
/* NULL without the wall event. */
struct wall_clock *sampler_wall_clock(struct sampler *sampler);
/* Takes the next thing that the user should know of how the sampling went. Release with free(). */
char *sampler_take_note(struct sampler *sampler);
