/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: what must be read from a JVM at the instant of a sample. */
#pragma once

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct sampler_image);
    __type(value, struct sampler_jvm);
} jvms SEC(".maps");

/* Older verifiers take no key from the memory that a global function was given. */
#define FIND_BY_IMAGE(map, header)                   \
    ({                                               \
        struct sampler_image key_ = (header)->image; \
        bpf_map_lookup_elem(map, &key_);             \
    })

/* Generational ZGC keeps the address above the one bit, of bits 12 to 15, that tells its epoch. */
static __always_inline __u64 uncolor(const struct sampler_jvm *jvm, __u64 reference)
{
    __u64 epoch = (reference >> 12 & 0xf) << 13;
    bool is_colored = jvm->reference_form == SAMPLER_REFERENCE_COLORED;
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): in BPF that gives zero. */
    return is_colored ? reference / (epoch & -epoch) : reference;
}

/* `word` begins with a field. */
static __always_inline __u64 decode_reference(const struct sampler_jvm *jvm, __u64 word)
{
    if (jvm->reference_form != SAMPLER_REFERENCE_COMPRESSED)
        return uncolor(jvm, word);
    return (__u32)word ? jvm->heap_base + ((__u64)(__u32)word << jvm->reference_shift) : 0;
}

/* The object in a field of `object`; 0 if any of the three is 0. */
static __always_inline __u64 reference_field(const struct sampler_jvm *jvm, __u64 object,
                                             __u32 offset, struct user_memory memory)
{
    return decode_reference(jvm, object && offset ? user_word(object + offset, memory) : 0);
}

static __always_inline __u64 find_java_thread(const struct sampler_jvm *jvm,
                                              struct user_memory memory)
{
    return jvm->thread_copy_bytes
               ? user_word(THREAD_POINTER(memory.task) + jvm->thread_slot, memory)
               : 0;
}

/* The java.lang.Thread of a JavaThread. */
static __always_inline __u64 thread_object(const struct sampler_jvm *jvm, __u64 thread,
                                           struct user_memory memory)
{
    __u64 object = thread && jvm->thread_object_offset
                       ? user_word(thread + jvm->thread_object_offset, memory)
                       : 0;
    return object && jvm->thread_object_is_handle ? uncolor(jvm, user_word(object, memory))
                                                  : object;
}

/* The object that the thread parks on, or 0. */
static __always_inline __u64 find_blocker(const struct sampler_jvm *jvm, struct user_memory memory)
{
    __u64 thread = thread_object(jvm, find_java_thread(jvm, memory), memory);
    return reference_field(jvm, thread, jvm->park_blocker_offset, memory);
}

static __always_inline void copy_thread_name(struct sampler_snapshot *snapshot,
                                             const struct sampler_jvm *jvm, __u64 thread,
                                             struct user_memory memory)
{
    __u64 string =
        reference_field(jvm, thread_object(jvm, thread, memory), jvm->thread_name_offset, memory);
    __u64 array = reference_field(jvm, string, jvm->string_value_offset, memory);
    if (array && !read_user(snapshot->name_string, sizeof(snapshot->name_string), string, memory) &&
        !read_user(snapshot->name_array, sizeof(snapshot->name_array), array, memory)) {
        snapshot->name_string_address = string;
        snapshot->name_array_address = array;
    }
}

static __always_inline void copy_counts(struct sampler_snapshot *snapshot,
                                        const struct sampler_jvm *jvm, struct user_memory memory)
{
    for (int i = 0; i < SAMPLER_JVM_COUNTS; i++) {
        __u64 address = jvm->count_addresses[i];
        if (address && !read_user(&snapshot->jvm_counts[i].value, sizeof(__u32), address, memory))
            snapshot->jvm_counts[i].is_copied = 1;
    }
}

static __always_inline void copy_java_thread(struct sampler_snapshot *snapshot,
                                             const struct sampler_jvm *jvm,
                                             struct user_memory memory)
{
    snapshot->java_thread_bytes = 0;
    snapshot->name_string_address = snapshot->name_array_address = 0;
    __builtin_memset(snapshot->jvm_counts, 0, sizeof(snapshot->jvm_counts));
    if (!jvm)
        return;
    copy_counts(snapshot, jvm, memory);
    __u64 thread = find_java_thread(jvm, memory);
    if (!thread)
        return;
    __u64 bytes = jvm->thread_copy_bytes;
    snapshot->java_thread_address = thread + jvm->thread_copy_offset;
    barrier_var(bytes);
    if (bytes <= SAMPLER_JAVA_THREAD_BYTES &&
        !read_user(snapshot->java_thread, bytes, snapshot->java_thread_address, memory))
        snapshot->java_thread_bytes = bytes;
    copy_thread_name(snapshot, jvm, thread, memory);
}
