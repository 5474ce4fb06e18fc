/* Writes the episodes of `stalls`, and has those whose end is not known yet.
 *
 * A monitor's waiter can be woken in vain. BPF then reports the wait so far, and again from the
 * same start if it goes on. A wait that outlasts the recording gets no last report. */
#pragma once

#include "collector/pipeline/sample_path.h"

struct stall {
    struct sampled_thread thread;
    uint64_t start_ns;
    uint64_t end_ns;
    /* How many like it this one stands for. */
    uint64_t count;
    enum thread_state state;
    named_stack stack;
    /* Until when the thread that it blames had the lock, or 0. */
    uint64_t blamed_ns;
};

struct stall_waits;

struct stall_waits *stall_waits_new(struct image_stages *stages, uint32_t event);
/* Writes what is left. */
void stall_waits_free(struct stall_waits *waits);
void stall_waits_rename(struct stall_waits *waits, const struct frame_namer *earlier);

/* `stall` is borrowed. */
void stall_waits_add(struct stall_waits *waits, const struct stall *stall, bool may_go_on);
/* Writes those that have not gone on. Returns when to call again, or UINT64_MAX. */
uint64_t stall_waits_settle(struct stall_waits *waits, uint64_t now_ns);
/* After the recording's end: adds the waits for locks that the JVM's threads are still in. */
void stall_waits_add_unended(struct stall_waits *waits);

/* Adds the frames of a wait for a lock of this class. */
void stall_add_lock_frames(struct frame_namer *namer, const char *class_name, named_stack *stack);
