/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: copying a thread's tags, which it may change a moment later. */
#pragma once

#include "bpf/tags.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct sampler_image);
    __type(value, struct sampler_tag_source);
} tag_sources SEC(".maps");

enum { TAGS_RECORD_BYTES = sizeof(struct sampler_chunk) + sizeof(struct sampler_tags) };

/* As `wall_scratch`. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, TAGS_RECORD_BYTES);
} tags_scratch SEC(".maps");

/* All ones unless `value` is 0. */
static __always_inline __u64 ones_if(__u64 value)
{
    __s64 sign = value | -value;
    barrier_var(sign);
    return sign >> 63;
}

/* The object that the field at `address` refers to, or an old copy of it. It has no branch, as the
 * verifier takes every branch in every round of a loop, and that is much of the time to load.
 *
 * An outdated reference of ZGC is followed too. It leads to tags that the thread has not changed
 * since, or else to garbage, which the classes and Tag.check show. */
static __always_inline __u64 any_copy(const struct java_tag_layout *layout, __u64 address,
                                      struct user_memory memory)
{
    __u64 word = user_word(address, memory) & layout->reference_mask;
    __u64 epoch = (word >> 12 & 0xf) << 13 | layout->is_uncolored;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): in BPF that gives zero. */
    return (word / (epoch & -epoch) << layout->reference_shift) +
           (layout->heap_base & ones_if(word));
}

/* The same for Shenandoah's newest copy. */
static __always_inline __u64 tag_field(const struct java_tag_layout *layout, __u64 address,
                                       struct user_memory memory)
{
    __u64 object = any_copy(layout, address, memory);
    __u64 mark = user_word(object, memory);
    __u64 has_stayed = ones_if((mark & layout->forwarded_mask) ^ MARK_FORWARDED);
    return (object & has_stayed) | ((mark - MARK_FORWARDED) & ~has_stayed);
}

static __always_inline __u64 class_bits_at(const struct sampler_jvm *jvm, __u64 object,
                                           struct user_memory memory)
{
    return user_word(object + jvm->class_offset, memory) >> jvm->class_shift & jvm->class_mask;
}

static __always_inline __u64 find_tagged_thread(struct sampler_tags *tags,
                                                const struct sampler_jvm *jvm,
                                                const struct java_tag_layout *layout,
                                                struct user_memory memory)
{
    __u64 thread = find_java_thread(jvm, memory);
    /* The JVM's other threads are in the same slot, and are no JavaThreads. */
    __u64 reference = thread ? user_word(thread + layout->thread_offset, memory) : 0;
    if (jvm->thread_object_is_handle)
        reference = user_word(reference, memory);
    tags->stale_reference = reference & user_word(jvm->stale_mask_address, memory) ? reference : 0;
    struct heap_path path = {.jvm = jvm, .memory = memory};
    tags->thread_object = newest_copy(&path, uncolor(jvm, reference));
    return tags->thread_object;
}

/* Looks at one slot of the thread's ThreadLocalMap. Returns whether the search ends there: at the
 * holder of its tags, or at an empty slot. `*doubts` gets a bit if the slot holds no entry. */
static __always_inline int probe_slot(struct sampler_tags *tags, const struct sampler_jvm *jvm,
                                      const struct java_tag_layout *layout, __u64 slot,
                                      __u64 *doubts, struct user_memory memory)
{
    __u64 entry = any_copy(layout, slot, memory);
    if (!entry)
        return true;
    *doubts |= class_bits_at(jvm, entry, memory) ^ layout->class_bits[TAG_CLASS_ENTRY];
    __u64 holder = tag_field(layout, entry + layout->holder_offset, memory);
    if (class_bits_at(jvm, holder, memory) != layout->class_bits[TAG_CLASS_HOLDER])
        return false;
    tags->has_holder = 1;
    tags->next_tag = tag_field(layout, holder + layout->top_offset, memory);
    return true;
}

INNER_VERIFIED_ONCE int call_probe_slot(struct sampler_tags *tags, const struct sampler_jvm *jvm,
                                        const struct java_tag_layout *layout, __u64 slot,
                                        __u64 *doubts)
{
    return tags && jvm && layout && doubts &&
           probe_slot(tags, jvm, layout, slot, doubts, CURRENT_MEMORY(current_task()));
}

/* Sets `next_tag` to the innermost, or to 0 if the thread has never had one. False if that cannot
 * be told. */
static __always_inline bool find_first_tag(struct sampler_tags *tags, const struct sampler_jvm *jvm,
                                           const struct java_tag_layout *layout,
                                           struct user_memory memory)
{
    __u64 thread = find_tagged_thread(tags, jvm, layout, memory);
    tags->next_tag = 0;
    tags->java_id = user_word(thread + layout->java_id_offset, memory);
    __u64 map = tag_field(layout, thread + layout->map_offset, memory);
    if (!map)
        return true;
    __u64 table = tag_field(layout, map + layout->table_offset, memory);
    if (class_bits_at(jvm, map, memory) != layout->class_bits[TAG_CLASS_MAP] ||
        class_bits_at(jvm, table, memory) != layout->class_bits[TAG_CLASS_TABLE])
        return false;
    __u32 last_slot = user_word(table + layout->length_offset, memory) - 1;
    __u64 doubts = 0;
    for (__u32 i = 0; i < JAVA_TAGS_MOST_PROBES; i++) {
        __u64 slot = (__u64)((layout->hash + i) & last_slot) * layout->reference_bytes;
        if (TAKE_STEP(probe_slot, memory, tags, jvm, layout,
                      table + layout->references_offset + slot, &doubts))
            return tags->has_holder ? tags->next_tag : !doubts;
    }
    return false;
}

/* Adds the String in a field of `next_tag`. */
static __always_inline enum sampler_tags_state
copy_tag_text(struct sampler_tags *tags, __u32 offset, const struct sampler_jvm *jvm,
              const struct java_tag_layout *layout, struct user_memory memory)
{
    if (tags->java_bytes >= SAMPLER_JAVA_TAG_BYTES)
        return SAMPLER_TAGS_CUT;
    /* Older verifiers lose a bound that is checked after a spill, but never that of a mask. */
    __u64 used = *(volatile __u32 *)&tags->java_bytes & (SAMPLER_JAVA_TAG_BYTES - 1);
    struct java_tag_text *text = (void *)(tags->java + used);
    text->check = user_word(tags->next_tag + layout->check_offset, memory);
    __u64 string = any_copy(layout, tags->next_tag + offset, memory);
    text->is_wide = layout->is_always_wide | (__u8)user_word(string + layout->coder_offset, memory);
    __u64 array = any_copy(layout, string + jvm->string_value_offset, memory);
    read_user(&text->bytes, sizeof(text->bytes), array + layout->length_offset, memory);
    text->bytes <<= layout->is_always_wide;
    __u64 bytes = *(volatile __u32 *)&text->bytes & (2 * JAVA_TAG_TEXT_BYTES - 1);
    if (text->bytes > JAVA_TAG_TEXT_BYTES ||
        read_user(text + 1, bytes, array + layout->characters_offset, memory))
        return SAMPLER_TAGS_UNREADABLE;
    tags->java_bytes += sizeof(*text) + ((text->bytes + 3) & -4);
    return SAMPLER_TAGS_WHOLE;
}

/* Adds `next_tag`, and moves on to the one below it. The last of the chain is no tag. */
static __always_inline int copy_next_tag(struct sampler_tags *tags, const struct sampler_jvm *jvm,
                                         const struct java_tag_layout *layout, __u32 count,
                                         struct user_memory memory)
{
    if (class_bits_at(jvm, tags->next_tag, memory) != layout->class_bits[TAG_CLASS_TAG])
        return SAMPLER_TAGS_UNREADABLE;
    __u64 below = tag_field(layout, tags->next_tag + layout->below_offset, memory);
    enum sampler_tags_state state = SAMPLER_TAGS_WHOLE;
    if (below) {
        if (count == JAVA_TAGS_MOST)
            return SAMPLER_TAGS_CUT;
        state = copy_tag_text(tags, layout->key_offset, jvm, layout, memory);
        if (state == SAMPLER_TAGS_WHOLE)
            state = copy_tag_text(tags, layout->value_offset, jvm, layout, memory);
    }
    *(volatile __u64 *)&tags->next_tag = below;
    return state;
}

INNER_VERIFIED_ONCE int call_copy_next_tag(struct sampler_tags *tags, const struct sampler_jvm *jvm,
                                           const struct java_tag_layout *layout, __u32 count)
{
    return tags && jvm && layout
               ? copy_next_tag(tags, jvm, layout, count, CURRENT_MEMORY(current_task()))
               : SAMPLER_TAGS_UNREADABLE;
}

static __always_inline enum sampler_tags_state copy_java_tags(struct sampler_tags *tags,
                                                              const struct sampler_jvm *jvm,
                                                              const struct java_tag_layout *layout,
                                                              struct user_memory memory)
{
    if (!find_first_tag(tags, jvm, layout, memory))
        return SAMPLER_TAGS_UNREADABLE;
    for (__u32 count = 0; count <= JAVA_TAGS_MOST && tags->next_tag; count++) {
        enum sampler_tags_state state = TAKE_STEP(copy_next_tag, memory, tags, jvm, layout, count);
        if (state != SAMPLER_TAGS_WHOLE)
            return state;
    }
    return SAMPLER_TAGS_WHOLE;
}

/* 0 if the thread has not used the library's variables yet. glibc's table of their blocks has two
 * words for each, and its length before the first. */
static __always_inline __u64 find_thread_variable(const struct sampler_thread_variable *variable,
                                                  struct user_memory memory)
{
    __u64 block = THREAD_POINTER(memory.task);
    if (variable->module) {
        __u64 table = user_word(block + CPU_THREAD_BLOCKS_OFFSET, memory);
        block = variable->module <= user_word(table - 16, memory)
                    ? user_word(table + 16 * variable->module, memory)
                    : 0;
    }
    return block && block != -1ULL ? block + variable->offset : 0;
}

static __always_inline enum sampler_tags_state
copy_context(struct sampler_context *context, const struct sampler_thread_variable *variable,
             struct user_memory memory)
{
    __u64 record = user_word(find_thread_variable(variable, memory), memory);
    if (!record)
        return SAMPLER_TAGS_WHOLE;
    if (read_user(context, __builtin_offsetof(struct sampler_context, attributes), record, memory))
        return SAMPLER_TAGS_UNREADABLE;
    if (context->valid != 1)
        return SAMPLER_TAGS_WHOLE;
    record += __builtin_offsetof(struct sampler_context, attributes);
    __u64 bytes = *(volatile __u16 *)&context->attribute_bytes;
    if (bytes <= sizeof(context->attributes))
        return read_user(context->attributes, bytes, record, memory) ? SAMPLER_TAGS_UNREADABLE
                                                                     : SAMPLER_TAGS_WHOLE;
    return read_user(context->attributes, sizeof(context->attributes), record, memory)
               ? SAMPLER_TAGS_UNREADABLE
               : SAMPLER_TAGS_CUT;
}

static __always_inline void fill_tags(struct sampler_chunk *record,
                                      const struct sampler_header *header,
                                      const struct sampler_tag_source *source,
                                      struct user_memory memory)
{
    struct sampler_tags *tags = (void *)record->bytes;
    record->header = *header;
    record->header.kind = SAMPLER_CHUNK;
    record->index = SAMPLER_TAGS_INDEX;
    record->size = sizeof(*tags);
    tags->java_bytes = tags->has_holder = tags->context.valid = 0;
    const struct sampler_jvm *jvm = FIND_BY_IMAGE(&jvms, header);
    tags->java_state = jvm && jvm->thread_copy_bytes && source->java.thread_offset
                           ? copy_java_tags(tags, jvm, &source->java, memory)
                           : SAMPLER_TAGS_NOT_SOUGHT;
    tags->context_state = source->context.module || source->context.offset
                              ? copy_context(&tags->context, &source->context, memory)
                              : SAMPLER_TAGS_NOT_SOUGHT;
}

/* Of the current task. */
static __always_inline void send_tags(const struct sampler_header *header,
                                      struct user_memory memory, enum sampler_outlet outlet)
{
    const struct sampler_tag_source *source = FIND_BY_IMAGE(&tag_sources, header);
    struct sampler_chunk *record =
        source ? bpf_ringbuf_reserve(RING_OF(outlet), TAGS_RECORD_BYTES, 0) : NULL;
    if (!record)
        return;
    fill_tags(record, header, source, memory);
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* If the task runs meanwhile, its snapshot is not sent, and these are dropped for want of it. */
static __always_inline void send_waiting_tags(const struct sampler_header *header,
                                              struct task_struct *task)
{
    __u32 zero = 0;
    const struct sampler_tag_source *source = FIND_BY_IMAGE(&tag_sources, header);
    struct sampler_chunk *record = source ? bpf_map_lookup_elem(&tags_scratch, &zero) : NULL;
    if (!record)
        return;
    fill_tags(record, header, source, OTHER_MEMORY(task));
    if (mirror_is_last_round())
        bpf_ringbuf_output(&ring, record, TAGS_RECORD_BYTES, BPF_RB_NO_WAKEUP);
}
