/* The HotSpot walker, on a replay of a JVM's memory and its threads' stacks. */
#include "tests/fuzz/fuzz.h"

#include "symbolizer/base/buffer.h"
#include "tests/replay/replay.h"

enum { MAX_DEPTH = 2048 };

/* A change of length would shift every later record, and spoil the replay. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    enum { WINDOW_BYTES = 16, MOST_CHANGES = 24 };
    if (size <= WINDOW_BYTES)
        return LLVMFuzzerMutate(bytes, size, capacity);
    for (int changes = 1 + rand_r(&seed) % MOST_CHANGES; changes > 0; changes--)
        LLVMFuzzerMutate(bytes + (size_t)rand_r(&seed) % (size - WINDOW_BYTES), WINDOW_BYTES,
                         WINDOW_BYTES);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct replay *replay = NULL;
    struct error error;
    if (replay_open(bytes, size, &replay, &error))
        return 0;
    struct walked_stack stack = {0};
    struct buffer names = {0};
    for (const struct snapshot *snapshot; (snapshot = replay_next(replay));) {
        const struct process_view *view = replay_view(replay);
        unwind(view, snapshot, MAX_DEPTH, &stack);
        if (view->hotspot)
            hotspot_place(view->hotspot, &stack, snapshot->time_ns);
        fuzz_check_walked_stack(&stack);
        struct hotspot_thread thread;
        if (view->hotspot && hotspot_find_thread(view->hotspot, snapshot, 0, &thread))
            buffer_add_text(&names, thread.name);
    }
    struct hotspot *hotspot = replay_view(replay)->hotspot;
    uint64_t number;
    if (hotspot && hotspot_flag_number(hotspot, "MaxHeapSize", &number))
        hotspot_heap(hotspot, &(struct hotspot_heap){0});
    buffer_free(&names);
    vector_free(&stack.frames);
    replay_free(replay);
    return 0;
}
