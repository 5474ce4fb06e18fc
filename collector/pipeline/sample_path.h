/* The stages that take a sample from what the kernel or the agent gave to the recording. */
#pragma once

#include "collector/pipeline/java_stacks.h"
#include "collector/pipeline/tag_reader.h"
#include "collector/pipeline/thread_choice.h"
#include "collector/procfs/thread_table.h"

/* What the stages keep for one image. image_pipeline.h owns it, and events may use all of it. */
struct image_stages {
    struct session_shared *shared;
    struct image *image;
    /* NULL until the image is known to be a JVM. */
    struct java_process *java;
    /* 0 between batches. */
    uint64_t batch_start_ns;

    struct thread_table *threads;
    struct thread_choice *choice;
    /* NULL without --capture. */
    struct walk_capture *capture;
    struct java_stacks java_stacks;
    /* It is replaced now and then, so keep no copy of this pointer. */
    struct frame_namer *namer;
    struct sample_writer *writer;
    struct tag_reader *tags;
    /* By the index of an event: see `struct event_hooks`. */
    void *event_states[SAMPLER_MAX_EVENTS];
    /* When a sample in unknown code last made us read the mappings. */
    uint64_t reloaded_ns;
};

/* A sample on its way. Each stage fills in more of it, from the top. One draft serves for all of an
 * image's samples, so that its vectors keep their memory. */
struct sample_draft {
    struct image_stages *stages;
    const struct event *event;
    const struct observation *observation;
    struct sampled_thread thread;
    /* What it adds to the counters of quality. */
    uint64_t count;
    struct walked_stack walk;
    /* The name of a last frame, such as an exception's class, or NULL. */
    const char *leaf;
    named_stack stack;
    bool has_unread_file;
};

/* Call these within a batch. The first takes a sample, a loss, or a thread's state at a tick. */
void sample_path_take(struct sample_draft *draft, struct observation *observation);
void sample_path_take_report(struct sample_draft *draft, const struct agent_event *report);
/* For a `keep` hook: the last stage, which that hook replaces. */
void sample_path_write(const struct sample_draft *draft);
