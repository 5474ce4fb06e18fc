/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Where a JVM keeps the tags of asprof.Profiler. BPF reads this too.
 *
 *     Thread.threadLocals -> ThreadLocalMap.table -> Entry.value -> ThreadTags.value
 *         -> Tag.below -> Tag.below ... -> a Tag without one, which is no tag
 *
 * The entry is at the slot of its ThreadLocal's hash, or soon after it. */
#pragma once

#include <linux/types.h>

enum tag_path_class {
    TAG_CLASS_MAP,
    TAG_CLASS_TABLE,
    TAG_CLASS_ENTRY,
    TAG_CLASS_HOLDER,
    TAG_CLASS_TAG,
    TAG_CLASS_COUNT,
};

enum {
    /* How many of a thread's tags are read, from the innermost. */
    JAVA_TAGS_MOST = 8,
    JAVA_TAGS_MOST_PROBES = 20,
    /* Of a key or a value, as Profiler.java cuts them: 128 characters of UTF-16. */
    JAVA_TAG_TEXT_BYTES = 256,
};

/* All zeros is none. */
struct java_tag_layout {
    /* As hotspot_class_name takes them. */
    __u64 class_bits[TAG_CLASS_COUNT];
    /* As in `struct hotspot_object_layout`, in a form that needs no branch. The masks are those of
     * a reference in a word, and of the bits that say that a mark word points to a new copy. */
    __u64 reference_mask, heap_base;
    __u32 reference_bytes, reference_shift, is_uncolored, forwarded_mask;
    __u32 hash;
    /* In a JavaThread: of the java.lang.Thread that it runs, which may be a virtual one. */
    __u32 thread_offset;
    /* Of the fields above, and of Thread.tid. */
    __u32 java_id_offset, map_offset, table_offset, holder_offset, top_offset, below_offset;
    __u32 key_offset, value_offset, check_offset;
    /* Of String.coder. JDK 8 has none, and its strings are arrays of UTF-16. */
    __u32 coder_offset, is_always_wide;
    /* In an array: of its length, and of its first reference or character. */
    __u32 length_offset, references_offset, characters_offset;
};

/* A copy of tags is two of these for each, the key first, each followed by its characters. */
struct java_tag_text {
    /* Tag.check, by which a reader can tell that no garbage collection has misled it. */
    __u32 check;
    __u32 bytes;
    /* Not 0 for UTF-16, else Latin-1. */
    __u32 is_wide;
};
