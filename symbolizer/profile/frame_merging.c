#include "symbolizer/profile/frame_merging.h"

#include "symbolizer/profile/profile.h"

void frame_merging_update(struct frame_merging *merging, const struct profile *profile)
{
    merging->is_active = true;
    const struct profile_frame *frames = profile->frames.items;
    for (size_t id = merging->stand_ins.count; id < profile->frames.count; id++) {
        struct profile_frame frame = profile_blur_frame(profile, frames[id]);
        vector_push(&merging->stand_ins,
                    id_index_intern(
                        &merging->firsts, profile_frame_hash(frame), id, first,
                        profile_frames_equal(profile_blur_frame(profile, frames[first]), frame)));
    }
}

void frame_merging_free(struct frame_merging *merging)
{
    vector_free(&merging->stand_ins);
    id_index_free(&merging->firsts);
}
