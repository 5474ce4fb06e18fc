#include "collector/session/java_process.h"

#include "collector/jvm/discovery.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/unwind/merge.h"

#include <errno.h>

/* A JVM that cannot be read after this long is tried only now and then. */
#define YOUTH_NS (5 * NS_PER_SECOND)

struct java_process {
    struct session_shared *shared;
    struct image *image;
    struct image_log *log;
    uint64_t found_ns;
    bool is_named;

    struct hotspot *hotspot;
    /* -EAGAIN while it may still come; `walker_error` says why there is none. */
    int walker_status;
    struct error walker_error;
    uint64_t next_try_ns;
    const char *inlining;
    struct hotspot_object_layout objects;
    bool knows_objects;

    struct agent_link *agent;
    enum agent_state agent_state;
    bool agent_decided;
    bool agent_was_ready;
    const char *why_no_agent;
    struct walked_stack agent_stack;
    struct known_roots roots;

    struct sampler_image key;
    struct sampler_jvm described;
};

static bool has_agent_event(const struct session_settings *settings)
{
    return event_list_find(&settings->plan.events, EVENT_ALLOC) >= 0 ||
           event_list_find(&settings->plan.events, EVENT_LOCK) >= 0;
}

bool java_process_wants_agent(const struct session_settings *settings)
{
    return settings->java == JAVA_AGENT ||
           (settings->java == JAVA_AUTO && settings->plan.targets.pids.count);
}

struct java_process *java_process_new(struct session_shared *shared, struct image *image,
                                      struct image_log *log)
{
    const struct session_settings *settings = shared->settings;
    struct java_process *java = memory_zeroed(1, sizeof(*java));
    java->shared = shared;
    java->image = image;
    java->log = log;
    java->roots = KNOWN_ROOTS_EMPTY;
    java->agent_decided = !java_process_wants_agent(settings) || image->is_forked;
    java->walker_status = settings->java == JAVA_OFF || settings->no_walker ? -ECANCELED : -EAGAIN;
    return java;
}

static void open_walker(struct java_process *java, uint64_t now_ns)
{
    if (java->walker_status != -EAGAIN || now_ns < java->next_try_ns)
        return;
    java->walker_status = image_open_hotspot(java->image, &java->hotspot, &java->walker_error);
    java->next_try_ns = now_ns - java->found_ns > YOUTH_NS ? now_ns + NS_PER_SECOND : 0;
    if (java->walker_status) {
        java->hotspot = NULL;
        return;
    }
    bool is_exact = false;
    hotspot_flag(java->hotspot, "DebugNonSafepoints", &is_exact);
    java->inlining = is_exact ? "exact" : NULL;
}

static void name_process(struct java_process *java)
{
    if (java->is_named)
        return;
    char *name = java->hotspot ? jvm_name_from_command(hotspot_java_command(java->hotspot)) : NULL;
    if (!name)
        name = jvm_name(java->image->pid);
    if (name)
        image_rename(java->image, name);
    java->is_named = name || java->walker_status != -EAGAIN || java->next_try_ns;
    free(name);
}

static void decide_on_agent(struct java_process *java)
{
    const struct session_settings *settings = java->shared->settings;
    const event_list *events = &settings->plan.events;
    if (java->agent_decided || (java->walker_status == -EAGAIN && !java->next_try_ns))
        return;
    java->agent_decided = true;
    int cpu = java->shared->bpf ? event_list_find(events, EVENT_CPU) : -1;
    int alloc = event_list_find(events, EVENT_ALLOC);
    int lock = event_list_find(events, EVENT_LOCK);
    if (settings->java == JAVA_AUTO && !has_agent_event(settings)) {
        if (cpu < 0)
            return;
        unsigned version = java->hotspot ? hotspot_feature_version(java->hotspot)
                                         : jvm_feature_version(java->image->pid);
        if (agent_slows_for_good(version)) {
            java->why_no_agent =
                "the agent would slow this JDK's virtual threads for good; --java agent loads it";
            return;
        }
    }
    struct agent_request request = {
        .pid = java->image->pid,
        .max_depth = settings->max_depth,
        .signal_interval_ns = cpu < 0 ? 0 : events->items[cpu].interval,
        .alloc_interval_bytes = alloc < 0 ? 0 : events->items[alloc].interval,
        .alloc_live = settings->alloc_live,
        .want_monitors = lock >= 0,
        .monitor_interval_ns = lock < 0 ? 0 : events->items[lock].interval,
        .thread_ids = &settings->plan.thread_ids,
        .thread_patterns = settings->plan.thread_patterns.items,
        .thread_pattern_count = settings->plan.thread_patterns.count,
        .want_code_map = !java->hotspot};
    java->agent = agent_link_new(&request);
}

/* Adds why the JVM gets less than was asked. */
static void explain(const struct java_process *java, struct buffer *reason)
{
    const struct session_settings *settings = java->shared->settings;
    const char *agent_reason = java->agent ? agent_link_reason(java->agent) : java->why_no_agent;
    if (agent_reason)
        buffer_add_text(reason, agent_reason);
    if (!java->agent_was_ready && has_agent_event(settings)) {
        bool has_alloc = event_list_find(&settings->plan.events, EVENT_ALLOC) >= 0;
        bool has_lock = event_list_find(&settings->plan.events, EVENT_LOCK) >= 0;
        buffer_format(reason, "%sleft out of %s%s%s for want of the agent%s",
                      reason->count ? "; " : "", has_alloc ? "alloc" : "",
                      has_alloc && has_lock ? " and " : "", has_lock ? "lock's monitors" : "",
                      java_process_wants_agent(settings) ? "" : ", which --java agent loads");
    }
    if (!java->hotspot && *java->walker_error.message)
        buffer_format(reason, "%sno walker: %s", reason->count ? "; " : "",
                      java->walker_error.message);
}

static void describe_in_log(struct java_process *java, bool tell_user)
{
    static const char EXACT_FOR_NEW_CODE[] = "exact for new code";
    struct buffer reason = {0};
    explain(java, &reason);
    bool has_code_map = java->agent_was_ready && java->described.signal;
    if (has_code_map && !java->inlining)
        java->inlining = EXACT_FOR_NEW_CODE;
    if (java->inlining == EXACT_FOR_NEW_CODE && !agent_link_follows_code(java->agent))
        java->inlining = "approximate";
    struct java_description description = {.mode = java->agent_was_ready ? "agent"
                                                   : java->hotspot       ? "outside"
                                                                         : "off",
                                           .reason = buffer_text(&reason),
                                           .version = java->hotspot ? hotspot_version(java->hotspot)
                                                                    : NULL,
                                           .inlining = java->inlining  ? java->inlining
                                                       : java->hotspot ? "approximate"
                                                                       : NULL};
    image_log_describe_java(java->log, &description);
    /* The choice that `auto` makes for a JVM's good is no warning. */
    if (tell_user && reason.count && !java->image->is_forked && !java->why_no_agent)
        recorder_note(java->shared->recorder, false, "%s (pid %d): %s", java->image->name,
                      java->image->pid, description.reason);
    buffer_free(&reason);
}

bool java_process_poll(struct java_process *java, uint64_t now_ns)
{
    if (!java->found_ns)
        java->found_ns = now_ns;
    open_walker(java, now_ns);
    name_process(java);
    decide_on_agent(java);
    bool has_forgotten = java->hotspot && hotspot_begin_batch(java->hotspot, now_ns);
    enum agent_state before = java->agent_state;
    if (java->agent)
        java->agent_state = agent_link_poll(java->agent, java->hotspot);
    java->agent_was_ready |= java->agent_state == AGENT_READY;
    describe_in_log(java, java->agent_state == AGENT_REFUSED && before == AGENT_ATTACHING);
    return has_forgotten;
}

bool java_process_is_restless(const struct java_process *java)
{
    bool is_starting = java->walker_status == -EAGAIN && !java->next_try_ns;
    /* Until the sampler can find a thread's blocker, it sends no park that would bring us back. */
    bool awaits_parks = java->hotspot && java->key.pid &&
                        event_list_find(&java->shared->settings->plan.events, EVENT_LOCK) >= 0 &&
                        !(java->described.park_blocker_offset && java->described.thread_copy_bytes);
    return !java->image->is_forked &&
           (is_starting || awaits_parks || (java->agent && java->agent_state != AGENT_REFUSED));
}

static bool learn_objects(struct java_process *java)
{
    if (java->hotspot && !java->knows_objects)
        java->knows_objects = hotspot_object_layout(java->hotspot, &java->objects);
    return java->knows_objects;
}

const char *java_process_find_class(struct java_process *java, const uint64_t header[2],
                                    uint64_t *class_bits)
{
    if (!learn_objects(java))
        return NULL;
    const struct hotspot_object_layout *layout = &java->objects;
    *class_bits = header[layout->class_offset != 0] >> layout->class_shift & layout->class_mask;
    return hotspot_class_name(java->hotspot, *class_bits);
}

static void describe_objects(struct hotspot_object_layout layout, struct sampler_jvm *jvm)
{
    jvm->class_mask = layout.class_mask;
    jvm->class_offset = layout.class_offset;
    jvm->class_shift = layout.class_shift;
    jvm->heap_base = layout.heap_base;
    jvm->reference_form = layout.compressed ? SAMPLER_REFERENCE_COMPRESSED
                          : layout.colored  ? SAMPLER_REFERENCE_COLORED
                                            : SAMPLER_REFERENCE_PLAIN;
    jvm->reference_shift = layout.reference_shift;
    jvm->thread_object_offset = layout.thread_object_offset;
    jvm->thread_object_is_handle = layout.thread_object_is_handle;
    jvm->park_blocker_offset = layout.park_blocker_offset;
    jvm->thread_name_offset = layout.thread_name_offset;
    jvm->string_value_offset = layout.string_value_offset;
}

void java_process_describe(struct java_process *java, const struct sampler_image *key)
{
    if (!java->shared->bpf || !key->pid || !java->found_ns)
        return;
    java->key = *key;
    struct sampler_jvm jvm = java->described;
    struct hotspot_thread_capture capture;
    jvm.signal = java->agent_state == AGENT_READY ? (uint32_t)agent_link_signal(java->agent) : 0;
    if (java->hotspot && !jvm.thread_copy_bytes &&
        hotspot_thread_capture(java->hotspot, &capture)) {
        jvm.thread_slot = capture.slot_offset;
        jvm.thread_copy_offset = capture.offset;
        jvm.thread_copy_bytes = capture.size;
    }
    if (learn_objects(java))
        describe_objects(java->objects, &jvm);
    if (memcmp(&jvm, &java->described, sizeof(jvm)) != 0)
        bpf_sampler_describe_jvm(java->shared->bpf, key, &jvm);
    java->described = jvm;
}

void java_process_free(struct java_process *java)
{
    if (!java)
        return;
    if (java->key.pid)
        bpf_sampler_describe_jvm(java->shared->bpf, &java->key, NULL);
    if (java->found_ns)
        describe_in_log(java, true);
    const event_list *events = &java->shared->settings->plan.events;
    for (size_t i = 0; i < events->count; i++) {
        enum event_source source = events->items[i].source;
        if ((source == EVENT_ALLOC && java->agent_was_ready) ||
            (source == EVENT_LOCK && (java->agent_was_ready || java->hotspot)))
            java->shared->served[i]++;
    }
    if (java->agent)
        agent_link_free(java->agent);
    if (java->hotspot)
        hotspot_free(java->hotspot);
    vector_free(&java->agent_stack.frames);
    thread_map_free(&java->roots.by_thread);
    free(java);
}

struct hotspot *java_process_hotspot(struct java_process *java)
{
    return java->hotspot;
}

struct agent_link *java_process_agent(struct java_process *java)
{
    return java->agent_was_ready ? java->agent : NULL;
}

void java_process_name_thread(struct java_process *java, const struct observed_sample *sample,
                              struct sampled_thread *thread)
{
    struct hotspot_thread found = {0};
    if (java->hotspot) {
        if (!hotspot_find_thread(java->hotspot, &sample->snapshot, sample->inner_tid, &found))
            found.name = NULL;
    } else if (java->agent_was_ready) {
        found.name = agent_link_thread_name(java->agent, sample->inner_tid);
    }
    if (found.name)
        *thread = (struct sampled_thread){thread->tid, found.name, true, found.java_id};
}

static bool ends_in_generated_code(const struct java_process *java, const struct walked_stack *walk)
{
    const struct walked_frame *last =
        walk->frames.count ? &walk->frames.items[walk->frames.count - 1] : NULL;
    const struct mapping *mapping = last && last->kind == FRAME_NATIVE
                                        ? address_space_find(java->image->space, last->address)
                                        : NULL;
    return walk->incomplete && mapping && !mapping->module && mapping_is_anonymous(mapping);
}

/* Returns NULL if the stack is now the agent's, or else why not. */
static const char *use_agent_stack(struct java_process *java, const struct observed_sample *sample,
                                   struct walked_stack *walk)
{
    struct walked_stack *answer = &java->agent_stack;
    walked_stack_clear(answer);
    enum agent_answer got =
        agent_link_take_stack(java->agent, &sample->snapshot, sample->inner_tid, answer);
    if (got != AGENT_ANSWERED)
        return got == AGENT_FAILED ? answer->incomplete : "no answer";
    if (!answer->frames.count)
        return "no frames";
    switch (merge_stacks(walk, ends_in_generated_code(java, walk), answer,
                         java->shared->settings->max_depth, &sample->snapshot, &java->roots)) {
    case MERGE_AGREED:
        image_log_count(java->log, COUNTER_JAVA_COMPARED, "", sample->count);
        image_log_count(java->log, COUNTER_JAVA_AGREED, "", sample->count);
        return NULL;
    case MERGE_DIFFERED:
        image_log_count(java->log, COUNTER_JAVA_COMPARED, "", sample->count);
        return "differed";
    case MERGE_CONTINUED:
        return NULL;
    case MERGE_AGENT_STOPPED_SHORT:
        return "stopped short";
    default:
        return "could not be joined";
    }
}

/* Without the walker, the JIT method map can still name the code in which the walk ended. */
static void name_generated_code(struct java_process *java, uint64_t time_ns, const char *cause,
                                struct walked_stack *walk)
{
    struct walked_frame last = walk->frames.items[--walk->frames.count];
    if (!agent_link_find_code(java->agent, last.address, time_ns, walk))
        vector_push(&walk->frames, last);
    walk->incomplete = cause;
}

void java_process_end_walk(struct java_process *java, struct walked_stack *walk)
{
    for (size_t i = 0; !java->hotspot && i < walk->frames.count; i++) {
        const struct mapping *mapping =
            address_space_find(java->image->space, walk->frames.items[i].address);
        if (mapping && !mapping->module && mapping_is_anonymous(mapping)) {
            walk->frames.count = i + 1;
            walk->truncated = false;
            walk->incomplete =
                java->shared->settings->java == JAVA_OFF ? "Java frames are off" : "no Java walker";
        }
    }
}

void java_process_merge(struct java_process *java, const struct observed_sample *sample,
                        const struct sampled_thread *thread, struct walked_stack *walk)
{
    if (java->shared->settings->java == JAVA_OFF)
        return;
    bool was_asked = sample->signalled && java->agent_was_ready;
    const char *failure = was_asked ? use_agent_stack(java, sample, walk) : walk->incomplete;
    bool in_generated_code = ends_in_generated_code(java, walk);
    if (in_generated_code && java->agent_was_ready && !java->hotspot)
        name_generated_code(java, sample->snapshot.time_ns, failure, walk);
    if (!sample->count || !(in_generated_code || walked_stack_has_java(walk) ||
                            (walk->incomplete && thread->is_java)))
        return;
    if (was_asked && failure)
        image_log_count(java->log, COUNTER_AGENT_FAILED_PREFIX, failure, sample->count);
    image_log_count(java->log,
                    walk->incomplete        ? COUNTER_JAVA_INCOMPLETE
                    : failure || !was_asked ? COUNTER_JAVA_WALKER
                                            : COUNTER_JAVA_AGENT,
                    "", sample->count);
}
