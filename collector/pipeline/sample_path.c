#include "collector/pipeline/sample_path.h"

#include "collector/pipeline/event_kind.h"
#include "collector/pipeline/thread_log.h"
#include "collector/pipeline/walk_capture.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/unwind/unwinder.h"

#include <errno.h>

static const event_list *events_of(const struct image_stages *stages)
{
    return &stages->shared->settings->plan.events;
}

static void identify_thread(struct sample_draft *draft, struct observation *observation)
{
    struct image_stages *stages = draft->stages;
    /* First, as the thread may borrow the image's name. */
    if (!*stages->image->name)
        image_rename(stages->image, observation->name);
    draft->thread = (struct sampled_thread){.tid = observation->tid, .name = observation->name};
    if (observation->tid && !*observation->name) {
        const struct thread_facts *facts =
            thread_table_find(stages->threads, observation->tid, stages->batch_start_ns);
        draft->thread.name = *facts->name ? facts->name : stages->image->name;
        observation->sample.inner_tid = facts->inner_tid;
    }
    if (stages->java && (observation->sample.has_user || observation->sample.unseen))
        java_process_name_thread(stages->java, &observation->sample, &draft->thread);
}

/* A tick on a CPU has only the kernel's short name, so it passes until its stack comes. */
static bool is_thread_wanted(const struct sample_draft *draft)
{
    const struct observation *observation = draft->observation;
    struct image_stages *stages = draft->stages;
    if ((observation->kind != OBSERVED_SAMPLE && observation->kind != OBSERVED_WALL_WAITING) ||
        observation->sample.is_about_others ||
        (observation->sample.unseen
             ? thread_choice_may_take(stages->choice, &draft->thread)
             : thread_choice_takes(stages->choice, &draft->thread, observation)))
        return true;
    for (size_t i = 0; i < events_of(stages)->count; i++) {
        const struct event_hooks *hooks = &events_of(stages)->items[i].kind->hooks;
        if (hooks->thread_unwanted)
            hooks->thread_unwanted(stages->event_states[i], observation);
    }
    return false;
}

/* The writer has the last word on --thread-log. This spares the walk where it can. */
static bool is_logged_as_unwanted(const struct sample_draft *draft)
{
    struct thread_log *log = draft->stages->shared->settings->thread_log;
    uint64_t until_ns;
    return log && !draft->event->kind->hooks.keep &&
           !thread_log_wants(log, draft->thread.java_id, draft->observation->time_ns, &until_ns);
}

static void read_tags(struct sample_draft *draft)
{
    const struct observed_sample *sample = &draft->observation->sample;
    struct image_stages *stages = draft->stages;
    if (sample->has_user && !sample->is_32_bit)
        draft->thread.tags = tag_reader_take(stages->tags, stages->java, sample,
                                             draft->thread.is_java, stages->batch_start_ns);
}

static void walk_user_stack(struct sample_draft *draft)
{
    const struct observed_sample *sample = &draft->observation->sample;
    struct image_stages *stages = draft->stages;
    struct walked_stack *walk = &draft->walk;
    struct image *image = stages->image;
    walked_stack_clear(walk);
    walk->incomplete = sample->unseen;
    if (!sample->has_user || sample->unseen)
        return;
    uint64_t pc = sample->snapshot.registers.value[REGISTER_PC];
    /* Code that was moved, or mapped before we followed the process. */
    if (!address_space_find(image->space, pc) &&
        stages->batch_start_ns > stages->reloaded_ns + NS_PER_SECOND) {
        stages->reloaded_ns = stages->batch_start_ns;
        image_reload(image);
    }
    if (sample->is_32_bit) {
        vector_push(&walk->frames, (struct walked_frame){.kind = FRAME_NATIVE, .address = pc});
        walk->incomplete = CAUSE_32_BIT_PROGRAM;
        return;
    }
    struct process_view view = {.space = image->space,
                                .hotspot = stages->java ? stages->java->hotspot : NULL};
    if (stages->java && !view.hotspot)
        java_stacks_unwind_unwalked(&stages->java_stacks, stages->java, &sample->snapshot, walk);
    else
        unwind(&view, &sample->snapshot, unwind_depth_for_root(stages->shared->settings->max_depth),
               walk);
    if (view.hotspot)
        walk_capture_add(stages->capture, &sample->snapshot, stages->batch_start_ns);
    if (walk->incomplete && image_shortage(image))
        walk->incomplete =
            image_shortage(image) == -ENOMEM ? CAUSE_OUT_OF_MEMORY : CAUSE_OUT_OF_DESCRIPTORS;
}

static void complete_java_frames(struct sample_draft *draft)
{
    const struct observed_sample *sample = &draft->observation->sample;
    struct image_stages *stages = draft->stages;
    if (!stages->java || !sample->has_user)
        return;
    const struct java_sample java_sample = {sample, draft->thread.is_java, draft->count};
    java_stacks_merge(&stages->java_stacks, stages->java, &java_sample, &draft->walk);
    java_stacks_place(&stages->java_stacks, stages->java, &java_sample, &draft->walk);
}

static void shorten(struct sample_draft *draft)
{
    if (unwind_shorten(&draft->walk, draft->stages->shared->settings->max_depth))
        sample_writer_count(draft->stages->writer, COUNTER_TRUNCATED, "", draft->count);
}

static void name_frames(struct sample_draft *draft)
{
    const struct observed_sample *sample = &draft->observation->sample;
    struct frame_namer *namer = draft->stages->namer;
    struct walked_stack *walk = &draft->walk;
    if (!walk->frames.count && !sample->kernel_depth && !walk->incomplete)
        walk->incomplete = CAUSE_NO_STACK;
    draft->has_unread_file =
        frame_namer_add_walk(namer, walk, sample->snapshot.time_ns, &draft->stack);
    frame_namer_add_kernel(namer, sample, draft->event->kind->hooks.kernel_machinery,
                           &draft->stack);
    if (draft->leaf)
        frame_namer_add_name(namer, draft->leaf, draft->event->leaf, &draft->stack);
    frame_namer_add_suspects(namer, walk, &draft->stack);
}

static void count_quality(const struct sample_draft *draft, const struct walked_stack *walk)
{
    struct sample_writer *writer = draft->stages->writer;
    sample_writer_count_shortfall(writer, walk->incomplete, walk->truncated, draft->count);
    if (draft->has_unread_file)
        sample_writer_count(writer, COUNTER_UNNAMED, "", draft->count);
    if (draft->count > 1)
        sample_writer_count(writer, COUNTER_THINNED_PREFIX, draft->event->name, draft->count - 1);
}

void sample_path_write(const struct sample_draft *draft)
{
    const struct observed_sample *observed = &draft->observation->sample;
    struct image_stages *stages = draft->stages;
    struct profile_sample sample = {.time_ns = draft->observation->time_ns,
                                    .count = (double)observed->count,
                                    .weight = observed->weight,
                                    .observed = observed->observed,
                                    .event = observed->event,
                                    .state = observed->state};
    if (draft->observation->kind != OBSERVED_LOSS)
        sample_writer_add(stages->writer, stages->namer, &draft->thread, &draft->stack, sample);
    else if (observed->count)
        sample_writer_add_loss(stages->writer, stages->namer, &draft->thread, observed->loss_cause,
                               sample);
}

static void begin_draft(struct sample_draft *draft, uint32_t event, uint64_t count)
{
    draft->event = &events_of(draft->stages)->items[event];
    draft->count = count;
    draft->leaf = NULL;
    draft->stack.count = 0;
}

void sample_path_take(struct sample_draft *draft, struct observation *observation)
{
    begin_draft(draft, observation->sample.event, observation->sample.count);
    draft->observation = observation;
    const struct event_hooks *hooks = &draft->event->kind->hooks;
    void *state = draft->stages->event_states[observation->sample.event];

    identify_thread(draft, observation);
    if (observation->kind == OBSERVED_LOSS) {
        sample_path_write(draft);
        return;
    }
    if (!is_thread_wanted(draft) || (hooks->intercept && hooks->intercept(state, draft)))
        return;
    if (is_logged_as_unwanted(draft))
        return;
    read_tags(draft);
    walk_user_stack(draft);
    if (hooks->trim && !hooks->trim(state, draft))
        return;
    complete_java_frames(draft);
    shorten(draft);
    name_frames(draft);
    count_quality(draft, &draft->walk);
    if (hooks->keep)
        hooks->keep(state, draft);
    else
        sample_path_write(draft);
}

/* The index of the event that takes such reports, or -1. */
static int find_reported_event(const event_list *events, const struct agent_event *report)
{
    for (size_t i = 0; i < events->count; i++) {
        const struct event_java *java = &events->items[i].kind->java;
        if (java->agent_feature && java->report_kind == report->kind)
            return (int)i;
    }
    return -1;
}

/* The agent has walked the stack, so the stages that are left are fewer. */
void sample_path_take_report(struct sample_draft *draft, const struct agent_event *report)
{
    struct image_stages *stages = draft->stages;
    int index = find_reported_event(events_of(stages), report);
    if (index < 0)
        return;
    const struct walked_stack *walk = report->stack;
    begin_draft(draft, (uint32_t)index, walk ? 1 + (uint64_t)report->skipped : report->lost_count);
    const struct event_kind *kind = draft->event->kind;
    const struct sampled_thread thread = {
        .tid = thread_table_outer_tid(stages->threads, report->inner_tid, stages->batch_start_ns),
        .name = report->thread_name ? report->thread_name : "",
        .is_java = true,
        .java_id = stages->shared->settings->thread_log
                       ? java_process_find_java_id(stages->java, report->inner_tid)
                       : 0};
    const struct profile_sample sample = {.time_ns = report->time_ns,
                                          .count = (double)draft->count,
                                          .weight = report->weight,
                                          .observed = report->observed,
                                          .event = (uint32_t)index,
                                          .state = kind->java.report_state};
    if (!walk) {
        sample_writer_add_loss(stages->writer, stages->namer, &thread, "agent's ring full", sample);
        return;
    }
    if ((kind->hooks.intercept_report &&
         kind->hooks.intercept_report(stages->event_states[index], report, thread.tid)) ||
        !thread_choice_takes(stages->choice, &thread, NULL))
        return;
    draft->has_unread_file =
        frame_namer_add_walk(stages->namer, walk, report->time_ns, &draft->stack);
    frame_namer_add_name(stages->namer, report->class_name, draft->event->leaf, &draft->stack);
    sample_writer_count(stages->writer,
                        walk->incomplete ? COUNTER_JAVA_INCOMPLETE : COUNTER_JAVA_AGENT, "",
                        draft->count);
    count_quality(draft, walk);
    sample_writer_add(stages->writer, stages->namer, &thread, &draft->stack, sample);
}
