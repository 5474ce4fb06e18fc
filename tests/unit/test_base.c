#include "tests/unit/unit.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/base/string_table.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/thread_map.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>

static void numbers_have_their_standard_encodings(void **state)
{
    (void)state;
    struct buffer out = {0};
    buffer_add_varint(&out, 624485);
    buffer_add_zigzag(&out, -2);
    buffer_add_big_endian(&out, 0x010203, 3);
    buffer_add_little_endian(&out, 0x0405, 2);
    assert_string_equal(buffer_text(&out), "\xe5\x8e\x26\x03\x01\x02\x03\x05\x04");
    buffer_add_varint(&out, UINT64_MAX);
    buffer_add_zigzag(&out, INT64_MIN);

    struct cursor cursor = cursor_over(out.items, out.count);
    assert_int_equal(cursor_varint(&cursor), 624485);
    assert_int_equal(cursor_zigzag(&cursor), -2);
    assert_int_equal(cursor_big_endian(&cursor, 3), 0x010203);
    assert_int_equal(cursor_little_endian(&cursor, 2), 0x0405);
    assert_int_equal(cursor_varint(&cursor), UINT64_MAX);
    assert_int_equal(cursor_zigzag(&cursor), INT64_MIN);
    assert_false(cursor.failed || cursor_left(&cursor));
    buffer_free(&out);
}

static void a_cursor_stays_failed_after_a_read_past_its_end(void **state)
{
    (void)state;
    struct cursor cursor = cursor_over("ab\0cd", 5);
    assert_string_equal(cursor_text(&cursor), "ab");
    assert_null(cursor_text(&cursor));
    cursor_seek(&cursor, 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);

    cursor = cursor_over("abc", 3);
    cursor_u8(&cursor);
    assert_true(cursor_slice(&cursor, UINT64_MAX).failed);
    cursor = cursor_over("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 11);
    cursor_varint(&cursor);
    assert_true(cursor.failed);
}

static void formatted_text_of_any_length_arrives_whole(void **state)
{
    (void)state;
    for (int width = 120; width < 140; width++) {
        struct buffer out = {0};
        buffer_format(&out, "<%*d>", width, 7);
        assert_int_equal(out.count, width + 2);
        assert_string_equal(buffer_text(&out) + width, "7>");
        buffer_free(&out);
    }
}

static void a_hash_map_acts_as_an_array_does(void **state)
{
    (void)state;
    enum { KEYS = 700 };
    uint64_t model[KEYS] = {0};
    struct hash_map map = HASH_MAP_OF(uint32_t, uint64_t);
    uint64_t seed = 1;
    for (uint64_t step = 1; step <= 50000; step++) {
        uint32_t key = unit_random(&seed) % KEYS;
        const uint64_t *found = hash_map_find(&map, &key);
        assert_int_equal(found ? *found : 0, model[key]);
        if (unit_random(&seed) % 3 == 0) {
            assert_int_equal(hash_map_remove(&map, &key), model[key] != 0);
            model[key] = 0;
            continue;
        }
        bool added;
        *(uint64_t *)hash_map_put(&map, &key, &added) += step;
        assert_int_equal(added, !model[key]);
        model[key] += step;
    }
    size_t position = 0;
    const void *key;
    for (const uint64_t *value; (value = hash_map_next(&map, &position, &key));)
        model[*(const uint32_t *)key] -= *value;
    assert_memory_equal(model, (uint64_t[KEYS]){0}, sizeof(model));
    hash_map_free(&map);
}

static void free_pointer(void *value)
{
    free(*(void **)value);
}

static void a_thread_map_keeps_the_threads_of_the_last_minute_and_few_others(void **state)
{
    (void)state;
    enum { LASTING_TID = 1, PER_SECOND = 20, PER_MINUTE = 60 * PER_SECOND, LAST_TID = 50000 };
    struct thread_map map = thread_map_make(sizeof(char *), free_pointer);
    *(char **)thread_map_put(&map, LASTING_TID, 0) = memory_copy_text("main");
    for (uint32_t tid = 2; tid <= LAST_TID; tid++) {
        uint64_t now_ns = tid * (NS_PER_SECOND / PER_SECOND);
        char **name = thread_map_put(&map, tid, now_ns);
        assert_null(*name);
        *name = memory_copy_text("short-lived");
        if (tid % PER_MINUTE == 0)
            assert_string_equal(*(char **)thread_map_put(&map, LASTING_TID, now_ns), "main");
        if (tid > 3 * PER_MINUTE) {
            assert_non_null(thread_map_find(&map, tid - PER_MINUTE));
            assert_null(thread_map_find(&map, tid - 3 * PER_MINUTE + 1));
        }
    }
    thread_map_free(&map);
    assert_null(thread_map_find(&map, LAST_TID));
}

static void a_flood_of_threads_never_takes_the_one_at_hand(void **state)
{
    (void)state;
    struct thread_map map = thread_map_make(sizeof(uint32_t), NULL);
    for (uint32_t tid = 1; tid <= 100000; tid++) {
        uint32_t *value = thread_map_put(&map, tid, 1);
        *value = tid;
        assert_ptr_equal(thread_map_put(&map, tid, 1), value);
        assert_int_equal(*value, tid);
    }
    assert_null(thread_map_find(&map, 1));
    thread_map_free(&map);
}

static void strings_keep_their_number_and_their_address(void **state)
{
    (void)state;
    struct string_table *table = string_table_new();
    assert_int_equal(string_table_add(table, NULL), 0);
    assert_int_equal(string_table_add_bytes(table, "firstborn", 5), 1);
    const char *first = string_table_text(table, 1);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 3000; i++) {
            char *text = memory_format("%*d", i == 99 ? 300000 : 1, i);
            assert_int_equal(string_table_add(table, text), i + 2);
            assert_string_equal(string_table_text(table, i + 2), text);
            free(text);
        }
    }
    assert_ptr_equal(string_table_text(table, 1), first);
    assert_string_equal(first, "first");
    string_table_free(table);
}

static void foreign_text_stays_text(void **state)
{
    (void)state;
    static const struct {
        const char *text, *printable, *json;
    } cases[] = {
        {"a\n\x1b[2J", "a\\n\\x1b[2J", "\"a\\u000a\\u001b[2J\""},
        {"</script>\"\\", "</script>\"\\", "\"\\u003c/script>\\\"\\\\\""},
        {"\xed\xa0\xbd\xed\xb8\x80", "😀", "\"😀\""},
        {"\xc0\x80\xc2\x9b", "\\x00\\x9b", "\"\\u0000\\u009b\""},
        {"\xe2\x80\xa8", "\\u2028", "\"\\u2028\""},
        {"\xff\xed\xa0\xbd\xc3", "���", "\"���\""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct buffer out = {0};
        text_add_printable(&out, cases[i].text);
        assert_string_equal(buffer_text(&out), cases[i].printable);
        out.count = 0;
        text_add_json(&out, cases[i].text);
        assert_string_equal(buffer_text(&out), cases[i].json);
        buffer_free(&out);
    }
}

static void star_patterns_match_as_fnmatch_does(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char pattern[8] = "";
        char text[8] = "";
        for (size_t i = unit_random(&seed) % sizeof(pattern); i-- > 0;)
            pattern[i] = "ab*"[unit_random(&seed) % 3];
        for (size_t i = unit_random(&seed) % sizeof(text); i-- > 0;)
            text[i] = "ab*"[unit_random(&seed) % 3];
        assert_int_equal(text_matches(pattern, text), fnmatch(pattern, text, 0) == 0);
    }
}

static void amounts_are_read_with_their_units(void **state)
{
    (void)state;
    uint64_t value = 0;
    assert_false(units_parse_time("1.5m", 0, &value, NULL));
    assert_int_equal(value, 90000000000);
    assert_false(units_parse_time("30", NS_PER_SECOND, &value, NULL));
    assert_int_equal(value, 30000000000);
    assert_false(units_parse_bytes("1.5G", &value, NULL));
    assert_int_equal(value, 1610612736);
    static const char *const wrong[] = {"", "10", "-1s", "1e3s", "ms", "5 s", "99999999999h"};
    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
        assert_int_equal(units_parse_time(wrong[i], 0, &value, NULL), -EINVAL);
    assert_int_equal(units_parse_count("11", 1, 10, &value, NULL), -EINVAL);
    assert_int_equal(units_parse_count("18446744073709551617", 1, 10, &value, NULL), -EINVAL);
}

static void lists_of_ids_hold_their_ranges(void **state)
{
    (void)state;
    id_ranges ranges = {0};
    assert_false(units_parse_ids("120-127,132", &ranges, NULL));
    for (uint32_t id = 118; id < 135; id++)
        assert_int_equal(id_ranges_hold(&ranges, id), (id >= 120 && id <= 127) || id == 132);
    static const char *const wrong[] = {"", "1,", "3-2", "1-", "4294967296", "1;2"};
    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
        assert_int_equal(units_parse_ids(wrong[i], &ranges, NULL), -EINVAL);
    vector_free(&ranges);
}

static void a_file_that_never_ends_stops_at_the_limit(void **state)
{
    (void)state;
    struct buffer out = {0};
    assert_int_equal(file_read_at(AT_FDCWD, "/dev/zero", 100000, &out), -EFBIG);
    assert_in_range(out.count, 0, 1000000);
    buffer_free(&out);
}

static void an_error_may_quote_its_own_message(void **state)
{
    (void)state;
    struct error error = {"inner"};
    assert_int_equal(error_set(&error, -EIO, "outer: %s", error.message), -EIO);
    assert_string_equal(error.message, "outer: inner");
}

static void a_binary_search_finds_what_a_linear_one_does(void **state)
{
    (void)state;
    static const int sorted[] = {1, 1, 3, 4, 4, 4, 7, 9, 9};
    for (size_t count = 0; count <= ARRAY_COUNT(sorted); count++) {
        for (int wanted = 0; wanted <= 10; wanted++) {
            size_t expected = 0;
            while (expected < count && sorted[expected] < wanted)
                expected++;
            assert_int_equal(search_first(i, count, sorted[i] >= wanted), expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_their_standard_encodings),
        cmocka_unit_test(a_cursor_stays_failed_after_a_read_past_its_end),
        cmocka_unit_test(formatted_text_of_any_length_arrives_whole),
        cmocka_unit_test(a_hash_map_acts_as_an_array_does),
        cmocka_unit_test(a_thread_map_keeps_the_threads_of_the_last_minute_and_few_others),
        cmocka_unit_test(a_flood_of_threads_never_takes_the_one_at_hand),
        cmocka_unit_test(strings_keep_their_number_and_their_address),
        cmocka_unit_test(foreign_text_stays_text),
        cmocka_unit_test(star_patterns_match_as_fnmatch_does),
        cmocka_unit_test(amounts_are_read_with_their_units),
        cmocka_unit_test(lists_of_ids_hold_their_ranges),
        cmocka_unit_test(a_file_that_never_ends_stops_at_the_limit),
        cmocka_unit_test(a_binary_search_finds_what_a_linear_one_does),
        cmocka_unit_test(an_error_may_quote_its_own_message),
    };
    return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
