#include "collector/session/image_log.h"

#include "collector/process/cgroup_name.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/profile_copy.h"

#include <stdio.h>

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

struct image_log {
    struct session_shared *shared;
    const struct image *image;
    char *container;
    char *java[JAVA_TEXT_COUNT];
    /* The name that the segment has for the image, or NULL if its description is out of date. */
    char *described_name;
    VECTOR(struct pending_count) counts;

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

struct image_log *image_log_new(struct session_shared *shared, const struct image *image)
{
    struct image_log *log = memory_zeroed(1, sizeof(*log));
    log->shared = shared;
    log->image = image;
    log->container = cgroup_name_container(image->cgroup);
    return log;
}

void image_log_forget_frames(struct image_log *log)
{
    vector_free(&log->function_ids);
    vector_free(&log->frame_ids);
    for (size_t i = 0; i < RECENT_STACKS; i++)
        vector_free(&log->recent[i]);
}

void image_log_free(struct image_log *log)
{
    if (!log)
        return;
    image_log_commit(log);
    image_log_forget_frames(log);
    for (size_t i = 0; i < JAVA_TEXT_COUNT; i++)
        free(log->java[i]);
    vector_free(&log->counts);
    free(log->described_name);
    free(log->container);
    free(log);
}

static void describe(struct image_log *log, struct profile *profile)
{
    struct profile_process *process = &profile->processes.items[log->process];
    process->name = profile_add_text(profile, *log->image->name ? log->image->name : "unknown");
    process->host = profile_add_text(profile, log->shared->host);
    process->cgroup = profile_add_text(profile, log->image->cgroup);
    process->container = profile_add_text(profile, log->container);
    process->java_mode = profile_add_text(profile, log->java[JAVA_MODE]);
    process->java_reason = profile_add_text(profile, log->java[JAVA_REASON]);
    process->java_version = profile_add_text(profile, log->java[JAVA_VERSION]);
    process->java_inlining = profile_add_text(profile, log->java[JAVA_INLINING]);
    free(log->described_name);
    log->described_name = memory_copy_text(log->image->name);
}

/* Locks the recording, with the image in its current segment. */
static struct profile *enter_segment(struct image_log *log)
{
    const struct segment *segment = recorder_lock(log->shared->recorder);
    if (segment->serial != log->segment_serial) {
        log->segment_serial = segment->serial;
        log->process =
            profile_add_process(segment->profile, (uint32_t)log->image->pid, log->image->identity);
        image_log_forget_frames(log);
        describe(log, segment->profile);
    }
    return segment->profile;
}

static uint32_t copy_frame(struct image_log *log, struct profile *profile,
                           const struct profile *dictionary, uint32_t frame)
{
    struct profile_frame copy = dictionary->frames.items[frame];
    vector_extend(&log->function_ids, dictionary->functions.count);
    uint32_t *function = &log->function_ids.items[copy.function];
    if (!*function)
        *function = profile_copy_function(profile, dictionary, copy.function) + 1;
    copy.function = *function - 1;
    return profile_add_frame(profile, copy);
}

static uint32_t add_stack(struct image_log *log, struct profile *profile,
                          const struct profile *dictionary, const named_stack *stack,
                          stack_path *path)
{
    size_t shared_depth = 0;
    while (shared_depth < path->count && shared_depth < stack->count &&
           path->items[shared_depth].frame == stack->items[shared_depth])
        shared_depth++;
    path->count = shared_depth;
    uint32_t id = shared_depth ? path->items[shared_depth - 1].stack : PROFILE_EMPTY_STACK;
    vector_extend(&log->frame_ids, dictionary->frames.count);
    for (size_t i = shared_depth; i < stack->count; i++) {
        uint32_t frame = stack->items[i];
        if (!log->frame_ids.items[frame])
            log->frame_ids.items[frame] = copy_frame(log, profile, dictionary, frame) + 1;
        id = profile_add_stack(profile, id, log->frame_ids.items[frame] - 1);
        vector_push(path, (struct stack_step){frame, id});
    }
    return id;
}

void image_log_add(struct image_log *log, const struct frame_namer *namer,
                   const struct sampled_thread *thread, const named_stack *stack,
                   struct profile_sample sample)
{
    struct profile *profile = enter_segment(log);
    sample.stack = add_stack(log, profile, frame_namer_dictionary(namer), stack,
                             &log->recent[thread->tid % RECENT_STACKS]);
    sample.thread = profile_add_thread(
        profile, (struct profile_thread){.process = log->process,
                                         .tid = thread->tid,
                                         .name = profile_add_text(profile, thread->name),
                                         .is_java = thread->is_java,
                                         .java_id = thread->java_id});
    recorder_add_sample(log->shared->recorder, sample);
    recorder_unlock(log->shared->recorder);
}

void image_log_count(struct image_log *log, const char *name, const char *cause, uint64_t amount)
{
    if (!amount)
        return;
    for (size_t i = 0; i < log->counts.count; i++) {
        if (log->counts.items[i].name == name && log->counts.items[i].cause == cause) {
            log->counts.items[i].amount += amount;
            return;
        }
    }
    vector_push(&log->counts, (struct pending_count){name, cause, amount});
}

void image_log_describe_java(struct image_log *log, const struct java_description *java)
{
    const char *texts[] = {java->mode, java->reason, java->version, java->inlining};
    for (size_t i = 0; i < JAVA_TEXT_COUNT; i++) {
        const char *text = texts[i] ? texts[i] : "";
        if (log->java[i] && strcmp(log->java[i], text) == 0)
            continue;
        free(log->java[i]);
        log->java[i] = memory_copy_text(text);
        free(log->described_name);
        log->described_name = NULL;
    }
}

void image_log_commit(struct image_log *log)
{
    bool is_outdated = !log->described_name || strcmp(log->described_name, log->image->name) != 0;
    bool belongs = log->segment_serial || (log->java[JAVA_MODE] && !log->image->is_forked);
    if (!log->counts.count && !(is_outdated && belongs))
        return;
    struct profile *profile = enter_segment(log);
    if (is_outdated)
        describe(log, profile);
    for (size_t i = 0; i < log->counts.count; i++) {
        const struct pending_count *count = &log->counts.items[i];
        char name[256];
        snprintf(name, sizeof(name), "%s%s", count->name, count->cause);
        recorder_count(log->shared->recorder, log->process, name, count->amount);
    }
    log->counts.count = 0;
    recorder_unlock(log->shared->recorder);
}
