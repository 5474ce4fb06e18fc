#include "collector/pipeline/walk_capture.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/unwind/replay_capture.h"

struct walk_capture {
    struct session_shared *shared;
    struct image *image;
    /* NULL until the first snapshot. */
    struct replay_capture *replay;
    uint64_t batch_ns;
    bool has_ended;
};

struct walk_capture *walk_capture_new(struct session_shared *shared, struct image *image)
{
    const struct walk_capture capture = {.shared = shared, .image = image};
    return shared->settings->capture.take ? memory_copy(&capture, sizeof(capture)) : NULL;
}

void walk_capture_finish(struct walk_capture *capture)
{
    if (!capture)
        return;
    const struct capture_sink *sink = &capture->shared->settings->capture;
    if (capture->replay)
        sink->take(sink->context, capture->replay);
    replay_capture_free(capture->replay);
    free(capture);
}

static void end_early(struct walk_capture *capture, const char *cause)
{
    capture->has_ended = true;
    recorder_note(capture->shared->recorder, false, "--capture: %s; the recording goes on", cause);
}

void walk_capture_add(struct walk_capture *capture, const struct snapshot *snapshot,
                      uint64_t batch_ns)
{
    if (!capture || capture->has_ended)
        return;
    struct error error;
    const struct hotspot_target target = image_hotspot_target(capture->image);
    if (!capture->replay &&
        replay_capture_new(&target, capture->image->space, &capture->replay, &error)) {
        end_early(capture, error.message);
        return;
    }
    if (capture->batch_ns != batch_ns)
        replay_capture_begin_batch(capture->replay, batch_ns);
    capture->batch_ns = batch_ns;
    if (!replay_capture_add(capture->replay, snapshot))
        end_early(capture, "the capture is full and takes no more samples");
}
