/* Each address in generated code, reduced once to its frames and the way to its caller. */
#pragma once

#include "symbolizer/arch/expression.h"
#include "symbolizer/hotspot/walk/stub_names.h"

enum site_kind {
    /* The frame has its blob's size, and ends in the caller's frame pointer and the return address.
     */
    SITE_FIXED_FRAME,
    /* The first of its rules that leads to a return point holds. */
    SITE_RULES,
    /* The same, in the interpreter's entry to the method in REGISTER_JAVA_METHOD. */
    SITE_METHOD_ENTRY,
    /* In an interpreted frame, which the `fp` of its one rule gives. */
    SITE_INTERPRETED,
    /* The return address of a deoptimised frame, which keeps its original one. */
    SITE_DEOPTIMISED,
    /* The return address of a Java method that native code called. */
    SITE_ENTRY_FRAME,
    /* The return address of a continuation's frame whose callers are frozen in the heap, or else a
       place in the stub that it leads to. */
    SITE_RETURN_BARRIER,
};

struct site {
    struct blob *blob;
    enum site_kind kind : 8;
    /* A callee can return to it. */
    bool is_return_point;
    bool may_return_to_native;
    uint8_t rule_count;
    uint16_t frame_count;
    /* Of a SITE_FIXED_FRAME in a compiled method, the blob's `frame_bytes` if that fits; else 0. */
    uint16_t method_frame_bytes;
    /* In the tables of `struct sites`. */
    uint32_t first_rule;
    uint32_t first_frame;
};

struct sites {
    struct blobs blobs;
    struct methods methods;
    struct walked_stack frames;
    VECTOR(struct caller_rule) rules;
    /* In a JavaThread. Known once there is a SITE_RETURN_BARRIER. */
    uint32_t continuation_entry_offset;

    /* Private. */
    struct hash_map by_address;
    struct stub_names stub_names;
    uint64_t call_stub_return;
    /* The JVM's count when the cache was last empty. */
    uint32_t unloadings_before;
};

/* False if the code cache is not as the layout says. Either way, `sites` is to be freed. */
bool sites_init(struct sites *sites, struct staleness *staleness);
void sites_free(struct sites *sites);
/* Forgets everything, which ends the life of all frames given out. */
void sites_clear(struct sites *sites);
/* Does so if it is too large or mostly dead, and says whether it did. */
bool sites_trim(struct sites *sites);

/* What `pc` meant at `time_ns`, as the next instruction to run or else as a return address. False
 * if that is not certain. */
bool sites_find(struct sites *sites, uint64_t pc, bool interrupted, uint64_t time_ns,
                struct site *out);
/* Steps from `*site`, whose frame lies at `*sp`, for as long as compiled frames of known sites call
 * one another, as most of a stack's do. Adds the frames that it leaves, up to `max_depth`. */
void sites_follow_calls(struct sites *sites, const struct snapshot *snapshot, size_t max_depth,
                        struct site *site, uint64_t *sp, struct walked_stack *out);
void sites_add_frames(const struct sites *sites, const struct site *site, struct walked_stack *out);
