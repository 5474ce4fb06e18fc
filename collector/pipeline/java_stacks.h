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
};

struct java_sample {
    const struct observed_sample *observed;
    bool is_java_thread;
    /* What it adds to the counters. */
    uint64_t count;
};

struct java_stacks java_stacks_make(struct sample_writer *writer);
void java_stacks_free(struct java_stacks *stacks);

/* For a JVM without the walker: the frame pointers that led past generated code may have skipped
 * frames. */
void java_stacks_cut_at_generated_code(const struct java_process *java, struct walked_stack *walk);
/* Improves `walk` with what the agent has for the sample, and counts where its frames came from. */
void java_stacks_merge(struct java_stacks *stacks, struct java_process *java,
                       const struct java_sample *sample, struct walked_stack *walk);
/* After the merge: where inlining is not exact, estimates it and says so. */
void java_stacks_place(struct java_stacks *stacks, struct java_process *java,
                       const struct java_sample *sample, struct walked_stack *walk);
