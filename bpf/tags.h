/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The part of sampler.h's contract that is about tags. */
#pragma once

#include "symbolizer/hotspot/tag_layout.h"

enum {
    /* The `index` of the `struct sampler_chunk` that holds a `struct sampler_tags`, which is beyond
     * those of frames and below those of pieces. It comes before each snapshot of an image that is
     * in `tag_sources`. */
    SAMPLER_TAGS_INDEX = 512,
    SAMPLER_JAVA_TAG_BYTES = 1024,
    /* What OpenTelemetry recommends as the most for a whole record. */
    SAMPLER_CONTEXT_BYTES = 640,
};

/* Where each thread has its own copy of a variable. All zeros is none. */
struct sampler_thread_variable {
    /* The number of the library in whose block it lies; 0 if `offset` is from the thread pointer.
     */
    __u64 module;
    __s64 offset;
};

/* A value of `tag_sources`. */
struct sampler_tag_source {
    struct java_tag_layout java;
    /* OpenTelemetry's `otel_thread_ctx_v1`. */
    struct sampler_thread_variable context;
};

enum sampler_tags_state {
    SAMPLER_TAGS_NOT_SOUGHT,
    SAMPLER_TAGS_WHOLE,
    /* There are more than those that were copied. */
    SAMPLER_TAGS_CUT,
    SAMPLER_TAGS_UNREADABLE,
};

/* OpenTelemetry's thread context record, of OTEP 4947. */
struct sampler_context {
    __u8 trace_id[16];
    __u8 span_id[8];
    __u8 valid;
    __u8 trace_flags;
    __u16 attribute_bytes;
    /* For each: the index of its key, the length of its value, and the value. */
    __u8 attributes[SAMPLER_CONTEXT_BYTES - 28];
};

struct sampler_tags {
    /* The java.lang.Thread that was read, and the reference to it if ZGC had that as outdated. */
    __u64 thread_object, stale_reference;
    /* BPF's place in the chain of tags. It is kept here to spare the stack. */
    __u64 next_tag;
    __u32 java_id;
    __u32 java_bytes;
    __u16 java_state, context_state;
    /* The thread has had a tag at some time. */
    __u32 has_holder;
    struct sampler_context context;
    /* See `struct java_tag_text`. A text begins within SAMPLER_JAVA_TAG_BYTES, and may end beyond.
     */
    __u8 java[SAMPLER_JAVA_TAG_BYTES + sizeof(struct java_tag_text) + 2 * JAVA_TAG_TEXT_BYTES];
};
