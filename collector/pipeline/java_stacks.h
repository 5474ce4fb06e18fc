/* The stages that only a JVM's stacks go through, after the walk. */
#pragma once

#include "collector/pipeline/java_process.h"
#include "symbolizer/unwind/merge.h"

/* Private. */
struct java_stacks {
    /* For the counters. */
    struct sample_writer *writer;
    struct walked_stack agent_stack;
    struct known_roots roots;
    /* NULL until the JIT method map is walked. */
    struct method_ids *method_ids;
};

struct java_sample {
    const struct observed_sample *observed;
    bool is_java_thread;
    /* What it adds to the counters. */
    uint64_t count;
};

struct java_stacks java_stacks_make(struct sample_writer *writer);
void java_stacks_free(struct java_stacks *stacks);

/* Unwinds a snapshot of a JVM without the walker: by the agent's JIT method map if that leads to
 * the root, and otherwise up to the first generated code. */
void java_stacks_unwind_unwalked(struct java_stacks *stacks, const struct java_process *java,
                                 const struct snapshot *snapshot, struct walked_stack *walk);
/* Improves `walk` with what the agent has for the sample, and counts where its frames came from. */
void java_stacks_merge(struct java_stacks *stacks, struct java_process *java,
                       const struct java_sample *sample, struct walked_stack *walk);
/* After the merge: where inlining is not exact, estimates it and says so. */
void java_stacks_place(struct java_stacks *stacks, struct java_process *java,
                       const struct java_sample *sample, struct walked_stack *walk);
