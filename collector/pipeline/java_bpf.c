#include "collector/pipeline/java_bpf.h"

#include "collector/pipeline/event_kind.h"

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
    jvm->continuation_offset = layout.continuation_offset;
    jvm->tail_offset = layout.tail_offset;
    jvm->chunk_parent_offset = layout.chunk_parent_offset;
    jvm->chunk_sp_offset = layout.chunk_sp_offset;
    jvm->chunk_bottom_offset = layout.chunk_bottom_offset;
    jvm->chunk_words_offset = layout.chunk_words_offset;
    jvm->stale_mask_address = layout.stale_mask_address;
    jvm->leaves_old_copies = layout.leaves_old_copies;
}

void java_bpf_describe(struct hotspot *hotspot, const struct hotspot_object_layout *objects,
                       struct sampler_jvm *jvm)
{
    struct hotspot_thread_capture capture;
    if (!jvm->thread_copy_bytes && hotspot_thread_capture(hotspot, &capture)) {
        jvm->thread_slot = capture.slot_offset;
        jvm->thread_copy_offset = capture.offset;
        jvm->thread_copy_bytes = capture.size;
        jvm->anchor_sp_offset = capture.anchor_sp_offset;
    }
    for (size_t i = 0; i < SAMPLER_JVM_COUNTS; i++)
        jvm->count_addresses[i] = hotspot_count_address(hotspot, i);
    if (objects)
        describe_objects(*objects, jvm);
}

static struct sampler_signal describe_signal(const struct java_process *java)
{
    if (java->agent_state != AGENT_READY)
        return (struct sampler_signal){0};
    struct agent_signal signal = agent_link_signal(java->agent);
    return (struct sampler_signal){.handler = signal.handler,
                                   .number = (uint32_t)signal.number,
                                   .thread_slot = signal.thread.slot_offset,
                                   .state_offset = signal.thread.state_offset,
                                   .stack_base_offset = signal.thread.stack_base_offset,
                                   .stack_size_offset = signal.thread.stack_size_offset,
                                   .stack_reserve_bytes = AGENT_STACK_RESERVE_BYTES};
}

void java_bpf_update(struct java_bpf *told, struct java_process *java,
                     const struct sampler_image *key)
{
    if (!java->shared->bpf || !key->pid)
        return;
    told->key = *key;
    struct sampler_jvm jvm = told->described;
    jvm.signal = describe_signal(java);
    if (java->hotspot)
        java_bpf_describe(java->hotspot, java_process_objects(java), &jvm);
    const event_list *events = &java->shared->settings->plan.events;
    for (size_t i = 0; java->hotspot && i < events->count; i++) {
        if (events->items[i].kind->java.describe)
            events->items[i].kind->java.describe(java->hotspot, &jvm);
    }
    if (memcmp(&jvm, &told->described, sizeof(jvm)) == 0)
        return;
    int result = bpf_sampler_describe_jvm(java->shared->bpf, key, &jvm);
    if (result)
        recorder_note(
            java->shared->recorder, true,
            "the kernel has no room to describe a JVM to BPF (%s); until it has, that JVM "
            "has no short parks and no stacks from the agent",
            strerror(-result));
    else
        told->described = jvm;
    told->has_signalled |= told->described.signal.number != 0;
}

bool java_bpf_is_awaited(const struct java_bpf *told, const struct java_process *java)
{
    const event_list *events = &java->shared->settings->plan.events;
    for (size_t i = 0; java->hotspot && told->key.pid && i < events->count; i++) {
        const struct event_java *needs = &events->items[i].kind->java;
        if (needs->is_described && !needs->is_described(&told->described))
            return true;
    }
    return false;
}

void java_bpf_forget(const struct java_bpf *told, const struct java_process *java)
{
    if (told->key.pid)
        bpf_sampler_describe_jvm(java->shared->bpf, &told->key, NULL);
}
