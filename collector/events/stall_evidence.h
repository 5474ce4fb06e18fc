/* The stacks that BPF took of other threads while a stall lasted, and which of them is to blame. */
#pragma once

#include "collector/pipeline/sample_path.h"

enum { STALL_EVIDENCE_KEPT = 64 };

struct evidence {
    uint32_t tid;
    enum sampler_stall_reason reason;
    /* Of a wait for a lock. */
    uint32_t lock_id;
    uint64_t start_ns;
    uint64_t end_ns;
    /* `[blamed: THREAD]`, and that thread's stack. */
    named_stack blame;
    /* Of a wait for a lock: the same for the thread that it was blamed on. */
    named_stack passed_on;
};

/* All zeros is empty. */
struct stall_evidence {
    struct evidence recent[STALL_EVIDENCE_KEPT];
    size_t added_count;
    /* A long pause would push these out of `recent`. */
    struct evidence request, late;
};

void stall_evidence_free(struct stall_evidence *kept);
void stall_evidence_rename(struct stall_evidence *kept, struct frame_namer *namer,
                           const struct frame_namer *earlier);

/* Adds `PREFIX TEXT]`, as profile/stall_frames.h has it. */
void stall_add_frame(struct frame_namer *namer, const char *prefix, const char *text,
                     named_stack *stack);

/* Keeps a named sample, which shows what its thread did between the two times. */
struct evidence *stall_evidence_add(struct stall_evidence *kept, const struct sample_draft *draft,
                                    uint64_t start_ns, uint64_t end_ns);

/* These give a `blame`, or NULL. It holds until the next but one stall_evidence_add. */
/* For a wait that the thread `waker_tid` has ended. */
const named_stack *stall_evidence_find_holder(const struct stall_evidence *kept,
                                              const struct frame_namer *namer,
                                              const struct evidence *wait, uint32_t waker_tid);
/* For a pause that began at `start_ns`. */
const named_stack *stall_evidence_find_asker(const struct stall_evidence *kept, uint32_t tid,
                                             uint64_t start_ns);
const named_stack *stall_evidence_find_latecomer(const struct stall_evidence *kept,
                                                 uint64_t start_ns, uint64_t reached_ns);
