/* Makes one stack of the unwinder's and the agent's for the same sample. */
#pragma once

#include "symbolizer/arch/snapshot.h"
#include "symbolizer/base/thread_map.h"
#include "symbolizer/profile/walked_stack.h"

enum merge_outcome {
    /* Both have the same methods, up to the root or to the agent's limit on depth. */
    MERGE_AGREED,
    /* Both were whole, but differ. The walk is kept: it read the frames, where AsyncGetCallTrace
     * guesses in stubs and prologues. */
    MERGE_DIFFERED,
    /* The agent's stack is only the top of the walk's, which is kept. */
    MERGE_AGENT_STOPPED_SHORT,
    /* The agent's frames now continue the walk. The stack is incomplete unless its root is known.
     */
    MERGE_CONTINUED,
    /* The walk broke off where the agent's frames cannot be joined to it. It is unchanged. */
    MERGE_UNJOINABLE,
};

/* The methods at which whole walks of one JVM's threads have ended. */
struct known_roots {
    struct thread_map by_thread;
};
#define KNOWN_ROOTS_EMPTY ((struct known_roots){thread_map_make(sizeof(uint64_t), NULL)})

/* `ends_in_generated_code` says that the walk's last frame is a native one in the JVM's generated
 * code, for which the agent's frames then stand in. */
enum merge_outcome merge_stacks(struct walked_stack *walk, bool ends_in_generated_code,
                                const struct walked_stack *agent, size_t max_depth,
                                const struct snapshot *snapshot, struct known_roots *roots);

bool walked_stack_has_java(const struct walked_stack *stack);
