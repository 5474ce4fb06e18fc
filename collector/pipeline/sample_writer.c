#include "collector/pipeline/sample_writer.h"

#include "collector/pipeline/thread_log.h"
#include "collector/pipeline/tick_ledger.h"
#include "collector/procfs/pods.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/build_ids.h"
#include "symbolizer/profile/container_id.h"
#include "symbolizer/profile/profile_copy.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/profile/sample_run.h"

#include <stdio.h>

#define FIRST_POD_PAUSE_NS (100 * NS_PER_MS)

enum { RECENT_STACKS = 8 };
enum { JAVA_MODE, JAVA_REASON, JAVA_VERSION, JAVA_INLINING, JAVA_TEXT_COUNT };

struct pending_count {
    const char *name;
    const char *cause;
    uint64_t amount;
};

struct stack_step {
    /* In the namer's dictionary, and in the segment. */
    uint32_t frame;
    uint32_t stack;
};
typedef VECTOR(struct stack_step) stack_path;

struct sample_writer {
    struct session_shared *shared;
    const struct image *image;
    struct tick_ledger *ticks;
    char *java[JAVA_TEXT_COUNT];
    /* The name that the segment has for the image, or NULL if its description is out of date. */
    char *described_name;
    bool has_described_cgroup;
    /* NULL unless it is known to be in a pod. */
    char *pod;
    uint64_t pod_due_ns;
    uint64_t pod_pause_ns;
    struct buffer build_ids;
    /* How long the namer's list was when it was last merged into that. */
    size_t merged_bytes;
    VECTOR(struct pending_count) counts;
    struct tag_sets tag_sets;

    /* The segment that the rest is about; 0 while the image is in none. */
    uint64_t segment_serial;
    uint32_t process;
    /* From the dictionary's ids to the segment's plus 1. */
    VECTOR(uint32_t) function_ids;
    VECTOR(uint32_t) frame_ids;
    /* By thread id. A thread's next stack mostly starts as its last did, which saves the look-ups.
     */
    stack_path recent[RECENT_STACKS];
};

struct sample_writer *sample_writer_new(struct session_shared *shared, const struct image *image,
                                        struct tick_ledger *ticks)
{
    struct sample_writer *writer = memory_zeroed(1, sizeof(*writer));
    writer->shared = shared;
    writer->image = image;
    writer->ticks = ticks;
    return writer;
}

void sample_writer_forget_frames(struct sample_writer *writer)
{
    vector_free(&writer->function_ids);
    vector_free(&writer->frame_ids);
    writer->merged_bytes = 0;
    for (size_t i = 0; i < RECENT_STACKS; i++)
        vector_free(&writer->recent[i]);
}

void sample_writer_free(struct sample_writer *writer)
{
    if (!writer)
        return;
    sample_writer_commit(writer);
    sample_writer_forget_frames(writer);
    for (size_t i = 0; i < JAVA_TEXT_COUNT; i++)
        free(writer->java[i]);
    vector_free(&writer->counts);
    tag_sets_free(&writer->tag_sets);
    free(writer->described_name);
    free(writer->pod);
    buffer_free(&writer->build_ids);
    free(writer);
}

struct tag_sets *sample_writer_tag_sets(struct sample_writer *writer)
{
    return &writer->tag_sets;
}

static void describe(struct sample_writer *writer, struct profile *profile)
{
    struct profile_process *process = &profile->processes.items[writer->process];
    process->name =
        profile_add_text(profile, *writer->image->name ? writer->image->name : "unknown");
    process->host = profile_add_text(profile, writer->shared->host);
    process->cgroup = profile_add_text(profile, writer->image->cgroup);
    char *container = container_id_short(writer->image->cgroup);
    process->container = profile_add_text(profile, container);
    free(container);
    process->pod = profile_add_text(profile, writer->pod);
    process->build_ids = profile_add_text(profile, buffer_text(&writer->build_ids));
    writer->has_described_cgroup = *writer->image->cgroup;
    process->java_mode = profile_add_text(profile, writer->java[JAVA_MODE]);
    process->java_reason = profile_add_text(profile, writer->java[JAVA_REASON]);
    process->java_version = profile_add_text(profile, writer->java[JAVA_VERSION]);
    process->java_inlining = profile_add_text(profile, writer->java[JAVA_INLINING]);
    free(writer->described_name);
    writer->described_name = memory_copy_text(writer->image->name);
}

/* Locks the recording, with the image in its current segment. */
static struct profile *enter_segment(struct sample_writer *writer)
{
    const struct segment *segment = recorder_lock(writer->shared->recorder);
    if (segment->serial != writer->segment_serial) {
        writer->segment_serial = segment->serial;
        writer->process = profile_add_process(segment->profile, (uint32_t)writer->image->pid,
                                              writer->image->identity);
        sample_writer_forget_frames(writer);
        describe(writer, segment->profile);
    }
    return segment->profile;
}

static uint32_t copy_frame(struct sample_writer *writer, struct profile *profile,
                           const struct profile *dictionary, uint32_t frame)
{
    struct profile_frame copy = dictionary->frames.items[frame];
    vector_extend(&writer->function_ids, dictionary->functions.count);
    uint32_t *function = &writer->function_ids.items[copy.function];
    if (!*function)
        *function = profile_copy_function(profile, dictionary, copy.function) + 1;
    copy.function = *function - 1;
    return profile_add_frame(profile, copy);
}

static uint32_t add_stack(struct sample_writer *writer, struct profile *profile,
                          const struct profile *dictionary, const named_stack *stack,
                          stack_path *path)
{
    size_t shared_depth = 0;
    while (shared_depth < path->count && shared_depth < stack->count &&
           path->items[shared_depth].frame == stack->items[shared_depth])
        shared_depth++;
    path->count = shared_depth;
    uint32_t id = shared_depth ? path->items[shared_depth - 1].stack : PROFILE_EMPTY_STACK;
    vector_extend(&writer->frame_ids, dictionary->frames.count);
    for (size_t i = shared_depth; i < stack->count; i++) {
        uint32_t frame = stack->items[i];
        if (!writer->frame_ids.items[frame])
            writer->frame_ids.items[frame] = copy_frame(writer, profile, dictionary, frame) + 1;
        id = profile_add_stack(profile, id, writer->frame_ids.items[frame] - 1);
        vector_push(path, (struct stack_step){frame, id});
    }
    return id;
}

static void add_sample(struct sample_writer *writer, const struct frame_namer *namer,
                       const struct sampled_thread *thread, const named_stack *stack,
                       struct profile_sample sample)
{
    struct profile *profile = enter_segment(writer);
    const struct buffer *build_ids = frame_namer_build_ids(namer);
    if (build_ids->count != writer->merged_bytes) {
        writer->merged_bytes = build_ids->count;
        build_ids_merge(&writer->build_ids, build_ids);
        describe(writer, profile);
    }
    struct thread_tags tags = thread->tags;
    sample.tags = tag_sets_copy(&writer->tag_sets, &tags, profile);
    if (tags.lack)
        sample_writer_count(writer, COUNTER_TAGS_PREFIX, tags.lack, (uint64_t)sample.count);
    sample.stack = add_stack(writer, profile, frame_namer_dictionary(namer), stack,
                             &writer->recent[thread->tid % RECENT_STACKS]);
    sample.thread = profile_add_thread(
        profile, (struct profile_thread){.process = writer->process,
                                         .tid = thread->tid,
                                         .name = profile_add_text(profile, thread->name),
                                         .is_java = thread->is_java,
                                         .java_id = thread->java_id});
    recorder_add_sample(writer->shared->recorder, sample);
    recorder_unlock(writer->shared->recorder);
}

/* A thread may be wanted for only some parts of a run of samples. */
static void add_wanted_parts(struct sample_writer *writer, const struct frame_namer *namer,
                             const struct sampled_thread *thread, const named_stack *stack,
                             struct profile_sample sample)
{
    struct thread_log *log = writer->shared->settings->thread_log;
    for (uint64_t from_ns = sample.time_ns, until_ns; from_ns <= sample.time_ns + sample.span_ns;
         from_ns = until_ns) {
        struct profile_sample part = sample;
        if (thread_log_wants(log, thread->java_id, from_ns, &until_ns) &&
            (!sample_is_run(&sample) || sample_run_cut(&part, from_ns, until_ns)))
            add_sample(writer, namer, thread, stack, part);
        if (!sample_is_run(&sample))
            break;
    }
}

void sample_writer_add(struct sample_writer *writer, const struct frame_namer *namer,
                       const struct sampled_thread *thread, const named_stack *stack,
                       struct profile_sample sample)
{
    /* A pause is of all threads, and so has no id. */
    if (writer->shared->settings->thread_log && (thread->tid || thread->is_unmounted))
        add_wanted_parts(writer, namer, thread, stack, sample);
    else
        add_sample(writer, namer, thread, stack, sample);
    if (!thread->is_unmounted)
        tick_ledger_note_written(writer->ticks, &sample);
}

void sample_writer_count(struct sample_writer *writer, const char *name, const char *cause,
                         uint64_t amount)
{
    if (!amount)
        return;
    for (size_t i = 0; i < writer->counts.count; i++) {
        if (writer->counts.items[i].name == name && writer->counts.items[i].cause == cause) {
            writer->counts.items[i].amount += amount;
            return;
        }
    }
    vector_push(&writer->counts, (struct pending_count){name, cause, amount});
}

void sample_writer_count_shortfall(struct sample_writer *writer, enum cause incomplete,
                                   bool truncated, uint64_t amount)
{
    if (incomplete)
        sample_writer_count(writer, COUNTER_INCOMPLETE_PREFIX, cause_words(incomplete), amount);
    else if (truncated)
        sample_writer_count(writer, COUNTER_TRUNCATED, "", amount);
}

void sample_writer_add_loss(struct sample_writer *writer, struct frame_namer *namer,
                            const struct sampled_thread *thread, const char *cause,
                            struct profile_sample sample)
{
    /* A loss of an unknown thread may be of a wanted one. */
    struct thread_log *log = writer->shared->settings->thread_log;
    uint64_t until_ns;
    if (!thread->is_unmounted)
        tick_ledger_note_written(writer->ticks, &sample);
    if (log && (thread->java_id || thread->is_unmounted) &&
        !thread_log_wants(log, thread->java_id, sample.time_ns, &until_ns))
        return;
    named_stack stack = {0};
    frame_namer_add_name(namer, MARKER_LOST, FRAME_MARKER, &stack);
    sample_writer_count(writer, COUNTER_LOST_PREFIX, cause, (uint64_t)sample.count);
    add_sample(writer, namer, thread, &stack, sample);
    vector_free(&stack);
}

void sample_writer_describe_java(struct sample_writer *writer, const struct java_description *java)
{
    const char *texts[] = {java->mode, java->reason, java->version, java->inlining};
    for (size_t i = 0; i < JAVA_TEXT_COUNT; i++) {
        const char *text = texts[i] ? texts[i] : "";
        if (writer->java[i] && strcmp(writer->java[i], text) == 0)
            continue;
        free(writer->java[i]);
        writer->java[i] = memory_copy_text(text);
        free(writer->described_name);
        writer->described_name = NULL;
    }
}

/* Returns whether it has just been found. The kubelet names a container only after its start, so
 * this is tried again, ever more rarely. */
static bool seek_pod(struct sample_writer *writer)
{
    const char *cgroup = writer->image->cgroup;
    if (writer->pod || !strstr(cgroup, "pod") || clock_monotonic_ns() < writer->pod_due_ns)
        return false;
    writer->pod = pods_name_of(cgroup);
    writer->pod_pause_ns = 2 * writer->pod_pause_ns ?: FIRST_POD_PAUSE_NS;
    writer->pod_due_ns = clock_monotonic_ns() + writer->pod_pause_ns;
    return writer->pod != NULL;
}

void sample_writer_commit(struct sample_writer *writer)
{
    bool is_outdated = seek_pod(writer) || !writer->described_name ||
                       strcmp(writer->described_name, writer->image->name) != 0 ||
                       (*writer->image->cgroup && !writer->has_described_cgroup);
    bool belongs = writer->segment_serial || (writer->java[JAVA_MODE] && !writer->image->is_forked);
    if (!writer->counts.count && !(is_outdated && belongs))
        return;
    struct profile *profile = enter_segment(writer);
    if (is_outdated)
        describe(writer, profile);
    for (size_t i = 0; i < writer->counts.count; i++) {
        const struct pending_count *count = &writer->counts.items[i];
        char name[256];
        snprintf(name, sizeof(name), "%s%s", count->name, count->cause);
        recorder_count(writer->shared->recorder, writer->process, name, count->amount);
    }
    writer->counts.count = 0;
    recorder_unlock(writer->shared->recorder);
}
