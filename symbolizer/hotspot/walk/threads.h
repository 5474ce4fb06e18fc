/* A JVM's Java threads: which one a snapshot is from, its name, and its last Java frame. */
#pragma once

#include "symbolizer/base/thread_map.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/hotspot/layout/objects.h"
#include "symbolizer/hotspot/staleness/staleness.h"

struct thread_stack {
    /* The JavaThread. */
    uint64_t thread;
    uint64_t start;
    uint64_t end;
};

struct threads {
    struct jvm *jvm;
    struct staleness *staleness;
    struct objects *objects;

    /* Private. */
    struct thread_map by_tid;
    VECTOR(struct thread_stack) listed;
    /* The system's ids of the first of those, read on demand. */
    VECTOR(uint32_t) listed_ids;
    uint64_t listed_batch;
    struct buffer copied_name;
    bool has_slot;
    int32_t slot_offset;
    uint64_t next_slot_search_ns;
};

void threads_init(struct threads *threads, struct staleness *staleness, struct objects *objects);
void threads_free(struct threads *threads);

/* hotspot.h has the contracts of these three. */
bool threads_capture(struct threads *threads, struct hotspot_thread_capture *capture);
bool threads_find(struct threads *threads, const struct snapshot *snapshot, uint32_t inner_tid,
                  struct hotspot_thread *thread);
bool threads_find_by_id(struct threads *threads, uint32_t tid, uint32_t inner_tid, bool may_search,
                        struct hotspot_thread *thread);

/* As they were at the batch's first use of the list. */
const struct thread_stack *threads_all(struct threads *threads, size_t *count);
/* A member of a JavaThread's OSThread. */
uint64_t threads_system_field(struct jvm *jvm, uint64_t thread, enum field field);
/* A JavaThread's java.lang.Thread, if that points back to it; else 0. */
uint64_t threads_object(struct threads *threads, uint64_t thread);
/* The stack pointer of a JavaThread's last Java frame now, or 0 while it runs Java code. */
uint64_t threads_last_java_sp(struct jvm *jvm, uint64_t thread);
/* Some java.lang.Thread, or 0. */
uint64_t threads_any_object(struct threads *threads);
/* The java.lang.Thread that the snapshot's thread is running now, maybe a virtual one; or 0. */
uint64_t threads_mounted(struct threads *threads, const struct snapshot *snapshot);
/* The thread's ContinuationEntry, from `offset` in its JavaThread: as the snapshot has it, or else
 * as it is now; or 0. */
uint64_t threads_continuation_entry(struct threads *threads, const struct snapshot *snapshot,
                                    uint32_t offset);
/* The thread's last Java frame at the snapshot's time, if it was outside Java code. */
struct hotspot_anchor threads_anchor(struct threads *threads, const struct snapshot *snapshot);
/* Whether these bytes of the stack are now what they were in the snapshot. */
bool threads_stack_unchanged(struct threads *threads, const struct snapshot *snapshot,
                             uint64_t address, size_t size);
/* As hotspot_current_thread. */
uint64_t threads_current(struct threads *threads, const struct snapshot *snapshot);
