#include "symbolizer/formats/jfr/reader/native_blocks.h"

#include "symbolizer/profile/known_events.h"

void jfr_native_blocks_add(struct jfr_native_blocks *blocks, struct jfr_native_call call)
{
    if (!call.address)
        return;
    call.index = blocks->calls.count;
    vector_push(&blocks->calls, call);
    blocks->has_frees |= call.is_free;
}

static int compare_times(const void *left, const void *right)
{
    const struct jfr_native_call *first = left, *second = right;
    if (first->sample.time_ns != second->sample.time_ns)
        return first->sample.time_ns > second->sample.time_ns ? 1 : -1;
    return (first->index > second->index) - (first->index < second->index);
}

void jfr_native_blocks_end_chunk(struct jfr_native_blocks *blocks)
{
    if (!blocks->live.key_size)
        blocks->live = HASH_MAP_OF(uint64_t, struct profile_sample);
    vector_sort(&blocks->calls, compare_times);
    for (size_t i = 0; i < blocks->calls.count; i++) {
        const struct jfr_native_call *call = &blocks->calls.items[i];
        if (call->is_free)
            hash_map_remove(&blocks->live, &call->address);
        else
            *(struct profile_sample *)hash_map_put(&blocks->live, &call->address, NULL) =
                call->sample;
    }
    vector_free(&blocks->calls);
}

void jfr_native_blocks_move(struct jfr_native_blocks *blocks, struct profile *profile)
{
    if (blocks->has_frees) {
        uint32_t event = profile_add_event(profile, LEAK_EVENT, WEIGHT_BYTES, 0);
        size_t position = 0;
        for (struct profile_sample *left; (left = hash_map_next(&blocks->live, &position, NULL));) {
            left->event = event;
            profile_add_sample(profile, left);
        }
    }
    hash_map_free(&blocks->live);
}
