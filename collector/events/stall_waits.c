#include "collector/events/stall_waits.h"

#include "collector/events/stall_evidence.h"
#include "collector/events/waiter_stack.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/thread_state.h"
#include "symbolizer/profile/frame_name.h"
#include "symbolizer/profile/lock_class.h"
#include "symbolizer/profile/stall_frames.h"

#include <sys/param.h>

/* HotSpot has a waiter try again within a second, if it does so at all. */
#define LONGEST_RETRY_NS (1500 * NS_PER_MS)

/* A thread's last wait that might have gone on. Once it is written, only its times are left. */
struct held_wait {
    /* Owns the thread's name. */
    struct stall stall;
    uint64_t written_ns;
};

struct stall_waits {
    struct image_stages *stages;
    uint32_t event;
    struct hash_map held_by_tid;
    uint64_t due_ns;
};

struct stall_waits *stall_waits_new(struct image_stages *stages, uint32_t event)
{
    const struct stall_waits waits = {stages, event, HASH_MAP_OF(uint32_t, struct held_wait),
                                      UINT64_MAX};
    return memory_copy(&waits, sizeof(waits));
}

static void write_from(const struct stall_waits *waits, const struct stall *stall, uint64_t from_ns)
{
    const struct image_stages *stages = waits->stages;
    uint64_t start_ns = MAX(MAX(stall->start_ns, from_ns), stages->shared->start_ns);
    if (start_ns >= stall->end_ns)
        return;
    sample_writer_add(stages->writer, stages->namer, &stall->thread, &stall->stack,
                      (struct profile_sample){.time_ns = start_ns,
                                              .count = (double)stall->count,
                                              .weight = stall->count * (stall->end_ns - start_ns),
                                              .observed = stall->end_ns - start_ns,
                                              .event = waits->event,
                                              .state = stall->state});
}

static void drop_stack(struct held_wait *held)
{
    free((char *)held->stall.thread.name);
    held->stall.thread.name = NULL;
    vector_free(&held->stall.stack);
}

static void write_held(const struct stall_waits *waits, struct held_wait *held)
{
    if (held->stall.stack.count)
        write_from(waits, &held->stall, held->written_ns);
    held->written_ns = held->stall.end_ns;
    drop_stack(held);
}

void stall_waits_free(struct stall_waits *waits)
{
    waits->due_ns = 0;
    stall_waits_settle(waits, UINT64_MAX);
    hash_map_free(&waits->held_by_tid);
    free(waits);
}

void stall_waits_rename(struct stall_waits *waits, const struct frame_namer *earlier)
{
    struct held_wait *held;
    for (size_t position = 0; (held = hash_map_next(&waits->held_by_tid, &position, NULL));)
        frame_namer_adopt(waits->stages->namer, earlier, &held->stall.stack);
}

static void hold(struct stall_waits *waits, const struct stall *stall, uint64_t written_ns)
{
    struct held_wait *held = hash_map_put(&waits->held_by_tid, &stall->thread.tid, NULL);
    *held = (struct held_wait){*stall, written_ns};
    held->stall.thread.name = memory_copy_text(stall->thread.name);
    held->stall.stack = (named_stack){0};
    named_stack_append(&held->stall.stack, &stall->stack);
    waits->due_ns = MIN(waits->due_ns, stall->end_ns + LONGEST_RETRY_NS);
}

void stall_waits_add(struct stall_waits *waits, const struct stall *stall, bool may_go_on)
{
    uint32_t tid = stall->thread.tid;
    const struct held_wait *found = hash_map_find(&waits->held_by_tid, &tid);
    struct held_wait earlier = {0};
    if (found && stall->state == THREAD_SLEEPING) {
        earlier = *found;
        hash_map_remove(&waits->held_by_tid, &tid);
    }
    if (stall->start_ns >= earlier.stall.end_ns)
        write_held(waits, &earlier);
    struct stall whole = *stall;
    /* A thread that only slipped in at the end is not to blame. */
    if (earlier.stall.stack.count && 2 * earlier.stall.blamed_ns > whole.start_ns + whole.end_ns) {
        whole.stack = earlier.stall.stack;
        whole.blamed_ns = earlier.stall.blamed_ns;
    }
    if (may_go_on)
        hold(waits, &whole, earlier.written_ns);
    else
        write_from(waits, &whole, earlier.written_ns);
    drop_stack(&earlier);
}

uint64_t stall_waits_settle(struct stall_waits *waits, uint64_t now_ns)
{
    if (now_ns < waits->due_ns)
        return waits->due_ns;
    waits->due_ns = UINT64_MAX;
    struct held_wait *held;
    for (size_t position = 0; (held = hash_map_next(&waits->held_by_tid, &position, NULL));) {
        if (now_ns >= held->stall.end_ns + LONGEST_RETRY_NS)
            write_held(waits, held);
        else
            waits->due_ns = now_ns + LONGEST_RETRY_NS;
    }
    /* So many entries are mostly of threads that have ended. */
    if (waits->due_ns == UINT64_MAX && waits->held_by_tid.count > SAMPLER_MOST_THREADS)
        hash_map_free(&waits->held_by_tid);
    return waits->due_ns;
}

void stall_add_lock_frames(struct frame_namer *namer, const char *class_name, named_stack *stack)
{
    struct buffer name = {0};
    buffer_add_text(&name, class_name);
    frame_name_use_dots(&name, 0);
    stall_add_frame(namer, STALL_CAUSE_PREFIX, STALL_LOCK, stack);
    stall_add_frame(namer, STALL_DETAIL_PREFIX, buffer_text(&name), stack);
    buffer_free(&name);
}

/* From a thread's id to its java.lang.Thread. */
static void list_threads(struct hotspot *hotspot, struct hash_map *objects)
{
    hotspot_platform_threads threads = {0};
    hotspot_list_platform_threads(hotspot, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        struct hotspot_thread_state state;
        if (hotspot_read_platform_thread(hotspot, threads.items[i].thread, &state) && state.java_id)
            *(uint64_t *)hash_map_put(objects, &state.java_id, NULL) = state.object;
    }
    vector_free(&threads);
}

static void blame_owner(const struct image_stages *stages, const struct hotspot_wait *wait,
                        struct hash_map *objects, named_stack *stack)
{
    struct hotspot *hotspot = stages->java->hotspot;
    struct hotspot_thread_state state;
    if (!hotspot_read_platform_thread(hotspot, wait->thread, &state))
        return;
    if (!objects->count)
        list_threads(hotspot, objects);
    uint64_t owner_id = hotspot_lock_owner_id(hotspot, &state);
    const uint64_t *owner = hash_map_find(objects, &owner_id);
    struct buffer name = {0};
    if (owner && hotspot_thread_name(hotspot, *owner, &name))
        stall_add_frame(stages->namer, STALL_BLAMED_PREFIX, buffer_text(&name), stack);
    buffer_free(&name);
}

static void add_unended(struct stall_waits *waits, const struct hotspot_wait *wait,
                        struct hash_map *objects)
{
    const struct image_stages *stages = waits->stages;
    const struct session_shared *shared = stages->shared;
    struct hotspot *hotspot = stages->java->hotspot;
    if (!wait->monitor && !lock_class_is_lock(hotspot_class_name(hotspot, wait->class_bits) ?: ""))
        return;
    uint32_t tid = thread_table_outer_tid(stages->threads, wait->inner_tid, stages->batch_start_ns);
    uint64_t start_ns = bpf_sampler_sleep_start_ns(shared->bpf, tid, shared->start_ns);
    if (!tid || start_ns > shared->end_ns ||
        shared->end_ns - start_ns < shared->settings->plan.events.items[waits->event].interval)
        return;
    struct waiter_stack waiter = {0};
    waiter_stack_take(&waiter, stages, wait, tid, stages->batch_start_ns);
    if (waiter.frames.count && thread_choice_takes(stages->choice, &waiter.thread, NULL)) {
        waiter.frames.count--;
        stall_add_lock_frames(stages->namer, hotspot_class_name(hotspot, wait->class_bits) ?: "",
                              &waiter.frames);
        blame_owner(stages, wait, objects, &waiter.frames);
        sample_writer_count_shortfall(stages->writer, waiter.incomplete, waiter.truncated, 1);
        const struct stall stall = {waiter.thread, start_ns,        shared->end_ns,
                                    .count = 1,    THREAD_SLEEPING, waiter.frames};
        stall_waits_add(waits, &stall, false);
    }
    waiter_stack_free(&waiter);
}

void stall_waits_add_unended(struct stall_waits *waits)
{
    hotspot_waits found = {0};
    struct hash_map objects = HASH_MAP_OF(uint64_t, uint64_t);
    hotspot_list_waits(waits->stages->java->hotspot, &found);
    for (size_t i = 0; i < found.count; i++)
        add_unended(waits, &found.items[i], &objects);
    hash_map_free(&objects);
    vector_free(&found);
}
