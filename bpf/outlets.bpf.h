/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: the rings, and the counting of what finds no room in them. */
#pragma once

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps"), nmi_ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct sampler_loss_key);
    __type(value, struct sampler_loss);
} losses SEC(".maps"), nmi_losses SEC(".maps");

/* `outlet` is a constant, so a program refers to its own outlet's maps alone. */
#define RING_OF(outlet) ((outlet) == SAMPLER_OUTLET_NMI ? &nmi_ring : &ring)
#define LOSSES_OF(outlet) ((outlet) == SAMPLER_OUTLET_NMI ? &nmi_losses : &losses)

/* Grows with each loss, so that the collector knows when to look. */
__u64 loss_serial;
/* All losses so far. The maps miss some: they can be full, and the collector can take an entry away
 * just before a program adds to it. */
struct sampler_loss loss_totals[SAMPLER_MAX_EVENTS];

/* What a program knows of a sample before the snapshot. */
struct sample {
    struct sampler_header header;
    __u64 count, weight, observed, object_header[2];
    bool with_kernel_stack;
};

static __always_inline void add_loss(struct sampler_loss *loss, const struct sample *sample)
{
    __sync_fetch_and_add(&loss->weight, sample->weight);
    __sync_fetch_and_add(&loss->count, sample->count);
}

static __always_inline void count_loss(const struct sample *sample, enum sampler_outlet outlet)
{
    const struct sampler_header *header = &sample->header;
    struct sampler_loss_key key = {header->image.pid, header->tid, header->event};
    struct sampler_loss first = {};
    __builtin_memcpy(first.name, header->name, sizeof(first.name));
    bpf_map_update_elem(LOSSES_OF(outlet), &key, &first, BPF_NOEXIST);
    struct sampler_loss *loss = bpf_map_lookup_elem(LOSSES_OF(outlet), &key);
    if (loss)
        add_loss(loss, sample);
    add_loss(&loss_totals[EVENT_INDEX(header->event)], sample);
    __sync_fetch_and_add(&loss_serial, 1);
}

volatile struct sampler_bell bell;

static __always_inline bool is_filling_up(enum sampler_outlet outlet)
{
    return bpf_ringbuf_query(RING_OF(outlet), BPF_RB_AVAIL_DATA) > settings.ring_bytes[outlet] / 4;
}

/* The collector drains on a timer, so it is woken only when it has asked for that, or when the ring
 * is filling up. */
static __always_inline __u64 wakeup_flag(enum sampler_outlet outlet)
{
    if (bell.alarm & (bell.news | SAMPLER_ALARM_ON_ROUTINE)) {
        bell.alarm = SAMPLER_ALARM_OFF;
        return BPF_RB_FORCE_WAKEUP;
    }
    return is_filling_up(outlet) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}
