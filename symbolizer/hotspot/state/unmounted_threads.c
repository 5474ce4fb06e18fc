#include "symbolizer/hotspot/state/unmounted_threads.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/state/monitors.h"

#include <sys/param.h>

enum { WORD = 8, TRIES = 3, WAITER_WORDS = 8 };

/* The numbers differ between updates, so they are read from the class's constants. */
static const struct {
    enum java_field constant;
    enum java_state state;
    enum java_wait wait;
} WAITING_STATES[] = {
    {JAVA_VIRTUAL_PARKED, JAVA_WAITING, WAITS_FOR_UNPARK},
    {JAVA_VIRTUAL_TIMED_PARKED, JAVA_TIMED_WAITING, WAITS_FOR_UNPARK},
    {JAVA_VIRTUAL_BLOCKED, JAVA_BLOCKED, WAITS_FOR_MONITOR},
    {JAVA_VIRTUAL_WAIT, JAVA_WAITING, WAITS_FOR_NOTIFY},
    {JAVA_VIRTUAL_TIMED_WAIT, JAVA_TIMED_WAITING, WAITS_FOR_NOTIFY},
};

/* What changes when the thread runs. */
struct position {
    uint64_t state_number;
    uint64_t carrier;
    uint64_t tail;
    struct stack_chunk chunk;
};

static bool read_position(struct objects *objects, uint64_t object, struct position *position)
{
    *position = (struct position){0};
    if (!objects_read(objects, object, JAVA_VIRTUAL_STATE, &position->state_number))
        return false;
    position->carrier = objects_get(objects, object, JAVA_VIRTUAL_CARRIER);
    position->tail = objects_get(objects, objects_get(objects, object, JAVA_VIRTUAL_CONTINUATION),
                                 JAVA_CONTINUATION_TAIL);
    return position->carrier || !position->tail ||
           stack_chunk_read(objects, position->tail, &position->chunk);
}

static bool is_in_state(struct objects *objects, const struct position *position,
                        enum java_field constant)
{
    return position->state_number &&
           position->state_number == objects_get_constant(objects, constant);
}

/* ObjectWaiter is not exported. Its monitor follows its handle to the thread. */
static uint64_t find_monitor(struct objects *objects, uint64_t object)
{
    uint64_t words[WAITER_WORDS];
    if (!jvm_read(objects->jvm, objects_get(objects, object, JAVA_VIRTUAL_WAITER), words,
                  sizeof(words)))
        return 0;
    for (size_t i = 0; i + 1 < WAITER_WORDS; i++) {
        if (objects_resolve(objects, jvm_word(objects->jvm, words[i])) == object)
            return words[i + 1];
    }
    return 0;
}

/* The carrier's lock stack moves to the first words of the chunk. A collection compresses them. */
static void read_held(struct objects *objects, const struct position *position,
                      struct hotspot_thread_state *state)
{
    if (!jvm_has(objects->jvm, FIELD_THREAD_OWNER_ID))
        return;
    uint64_t count = objects_get(objects, position->tail, JAVA_CHUNK_LOCK_COUNT);
    for (size_t i = 0; i < MIN(count, HOTSPOT_LOCK_STACK_LIMIT); i++) {
        uint64_t word = jvm_word(objects->jvm, position->chunk.start + i * WORD);
        state->held[state->held_count++] = word >> 32 && objects->layout.compressed
                                               ? objects_resolve(objects, word)
                                               : objects_decode_reference(objects, word);
    }
}

static void read_state(struct objects *objects, uint64_t object, const struct position *position,
                       struct hotspot_thread_state *state)
{
    *state = (struct hotspot_thread_state){.object = object,
                                           .java_id = objects_get(objects, object, JAVA_THREAD_ID),
                                           .is_daemon = true};
    for (size_t i = 0; i < ARRAY_COUNT(WAITING_STATES); i++) {
        if (is_in_state(objects, position, WAITING_STATES[i].constant)) {
            state->state = WAITING_STATES[i].state;
            state->wait = WAITING_STATES[i].wait;
        }
    }
    if (state->wait == WAITS_FOR_UNPARK) {
        state->lock = objects_get(objects, object, JAVA_THREAD_BLOCKER);
    } else if (state->wait) {
        state->monitor = find_monitor(objects, object);
        state->lock = monitors_object(objects, state->monitor);
    }
    state->class_bits = objects_class_bits(objects, state->lock);
    read_held(objects, position, state);
}

static bool has_frames(const struct position *position)
{
    return position->chunk.top < position->chunk.bottom || position->chunk.parent;
}

static enum virtual_place read_thread(struct objects *objects, uint64_t object,
                                      struct position *position, struct hotspot_thread_state *state)
{
    if (!read_position(objects, object, position))
        return objects_get(objects, object, JAVA_THREAD_ADDRESS) ? VIRTUAL_MOUNTED_OR_ENDED
                                                                 : VIRTUAL_UNREADABLE;
    if (position->carrier ||
        !(has_frames(position) || is_in_state(objects, position, JAVA_VIRTUAL_STARTED)))
        return VIRTUAL_MOUNTED_OR_ENDED;
    read_state(objects, object, position, state);
    return VIRTUAL_UNMOUNTED;
}

/* A platform thread has native frames that tell of these two waits. */
static void begin_stack(const struct hotspot_thread_state *state, struct walked_stack *stack)
{
    const char *leaf = state->state == JAVA_RUNNABLE  ? "[waiting for a carrier]"
                       : state->state == JAVA_BLOCKED ? "[waiting for a monitor]"
                                                      : NULL;
    walked_stack_clear(stack);
    if (leaf)
        vector_push(&stack->frames, (struct walked_frame){.kind = FRAME_STUB, .stub_name = leaf});
}

static bool walk_frames(struct objects *objects, uint64_t object, const struct position *position,
                        const struct chunk_walk *walk)
{
    if (!has_frames(position))
        return true;
    if (!stack_chunks_add(walk, objects, &position->chunk))
        return false;
    struct position again;
    jvm_begin_nearby_reads(objects->jvm);
    bool has_stayed =
        read_position(objects, object, &again) && memcmp(&again, position, sizeof(again)) == 0;
    jvm_end_metadata_reads(objects->jvm);
    walk->stack->truncated = walk->stack->frames.count > walk->max_depth;
    walk->stack->frames.count = MIN(walk->stack->frames.count, walk->max_depth);
    return has_stayed;
}

enum virtual_place unmounted_threads_read(struct objects *objects, uint64_t object,
                                          struct hotspot_thread_state *state,
                                          const struct chunk_walk *walk)
{
    for (int i = 0; i < TRIES; i++) {
        struct position position;
        jvm_begin_nearby_reads(objects->jvm);
        enum virtual_place place = read_thread(objects, object, &position, state);
        jvm_end_metadata_reads(objects->jvm);
        if (place != VIRTUAL_UNMOUNTED || !walk->stack)
            return place;
        begin_stack(state, walk->stack);
        if (walk_frames(objects, object, &position, walk))
            return place;
    }
    walked_stack_clear(walk->stack);
    walk->stack->incomplete = CAUSE_FROZEN_FRAMES;
    return VIRTUAL_UNMOUNTED;
}
