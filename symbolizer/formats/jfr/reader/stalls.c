#include "symbolizer/formats/jfr/reader/stalls.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"
#include "symbolizer/profile/stall_frames.h"

/* A collection has no safepoint id. If its operation was too short to be recorded, it belongs to
 * the threads' stopping that ended at most this long before it. */
#define COLLECTION_GAP_NS (2 * NS_PER_MS)

/* A small file can join many waiters with one deep stack. */
enum { MOST_JOINED_FRAMES = 1 << 24 };

static uint32_t add_divider(struct profile *profile, uint32_t stack, const char *prefix,
                            const char *text)
{
    if (!text || !*text)
        return stack;
    char *name = memory_format("%s%s]", prefix, text);
    stack = profile_add_stack(profile, stack, profile_add_named_frame(profile, name, FRAME_STUB));
    free(name);
    return stack;
}

static const char *blamed_name(struct jfr_resolver *resolver, const struct jfr_object *event)
{
    struct jfr_object thread;
    if (!jfr_follow(resolver, event, JFR_BLAMED_THREAD, &thread))
        return NULL;
    const char *name = jfr_resolve_text(resolver, &thread, JFR_JAVA_NAME);
    return *name ? name : jfr_resolve_text(resolver, &thread, JFR_OS_NAME);
}

/* JFR_MISSING once there have been too many frames. */
static uint32_t append_stack(struct jfr_joints *joints, struct profile *profile, uint32_t stack,
                             uint32_t tail)
{
    if (!joints->by_parts.count)
        joints->by_parts = HASH_MAP_OF(uint32_t[2], uint32_t);
    const uint32_t parts[] = {stack, tail};
    const uint32_t *known = hash_map_find(&joints->by_parts, parts);
    if (known || joints->frame_count > MOST_JOINED_FRAMES)
        return known ? *known : JFR_MISSING;
    VECTOR(uint32_t) frames = {0};
    for (; tail != PROFILE_EMPTY_STACK; tail = profile->stacks.items[tail].parent)
        vector_push(&frames, profile->stacks.items[tail].frame);
    joints->frame_count += frames.count;
    while (frames.count)
        stack = profile_add_stack(profile, stack, frames.items[--frames.count]);
    vector_free(&frames);
    *(uint32_t *)hash_map_put(&joints->by_parts, parts, NULL) = stack;
    return stack;
}

struct jfr_stack jfr_stall_join(struct jfr_joints *joints, struct jfr_resolver *resolver,
                                struct jfr_stacks *stacks, const struct jfr_object *event,
                                struct jfr_stack waiter)
{
    if (waiter.id == JFR_MISSING)
        return waiter;
    struct profile *profile = resolver->profile;
    struct jfr_stack joined = waiter;
    joined.id = add_divider(profile, joined.id, STALL_CAUSE_PREFIX,
                            jfr_resolve_text(resolver, event, JFR_CAUSE));
    joined.id = add_divider(profile, joined.id, STALL_DETAIL_PREFIX,
                            jfr_resolve_text(resolver, event, JFR_DETAIL));
    joined.id = add_divider(profile, joined.id, STALL_BLAMED_PREFIX, blamed_name(resolver, event));
    struct jfr_stack blamed = jfr_stacks_resolve(stacks, event, JFR_BLAMED_STACK);
    if (blamed.id != JFR_MISSING) {
        uint32_t whole = append_stack(joints, profile, joined.id, blamed.id);
        joined.has_holes |= whole == JFR_MISSING;
        joined.id = whole == JFR_MISSING ? joined.id : whole;
    }
    joined.has_holes |= blamed.has_holes;
    const enum jfr_role parts[] = {JFR_CAUSE, JFR_DETAIL, JFR_BLAMED_THREAD, JFR_BLAMED_STACK};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        joined.has_holes |= jfr_is_lost(resolver, event, parts[i]);
    return joined;
}

void jfr_pauses_add(struct jfr_pauses *pauses, struct jfr_resolver *resolver, uint32_t process,
                    enum jfr_pause_part part, const struct jfr_object *event)
{
    /* A handshake is an operation too, but stops one thread at a time. */
    if (part == JFR_PAUSE_OPERATION && !event->values[JFR_AT_SAFEPOINT])
        return;
    uint64_t start_ns = jfr_chunk_time_ns(resolver->chunk, event->values[JFR_START_TIME]);
    uint64_t length_ns = jfr_chunk_span_ns(resolver->chunk, jfr_object_amount(event, JFR_DURATION));
    const struct jfr_pause pause = {
        .process = process,
        .parts = 1U << part,
        .start_ns = start_ns,
        .end_ns = start_ns + length_ns,
        .stopping_ns = part == JFR_PAUSE_STOPPING ? length_ns : 0,
        .safepoint_id = jfr_object_amount(event, JFR_ID),
        .operation =
            part == JFR_PAUSE_OPERATION ? jfr_resolve_text(resolver, event, JFR_DETAIL) : NULL,
        .caller = blamed_name(resolver, event),
    };
    vector_push(&pauses->events, pause);
}

static int earliest_first(const void *left, const void *right)
{
    const struct jfr_pause *one = left, *other = right;
    if (one->process != other->process)
        return one->process < other->process ? -1 : 1;
    if (one->start_ns != other->start_ns)
        return one->start_ns < other->start_ns ? -1 : 1;
    return (one->parts > other->parts) - (one->parts < other->parts);
}

/* `next` starts no earlier than `pause`. */
static bool continues(const struct jfr_pause *pause, const struct jfr_pause *next)
{
    if (pause->process != next->process)
        return false;
    if (next->start_ns < pause->end_ns || next->start_ns == pause->start_ns)
        return true;
    if (next->parts == 1U << JFR_PAUSE_COLLECTION)
        return pause->parts == 1U << JFR_PAUSE_STOPPING &&
               next->start_ns - pause->end_ns <= COLLECTION_GAP_NS;
    return next->safepoint_id && next->safepoint_id == pause->safepoint_id;
}

static void extend(struct jfr_pause *pause, const struct jfr_pause *next)
{
    pause->parts |= next->parts;
    pause->safepoint_id = pause->safepoint_id ?: next->safepoint_id;
    if (next->end_ns > pause->end_ns)
        pause->end_ns = next->end_ns;
    if (next->stopping_ns > pause->stopping_ns)
        pause->stopping_ns = next->stopping_ns;
    if (!pause->operation) {
        pause->operation = next->operation;
        pause->caller = next->caller;
    }
}

static uint32_t add_event(struct profile *profile, const char *threshold)
{
    uint32_t event = profile_add_event(profile, STALLS_EVENT, WEIGHT_NANOSECONDS, 0);
    char *caveat =
        threshold ? memory_format("only the JVM's pauses; those under %s may be missing", threshold)
                  : memory_copy_text("only the JVM's pauses");
    profile->events.items[event].caveat = profile_add_text(profile, caveat);
    free(caveat);
    return event;
}

/* A recording may have the operations without the collectors' own events. */
static bool is_collection(const struct jfr_pause *pause)
{
    static const char *const operations[] = {"*Collect*", "ParallelGC*", "G1*",    "CGC_*",
                                             "CMS_*",     "Shenandoah*", "ZMark*", "ZRelocate*",
                                             "XMark*",    "XRelocate*"};
    for (size_t i = 0; pause->operation && i < ARRAY_COUNT(operations); i++) {
        if (text_matches(operations[i], pause->operation))
            return true;
    }
    return pause->parts & 1U << JFR_PAUSE_COLLECTION;
}

static void add_stall(struct profile *profile, uint32_t event, const struct jfr_pause *pause)
{
    uint64_t length_ns = pause->end_ns - pause->start_ns;
    bool is_late = pause->stopping_ns > length_ns / 2;
    const char *cause = is_late                ? STALL_TO_SAFEPOINT
                        : is_collection(pause) ? STALL_GC
                                               : STALL_SAFEPOINT;
    uint32_t stack = add_divider(profile, PROFILE_EMPTY_STACK, STALL_CAUSE_PREFIX, cause);
    stack = add_divider(profile, stack, STALL_DETAIL_PREFIX, pause->operation);
    /* The JDK does not say which thread was late, and the one that asked is not to blame for it. */
    stack = add_divider(profile, stack, STALL_BLAMED_PREFIX, is_late ? NULL : pause->caller);
    const struct profile_thread thread = {.process = pause->process == PROFILE_NO_PROCESS
                                                         ? profile_add_process(profile, 0, 0)
                                                         : pause->process,
                                          .name = profile_add_text(profile, STALL_ALL_THREADS)};
    const struct profile_sample sample = {
        /* Relative times must not shift because Flight Recorder's own start was a pause. */
        .time_ns = pause->start_ns > profile->start_ns ? pause->start_ns : profile->start_ns,
        .count = 1,
        .weight = length_ns,
        .observed = length_ns,
        .event = event,
        .thread = profile_add_thread(profile, thread),
        .stack = stack,
        .state = THREAD_SLEEPING,
    };
    profile_add_sample(profile, &sample);
}

void jfr_pauses_move(struct jfr_pauses *pauses, struct profile *profile)
{
    size_t count = pauses->events.count;
    uint32_t event = count ? add_event(profile, pauses->threshold) : 0;
    vector_sort(&pauses->events, earliest_first);
    for (size_t i = 0; i < count;) {
        struct jfr_pause pause = pauses->events.items[i++];
        while (i < count && continues(&pause, &pauses->events.items[i]))
            extend(&pause, &pauses->events.items[i++]);
        add_stall(profile, event, &pause);
    }
    vector_free(&pauses->events);
}
