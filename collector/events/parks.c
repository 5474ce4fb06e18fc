#include "collector/events/parks.h"

#include "symbolizer/profile/lock_class.h"

bool parks_are_described(const struct sampler_jvm *jvm)
{
    return jvm->park_blocker_offset && jvm->thread_copy_bytes;
}

bool parks_ignore_if_idle(const struct sample_draft *draft, const char *class_name,
                          uint64_t class_bits)
{
    if (!class_name || lock_class_is_lock(class_name))
        return false;
    const struct sampler_blocker blocker = {draft->observation->sample.image, class_bits};
    bpf_sampler_ignore_blocker(draft->stages->shared->bpf, &blocker);
    return true;
}
