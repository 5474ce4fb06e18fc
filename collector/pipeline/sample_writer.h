/* The last stage: puts one image's samples, counters and description into the recording's current
 * segment. */
#pragma once

#include "collector/pipeline/frame_namer.h"
#include "collector/tags/tag_sets.h"

struct sampled_thread {
    uint32_t tid;
    const char *name;
    bool is_java;
    uint64_t java_id;
    /* Of its JavaThread, or 0. */
    uint64_t java_address;
    /* It stands for virtual threads without a carrier, of which the kernel knows nothing. */
    bool is_unmounted;
    struct thread_tags tags;
};

/* As in `struct profile_process`. Any may be NULL. */
struct java_description {
    const char *mode;
    const char *reason;
    const char *version;
    const char *inlining;
};

struct sample_writer;
struct tick_ledger;

/* `ticks` hears of each sample, and may be NULL. */
struct sample_writer *sample_writer_new(struct session_shared *shared, const struct image *image,
                                        struct tick_ledger *ticks);
/* Commits first. */
void sample_writer_free(struct sample_writer *writer);

/* Those that a `struct sampled_thread` of this image refers to. */
struct tag_sets *sample_writer_tag_sets(struct sample_writer *writer);

/* `sample` has a monotonic time, and no thread, stack or tags yet. `namer` must be the one of the
 * last call, unless sample_writer_forget_frames came between. */
void sample_writer_add(struct sample_writer *writer, const struct frame_namer *namer,
                       const struct sampled_thread *thread, const named_stack *stack,
                       struct profile_sample sample);
/* The same for samples that were dropped: they get the stack `[lost]`, and count under `cause`. */
void sample_writer_add_loss(struct sample_writer *writer, struct frame_namer *namer,
                            const struct sampled_thread *thread, const char *cause,
                            struct profile_sample sample);
void sample_writer_forget_frames(struct sample_writer *writer);

/* `cause` is "" for a counter that has none. Both texts must be constants. */
void sample_writer_count(struct sample_writer *writer, const char *name, const char *cause,
                         uint64_t amount);
/* Counts stacks that fall short of their root, as `struct walked_stack` says it. */
void sample_writer_count_shortfall(struct sample_writer *writer, enum cause incomplete,
                                   bool truncated, uint64_t amount);
/* The texts are copied. A JVM is in the recording even without samples, to show its `reason`. */
void sample_writer_describe_java(struct sample_writer *writer, const struct java_description *java);
/* Brings the counters and the description in the recording up to date. */
void sample_writer_commit(struct sample_writer *writer);
