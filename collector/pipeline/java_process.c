#include "collector/pipeline/java_process.h"

#include "collector/jvm/discovery.h"
#include "collector/pipeline/event_kind.h"
#include "collector/pipeline/java_mode.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/thread_state.h"

struct java_process *java_process_new(struct session_shared *shared, struct image *image)
{
    struct java_process *java = memory_zeroed(1, sizeof(*java));
    java->shared = shared;
    java->image = image;
    java->java_ids = thread_map_make(sizeof(uint64_t), NULL);
    return java;
}

void java_process_free(struct java_process *java)
{
    if (!java)
        return;
    exact_inlining_end(&java->inlining, java->image);
    agent_link_free(java->agent);
    hotspot_free(java->view.hotspot);
    thread_map_free(&java->java_ids);
    free(java);
}

static bool is_off(const struct java_process *java)
{
    return java->shared->settings->java == JAVA_OFF;
}

static bool awaits_view(const struct java_process *java)
{
    return !is_off(java) && java->view.state == JAVA_VIEW_PENDING;
}

static void name_process(struct java_process *java)
{
    struct hotspot *view = java->view.hotspot;
    char *name = view ? jvm_name_from_command(hotspot_java_command(view)) : NULL;
    if (!name)
        name = jvm_name(java->image->pid);
    if (name)
        image_rename(java->image, name);
    java->is_named = name || is_off(java);
    free(name);
}

static void open_view(struct java_process *java, uint64_t now_ns)
{
    bool has_tried = !is_off(java) && java_view_try(&java->view, java->image, now_ns);
    java->hotspot = java->shared->settings->no_walker ? NULL : java->view.hotspot;
    /* What was decided for a JVM that could not be read must not lead to an attach any more. */
    if (has_tried && java->view.hotspot && !java->agent_was_ready) {
        agent_link_free(java->agent);
        java->agent = NULL;
        java->agent_state = AGENT_ATTACHING;
        java->agent_decided = false;
    }
    if (!java->is_named && (has_tried || is_off(java)))
        name_process(java);
}

static void find_lacks(struct java_process *java)
{
    const event_list *events = &java->shared->settings->plan.events;
    for (size_t i = 0; java->view.hotspot && i < events->count; i++) {
        const struct event_java *needs = &events->items[i].kind->java;
        java->lacks[i] =
            needs->find_lack ? needs->find_lack(java->image, java->view.hotspot) : NULL;
        if (java->lacks[i])
            event_supply_deny(java->shared->supply, i, java->image, java->lacks[i]);
    }
}

static void decide_on_agent(struct java_process *java)
{
    if (java->agent_decided || awaits_view(java) || java->image->is_forked)
        return;
    java->agent_decided = true;
    const struct session_settings *settings = java->shared->settings;
    struct java_traits traits = {.can_signal = java->shared->bpf,
                                 .is_walked = java->hotspot,
                                 .has_unknown_layout = java->view.state == JAVA_VIEW_UNKNOWN_LAYOUT,
                                 .is_readable = java->view.state != JAVA_VIEW_UNREADABLE,
                                 .lacks = java->lacks};
    find_lacks(java);
    struct agent_request request;
    if (!java_mode_request_agent(settings, &traits, &request) ||
        event_supply_check(java->shared->supply, false, NULL))
        return;
    request.pid = java->image->pid;
    request.attach_count = &java->shared->attach_count;
    request.budget = java->shared->budget;
    java->agent = agent_link_new(&request);
}

void java_process_note(const struct java_process *java, const char *text)
{
    recorder_note(java->shared->recorder, false, "%s (pid %d): %s", java->image->name,
                  java->image->pid, text);
}

static void poll_agent(struct java_process *java)
{
    if (!java->agent ||
        (java->agent_state == AGENT_WARNS && !recorder_has_shown_notes(java->shared->recorder)))
        return;
    java->agent_state = agent_link_poll(java->agent, java->view.hotspot);
    java->agent_was_ready |= java->agent_state == AGENT_READY;
    if (java->agent_state == AGENT_WARNS)
        java_process_note(java, agent_link_reason(java->agent));
}

bool java_process_poll(struct java_process *java, uint64_t now_ns)
{
    open_view(java, now_ns);
    bool has_forgotten = java->view.hotspot && hotspot_begin_batch(java->view.hotspot, now_ns);
    /* Before the agent's link lets a JVM through the launch gate. */
    if (java->view.hotspot)
        exact_inlining_keep(
            &java->inlining, java->image, java->view.hotspot,
            java_mode_sets_inlining(java->shared->settings) && !java->image->is_forked, now_ns);
    decide_on_agent(java);
    poll_agent(java);
    return has_forgotten;
}

uint64_t java_process_due_ns(const struct java_process *java)
{
    bool is_starting =
        awaits_view(java) && (java->view.is_young || java_mode_seeks_jvms(java->shared->settings));
    return is_starting ? 0 : java->agent ? agent_link_due_ns(java->agent) : UINT64_MAX;
}

bool java_process_is_settled(const struct java_process *java)
{
    return java->agent ? java->agent_state == AGENT_REFUSED || java->agent_was_ready
                       : java->agent_decided;
}

const struct hotspot_object_layout *java_process_objects(struct java_process *java)
{
    if (java->hotspot && !java->knows_objects)
        java->knows_objects = hotspot_object_layout(java->hotspot, &java->objects);
    return java->knows_objects ? &java->objects : NULL;
}

const char *java_process_find_class(struct java_process *java, const uint64_t header[2],
                                    uint64_t *class_bits)
{
    const struct hotspot_object_layout *layout = java ? java_process_objects(java) : NULL;
    if (!layout)
        return NULL;
    *class_bits = header[layout->class_offset != 0] >> layout->class_shift & layout->class_mask;
    return hotspot_class_name(java->hotspot, *class_bits);
}

struct agent_link *java_process_agent(const struct java_process *java)
{
    return java->agent_was_ready ? java->agent : NULL;
}

static bool find_thread(const struct java_process *java, const struct observed_sample *sample,
                        uint32_t tid, struct hotspot_thread *found)
{
    /* --no-walker gives up only the walker's frames. */
    struct hotspot *view = java->view.hotspot;
    if (!view)
        return false;
    if (sample->has_user || !sample->unseen)
        return hotspot_find_thread(view, &sample->snapshot, sample->inner_tid, found);
    /* A search reads the whole list of threads, when the collector may already be behind. */
    bool needs_name = java->shared->settings->plan.thread_patterns.count;
    return hotspot_find_thread_by_id(view, tid, sample->inner_tid, needs_name, found);
}

void java_process_name_thread(struct java_process *java, const struct observed_sample *sample,
                              struct sampled_thread *thread)
{
    struct hotspot_thread found;
    if (find_thread(java, sample, thread->tid, &found))
        *thread = (struct sampled_thread){.tid = thread->tid,
                                          .name = found.name,
                                          .is_java = true,
                                          .java_id = found.java_id,
                                          .java_address = found.address};
}

uint64_t java_process_find_java_id(struct java_process *java, uint32_t inner_tid)
{
    bool is_known = thread_map_find(&java->java_ids, inner_tid);
    uint64_t *java_id = thread_map_put(&java->java_ids, inner_tid, clock_monotonic_ns());
    hotspot_platform_threads threads = {0};
    if (!is_known && java->view.hotspot)
        hotspot_list_platform_threads(java->view.hotspot, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        struct hotspot_thread_state state;
        if (threads.items[i].inner_tid == inner_tid &&
            hotspot_read_platform_thread(java->view.hotspot, threads.items[i].thread, &state))
            *java_id = state.java_id;
    }
    vector_free(&threads);
    return *java_id;
}
