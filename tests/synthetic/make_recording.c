/* Turns a list of samples on standard input into a recording on standard output.
 *
 * Every field ends in NUL, so that names may hold anything else. tests/e2e/synthetic.py writes the
 * fields in the order in which add_sample takes them. */
#include "symbolizer/base/file.h"
#include "symbolizer/formats/recording/recording_writer.h"
#include "symbolizer/profile/tags.h"

#include <string.h>
#include <unistd.h>

struct fields {
    const char *next;
    const char *end;
    struct profile *profile;
};

static const char *take(struct fields *fields)
{
    if (fields->next >= fields->end)
        return "";
    const char *text = fields->next;
    fields->next += strlen(text) + 1;
    return text;
}

static uint64_t take_number(struct fields *fields)
{
    return strtoull(take(fields), NULL, 10);
}

static uint32_t take_text(struct fields *fields)
{
    return profile_add_text(fields->profile, take(fields));
}

static uint32_t take_frame(struct fields *fields)
{
    struct profile_function function = {.name = take_text(fields)};
    function.owner = take_text(fields);
    function.signature = take_text(fields);
    function.source_file = take_text(fields);
    struct profile_frame frame = {.function = profile_add_function(fields->profile, function)};
    frame.line = take_number(fields);
    frame.kind = take_number(fields);
    return profile_add_frame(fields->profile, frame);
}

static uint32_t take_thread(struct fields *fields)
{
    struct profile *profile = fields->profile;
    struct profile_thread thread = {.process =
                                        profile_add_process(profile, take_number(fields), 0)};
    profile->processes.items[thread.process].name = take_text(fields);
    thread.tid = take_number(fields);
    thread.name = take_text(fields);
    return profile_add_thread(profile, thread);
}

static void add_sample(struct fields *fields)
{
    const char *event = take(fields);
    struct profile_sample sample = {
        .event = profile_add_event(fields->profile, event, take_number(fields), 0)};
    sample.thread = take_thread(fields);
    sample.state = take_number(fields);
    sample.time_ns = take_number(fields);
    sample.span_ns = take_number(fields);
    sample.count = (double)take_number(fields);
    sample.weight = take_number(fields);
    sample.observed = take_number(fields);
    for (uint64_t count = take_number(fields); count > 0; count--) {
        const char *key = take(fields);
        sample.tags = tags_add(fields->profile, sample.tags, key, take(fields));
    }
    for (uint64_t depth = take_number(fields); depth > 0 && fields->next < fields->end; depth--)
        sample.stack = profile_add_stack(fields->profile, sample.stack, take_frame(fields));
    if (sample.count > 0)
        profile_add_sample(fields->profile, &sample);
}

int main(void)
{
    struct buffer input = {0};
    struct buffer output = {0};
    struct profile *profile = profile_new();
    struct recording_writer *writer = recording_writer_new();
    int result = file_read_all(STDIN_FILENO, 1 << 30, &input);
    struct fields fields = {.next = buffer_text(&input), .profile = profile};
    fields.end = fields.next + input.count;
    while (fields.next < fields.end)
        add_sample(&fields);
    recording_writer_take(writer, profile, true);
    result = result ? result : recording_writer_compress(writer, &output);
    result = result ? result : file_write_all(STDOUT_FILENO, output.items, output.count);
    recording_writer_free(writer);
    profile_free(profile);
    buffer_free(&output);
    buffer_free(&input);
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
