/* A JVM that is open for a thread dump, and the steps that all kinds of its threads share. */
#pragma once

#include "collector/pipeline/frame_namer.h"
#include "collector/threads/thread_dump.h"

struct dump_source {
    struct thread_dump dump;
    struct session_settings settings;
    struct session_shared shared;
    struct image *image;
    struct hotspot *hotspot;
    struct frame_namer *namer;
    /* Some running thread is without a stack. */
    bool has_unsampled_threads;

    /* The stack at hand, before and after it is named. */
    struct walked_stack walk;
    named_stack named;

    /* Private. */
    struct hash_map stack_ids;
    struct buffer text;
};

/* `source` must not move, and is to be closed even after a failure. */
int dump_source_open(struct dump_source *source, pid_t pid, struct error *error);
void dump_source_close(struct dump_source *source);

/* Gives `thread` the names and the lock's owner that its `java` stands for. */
void dump_source_describe(struct dump_source *source, struct dumped_thread *thread);
/* Replaces `walk`. */
void dump_source_unwind(struct dump_source *source, const struct snapshot *snapshot);
/* Replaces `named` with the frames of `walk`. Kernel frames may be added to it. */
void dump_source_name_walk(struct dump_source *source);
/* Makes `named` the thread's stack. */
void dump_source_keep_stack(struct dump_source *source, struct dumped_thread *thread);
