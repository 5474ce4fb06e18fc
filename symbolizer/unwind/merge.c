#include "symbolizer/unwind/merge.h"

#include "symbolizer/base/text.h"

#include <string.h>

bool walked_stack_has_java(const struct walked_stack *stack)
{
    for (size_t i = stack->frames.count; i > 0; i--) {
        if (frame_kind_is_java(stack->frames.items[i - 1].kind))
            return true;
    }
    return false;
}

/* The two sources spell the run-specific suffix of a hidden class differently. */
static bool is_same_class(const char *left, const char *right)
{
    if (strcmp(left, right) == 0)
        return true;
    size_t same = 0;
    while (left[same] == right[same])
        same++;
    const char *rest[] = {left + same, right + same};
    for (int i = 0; i < 2; i++) {
        if (*rest[i] && !(strchr("+./", rest[i][0]) && rest[i][1] >= '0' && rest[i][1] <= '9'))
            return false;
    }
    return true;
}

static bool is_same_method(const struct java_method *left, const struct java_method *right)
{
    return strcmp(left->name, right->name) == 0 &&
           is_same_class(left->class_name, right->class_name);
}

struct comparison {
    /* Java frames that are equal, from the leaf. */
    size_t equal;
    bool walk_has_more;
    bool agent_has_more;
};

static struct comparison compare(const struct walked_stack *walk, const struct walked_stack *agent)
{
    struct comparison result = {0};
    for (size_t i = 0; i < walk->frames.count && !result.walk_has_more; i++) {
        const struct walked_frame *frame = &walk->frames.items[i];
        if (!frame_kind_is_java(frame->kind))
            continue;
        if (result.equal < agent->frames.count &&
            is_same_method(frame->method, agent->frames.items[result.equal].method))
            result.equal++;
        else
            result.walk_has_more = true;
    }
    result.agent_has_more = result.equal < agent->frames.count;
    return result;
}

static uint64_t hash_root(const struct walked_stack *stack)
{
    const struct java_method *method = stack->frames.items[stack->frames.count - 1].method;
    return hash_bytes(method->class_name, strlen(method->class_name)) * 31 +
           hash_bytes(method->name, strlen(method->name));
}

/* AsyncGetCallTrace gives no sign when it stops short. So its last frame must be where the walker
 * has seen this thread begin or, failing that, a method at which the JVM starts threads. */
static bool ends_at_root(const struct walked_stack *agent, uint32_t tid,
                         const struct known_roots *roots)
{
    const uint64_t *known = thread_map_find(&roots->by_thread, tid);
    if (known)
        return *known == hash_root(agent);
    const struct java_method *method = agent->frames.items[agent->frames.count - 1].method;
    if (strcmp(method->name, "main") == 0)
        return strcmp(method->signature, "([Ljava/lang/String;)V") == 0;
    return strcmp(method->name, "run") == 0 && strcmp(method->signature, "()V") == 0 &&
           text_ends_with(method->class_name, "Thread");
}

static bool is_continuation(const struct java_method *method)
{
    return strcmp(method->class_name, "jdk/internal/vm/Continuation") == 0;
}

/* A virtual thread's frames begin with Continuation.enter. Where the carrier's follow without it,
 * AsyncGetCallTrace has stepped over frozen frames. */
static bool follows_gap(const struct walked_stack *agent, size_t index)
{
    const struct java_method *method = agent->frames.items[index].method;
    return index > 0 && is_continuation(method) &&
           (strcmp(method->name, "enterSpecial") == 0 || strcmp(method->name, "run") == 0) &&
           !is_continuation(agent->frames.items[index - 1].method);
}

static void continue_walk(struct walked_stack *walk, const struct walked_stack *agent, size_t first,
                          size_t max_depth)
{
    size_t next = first;
    walk->truncated = false;
    for (; next < agent->frames.count && walk->frames.count < max_depth; next++) {
        if (follows_gap(agent, next)) {
            walk->incomplete = CAUSE_FROZEN_FRAMES;
            return;
        }
        vector_push(&walk->frames, agent->frames.items[next]);
    }
    walk->truncated = agent->truncated || next < agent->frames.count;
    walk->incomplete = CAUSE_NONE;
}

enum merge_outcome merge_stacks(struct walked_stack *walk, bool ends_in_generated_code,
                                const struct walked_stack *agent, size_t max_depth,
                                const struct snapshot *snapshot, struct known_roots *roots)
{
    struct comparison found = compare(walk, agent);
    bool is_whole = !walk->incomplete && !walk->truncated;
    if (is_whole && walk->frames.count &&
        frame_kind_is_java(walk->frames.items[walk->frames.count - 1].kind))
        *(uint64_t *)thread_map_put(&roots->by_thread, snapshot->tid, snapshot->time_ns) =
            hash_root(walk);
    if (is_whole) {
        return found.agent_has_more                       ? MERGE_DIFFERED
               : found.walk_has_more && !agent->truncated ? MERGE_AGENT_STOPPED_SHORT
                                                          : MERGE_AGREED;
    }

    /* After a break in native code, the frames between it and Java are unknown. */
    bool ends_in_native = walk->frames.count && !ends_in_generated_code &&
                          walk->frames.items[walk->frames.count - 1].kind == FRAME_NATIVE;
    if (found.walk_has_more || !found.agent_has_more || ends_in_native)
        return MERGE_UNJOINABLE;
    /* AsyncGetCallTrace steps over the frames that a virtual thread has left in the heap. */
    if (walk->incomplete == CAUSE_FROZEN_FRAMES)
        return MERGE_UNJOINABLE;
    walk->frames.count -= ends_in_generated_code;
    continue_walk(walk, agent, found.equal, max_depth);
    if (!walk->truncated && !walk->incomplete && !ends_at_root(agent, snapshot->tid, roots))
        walk->incomplete = CAUSE_UNVERIFIED_ROOT;
    return MERGE_CONTINUED;
}
