#include "collector/pipeline/image_pipeline.h"

#include "collector/pipeline/java_status.h"
#include "collector/pipeline/walk_capture.h"
#include "collector/procfs/trace_rights.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define LONGEST_AGENT_FINISH_NS (5 * NS_PER_SECOND)

/* Calls a hook of each event that has it, with the event's state and any further arguments. */
#define CALL_HOOKS(pipeline, hook, ...)                                                  \
    for (size_t each = 0; each < (pipeline)->events->count; each++) {                    \
        const struct event_hooks *called = &(pipeline)->events->items[each].kind->hooks; \
        if (called->hook)                                                                \
            called->hook((pipeline)->stages.event_states[each], __VA_ARGS__);            \
    }

struct image_pipeline {
    const event_list *events;
    struct image_stages stages;
    struct sample_draft draft;
    /* BPF's name for the image. All zeros until a sample tells it. */
    struct sampler_image key;
    /* What BPF and the user have been told of the JVM. */
    struct java_bpf java_bpf;
    struct java_status java_status;
    /* Of the namer's dictionary, at the last image_pipeline_has_met_novelty(). */
    size_t seen_frame_count;
    size_t seen_function_count;
    /* Since then, a stack has been incomplete that an earlier walk might have completed. */
    bool was_too_late;
};

static void file_mapped(void *context, const struct mapping *mapping, int fd)
{
    struct image_pipeline *pipeline = context;
    CALL_HOOKS(pipeline, file_mapped, mapping, fd)
}

struct image_pipeline *image_pipeline_new(struct session_shared *shared, struct image *image,
                                          struct tick_ledger *ticks)
{
    struct image_pipeline *pipeline = memory_zeroed(1, sizeof(*pipeline));
    struct image_stages *stages = &pipeline->stages;
    pipeline->events = &shared->settings->plan.events;
    pipeline->draft.stages = stages;
    stages->shared = shared;
    stages->image = image;
    stages->threads = thread_table_new(image->pid);
    stages->choice = thread_choice_new(shared);
    stages->capture = walk_capture_new(shared, image);
    stages->namer = frame_namer_new(shared, image);
    stages->writer = sample_writer_new(shared, image, ticks);
    stages->tags = tag_reader_new(shared, image, sample_writer_tag_sets(stages->writer));
    stages->java_stacks = java_stacks_make(stages->writer);
    for (uint32_t i = 0; i < pipeline->events->count; i++) {
        const struct event_hooks *hooks = &pipeline->events->items[i].kind->hooks;
        stages->event_states[i] = hooks->begin ? hooks->begin(stages, i) : NULL;
    }
    if (event_list_watches_files(pipeline->events)) {
        image_listen(image, (struct image_listener){file_mapped, pipeline});
        /* The events must also hear of the files that came from the parent. */
        if (image->is_forked)
            image_reload(image);
    }
    return pipeline;
}

struct image *image_pipeline_image(struct image_pipeline *pipeline)
{
    return pipeline->stages.image;
}

/* In exec and exit, a sample may carry the key of the image on the other side. */
static bool tells_key(const struct observation *observation)
{
    return observation->kind <= OBSERVED_LOSS && observation->sample.image.pid &&
           (observation->sample.has_user || observation->kind == OBSERVED_GREETING);
}

bool image_pipeline_is_outlived(const struct image_pipeline *pipeline,
                                const struct observation *observation)
{
    return pipeline->key.pid && tells_key(observation) &&
           memcmp(&pipeline->key, &observation->sample.image, sizeof(pipeline->key)) != 0;
}

static void renew_namer(struct image_pipeline *pipeline)
{
    struct image_stages *stages = &pipeline->stages;
    struct frame_namer *earlier = stages->namer;
    stages->namer = frame_namer_new(stages->shared, stages->image);
    pipeline->seen_frame_count = pipeline->seen_function_count = 0;
    CALL_HOOKS(pipeline, rename, earlier)
    sample_writer_forget_frames(stages->writer);
    frame_namer_free(earlier);
}

/* Does nothing within a batch, unless the image has just become a JVM. */
static void begin_batch(struct image_pipeline *pipeline)
{
    struct image_stages *stages = &pipeline->stages;
    bool is_new_jvm = !stages->java && stages->image->maps_libjvm;
    if (stages->batch_start_ns && !is_new_jvm)
        return;
    stages->batch_start_ns = clock_monotonic_ns();
    if (is_new_jvm)
        stages->java = java_process_new(stages->shared, stages->image);
    if (!stages->java)
        return;
    if (java_process_poll(stages->java, stages->batch_start_ns))
        renew_namer(pipeline);
    java_status_update(&pipeline->java_status, stages->java, &pipeline->java_bpf, stages->writer);
    /* A first batch is long, as it reads symbols. BPF's samples are the poorer until it knows. */
    if (!pipeline->java_bpf.described.park_blocker_offset)
        java_bpf_update(&pipeline->java_bpf, stages->java, &pipeline->key);
}

void image_pipeline_take(struct image_pipeline *pipeline, struct observation *observation)
{
    if (tells_key(observation))
        pipeline->key = observation->sample.image;
    if (observation->kind == OBSERVED_WALL_GONE) {
        CALL_HOOKS(pipeline, thread_gone, observation)
        return;
    }
    begin_batch(pipeline);
    if (observation->kind == OBSERVED_GREETING)
        return;
    sample_path_take(&pipeline->draft, observation);
    enum cause cause = pipeline->draft.walk.incomplete;
    pipeline->was_too_late |= cause == CAUSE_CODE_REPLACED || cause == CAUSE_FROZEN_FRAMES;
}

static void take_reports(struct image_pipeline *pipeline)
{
    struct agent_link *agent = java_process_agent(pipeline->stages.java);
    for (struct agent_event report; agent && agent_link_next_event(agent, &report);)
        sample_path_take_report(&pipeline->draft, &report);
}

/* Polls the JVM in a new batch, and takes what its agent has reported up to now. */
static void catch_up(struct image_pipeline *pipeline)
{
    pipeline->stages.batch_start_ns = 0;
    begin_batch(pipeline);
    take_reports(pipeline);
}

/* Runs the events' looks that are due at `now_ns`. Returns when the next is. */
static uint64_t look_at_jvm(struct image_pipeline *pipeline, uint64_t now_ns)
{
    uint64_t due_ns = UINT64_MAX;
    for (size_t i = 0; pipeline->stages.java && i < pipeline->events->count; i++) {
        const struct event_hooks *hooks = &pipeline->events->items[i].kind->hooks;
        void *state = pipeline->stages.event_states[i];
        if (!hooks->look)
            continue;
        if (now_ns >= hooks->look_due_ns(state)) {
            catch_up(pipeline);
            hooks->look(state, now_ns == UINT64_MAX);
        }
        uint64_t next_ns = hooks->look_due_ns(state);
        due_ns = MIN(due_ns, next_ns);
    }
    return due_ns;
}

/* Returns when the events need the next batch. */
static uint64_t end_events_batch(struct image_pipeline *pipeline, uint64_t wall_ticks_done)
{
    uint64_t due_ns = look_at_jvm(pipeline, clock_monotonic_ns());
    for (size_t i = 0; i < pipeline->events->count; i++) {
        const struct event_hooks *hooks = &pipeline->events->items[i].kind->hooks;
        uint64_t next_ns = hooks->end_batch
                               ? hooks->end_batch(pipeline->stages.event_states[i], wall_ticks_done)
                               : UINT64_MAX;
        due_ns = MIN(due_ns, next_ns);
    }
    return due_ns;
}

static void note_shortage(const struct image_stages *stages)
{
    int shortage = image_shortage(stages->image);
    if (shortage)
        recorder_note(stages->shared->recorder, true,
                      "the collector ran %s, so some stacks are incomplete or lack names; %s",
                      file_shortage_name(shortage),
                      shortage == -EMFILE   ? "raise the hard limit (ulimit -Hn, LimitNOFILE=)"
                      : shortage == -ENFILE ? "raise fs.file-max"
                                            : "give it more, or record fewer processes");
}

static void note_refusal(const struct image_stages *stages)
{
    if (stages->image->is_refused)
        recorder_note(stages->shared->recorder, true,
                      "no permission to read some processes, so they lack names, callers and Java "
                      "frames: %s",
                      trace_rights_refusal());
}

static void note_parser_failures(const struct session_shared *shared)
{
    for (char *note; (note = elf_cache_take_note(shared->modules)); free(note))
        recorder_note(shared->recorder, true, "%s", note);
}

/* When a JVM must be polled even without samples. A forked child runs no Java code. */
static uint64_t jvm_due_ns(const struct image_pipeline *pipeline)
{
    const struct image_stages *stages = &pipeline->stages;
    if (stages->image->is_forked || !(stages->java || stages->image->maps_libjvm))
        return UINT64_MAX;
    return !stages->java || java_bpf_is_awaited(&pipeline->java_bpf, stages->java)
               ? 0
               : java_process_due_ns(stages->java);
}

uint64_t image_pipeline_end_batch(struct image_pipeline *pipeline, uint64_t wall_ticks_done)
{
    struct image_stages *stages = &pipeline->stages;
    if (stages->batch_start_ns) {
        note_shortage(stages);
        note_refusal(stages);
    }
    image_retry(stages->image, clock_monotonic_ns());
    if (jvm_due_ns(pipeline) <= clock_monotonic_ns())
        begin_batch(pipeline);
    if (stages->java && stages->batch_start_ns) {
        take_reports(pipeline);
        CALL_HOOKS(pipeline, after_reports, false)
        java_bpf_update(&pipeline->java_bpf, stages->java, &pipeline->key);
    }
    uint64_t due_ns = end_events_batch(pipeline, wall_ticks_done);
    note_parser_failures(stages->shared);
    sample_writer_commit(stages->writer);
    if (frame_namer_is_full(stages->namer))
        renew_namer(pipeline);
    stages->batch_start_ns = 0;
    uint64_t poll_ns = UINT64_MAX;
    if (stages->java)
        poll_ns = jvm_due_ns(pipeline);
    else if (event_supply_note_native(stages->shared->supply, stages->image))
        poll_ns = 0;
    image_rest(stages->image);
    return MIN(poll_ns, due_ns);
}

bool image_pipeline_has_met_novelty(struct image_pipeline *pipeline)
{
    const struct profile *dictionary = frame_namer_dictionary(pipeline->stages.namer);
    bool has_met = pipeline->was_too_late;
    pipeline->was_too_late = false;
    for (size_t i = pipeline->seen_frame_count; !has_met && i < dictionary->frames.count; i++) {
        const struct profile_frame *frame = &dictionary->frames.items[i];
        has_met =
            frame_kind_is_java(frame->kind) && frame->function >= pipeline->seen_function_count;
    }
    pipeline->seen_frame_count = dictionary->frames.count;
    pipeline->seen_function_count = dictionary->functions.count;
    return has_met;
}

void image_pipeline_evict(struct image_pipeline *pipeline)
{
    struct image_stages *stages = &pipeline->stages;
    if (stages->java && stages->java->view.hotspot)
        hotspot_evict(stages->java->view.hotspot);
    address_space_evict(stages->image->space);
    renew_namer(pipeline);
}

static void finish_agent(struct image_pipeline *pipeline)
{
    struct java_process *java = pipeline->stages.java;
    struct agent_link *agent = java ? java_process_agent(java) : NULL;
    uint64_t deadline_ns = clock_monotonic_ns() + LONGEST_AGENT_FINISH_NS;
    for (bool done = !agent; !done;) {
        done = agent_link_finish(agent) || clock_monotonic_ns() > deadline_ns;
        if (!done)
            usleep(2000);
        catch_up(pipeline);
        CALL_HOOKS(pipeline, after_reports, done)
    }
}

void image_pipeline_free(struct image_pipeline *pipeline, const struct image_end *end)
{
    if (!pipeline)
        return;
    struct image_stages *stages = &pipeline->stages;
    look_at_jvm(pipeline, UINT64_MAX);
    finish_agent(pipeline);
    CALL_HOOKS(pipeline, end, end)
    walk_capture_finish(stages->capture);
    if (stages->java) {
        java_bpf_forget(&pipeline->java_bpf, stages->java);
        java_status_finish(stages->java, &pipeline->java_bpf, stages->writer);
    }
    note_parser_failures(stages->shared);
    java_process_free(stages->java);
    java_stacks_free(&stages->java_stacks);
    tag_reader_free(stages->tags);
    sample_writer_free(stages->writer);
    frame_namer_free(stages->namer);
    thread_choice_free(stages->choice);
    thread_table_free(stages->threads);
    image_free(stages->image);
    vector_free(&pipeline->draft.walk.frames);
    vector_free(&pipeline->draft.stack);
    free(pipeline);
}
