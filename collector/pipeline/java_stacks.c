#include "collector/pipeline/java_stacks.h"

#include "collector/jvm/agent/map_walk.h"
#include "symbolizer/hotspot/inlining/placements.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/unwind/unwinder.h"

struct java_stacks java_stacks_make(struct sample_writer *writer)
{
    return (struct java_stacks){.writer = writer, .roots = KNOWN_ROOTS_EMPTY};
}

void java_stacks_free(struct java_stacks *stacks)
{
    vector_free(&stacks->agent_stack.frames);
    thread_map_free(&stacks->roots.by_thread);
    method_ids_free(stacks->method_ids);
}

static bool ends_in_generated_code(const struct java_process *java, const struct walked_stack *walk)
{
    const struct walked_frame *last =
        walk->frames.count ? &walk->frames.items[walk->frames.count - 1] : NULL;
    const struct mapping *mapping = last && last->kind == FRAME_NATIVE
                                        ? address_space_find(java->image->space, last->address)
                                        : NULL;
    return walk->incomplete && mapping && !mapping->module && mapping_is_anonymous(mapping);
}

/* Returns CAUSE_NONE if the stack is now the agent's, or else why not. */
static enum cause use_agent_stack(struct java_stacks *stacks, struct java_process *java,
                                  const struct java_sample *sample, struct walked_stack *walk)
{
    struct walked_stack *answer = &stacks->agent_stack;
    walked_stack_clear(answer);
    enum agent_answer got = agent_link_take_stack(java->agent, &sample->observed->snapshot,
                                                  sample->observed->inner_tid, answer);
    if (got != AGENT_ANSWERED)
        return got == AGENT_FAILED ? answer->incomplete : CAUSE_NO_ANSWER;
    if (!answer->frames.count)
        return CAUSE_NO_FRAMES;
    switch (merge_stacks(walk, ends_in_generated_code(java, walk), answer,
                         java->shared->settings->max_depth, &sample->observed->snapshot,
                         &stacks->roots)) {
    case MERGE_AGREED:
        sample_writer_count(stacks->writer, COUNTER_JAVA_COMPARED, "", sample->count);
        sample_writer_count(stacks->writer, COUNTER_JAVA_AGREED, "", sample->count);
        return CAUSE_NONE;
    case MERGE_DIFFERED:
        sample_writer_count(stacks->writer, COUNTER_JAVA_COMPARED, "", sample->count);
        /* Only the walker knows better than AsyncGetCallTrace. */
        if (!java->hotspot) {
            walked_stack_clear(walk);
            walk->incomplete = CAUSE_DIFFERED;
        }
        return CAUSE_DIFFERED;
    case MERGE_CONTINUED:
        return CAUSE_NONE;
    case MERGE_AGENT_STOPPED_SHORT:
        return CAUSE_STOPPED_SHORT;
    default:
        return CAUSE_UNJOINABLE;
    }
}

/* Without the walker, the JIT method map can still name the code in which the walk ended. */
static void name_generated_code(struct java_process *java, uint64_t time_ns, enum cause cause,
                                struct walked_stack *walk)
{
    struct walked_frame last = walk->frames.items[--walk->frames.count];
    if (!agent_link_find_code(java->agent, last.address, time_ns, walk))
        vector_push(&walk->frames, last);
    walk->incomplete = cause;
}

/* The frame pointers that led past it may have skipped frames. */
static void cut_at_generated_code(const struct java_process *java, enum cause cause,
                                  struct walked_stack *walk)
{
    for (size_t i = 0; i < walk->frames.count; i++) {
        const struct mapping *mapping =
            address_space_find(java->image->space, walk->frames.items[i].address);
        if (mapping && !mapping->module && mapping_is_anonymous(mapping)) {
            walk->frames.count = i + 1;
            walk->truncated = false;
            walk->incomplete = cause;
        }
    }
}

void java_stacks_unwind_unwalked(struct java_stacks *stacks, const struct java_process *java,
                                 const struct snapshot *snapshot, struct walked_stack *walk)
{
    const struct session_settings *settings = java->shared->settings;
    size_t depth = unwind_depth_for_root(settings->max_depth);
    struct image *image = java->image;
    struct map_walker walker = {.memory = image_memory(image), .space = image->space};
    enum cause cause = settings->java == JAVA_OFF ? CAUSE_JAVA_OFF : CAUSE_NO_WALKER;
    if (java->agent && agent_link_supply_walker(java->agent, &walker) && image->libjvm.module &&
        !image_open_memory(image)) {
        const struct hotspot_target target = image_hotspot_target(image);
        walker.ids = stacks->method_ids = stacks->method_ids ?: method_ids_new(&target);
        unwind(&(struct process_view){.space = image->space,
                                      .generated = &(struct generated_walker){map_walk, &walker}},
               snapshot, depth, walk);
        if (!walk->incomplete)
            return;
        cause = walk->incomplete;
    }
    unwind(&(struct process_view){.space = image->space}, snapshot, depth, walk);
    cut_at_generated_code(java, cause, walk);
}

void java_stacks_merge(struct java_stacks *stacks, struct java_process *java,
                       const struct java_sample *sample, struct walked_stack *walk)
{
    if (java->shared->settings->java == JAVA_OFF)
        return;
    bool was_asked = sample->observed->signalled && java->agent_was_ready;
    enum cause failure = was_asked ? use_agent_stack(stacks, java, sample, walk) : walk->incomplete;
    bool in_generated_code = ends_in_generated_code(java, walk);
    if (in_generated_code && java->agent_was_ready && !java->hotspot)
        name_generated_code(java, sample->observed->snapshot.time_ns, failure, walk);
    if (!sample->count || !(in_generated_code || walked_stack_has_java(walk) ||
                            (walk->incomplete && sample->is_java_thread)))
        return;
    if (was_asked && failure)
        sample_writer_count(stacks->writer, COUNTER_AGENT_FAILED_PREFIX, cause_words(failure),
                            sample->count);
    sample_writer_count(stacks->writer,
                        walk->incomplete                           ? COUNTER_JAVA_INCOMPLETE
                        : java->hotspot && (failure || !was_asked) ? COUNTER_JAVA_WALKER
                                                                   : COUNTER_JAVA_AGENT,
                        "", sample->count);
}

void java_stacks_place(struct java_stacks *stacks, struct java_process *java,
                       const struct java_sample *sample, struct walked_stack *walk)
{
    if (!java->hotspot) {
        placements_doubt_call(walk);
        return;
    }
    /* Even exact code can misplace a call of a stub or of the JVM. */
    bool is_in_method = !walk->frames.count || frame_kind_is_java(walk->frames.items[0].kind);
    if (java->inlining.state == INLINING_EXACT && is_in_method)
        return;
    hotspot_place(java->hotspot, walk, sample->observed->snapshot.time_ns);
    sample_writer_count(stacks->writer, COUNTER_JAVA_PLACED, "", sample->count);
}
