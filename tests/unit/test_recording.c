/* A random profile is recorded second by second, and what is read back is compared with it. */
#include "tests/unit/unit.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/input.h"
#include "symbolizer/formats/recording/recording_block.h"
#include "symbolizer/formats/recording/recording_writer.h"
#include "symbolizer/profile/quality_summary.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

enum { BLOCKS = 6, SAMPLES_PER_BLOCK = 60, SAMPLES = BLOCKS * SAMPLES_PER_BLOCK, DEPTH = 12 };
#define START_NS UINT64_C(1700000000000000000)
#define MARKER "[incomplete: damaged recording]"

typedef VECTOR(struct profile_sample) samples;

struct recorded {
    struct profile *profile;
    samples samples;
    struct buffer file;
    size_t offsets[BLOCKS + 1];
};

static uint32_t numbered_text(struct profile *profile, const char *stem, uint64_t number)
{
    char text[96];
    snprintf(text, sizeof(text), "%s%" PRIu64, stem, number);
    return profile_add_text(profile, text);
}

/* Later blocks draw on more names, and also on the earlier ones. */
static uint32_t random_stack(struct profile *profile, size_t block, uint64_t *seed)
{
    uint32_t stack = PROFILE_EMPTY_STACK;
    for (uint64_t depth = unit_random(seed) % DEPTH, level = 0; level < depth; level++) {
        uint64_t which = unit_random(seed) % (1 + level * level * (block + 1));
        struct profile_function function = {
            .name = numbered_text(profile, "computeSomethingUseful", which),
            .owner = numbered_text(profile, "org/example/deep/Class", which / 3),
            .signature = numbered_text(profile, "(I)Lorg/example/Result", which % 7),
            .source_file = numbered_text(profile, "Source", which / 3),
            .modifiers = (uint32_t)which % 16,
        };
        struct profile_frame frame = {profile_add_function(profile, function),
                                      (uint32_t)(which * 10 + unit_random(seed) % 3),
                                      FRAME_INTERPRETED + (uint32_t)(unit_random(seed) % 4)};
        stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
    }
    return stack;
}

static struct profile_sample random_sample(struct profile *profile, size_t index, uint64_t *seed)
{
    size_t block = index / SAMPLES_PER_BLOCK;
    uint32_t tid = 100 + (uint32_t)(unit_random(seed) % (2 + block));
    struct profile_thread thread = {profile_add_process(profile, 10 + tid % 2, 77), tid,
                                    numbered_text(profile, "worker-", tid), tid % 2, tid * 3ULL};
    bool rare = unit_random(seed) % 5 == 0;
    struct profile_sample sample = {
        .time_ns = START_NS + index * 10000000 + unit_random(seed) % 9000 * 1000,
        .span_ns = rare ? 5000 : 0,
        .count = rare ? 2.5 : 1,
        .weight = rare ? unit_random(seed) : 10000000,
        .observed = rare ? 24 : 0,
        .thread = profile_add_thread(profile, thread),
        .event = rare ? profile_add_event(profile, "alloc", WEIGHT_BYTES, 4096)
                      : profile_add_event(profile, "cpu", WEIGHT_NANOSECONDS, 10000000),
    };
    sample.stack = random_stack(profile, block, seed);
    sample.state = unit_random(seed) % THREAD_STATE_COUNT;
    return sample;
}

static struct recorded record(uint64_t seed)
{
    struct recorded recorded = {.profile = profile_new()};
    struct profile *profile = recorded.profile;
    struct recording_writer *writer = recording_writer_new();
    profile_add_property(profile, "host", "alpha");
    for (size_t block = 0; block < BLOCKS; block++) {
        while (recorded.samples.count < (block + 1) * SAMPLES_PER_BLOCK) {
            struct profile_sample sample = random_sample(profile, recorded.samples.count, &seed);
            vector_push(&recorded.samples, sample);
            profile_add_sample(profile, &sample);
        }
        profile_count(profile, 0, "java.agent", 7);
        profile_count(profile, PROFILE_NO_PROCESS, "lost.ring full", block);
        profile->processes.items[0].name = numbered_text(profile, "Main", block);
        profile->processes.items[0].java_reason = profile_add_text(profile, block ? "" : "young");
        recording_writer_take(writer, profile, block == BLOCKS - 1);
        assert_int_equal(recording_writer_compress(writer, &recorded.file), 0);
        recorded.offsets[block + 1] = recorded.file.count;
    }
    recording_writer_free(writer);
    return recorded;
}

static void recorded_free(struct recorded *recorded)
{
    profile_free(recorded->profile);
    vector_free(&recorded->samples);
    buffer_free(&recorded->file);
}

static int collect(void *context, const struct profile_sample *sample)
{
    vector_push((samples *)context, *sample);
    return 0;
}

static struct recorded read_back(const uint8_t *bytes, size_t size)
{
    struct recorded read = {.profile = profile_new()};
    struct error error = {""};
    input_read_memory("test.data", bytes, size, read.profile, &error);
    assert_string_equal(error.message, "");
    assert_int_equal(sample_log_visit(read.profile->samples, collect, &read.samples), 0);
    return read;
}

static void assert_one_warning(const struct profile *profile, const char *words, size_t offset)
{
    assert_int_equal(profile->warnings.count, 1);
    char *expected = memory_format("%s at offset %zu", words, offset);
    const char *warning = profile_text(profile, profile->warnings.items[0]);
    if (!strstr(warning, expected))
        fail_msg("no '%s' in '%s'", expected, warning);
    free(expected);
}

/* Leaf first. With `whole`, everything; else what must be right even after damage. */
static void describe(const struct profile *profile, struct profile_sample sample, bool whole,
                     struct buffer *out)
{
    const struct profile_event *event = &profile->events.items[sample.event];
    const struct profile_thread *thread = &profile->threads.items[sample.thread];
    out->count = 0;
    buffer_format(out, "%" PRIu64 " %" PRIu64 " %g %" PRIu64 " %" PRIu64 " %d %s %d %" PRIu64 ";",
                  sample.time_ns, sample.span_ns, sample.count, sample.weight, sample.observed,
                  sample.state, profile_text(profile, event->name), event->unit, event->interval);
    if (whole)
        buffer_format(out, "%u %u %s %u %" PRIu64 ";",
                      profile->processes.items[thread->process].pid, thread->tid,
                      profile_text(profile, thread->name), thread->is_java, thread->java_id);
    for (uint32_t at = sample.stack; at; at = profile->stacks.items[at].parent) {
        struct profile_frame frame = profile->frames.items[profile->stacks.items[at].frame];
        struct profile_function function = profile->functions.items[frame.function];
        if (strcmp(profile_text(profile, function.name), MARKER) == 0) {
            buffer_add_text(out, "*;");
            continue;
        }
        buffer_format(out, "%s.%s", profile_text(profile, function.owner),
                      profile_text(profile, function.name));
        if (whole)
            buffer_format(out, "%s %s %u %u %u", profile_text(profile, function.signature),
                          profile_text(profile, function.source_file), function.modifiers,
                          frame.line, frame.kind);
        buffer_add_u8(out, ';');
    }
}

/* Returns how many of the samples have a marker. */
static size_t assert_samples(const struct recorded *written, size_t first,
                             const struct recorded *read, size_t first_read, size_t count,
                             bool whole)
{
    struct buffer expected = {0};
    struct buffer actual = {0};
    size_t marked = 0;
    for (size_t i = 0; i < count; i++) {
        describe(written->profile, written->samples.items[first + i], whole, &expected);
        describe(read->profile, read->samples.items[first_read + i], whole, &actual);
        marked += strchr(buffer_text(&actual), '*') != NULL;
        if (whole || !text_matches(buffer_text(&actual), buffer_text(&expected)))
            assert_string_equal(buffer_text(&actual), buffer_text(&expected));
    }
    buffer_free(&expected);
    buffer_free(&actual);
    return marked;
}

static void every_sample_reads_back_as_it_was_written(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct recorded written = record(seed);
        struct recorded read = read_back(written.file.items, written.file.count);
        assert_int_equal(read.samples.count, SAMPLES);
        assert_samples(&written, 0, &read, 0, SAMPLES, true);
        assert_int_equal(read.profile->warnings.count, 0);
        assert_int_equal(read.profile->start_ns, written.profile->start_ns);
        assert_int_equal(read.profile->end_ns, written.profile->end_ns);
        recorded_free(&read);
        recorded_free(&written);
    }
}

static void joined_files_add_counters_and_merge_processes(void **state)
{
    (void)state;
    struct recorded first = record(1);
    struct recorded second = record(2);
    buffer_add(&first.file, second.file.items, second.file.count);
    buffer_add(&first.file, second.file.items, second.file.count);
    struct recorded read = read_back(first.file.items, first.file.count);
    assert_int_equal(read.samples.count, 3 * SAMPLES);
    assert_samples(&second, 0, &read, 2 * SAMPLES, SAMPLES, true);
    assert_int_equal(read.profile->warnings.count, 0);
    assert_int_equal(read.profile->properties.count, 1);
    assert_int_equal(read.profile->processes.count, 2);
    assert_string_equal(profile_text(read.profile, read.profile->processes.items[0].name), "Main5");
    assert_int_equal(read.profile->processes.items[0].java_reason, 0);

    struct quality_summary summary;
    quality_summary_build(read.profile, PROFILE_NO_PROCESS, &summary);
    assert_int_equal(summary.java_agent, 3 * BLOCKS * 7);
    assert_int_equal(summary.lost.total, 3 * (1 + 2 + 3 + 4 + 5));
    assert_string_equal(summary.lost.causes.items[0].name, "ring full");
    quality_summary_free(&summary);
    recorded_free(&read);
    recorded_free(&second);
    recorded_free(&first);
}

static void a_reason_that_has_passed_by_the_next_segment_is_gone(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {"outside", "attaching", "attaching"}, {"", "", "attaching"}, {"agent", "", ""}};
    struct buffer file = {0};
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        struct profile *profile = profile_new();
        struct recording_writer *writer = recording_writer_new();
        profile_add_process(profile, 7, 1);
        profile->processes.items[0].java_mode = profile_add_text(profile, rows[i][0]);
        profile->processes.items[0].java_reason = profile_add_text(profile, rows[i][1]);
        recording_writer_take(writer, profile, true);
        assert_int_equal(recording_writer_compress(writer, &file), 0);
        recording_writer_free(writer);
        profile_free(profile);

        struct recorded read = read_back(file.items, file.count);
        assert_string_equal(
            profile_text(read.profile, read.profile->processes.items[0].java_reason), rows[i][2]);
        recorded_free(&read);
    }
    buffer_free(&file);
}

static void a_cut_file_gives_its_whole_blocks_and_the_offset(void **state)
{
    (void)state;
    struct recorded written = record(3);
    static const size_t extras[] = {0, 1, RECORDING_HEADER_BYTES, RECORDING_HEADER_BYTES + 30};
    for (size_t blocks = 1; blocks < BLOCKS; blocks++) {
        for (size_t i = 0; i < ARRAY_COUNT(extras); i++) {
            struct recorded read =
                read_back(written.file.items, written.offsets[blocks] + extras[i]);
            assert_int_equal(read.samples.count, blocks * SAMPLES_PER_BLOCK);
            assert_samples(&written, 0, &read, 0, read.samples.count, true);
            assert_one_warning(read.profile, i ? "cut or damaged" : "stops",
                               written.offsets[blocks]);
            recorded_free(&read);
        }
    }
    recorded_free(&written);
}

static void assert_only_block_is_lost(const struct recorded *written, size_t lost,
                                      const char *words)
{
    struct recorded read = read_back(written->file.items, written->file.count);
    size_t before = lost * SAMPLES_PER_BLOCK;
    size_t after = SAMPLES - SAMPLES_PER_BLOCK - before;
    assert_int_equal(read.samples.count, before + after);
    assert_samples(written, 0, &read, 0, before, true);
    size_t marked = assert_samples(written, SAMPLES - after, &read, before, after, false);
    assert_true(after ? marked > 0 && marked < after : marked == 0);
    assert_one_warning(read.profile, words, written->offsets[lost]);
    struct quality_summary summary;
    quality_summary_build(read.profile, PROFILE_NO_PROCESS, &summary);
    assert_in_range(summary.incomplete.total, marked, 2 * marked);
    quality_summary_free(&summary);
    recorded_free(&read);
}

static void a_flipped_bit_costs_one_block_and_gives_no_wrong_name(void **state)
{
    (void)state;
    uint64_t seed = 4;
    for (size_t round = 0; round < 10 * BLOCKS; round++) {
        struct recorded written = record(unit_random(&seed));
        size_t block = round % BLOCKS;
        size_t size = written.offsets[block + 1] - written.offsets[block];
        size_t at = unit_random(&seed) % (round < 4 * BLOCKS ? RECORDING_HEADER_BYTES : size);
        written.file.items[written.offsets[block] + at] ^= 1U << round % 8;
        assert_only_block_is_lost(&written, block, "damaged");
        recorded_free(&written);
    }
}

static void a_block_that_is_missing_without_a_trace_is_noticed(void **state)
{
    (void)state;
    struct recorded written = record(5);
    memmove(written.file.items + written.offsets[2], written.file.items + written.offsets[3],
            written.file.count - written.offsets[3]);
    written.file.count -= written.offsets[3] - written.offsets[2];
    assert_only_block_is_lost(&written, 2, "lacks blocks");
    recorded_free(&written);
}

static void a_newer_version_is_refused_by_name(void **state)
{
    (void)state;
    struct recorded written = record(6);
    written.file.items[8] = 3;
    uint32_t checksum = (uint32_t)crc32(0, written.file.items, 40);
    memcpy(written.file.items + 40, &checksum, sizeof(checksum));
    struct error error;
    assert_int_equal(input_read_memory("new.data", written.file.items, written.file.count,
                                       written.profile, &error),
                     -EPROTONOSUPPORT);
    assert_string_equal(error.message, "new.data has recording format 3, and this asprof-sys reads "
                                       "formats up to 2; open it with a newer asprof-sys");
    recorded_free(&written);
}

static void a_block_that_packs_extremely_well_still_reads(void **state)
{
    (void)state;
    enum { EQUAL_SAMPLES = 200000 };
    struct recorded written = {.profile = profile_new()};
    uint64_t seed = 7;
    struct profile_sample sample = random_sample(written.profile, 0, &seed);
    for (size_t i = 0; i < EQUAL_SAMPLES; i++)
        profile_add_sample(written.profile, &sample);
    struct recording_writer *writer = recording_writer_new();
    recording_writer_take(writer, written.profile, false);
    recording_writer_take(writer, written.profile, true);
    assert_int_equal(recording_writer_compress(writer, &written.file), 0);
    struct recorded read = read_back(written.file.items, written.file.count);
    assert_int_equal(read.samples.count, EQUAL_SAMPLES);
    assert_int_equal(read.profile->warnings.count, 0);
    recording_writer_free(writer);
    recorded_free(&read);
    recorded_free(&written);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sample_reads_back_as_it_was_written),
        cmocka_unit_test(joined_files_add_counters_and_merge_processes),
        cmocka_unit_test(a_reason_that_has_passed_by_the_next_segment_is_gone),
        cmocka_unit_test(a_cut_file_gives_its_whole_blocks_and_the_offset),
        cmocka_unit_test(a_flipped_bit_costs_one_block_and_gives_no_wrong_name),
        cmocka_unit_test(a_block_that_is_missing_without_a_trace_is_noticed),
        cmocka_unit_test(a_newer_version_is_refused_by_name),
        cmocka_unit_test(a_block_that_packs_extremely_well_still_reads),
    };
    return cmocka_run_group_tests_name("recording", tests, NULL, NULL);
}
