#include "collector/pipeline/process_tracker.h"

#include "collector/kernel/interrupt_frames.h"
#include "collector/pipeline/image_pipeline.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <sys/param.h>

/* How soon a silent process is looked at again. */
#define LOOK_AFTER_EXIT_NS (100 * NS_PER_MS)
#define LOOK_IDLE_NS (10 * NS_PER_SECOND)

enum { QUICK_LOOKS_AFTER_EXIT = 10 };

struct process_tracker {
    struct session_shared *shared;
    pid_t pid;
    struct tick_ledger *ticks;
    /* From the parent's worker, until this process's own worker first runs. */
    struct image *forked_image;
    struct image_pipeline *pipeline;
    /* When the image's first thread exited, or 0. */
    uint64_t exit_ns;
    bool has_batch;
    unsigned quick_looks;
    /* Until then it is taken to exist, unless it is known to have begun its exit. */
    uint64_t trusted_ns;
    uint64_t gone_ns;
};

struct process_tracker *process_tracker_new(struct session_shared *shared, uint32_t pid,
                                            struct tick_ledger *ticks)
{
    struct process_tracker *tracker = memory_zeroed(1, sizeof(*tracker));
    tracker->shared = shared;
    tracker->pid = (pid_t)pid;
    tracker->ticks = ticks;
    return tracker;
}

void process_tracker_free(struct process_tracker *tracker, uint64_t wall_ticks_done)
{
    if (!tracker)
        return;
    image_pipeline_free(tracker->pipeline, &(struct image_end){.exit_ns = tracker->exit_ns,
                                                               .wall_ticks_done = wall_ticks_done});
    image_free(tracker->forked_image);
    free(tracker);
}

static void change_image(struct process_tracker *tracker, struct image *image, uint64_t time_ns)
{
    image_pipeline_free(tracker->pipeline,
                        &(struct image_end){.replaced_ns = time_ns, .exit_ns = tracker->exit_ns});
    tracker->exit_ns = 0;
    image->opening = tracker->shared->opening;
    tracker->pipeline = image_pipeline_new(tracker->shared, image, tracker->ticks);
}

static void adopt_forked_image(struct process_tracker *tracker)
{
    if (tracker->forked_image)
        change_image(tracker, tracker->forked_image, 0);
    tracker->forked_image = NULL;
}

/* For an image whose fork or exec we did not see. */
static void find_image(struct process_tracker *tracker, uint64_t time_ns)
{
    struct image *image = image_find(tracker->pid, tracker->shared->modules);
    change_image(tracker, image, time_ns);
    image_reload(image);
}

static struct image *current_image(struct process_tracker *tracker, uint64_t time_ns)
{
    adopt_forked_image(tracker);
    if (!tracker->pipeline)
        find_image(tracker, time_ns);
    return image_pipeline_image(tracker->pipeline);
}

void process_tracker_fork(struct process_tracker *parent, struct process_tracker *child,
                          uint64_t time_ns)
{
    parent->has_batch = true;
    child->forked_image = image_after_fork(child->pid, current_image(parent, time_ns),
                                           recorder_unix_ns(parent->shared->recorder, time_ns));
}

bool process_tracker_fork_from_proc(struct process_tracker *child, uint32_t source_pid,
                                    uint64_t time_ns)
{
    struct session_shared *shared = child->shared;
    struct image *source = image_find((pid_t)source_pid, shared->modules);
    source->opening = shared->opening;
    image_reload(source);
    if (source->has_program)
        child->forked_image =
            image_after_fork(child->pid, source, recorder_unix_ns(shared->recorder, time_ns));
    image_free(source);
    return child->forked_image != NULL;
}

void process_tracker_find_image(struct process_tracker *tracker, uint64_t time_ns)
{
    current_image(tracker, time_ns);
}

void process_tracker_take(struct process_tracker *tracker, struct observation *observation)
{
    struct session_shared *shared = tracker->shared;
    uint64_t unix_ns = recorder_unix_ns(shared->recorder, observation->time_ns);
    tracker->has_batch = true;
    adopt_forked_image(tracker);
    if (observation->kind == OBSERVED_EXEC) {
        const struct image *earlier =
            tracker->pipeline ? image_pipeline_image(tracker->pipeline) : NULL;
        change_image(
            tracker,
            image_after_exec(tracker->pid, earlier, shared->modules, observation->name, unix_ns),
            observation->time_ns);
        return;
    }
    if (tracker->pipeline && image_pipeline_is_outlived(tracker->pipeline, observation))
        find_image(tracker, observation->time_ns);
    struct image *image = current_image(tracker, observation->time_ns);
    if (observation->kind == OBSERVED_MAP) {
        image_map(image, &observation->mapping, unix_ns);
    } else if (observation->kind == OBSERVED_RENAME) {
        if (!image->maps_libjvm)
            image_rename(image, observation->name);
    } else if (observation->kind == OBSERVED_EXIT) {
        tracker->quick_looks = QUICK_LOOKS_AFTER_EXIT;
        tracker->exit_ns = observation->time_ns;
    } else if (observation->kind == OBSERVED_GAP) {
        image_reload(image);
    } else {
        if (observation->sample.has_interrupt_frames)
            interrupt_frames_drop(shared->kernel_names, &observation->sample);
        image_pipeline_take(tracker->pipeline, observation);
    }
}

uint64_t process_tracker_end_batch(struct process_tracker *tracker, uint64_t wall_ticks_done)
{
    struct image *image = current_image(tracker, 0);
    uint64_t due_ns = image_pipeline_end_batch(tracker->pipeline, wall_ticks_done);

    uint64_t now_ns = clock_monotonic_ns();
    /* Without a record of its exit, it is gone only if that was dropped. */
    bool is_in_doubt = !tracker->has_batch && (tracker->exit_ns || now_ns >= tracker->trusted_ns);
    if ((is_in_doubt || tracker->quick_looks) && !tracker->gone_ns) {
        tracker->gone_ns = image_exists(image) ? 0 : now_ns;
        tracker->trusted_ns = now_ns + LOOK_IDLE_NS / 2;
    }
    tracker->has_batch = false;
    /* All silent processes are due at the same time, so that one wake-up serves them. */
    uint64_t look_ns = tracker->quick_looks ? now_ns + LOOK_AFTER_EXIT_NS
                                            : roundup(now_ns + LOOK_IDLE_NS / 2, LOOK_IDLE_NS);
    tracker->quick_looks -= tracker->quick_looks > 0;
    return MIN(look_ns, due_ns);
}

bool process_tracker_has_met_novelty(struct process_tracker *tracker)
{
    return tracker->pipeline && image_pipeline_has_met_novelty(tracker->pipeline);
}

void process_tracker_evict(struct process_tracker *tracker)
{
    if (tracker->pipeline)
        image_pipeline_evict(tracker->pipeline);
}

uint64_t process_tracker_gone_ns(const struct process_tracker *tracker)
{
    return tracker->gone_ns;
}
