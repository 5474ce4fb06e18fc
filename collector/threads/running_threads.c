#include "collector/threads/running_threads.h"

#include "collector/events/events.h"
#include "collector/kernel/interrupt_frames.h"
#include "collector/kernel/sampler.h"
#include "collector/pipeline/java_bpf.h"
#include "collector/threads/resting_threads.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <unistd.h>

#define LONGEST_WAIT_NS (400 * NS_PER_MS)
#define STEP_NS (3 * NS_PER_MS)

enum { LOOKS_WITHOUT_SAMPLER = 10 };

/* The first that works is used. With BPF, `wall` also sees a thread that waits for a CPU or is
 * stopped. */
static const struct {
    const char *event;
    uint64_t interval_ns;
    enum sampler_choice choice;
} WAYS[] = {{"wall", 5 * NS_PER_MS, SAMPLER_BPF}, {"cpu", NS_PER_MS, SAMPLER_AUTO}};

struct sampling {
    struct dump_source *source;
    struct sampling_plan plan;
    struct sampler *sampler;
    /* From a tid to the index of its thread. */
    struct hash_map wanted;
    bool is_described;
};

static void list_wanted(struct sampling *sampling)
{
    const struct thread_dump *dump = &sampling->source->dump;
    bool sees_resting = !sampling->sampler || sampling->plan.events.items->source.uses_wall_clock;
    hash_map_free(&sampling->wanted);
    for (size_t i = 0; i < dump->threads.count; i++) {
        const struct dumped_thread *thread = &dump->threads.items[i];
        if (thread->tid && !thread->is_final && (thread->is_running || sees_resting))
            *(size_t *)hash_map_put(&sampling->wanted, &thread->tid, NULL) = i;
    }
}

static bool start(struct sampling *sampling)
{
    struct sampling_plan *plan = &sampling->plan;
    plan->targets = (struct targets){.kind = TARGET_PIDS, .cgroup_fd = -1};
    plan->wants_samples_alone = true;
    vector_push(&plan->targets.pids, sampling->source->dump.pid);
    const void *tid;
    for (size_t position = 0; sampling->wanted.count <= SAMPLER_MAX_THREAD_RANGES &&
                              hash_map_next(&sampling->wanted, &position, &tid);)
        vector_push(&plan->thread_ids,
                    (struct id_range){*(const uint32_t *)tid, *(const uint32_t *)tid});
    vector_extend(&plan->events, 1);
    struct event *event = plan->events.items;
    for (size_t i = 0; i < ARRAY_COUNT(WAYS) && !sampling->sampler; i++) {
        if (events_parse(WAYS[i].event, event, NULL) || events_probe(event, NULL))
            continue;
        event->interval = WAYS[i].interval_ns;
        plan->choice = WAYS[i].choice;
        sampler_start(plan, sampling->source->shared.kernel_names, &sampling->sampler, NULL);
    }
    return sampling->sampler;
}

/* From then on, a sample has the frames that a virtual thread keeps in the heap. */
static void describe_jvm(struct sampling *sampling, const struct sampler_image *image)
{
    struct hotspot *hotspot = sampling->source->hotspot;
    struct hotspot_object_layout objects;
    struct sampler_jvm jvm = {0};
    java_bpf_describe(hotspot, hotspot_object_layout(hotspot, &objects) ? &objects : NULL, &jvm);
    bpf_sampler_describe_jvm(sampler_bpf(sampling->sampler), image, &jvm);
    sampling->is_described = true;
}

/* The thread's state was read at another time than this stack, so of that only its identity holds.
 */
static void make_runnable(struct dumped_thread *thread)
{
    const struct hotspot_thread_state was = thread->java;
    bool carries = thread->stack == PROFILE_EMPTY_STACK || was.mounted_id == thread->sampled_id;
    thread->java = (struct hotspot_thread_state){.object = was.object,
                                                 .java_id = was.java_id,
                                                 .is_daemon = was.is_daemon,
                                                 .mounted_id = carries ? was.mounted_id : 0};
    thread->owner_id = thread->lock_class = 0;
    thread->waits_for_lock = false;
}

static uint64_t mounted_id_now(struct hotspot *hotspot, const struct dumped_thread *thread)
{
    struct hotspot_thread_state now;
    return hotspot_read_platform_thread(hotspot, thread->platform_thread, &now) ? now.mounted_id
                                                                                : 0;
}

static void take(struct sampling *sampling, struct observation *observation)
{
    struct dump_source *source = sampling->source;
    struct observed_sample *sample = &observation->sample;
    const size_t *index = hash_map_find(&sampling->wanted, &observation->tid);
    if (observation->kind > OBSERVED_WALL_RUNNING || !index)
        return;
    if (sample->image.pid && !sampling->is_described)
        describe_jvm(sampling, &sample->image);
    struct dumped_thread *thread = &source->dump.threads.items[*index];
    bool rests = sample->state == THREAD_SLEEPING;
    if (!sample->has_user || thread->is_final || rests == thread->is_running)
        return;
    uint64_t mounted_id = observation->time_ns > thread->mounted_ns ? thread->java.mounted_id : 0;
    thread->sampled_id =
        mounted_id && mounted_id == mounted_id_now(source->hotspot, thread) ? mounted_id : 0;
    dump_source_unwind(source, &sample->snapshot);
    dump_source_name_walk(source);
    if (sample->has_interrupt_frames)
        interrupt_frames_drop(source->shared.kernel_names, sample);
    frame_namer_add_kernel(source->namer, sample, NULL, &source->named);
    dump_source_keep_stack(source, thread);
    thread->is_final |= rests;
}

static void step(struct sampling *sampling, const file_mappings *mappings)
{
    observation_list observations = {0};
    usleep(STEP_NS / NS_PER_US);
    sampler_drain(sampling->sampler, &observations);
    hotspot_begin_batch(sampling->source->hotspot, clock_monotonic_ns());
    for (size_t i = 0; i < observations.count; i++) {
        take(sampling, observations.items[i]);
        free(observations.items[i]);
    }
    vector_free(&observations);
    resting_threads_read(sampling->source, mappings);
    list_wanted(sampling);
}

/* Without a sampler, all that can be done is to look again at those that run in bursts. */
static void wait_for_rest(struct sampling *sampling, const file_mappings *mappings)
{
    for (int look = 0; look < LOOKS_WITHOUT_SAMPLER && sampling->wanted.count; look++) {
        usleep(STEP_NS / NS_PER_US);
        resting_threads_read(sampling->source, mappings);
        list_wanted(sampling);
    }
}

static void settle(struct dump_source *source, struct dumped_thread *thread)
{
    make_runnable(thread);
    if (thread->stack != PROFILE_EMPTY_STACK)
        return;
    source->has_unsampled_threads = true;
    walked_stack_clear(&source->walk);
    source->walk.incomplete = CAUSE_RUNNING;
    dump_source_name_walk(source);
    dump_source_keep_stack(source, thread);
}

void running_threads_read(struct dump_source *source, const file_mappings *mappings)
{
    struct sampling sampling = {source, .wanted = HASH_MAP_OF(uint32_t, size_t)};
    list_wanted(&sampling);
    if (sampling.wanted.count && start(&sampling)) {
        uint64_t deadline_ns = clock_monotonic_ns() + LONGEST_WAIT_NS;
        while (sampling.wanted.count && clock_monotonic_ns() < deadline_ns)
            step(&sampling, mappings);
        sampler_stop(sampling.sampler);
    } else if (sampling.wanted.count) {
        wait_for_rest(&sampling, mappings);
    }
    for (size_t i = 0; i < source->dump.threads.count; i++) {
        if (source->dump.threads.items[i].is_running)
            settle(source, &source->dump.threads.items[i]);
    }
    sampler_free(sampling.sampler);
    hash_map_free(&sampling.wanted);
    targets_free(&sampling.plan.targets);
    vector_free(&sampling.plan.thread_ids);
    vector_free(&sampling.plan.events);
}
