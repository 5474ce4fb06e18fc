/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: the rest of a stack that is too large for a snapshot. A walk cannot step
 * over bytes that it lacks, and a moment later they may be others. So all go with the sample, in
 * pieces, from the top of the stack down to the snapshot's own copy. */
#pragma once

enum {
    /* Pages may be larger: a part of this size is still present or absent as a whole. */
    PAGE_BYTES = CPU_SMALLEST_PAGE_BYTES,
    /* Pieces take no more than a twentieth of a CPU's time, though in bursts. */
    PIECE_TIME_FACTOR = 20,
    PIECE_BURST_NS = 200 * 1000 * 1000,
};

/* For each CPU: the time until which it has used up that share. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} piece_debts SEC(".maps");

/* The addresses that the pieces must cover. Both are 0 if none are to be sent. */
struct stack_rest {
    __u64 start, end;
};

/* Ordinary samples come first. */
static __always_inline bool has_room_for(struct stack_rest rest, enum sampler_outlet outlet)
{
    return bpf_ringbuf_query(RING_OF(outlet), BPF_RB_AVAIL_DATA) + (rest.end - rest.start) <=
           settings.ring_bytes[outlet] / 8 * 5;
}

static __always_inline void label_piece(struct sampler_chunk *piece,
                                        const struct sampler_header *header, __u64 number,
                                        __u64 address)
{
    piece->header = *header;
    piece->header.kind = SAMPLER_CHUNK;
    piece->index = SAMPLER_FIRST_PIECE + number;
    piece->address = address;
    piece->size = SAMPLER_PIECE_BYTES;
}

static __always_inline void send_pieces(const struct sampler_header *header, struct stack_rest rest,
                                        enum sampler_outlet outlet)
{
    __u32 zero = 0;
    __u64 *debt_ns = rest.end ? bpf_map_lookup_elem(&piece_debts, &zero) : NULL;
    if (!debt_ns || *debt_ns > header->time_ns || !has_room_for(rest, outlet))
        return;
    for (__u64 i = 0; i < SAMPLER_MOST_PIECES && rest.end > rest.start; i++) {
        struct sampler_chunk *piece =
            bpf_ringbuf_reserve(RING_OF(outlet), sizeof(*piece) + SAMPLER_PIECE_BYTES, 0);
        if (!piece)
            break;
        rest.end -= SAMPLER_PIECE_BYTES;
        label_piece(piece, header, i, rest.end);
        /* A large frame is mostly untouched, and one absent page fails a whole read. */
        for (__u64 done = 0; done < SAMPLER_PIECE_BYTES; done += PAGE_BYTES)
            bpf_probe_read_user(piece->bytes + done, PAGE_BYTES, (void *)(rest.end + done));
        bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    }
    __u64 cost_ns = (bpf_ktime_get_ns() - header->time_ns) * PIECE_TIME_FACTOR;
    __u64 earliest_ns = header->time_ns - PIECE_BURST_NS;
    /* More than that is time that a hypervisor took. */
    *debt_ns = (*debt_ns > earliest_ns ? *debt_ns : earliest_ns) +
               (cost_ns < PIECE_BURST_NS ? cost_ns : PIECE_BURST_NS);
}

/* The same for a task that is off its CPU, in the collector's own time. Each is built in `piece`.
 * Returns false if the ring has no room yet. */
static __always_inline bool send_waiting_pieces(const struct sampler_header *header,
                                                struct stack_rest rest, struct sampler_chunk *piece,
                                                struct task_struct *task)
{
    if (rest.end && !has_room_for(rest, SAMPLER_OUTLET_MAIN))
        return false;
    mirror_read_ahead(rest.start, rest.end - rest.start);
    for (__u64 i = 0; i < SAMPLER_MOST_PIECES && rest.end > rest.start; i++) {
        rest.end -= SAMPLER_PIECE_BYTES;
        label_piece(piece, header, i, rest.end);
        if (read_user(piece->bytes, SAMPLER_PIECE_BYTES, rest.end, OTHER_MEMORY(task)) ||
            (mirror_is_last_round() &&
             bpf_ringbuf_output(&ring, piece, sizeof(*piece) + SAMPLER_PIECE_BYTES,
                                BPF_RB_NO_WAKEUP)))
            break;
    }
    return true;
}
