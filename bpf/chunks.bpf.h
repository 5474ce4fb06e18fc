/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: the frames that a mounted virtual thread has in the heap. A moment later
 * it may have thawed them, or have been unmounted. */
#pragma once

/* The low bits of an object's first word when the rest is the address that it has moved to. */
enum { MARK_FORWARDED = 3 };

struct heap_path {
    const struct sampler_jvm *jvm;
    struct user_memory memory;
    __u64 stale_mask;
    /* It met a reference that may lead to an old copy, with the frames of an earlier time. */
    bool is_stale;
};

static __always_inline __u64 newest_copy(struct heap_path *path, __u64 object)
{
    __u64 mark = object && path->jvm->leaves_old_copies ? user_word(object, path->memory) : 0;
    return (mark & MARK_FORWARDED) == MARK_FORWARDED ? mark - MARK_FORWARDED : object;
}

static __always_inline __u64 follow(struct heap_path *path, __u64 object, __u32 offset)
{
    __u64 word = object ? user_word(object + offset, path->memory) : 0;
    __u64 found = decode_reference(path->jvm, word);
    path->is_stale |= found && word & path->stale_mask;
    return newest_copy(path, found);
}

/* `capacity` is a constant. */
static __always_inline bool send_chunk(const struct sampler_header *header, __u64 index,
                                       __u64 address, __u64 size, __u64 capacity,
                                       struct user_memory memory, enum sampler_outlet outlet)
{
    struct sampler_chunk *chunk =
        bpf_ringbuf_reserve(RING_OF(outlet), sizeof(*chunk) + capacity, 0);
    if (!chunk)
        return false;
    chunk->header = *header;
    chunk->header.kind = SAMPLER_CHUNK;
    chunk->index = index;
    chunk->address = address;
    chunk->size = size;
    size = *(volatile __u64 *)&chunk->size;
    bool is_copied = size <= capacity && !read_user(chunk->bytes, size, address, memory);
    if (is_copied)
        bpf_ringbuf_submit(chunk, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_discard(chunk, BPF_RB_NO_WAKEUP);
    return is_copied;
}

/* A place in a continuation's list of chunks. */
struct chunk_walk {
    __u64 chunk, stale_mask;
    __u64 sent_count;
};

/* Sends the chunk unless it is empty, and moves on to its parent. Returns whether it could. */
static __always_inline int send_next_chunk(const struct sampler_header *header,
                                           const struct sampler_jvm *jvm, struct chunk_walk *walk,
                                           struct user_memory memory, enum sampler_outlet outlet)
{
    __u64 top = (__u32)user_word(walk->chunk + jvm->chunk_sp_offset, memory);
    __u64 bottom = (__u32)user_word(walk->chunk + jvm->chunk_bottom_offset, memory);
    if (top < bottom) {
        /* The top frame's return address and frame pointer lie in the two words before it. */
        __u64 address = walk->chunk + jvm->chunk_words_offset + (top - 2) * 8;
        __u64 size = (bottom - top + 2) * 8, index = walk->sent_count++;
        if (!(size <= 4 * 1024 ? send_chunk(header, index, address, size, 4 * 1024, memory, outlet)
              : size <= 24 * 1024
                  ? send_chunk(header, index, address, size, 24 * 1024, memory, outlet)
                  : send_chunk(header, index, address, size, SAMPLER_CHUNK_BYTES, memory, outlet)))
            return false;
    }
    struct heap_path path = {.jvm = jvm, .memory = memory, .stale_mask = walk->stale_mask};
    walk->chunk = follow(&path, walk->chunk, jvm->chunk_parent_offset);
    return !path.is_stale;
}

INNER_VERIFIED_ONCE int call_send_next_chunk(const struct sampler_header *header,
                                             const struct sampler_jvm *jvm, struct chunk_walk *walk)
{
    return header && jvm && walk &&
           send_next_chunk(header, jvm, walk, CURRENT_MEMORY(current_task()), SAMPLER_OUTLET_MAIN);
}

/* Returns SAMPLER_HAS_CHUNKS if the current task runs a continuation and all its chunks were sent.
 */
static __always_inline __u16 send_chunks(const struct sampler_header *header,
                                         struct user_memory memory, enum sampler_outlet outlet)
{
    const struct sampler_jvm *jvm = FIND_BY_IMAGE(&jvms, header);
    if (!jvm || !jvm->continuation_offset)
        return 0;
    struct heap_path path = {.jvm = jvm, .memory = memory};
    if (jvm->stale_mask_address)
        path.stale_mask = user_word(jvm->stale_mask_address, memory);
    __u64 thread = find_java_thread(jvm, memory);
    __u64 handle = thread ? user_word(thread + jvm->thread_object_offset, memory) : 0;
    __u64 reference = handle ? user_word(handle, memory) : 0;
    path.is_stale = reference & path.stale_mask;
    __u64 continuation =
        follow(&path, newest_copy(&path, uncolor(jvm, reference)), jvm->continuation_offset);
    if (!continuation)
        return 0;
    struct chunk_walk walk = {follow(&path, continuation, jvm->tail_offset), path.stale_mask, 0};
    if (path.is_stale)
        return 0;
    for (int i = 0; i < SAMPLER_MOST_CHUNKS && walk.chunk; i++) {
        if (!(memory.by_calls ? call_send_next_chunk(header, jvm, &walk)
                              : send_next_chunk(header, jvm, &walk, memory, outlet)))
            return 0;
    }
    return walk.chunk ? 0 : SAMPLER_HAS_CHUNKS;
}
