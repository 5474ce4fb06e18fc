/* JFR's encodings against bytes worked out by hand, and the reader against cuts and damage. */
#include "tests/unit/unit.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/formats/input.h"
#include "symbolizer/formats/jfr/reader/encoding.h"
#include "symbolizer/formats/jfr/writer/encoding.h"
#include "symbolizer/formats/jfr/writer/jfr_writer.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>

enum { SAMPLES = 120 };

static void test_a_varint_ends_with_its_ninth_byte(void **state)
{
    (void)state;
    static const struct {
        uint64_t value;
        const char *bytes;
    } cases[] = {
        {127, "\x7f"},
        {300, "\xac\x02"},
        {UINT64_C(1) << 56, "\x80\x80\x80\x80\x80\x80\x80\x80\x01"},
        {UINT64_MAX, "\xff\xff\xff\xff\xff\xff\xff\xff\xff"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct buffer written = {0};
        jfr_add_varint(&written, cases[i].value);
        assert_string_equal(buffer_text(&written), cases[i].bytes);
        struct cursor cursor = cursor_over(written.items, written.count);
        assert_int_equal(jfr_read_varint(&cursor), cases[i].value);
        assert_false(cursor.failed || cursor_left(&cursor));
        cursor = cursor_over(written.items, written.count - 1);
        jfr_read_varint(&cursor);
        assert_true(cursor.failed);
        buffer_free(&written);
    }
}

static void test_skipping_varints_ends_where_reading_them_does(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        uint8_t bytes[100];
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] =
                (uint8_t)unit_random(&seed) | (unit_random(&seed) % 5 < round % 5U ? 0x80 : 0);
        struct cursor skipped = cursor_over(bytes, sizeof(bytes)), read = skipped;
        uint64_t count = unit_random(&seed) % 40;
        jfr_skip_varints(&skipped, count);
        while (count-- > 0)
            jfr_read_varint(&read);
        assert_int_equal(skipped.offset, read.offset);
        assert_int_equal(skipped.failed, read.failed);
    }
}

static void test_a_record_counts_the_bytes_of_its_size(void **state)
{
    (void)state;
    static const size_t sizes[][2] = {{126, 127}, {127, 129}, {16381, 16383}, {16382, 16385}};
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        struct buffer content = {0}, record = {0};
        memset(buffer_extend(&content, sizes[i][0]), 0, sizes[i][0]);
        jfr_move_record(&record, &content);
        struct cursor cursor = cursor_over(record.items, record.count);
        assert_int_equal(jfr_read_varint(&cursor), sizes[i][1]);
        assert_int_equal(record.count, sizes[i][1]);
        buffer_free(&content);
        buffer_free(&record);
    }
}

static void test_every_form_of_string_becomes_utf8(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\x01", ""},
        {"\x03\x02\xc3\xa9", "\u00e9"},
        {"\x05\x01\xe9", "\u00e9"},
        {"\x03\x06\xed\xa0\xbd\xed\xb8\x80", "\U0001f600"},
        {"\x04\x02\xbd\xb0\x03\x80\xbc\x03", "\U0001f600"},
        {"\x04\x02\xbd\xb0\x03x", "\ufffdx"},
        {"\x03\x03\xc0\x80x", "\ufffdx"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct cursor cursor = cursor_over(cases[i][0], strlen(cases[i][0]));
        struct buffer text = {0};
        uint64_t key;
        assert_false(jfr_read_string(&cursor, &text, &key));
        assert_false(cursor.failed || cursor_left(&cursor));
        assert_string_equal(buffer_text(&text), cases[i][1]);
        buffer_free(&text);
    }
}

static struct profile *random_profile(uint64_t seed)
{
    static const char *const events[] = {"cpu", "wall", "alloc", "lock", "exceptions", "cycles"};
    static const char *const names[] = {"run", "park", "int[]", "java/util/List", "(I)V"};
    struct profile *profile = profile_new();
    for (uint32_t i = 0; i < SAMPLES; i++) {
        uint32_t stack = PROFILE_EMPTY_STACK;
        for (uint64_t depth = unit_random(&seed) % 20; depth > 0; depth--) {
            struct profile_function function = {
                .name = profile_add_text(profile, names[unit_random(&seed) % 3]),
                .owner = profile_add_text(profile, names[3]),
                .signature = profile_add_text(profile, names[4]),
            };
            struct profile_frame frame = {profile_add_function(profile, function), i,
                                          unit_random(&seed) % FRAME_KIND_COUNT};
            stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
        }
        struct profile_thread thread = {profile_add_process(profile, 1 + i % 2, 0),
                                        .tid = 1 + i % 5};
        struct profile_sample sample = {
            .time_ns = NS_PER_SECOND * (1700000000 + i),
            .count = 1,
            .weight = unit_random(&seed) % 3,
            .event = profile_add_event(profile, events[i % ARRAY_COUNT(events)], WEIGHT_COUNT, 1),
            .thread = profile_add_thread(profile, thread),
            .stack = stack,
        };
        profile_add_sample(profile, &sample);
    }
    return profile;
}

static void add_as_jfr(struct buffer *file, const struct profile *profile)
{
    struct report_options options = {0};
    struct report report = {.options = &options, .source.profile = profile};
    assert_int_equal(
        selection_new(profile, &options.selection, &options.naming, &report.source.selection, NULL),
        0);
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    assert_int_equal(jfr_write(&report, out, NULL), 0);
    fclose(out);
    buffer_add(file, bytes, size);
    free(bytes);
    selection_free(report.source.selection);
}

static struct buffer two_chunks(size_t *first_size)
{
    struct buffer file = {0};
    for (uint64_t seed = 1; seed <= 2; seed++) {
        *first_size = file.count;
        struct profile *profile = random_profile(seed);
        add_as_jfr(&file, profile);
        profile_free(profile);
    }
    return file;
}

static int check_sample(void *context, const struct profile_sample *sample)
{
    const struct profile *profile = context;
    assert_in_range(sample->event, 0, profile->events.count - 1);
    assert_in_range(sample->stack, 0, profile->stacks.count - 1);
    assert_in_range(sample->thread, 0, profile->threads.count - 1);
    assert_in_range(profile->threads.items[sample->thread].process, 0,
                    profile->processes.count - 1);
    assert_true(sample->count >= 1 && sample->state < THREAD_STATE_COUNT);
    return 0;
}

struct outcome {
    uint64_t samples;
    bool complained;
};

/* Reads an exact copy, so that the sanitizer sees any read beyond it. */
static struct outcome read_soundly(const uint8_t *bytes, size_t size)
{
    void *copy = memory_copy(bytes, size);
    struct profile *profile = profile_new();
    struct error error = {0};
    int result = input_read_memory("test.jfr", copy, size, profile, &error);
    assert_true(!result || strstr(error.message, "test.jfr"));
    sample_log_visit(profile->samples, check_sample, profile);
    for (size_t i = 1; i < profile->stacks.count; i++)
        assert_in_range(profile->stacks.items[i].frame, 0, profile->frames.count - 1);
    struct outcome outcome = {sample_log_count(profile->samples),
                              result || profile->warnings.count};
    profile_free(profile);
    free(copy);
    return outcome;
}

static void test_a_cut_anywhere_is_told_and_spares_the_events_before(void **state)
{
    (void)state;
    size_t first_size;
    struct buffer file = two_chunks(&first_size);
    struct outcome whole = read_soundly(file.items, file.count);
    assert_int_equal(whole.samples, 2 * SAMPLES);
    assert_false(whole.complained);
    assert_int_equal(read_soundly(file.items, file.count - 1).samples, 2 * SAMPLES - 1);
    uint64_t samples_before = 0;
    for (size_t size = sizeof(JFR_MAGIC); size < file.count; size += 97) {
        struct outcome cut = read_soundly(file.items, size);
        assert_int_equal(cut.complained, size != first_size);
        /* An event has at least 6 bytes. */
        assert_in_range(cut.samples, samples_before, samples_before + 97 / 6 + 1);
        assert_int_equal(cut.samples >= SAMPLES, size >= first_size);
        samples_before = cut.samples;
    }
    buffer_free(&file);
}

static void mutate(uint8_t *bytes, size_t size, uint64_t *seed)
{
    static const uint8_t telling[] = {0, 1, 2, 0x7f, 0x80, 0xff};
    for (uint64_t left = 1 + unit_random(seed) % 4; left > 0; left--) {
        size_t range = unit_random(seed) % 8 ? size : JFR_HEADER_BYTES;
        size_t offset = sizeof(JFR_MAGIC) + unit_random(seed) % (range - sizeof(JFR_MAGIC));
        size_t length = 1 + unit_random(seed) % 12;
        length = length < size - offset ? length : size - offset;
        uint64_t choice = unit_random(seed) % 3;
        if (choice == 0)
            bytes[offset] ^= (uint8_t)(1U << unit_random(seed) % 8);
        else if (choice == 1)
            memset(bytes + offset, telling[unit_random(seed) % sizeof(telling)], length);
        else
            memmove(bytes + offset, bytes + unit_random(seed) % (size - length), length);
    }
}

static void test_damage_to_one_chunk_spares_the_one_before(void **state)
{
    (void)state;
    size_t first_size;
    struct buffer file = two_chunks(&first_size);
    uint64_t seed = 7;
    for (int round = 0; round < 800; round++) {
        uint8_t *bytes = memory_copy(file.items, file.count);
        mutate(bytes + first_size, file.count - first_size, &seed);
        assert_true(read_soundly(bytes, file.count).samples >= SAMPLES);
        free(bytes);
    }
    buffer_free(&file);
}

static void test_damaged_public_recordings_give_sound_profiles(void **state)
{
    const char *folder = *state;
    char *pattern = memory_format("%s/jfr/*.jfr", folder);
    glob_t paths;
    assert_int_equal(glob(pattern, 0, NULL, &paths), 0);
    uint64_t seed = 11;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct buffer file = {0};
        assert_int_equal(file_read_at(AT_FDCWD, paths.gl_pathv[i], 1 << 24, &file), 0);
        /* The damage adds up. */
        for (int round = 0; round < 20; round++) {
            read_soundly(file.items, file.count - unit_random(&seed) % file.count * (round % 2));
            mutate(file.items, file.count, &seed);
        }
        buffer_free(&file);
    }
    globfree(&paths);
    free(pattern);
}

/* With a folder of other tools' files, it tests those instead. */
int main(int argc, char **argv)
{
    const struct CMUnitTest outside_tests[] = {
        cmocka_unit_test_prestate(test_damaged_public_recordings_give_sound_profiles, argv[1]),
    };
    if (argc > 1)
        return cmocka_run_group_tests(outside_tests, NULL, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_varint_ends_with_its_ninth_byte),
        cmocka_unit_test(test_skipping_varints_ends_where_reading_them_does),
        cmocka_unit_test(test_a_record_counts_the_bytes_of_its_size),
        cmocka_unit_test(test_every_form_of_string_becomes_utf8),
        cmocka_unit_test(test_a_cut_anywhere_is_told_and_spares_the_events_before),
        cmocka_unit_test(test_damage_to_one_chunk_spares_the_one_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
