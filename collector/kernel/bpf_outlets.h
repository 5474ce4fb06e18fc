/* Reads what the BPF sampler sends: the ring and the losses of each `enum sampler_outlet`. */
#pragma once

#include "collector/kernel/observation.h"
#include "symbolizer/base/error.h"

struct bpf_outlets;
struct sampler_bpf;

int bpf_outlets_open(const struct sampler_bpf *skeleton, struct bpf_outlets **out,
                     struct error *error);
void bpf_outlets_free(struct bpf_outlets *outlets);

/* Appends the records and losses, in no order and with the kernel's times. Returns UINT64_MAX if
 * there is no more to wait for, or else the time on our clock up to which all rings are read. */
uint64_t bpf_outlets_drain(struct bpf_outlets *outlets, observation_list *out);
/* As sampler_take_news() and sampler_set_alarm(). */
bool bpf_outlets_take_news(struct bpf_outlets *outlets);
bool bpf_outlets_set_alarm(struct bpf_outlets *outlets, enum sampler_alarm alarm);
/* Whether the last drain gave up on a ring that an unfinished record blocks. */
bool bpf_outlets_are_blocked(const struct bpf_outlets *outlets);
