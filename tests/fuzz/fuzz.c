#include "tests/fuzz/fuzz.h"

#include "symbolizer/base/buffer.h"

#include <assert.h>
#include <math.h>

static int check_sample(void *context, const struct profile_sample *sample)
{
    const struct profile *profile = context;
    assert(sample->event < profile->events.count);
    assert(sample->thread < profile->threads.count);
    assert(sample->stack < profile->stacks.count);
    assert(isfinite(sample->count) && sample->count >= 0);
    return 0;
}

static void check_stacks(const struct profile *profile)
{
    uint32_t texts = string_table_count(profile->strings);
    for (size_t i = 0; i < profile->functions.count; i++) {
        struct profile_function function = profile->functions.items[i];
        assert(function.name < texts && function.owner < texts);
        assert(function.signature < texts && function.source_file < texts);
    }
    for (size_t i = 0; i < profile->frames.count; i++) {
        assert(profile->frames.items[i].function < profile->functions.count);
        assert(profile->frames.items[i].kind < FRAME_KIND_COUNT);
    }
    for (size_t i = 1; i < profile->stacks.count; i++) {
        assert(profile->stacks.items[i].parent < i);
        assert(profile->stacks.items[i].frame < profile->frames.count);
    }
}

void fuzz_check_profile(const struct profile *profile)
{
    check_stacks(profile);
    for (size_t i = 0; i < profile->threads.count; i++) {
        assert(profile->threads.items[i].process < profile->processes.count);
        assert(profile->threads.items[i].name < string_table_count(profile->strings));
    }
    for (size_t i = 0; i < profile->events.count; i++)
        assert(profile->events.items[i].unit <= WEIGHT_BYTES);
    int result = sample_log_visit(profile->samples, check_sample, (void *)profile);
    assert(!result);
}

void fuzz_check_walked_stack(const struct walked_stack *stack)
{
    struct buffer names = {0};
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct walked_frame *frame = &stack->frames.items[i];
        const struct java_method *method = frame->method;
        assert(frame->kind < FRAME_KIND_COUNT);
        if (frame->kind == FRAME_STUB)
            buffer_add_text(&names, frame->stub_name);
        if (!frame_kind_is_java(frame->kind))
            continue;
        assert(method->serial);
        buffer_add_text(&names, method->class_name);
        buffer_add_text(&names, method->name);
        buffer_add_text(&names, method->signature);
        buffer_add_text(&names, method->source_file);
    }
    buffer_free(&names);
}

int fuzz_reader(format_reader *read, const uint8_t *bytes, size_t size)
{
    struct stream *stream = stream_open_memory("fuzz", bytes, size);
    struct profile *profile = profile_new();
    struct error error = {""};
    int result = read(stream, profile, &error);
    assert(!result || *error.message);
    fuzz_check_profile(profile);
    profile_free(profile);
    stream_close(stream);
    return 0;
}
