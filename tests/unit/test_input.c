/* Small compressed files that stand for a great deal of work. */
#include "tests/unit/unit.h"

#include "symbolizer/formats/input.h"
#include "symbolizer/formats/recording/recording_block.h"

#include <errno.h>
#include <zstd.h>

static void add_compressed(struct buffer *out, const void *bytes, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    size_t used = ZSTD_compress(buffer_extend(out, room), room, bytes, size, 1);
    assert_false(ZSTD_isError(used));
    out->count -= room - used;
}

static void repeat(struct buffer *file, size_t copies)
{
    size_t size = file->count;
    buffer_extend(file, (copies - 1) * size);
    for (size_t i = 1; i < copies; i++)
        memcpy(file->items + i * size, file->items, size);
}

static int read_file(const struct buffer *file, struct error *error)
{
    struct profile *profile = profile_new();
    int result = input_read_memory("test", file->items, file->count, profile, error);
    profile_free(profile);
    return result;
}

/* Frees `file`. */
static void assert_reads_but_not_compressed(struct buffer *file)
{
    struct buffer compressed = {0};
    struct error error;
    add_compressed(&compressed, file->items, file->count);
    assert_int_equal(read_file(&compressed, &error), -EFBIG);
    assert_non_null(strstr(error.message, "unpack it first"));
    assert_int_equal(read_file(file, &error), 0);
    buffer_free(&compressed);
    buffer_free(file);
}

static void many_joined_files_count_by_their_number(void **state)
{
    (void)state;
    struct buffer file = {0};
    add_compressed(&file, "a 1\n", 4);
    repeat(&file, 20000);
    assert_reads_but_not_compressed(&file);
}

static void many_zip_members_count_by_their_number(void **state)
{
    (void)state;
    /* The header of a stored member without data, whose name has two bytes. */
    static const uint8_t header[30] = {'P', 'K', 3, 4, [26] = 2};
    struct buffer folders = {0}, file = {0};
    buffer_add(&folders, header, sizeof(header));
    buffer_add_text(&folders, "d/");
    repeat(&folders, 20000);

    /* A member "ab" comes first. Its checksum, from Python's zlib.crc32, and its two sizes
     * follow. */
    buffer_add(&file, header, 14);
    buffer_add_little_endian(&file, 0xbc1be736, 4);
    buffer_add_little_endian(&file, 4, 4);
    buffer_add_little_endian(&file, 4, 4);
    buffer_add(&file, header + 26, 4);
    buffer_add_text(&file, "aba 1\n");
    buffer_add(&file, folders.items, folders.count);
    buffer_free(&folders);
    assert_reads_but_not_compressed(&file);
}

/* A whole recording of one block, with so much text that no name uses. */
static struct buffer recording_with_text(size_t size)
{
    static const uint8_t first_numbers[] = {1, 1, 1, 1};
    struct buffer text = {0}, file = {0};
    memset(buffer_extend(&text, size), 'x', size);
    struct recording_content content = {.text = cursor_over(text.items, size)};
    content.sections[SECTION_STACK_HEAD] = cursor_over(first_numbers, sizeof(first_numbers));
    struct recording_codec *codec = recording_codec_new();
    assert_int_equal(
        recording_block_pack(codec, (struct recording_header){.last = true}, &content, &file), 0);
    recording_codec_free(codec);
    buffer_free(&text);
    return file;
}

static void a_recording_s_own_compression_counts_too(void **state)
{
    (void)state;
    struct buffer file = recording_with_text(1 << 20);
    repeat(&file, 100);
    assert_reads_but_not_compressed(&file);
}

static void many_blocks_count_by_their_number(void **state)
{
    (void)state;
    struct buffer file = recording_with_text(1);
    repeat(&file, 20000);
    assert_reads_but_not_compressed(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_joined_files_count_by_their_number),
        cmocka_unit_test(many_zip_members_count_by_their_number),
        cmocka_unit_test(a_recording_s_own_compression_counts_too),
        cmocka_unit_test(many_blocks_count_by_their_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
