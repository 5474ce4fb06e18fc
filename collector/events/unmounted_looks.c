#include "collector/events/unmounted_looks.h"

#include "collector/events/java_trimming.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/profile/lock_class.h"
#include "symbolizer/profile/quality.h"

#include <inttypes.h>
#include <sys/param.h>

#define SHORTEST_PERIOD_NS (40 * NS_PER_MS)
/* While the JVM has made no virtual thread. */
#define IDLE_PERIOD_NS (500 * NS_PER_MS)
/* A JVM that is found later may have joined the targets since the recording's start. */
#define LATEST_FIRST_LOOK_NS (5 * NS_PER_SECOND)

enum {
    FIRST_VERSION_WITH_VIRTUAL_THREADS = 19,
    THREADS_PER_LOOK = 256,
    /* The period grows to this many times a look's CPU time. */
    PERIOD_PER_COST = 50,
    MOST_POSTPONED_LOOKS = 8,
};

static const struct sampled_thread UNMOUNTED = {
    .name = "virtual threads", .is_java = true, .is_unmounted = true};

struct look {
    struct unmounted_looks *looks;
    struct hotspot *hotspot;
    uint64_t time_ns;
    uint64_t elapsed_ns;
    /* It reports each wait for a monitor that ends. */
    bool has_agent;
    double left_to_agent_count;
};

void unmounted_looks_free(struct unmounted_looks *looks)
{
    vector_free(&looks->found.list);
    vector_free(&looks->walk.frames);
    vector_free(&looks->stack);
}

uint64_t unmounted_looks_due_ns(const struct unmounted_looks *looks)
{
    const struct image_stages *stages = looks->stages;
    struct hotspot *hotspot = stages->java->hotspot;
    return hotspot && hotspot_feature_version(hotspot) >= FIRST_VERSION_WITH_VIRTUAL_THREADS &&
                   !stages->image->is_forked &&
                   thread_choice_takes(stages->choice, &UNMOUNTED, NULL)
               ? looks->due_ns
               : UINT64_MAX;
}

static uint64_t interval_ns(const struct unmounted_looks *looks)
{
    return looks->stages->shared->settings->plan.events.items[looks->event].interval;
}

/* A look stands for whole ticks, so that threads which waited equally long get equal counts. It
 * rounds at random, or else one moment of a tick would weigh more than another. */
static uint64_t time_since_last_look(struct unmounted_looks *looks, uint64_t time_ns)
{
    uint64_t step_ns = looks->is_for_locks ? 1 : interval_ns(looks);
    uint64_t rounded_up_ns = time_ns + (uint64_t)(erand48(looks->found.random) * (double)step_ns);
    return (rounded_up_ns - MIN(looks->looked_ns, rounded_up_ns)) / step_ns * step_ns;
}

/* A thread of a crowd stands for a fraction of others. A count is whole, so the fraction of a tick
 * goes to the next sample. */
static struct profile_sample weigh(const struct look *look, double thread_count)
{
    struct unmounted_looks *looks = look->looks;
    struct profile_sample sample = {
        .time_ns = look->time_ns, .event = looks->event, .state = THREAD_SLEEPING};
    double weight = thread_count * (double)look->elapsed_ns;
    if (looks->is_for_locks) {
        sample.count = 1;
        sample.weight = (uint64_t)weight;
        sample.observed = look->elapsed_ns;
        return sample;
    }
    looks->owed_ticks += weight / (double)interval_ns(looks);
    uint64_t ticks = (uint64_t)looks->owed_ticks;
    looks->owed_ticks -= (double)ticks;
    sample.count = (double)ticks;
    sample.weight = ticks * interval_ns(looks);
    return sample;
}

static void write_walk(const struct look *look, const struct profile_sample *sample,
                       const char *class_name, struct thread_tags tags)
{
    struct unmounted_looks *looks = look->looks;
    const struct image_stages *stages = looks->stages;
    const struct walked_stack *walk = &looks->walk;
    if (!sample->weight)
        return;
    looks->stack.count = 0;
    frame_namer_add_walk(stages->namer, walk, look->time_ns, &looks->stack);
    if (class_name)
        frame_namer_add_name(stages->namer, class_name, FRAME_CLASS, &looks->stack);
    sample_writer_count(stages->writer,
                        walk->incomplete ? COUNTER_JAVA_INCOMPLETE : COUNTER_JAVA_WALKER, "", 1);
    sample_writer_count_shortfall(stages->writer, walk->incomplete, walk->truncated, 1);
    struct sampled_thread thread = UNMOUNTED;
    thread.tags = tags;
    sample_writer_add(stages->writer, stages->namer, &thread, &looks->stack, *sample);
}

/* The thread may run at any moment, so tags are those of the stack only if they stay the same. */
static enum virtual_place read_with_stack(const struct look *look, uint64_t object,
                                          struct hotspot_thread_state *state,
                                          struct thread_tags *tags)
{
    struct unmounted_looks *looks = look->looks;
    const struct image_stages *stages = looks->stages;
    *tags = tag_reader_look(stages->tags, stages->java, object, stages->batch_start_ns);
    enum virtual_place place = hotspot_read_virtual_thread(
        look->hotspot, object, state, stages->shared->settings->max_depth, &looks->walk);
    if (place != VIRTUAL_MOUNTED_OR_ENDED)
        tag_reader_confirm(stages->tags, stages->java, object, tags);
    return place;
}

static void take_any_wait(const struct look *look, const struct hotspot_virtual_thread *thread)
{
    struct hotspot_thread_state state;
    struct thread_tags tags;
    enum virtual_place place = read_with_stack(look, thread->object, &state, &tags);
    if (place == VIRTUAL_MOUNTED_OR_ENDED)
        return;
    struct profile_sample sample = weigh(look, thread->weight);
    if (place == VIRTUAL_UNREADABLE) {
        walked_stack_clear(&look->looks->walk);
        look->looks->walk.incomplete = CAUSE_FROZEN_FRAMES;
    } else if (state.state == JAVA_RUNNABLE) {
        sample.state = THREAD_RUNNABLE;
    }
    write_walk(look, &sample, NULL, tags);
}

/* The class of the lock whose wait is ours to count, or NULL. */
static const char *find_lock(const struct look *look, const struct hotspot_thread_state *state)
{
    const char *class_name = hotspot_class_name(look->hotspot, state->class_bits);
    if (state->wait == WAITS_FOR_MONITOR)
        return look->has_agent ? NULL : class_name ?: JAVA_UNKNOWN_CLASS;
    bool is_lock = state->wait == WAITS_FOR_UNPARK && class_name && lock_class_is_lock(class_name);
    return is_lock ? class_name : NULL;
}

/* Most threads wait for no lock, and are spared the walk. */
static void keep_lock_waiters(struct look *look)
{
    struct hotspot_virtual_threads *found = &look->looks->found;
    size_t kept = 0;
    for (size_t i = 0; i < found->list.count; i++) {
        const struct hotspot_virtual_thread thread = found->list.items[i];
        struct hotspot_thread_state state;
        enum virtual_place place =
            hotspot_read_virtual_thread(look->hotspot, thread.object, &state, 0, NULL);
        found->is_partial |= place == VIRTUAL_UNREADABLE;
        if (place != VIRTUAL_UNMOUNTED)
            continue;
        if (look->has_agent && state.wait == WAITS_FOR_MONITOR)
            look->left_to_agent_count += thread.weight;
        if (find_lock(look, &state))
            found->list.items[kept++] = thread;
    }
    found->list.count = kept;
}

static void take_lock_wait(const struct look *look, const struct hotspot_virtual_thread *thread)
{
    struct hotspot_thread_state state;
    struct thread_tags tags;
    if (read_with_stack(look, thread->object, &state, &tags) != VIRTUAL_UNMOUNTED)
        return;
    const char *class_name = find_lock(look, &state);
    struct profile_sample sample = weigh(look, thread->weight);
    java_trim_to_java(&look->looks->walk);
    if (class_name)
        write_walk(look, &sample, class_name, tags);
}

static void tell_of_untracked(const struct look *look)
{
    struct unmounted_looks *looks = look->looks;
    const struct image_stages *stages = looks->stages;
    uint64_t count = looks->found.untracked_count;
    if (!count)
        return;
    struct profile_sample sample = weigh(look, (double)count);
    if (!looks->is_for_locks && sample.weight)
        sample_writer_add_loss(stages->writer, stages->namer, &UNMOUNTED,
                               "untracked virtual threads", sample);
    if (!looks->has_noted_untracked)
        recorder_note(stages->shared->recorder, true,
                      "%s (pid %d): the waits of %" PRIu64 " virtual threads cannot be seen; start "
                      "it without -Djdk.trackAllThreads=false",
                      stages->image->name, stages->image->pid, count);
    looks->has_noted_untracked = true;
}

/* A look amid a garbage collection leaves its time to the next one, if there is one to come. */
static bool postpone(const struct look *look)
{
    struct unmounted_looks *looks = look->looks;
    const struct image_stages *stages = looks->stages;
    if (looks->found.is_partial && look->time_ns != stages->shared->end_ns &&
        looks->postponed_count++ < MOST_POSTPONED_LOOKS) {
        looks->looked_ns -= look->elapsed_ns;
        return true;
    }
    looks->postponed_count = 0;
    if (looks->found.is_partial && !looks->has_noted_partial)
        recorder_note(stages->shared->recorder, true,
                      "%s (pid %d): some waits of virtual threads are missing, as the garbage "
                      "collector was moving them",
                      stages->image->name, stages->image->pid);
    looks->has_noted_partial |= looks->found.is_partial;
    return false;
}

static void look_at_threads(struct look *look)
{
    struct unmounted_looks *looks = look->looks;
    const struct image_stages *stages = looks->stages;
    struct agent_link *agent = java_process_agent(stages->java);
    look->has_agent = agent && agent_link_features(agent) & AGENT_MONITORS;
    hotspot_list_virtual_threads(look->hotspot, THREADS_PER_LOOK, &looks->found);
    if (looks->is_for_locks)
        keep_lock_waiters(look);
    if (postpone(look))
        return;
    for (size_t i = 0; i < looks->found.list.count; i++) {
        if (looks->is_for_locks)
            take_lock_wait(look, &looks->found.list.items[i]);
        else
            take_any_wait(look, &looks->found.list.items[i]);
    }
    tell_of_untracked(look);
    if (look->left_to_agent_count > 0 && look->time_ns == stages->shared->end_ns)
        recorder_note(
            stages->shared->recorder, true,
            "%s (pid %d): lock leaves out the last waits of %.0f virtual threads that are "
            "still blocked on a monitor; 'asprof-sys threads' shows them",
            stages->image->name, stages->image->pid, look->left_to_agent_count);
}

void unmounted_looks_take(struct unmounted_looks *looks)
{
    const struct image_stages *stages = looks->stages;
    uint64_t now_ns = stages->batch_start_ns, end_ns = stages->shared->end_ns;
    if (unmounted_looks_due_ns(looks) == UINT64_MAX)
        return;
    if (!looks->looked_ns) {
        bool was_target = now_ns < stages->shared->start_ns + LATEST_FIRST_LOOK_NS &&
                          stages->image->start_unix_ns < stages->shared->start_unix_ns;
        looks->looked_ns = was_target ? stages->shared->start_ns : now_ns;
        memcpy(looks->found.random, &now_ns, sizeof(looks->found.random));
    }
    struct look look = {looks, stages->java->hotspot,
                        .time_ns = end_ns ? MIN(now_ns, end_ns) : now_ns};
    look.elapsed_ns = time_since_last_look(looks, look.time_ns);
    looks->looked_ns += look.elapsed_ns;
    looks->due_ns = now_ns + IDLE_PERIOD_NS;
    if (!hotspot_has_virtual_threads(look.hotspot))
        return;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (look.elapsed_ns)
        look_at_threads(&look);
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    uint64_t period_ns = MAX(MAX(SHORTEST_PERIOD_NS, interval_ns(looks)), PERIOD_PER_COST * cpu_ns);
    looks->due_ns = now_ns + (uint64_t)((double)period_ns * (0.5 + erand48(looks->found.random)));
}
