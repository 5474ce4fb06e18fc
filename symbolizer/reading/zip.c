/* Each member gets a reader of its own. One for the whole archive would pass over a member whose
 * header is damaged without a word, as it searches for the next. */
#include "symbolizer/reading/zip.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MAGIC_BYTES = 4, MEMBER_MAGIC = 0x04034b50, DIRECTORY_MAGIC = 0x02014b50 };
/* At damage libarchive drops what it has unpacked from the latest bytes, so it gets few at once. */
enum { FEED_BYTES = 4096 };

struct zip {
    struct zip_source source;
    /* libarchive gives names in the thread's locale. NULL if the host lacks this one. */
    locale_t utf8;

    /* Of the current member. */
    struct archive *reader;
    const char *name;
    /* The reader looks ahead, so the source is skipped only as far as it has consumed. */
    int64_t fed_bytes;
    int64_t skipped_bytes;
    bool has_met_end;
    /* The reader's latest block, and the status that came with it. */
    struct cursor block;
    int status;
};

bool zip_recognises(struct cursor start)
{
    return cursor_little_endian(&start, MAGIC_BYTES) == MEMBER_MAGIC;
}

struct zip *zip_new(struct zip_source source)
{
    struct zip *zip = memory_zeroed(1, sizeof(*zip));
    zip->source = source;
    zip->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return zip;
}

void zip_free(struct zip *zip)
{
    if (!zip)
        return;
    archive_read_free(zip->reader);
    if (zip->utf8)
        freelocale(zip->utf8);
    free(zip);
}

static void skip_consumed(struct zip *zip)
{
    int64_t consumed = MAX(archive_filter_bytes(zip->reader, 0), zip->skipped_bytes);
    zip->source.skip(zip->source.context, (size_t)(consumed - zip->skipped_bytes));
    zip->skipped_bytes = consumed;
}

static la_ssize_t feed(struct archive *reader, void *context, const void **bytes)
{
    (void)reader;
    struct zip *zip = context;
    skip_consumed(zip);
    size_t held = (size_t)(zip->fed_bytes - zip->skipped_bytes);
    struct cursor ahead = zip->source.peek(zip->source.context, held + 1);
    la_ssize_t size = (la_ssize_t)MIN(ahead.size - held, FEED_BYTES);
    *bytes = ahead.start + held;
    zip->fed_bytes += size;
    zip->has_met_end = !size;
    return size;
}

static enum zip_result failure(struct zip *zip)
{
    if (archive_errno(zip->reader) == ENOMEM)
        memory_run_out();
    skip_consumed(zip);
    if (zip->has_met_end)
        return ZIP_CUT;
    return strstr(archive_error_string(zip->reader) ?: "", "CRC") ? ZIP_BAD_CHECKSUM : ZIP_DAMAGED;
}

enum zip_result zip_next_member(struct zip *zip)
{
    archive_read_free(zip->reader);
    *zip = (struct zip){.source = zip->source, .utf8 = zip->utf8, .name = "?"};
    struct cursor start = zip->source.peek(zip->source.context, MAGIC_BYTES);
    uint64_t magic = cursor_little_endian(&start, MAGIC_BYTES);
    if (magic != MEMBER_MAGIC)
        return start.failed ? ZIP_CUT : magic == DIRECTORY_MAGIC ? ZIP_END : ZIP_DAMAGED;

    zip->reader = archive_read_new();
    if (!zip->reader || archive_read_support_format_zip_streamable(zip->reader))
        memory_run_out();
    struct archive_entry *entry;
    locale_t usual = uselocale(zip->utf8);
    bool is_open = archive_read_open(zip->reader, zip, NULL, feed, NULL) == ARCHIVE_OK;
    int status = is_open ? archive_read_next_header(zip->reader, &entry) : ARCHIVE_FATAL;
    bool has_header = status == ARCHIVE_OK || status == ARCHIVE_WARN;
    if (has_header)
        zip->name = archive_entry_pathname(entry) ?: zip->name;
    uselocale(usual);
    if (!has_header)
        return failure(zip);
    /* For the other methods libarchive allocates as much as a header asks for. */
    const char *method = archive_format_name(zip->reader);
    bool is_usual = strstr(method, "(deflation)") || strstr(method, "(uncompressed)");
    return is_usual && !archive_entry_is_encrypted(entry) ? ZIP_OK : ZIP_UNSUPPORTED;
}

const char *zip_member_name(const struct zip *zip)
{
    return zip->name;
}

bool zip_member_is_clutter(const struct zip *zip)
{
    return text_ends_with(zip->name, "/") || text_starts_with(zip->name, "__MACOSX/") ||
           strcmp(text_base_name(zip->name), ".DS_Store") == 0;
}

enum zip_result zip_read(struct zip *zip, struct decompress_output *output)
{
    if (!cursor_left(&zip->block) && zip->status == ARCHIVE_OK) {
        const void *bytes = NULL;
        size_t size = 0;
        la_int64_t offset;
        zip->status = archive_read_data_block(zip->reader, &bytes, &size, &offset);
        zip->block = cursor_over(bytes, size);
    }
    output->count = MIN(output->capacity, cursor_left(&zip->block));
    if (output->count)
        memcpy(output->bytes, cursor_bytes(&zip->block, output->count), output->count);
    if (cursor_left(&zip->block) || zip->status == ARCHIVE_OK)
        return ZIP_OK;
    /* Skipping the rest, which is nothing, makes it consume the member's last bytes. */
    if (zip->status != ARCHIVE_EOF || archive_read_data_skip(zip->reader) != ARCHIVE_OK)
        return failure(zip);
    skip_consumed(zip);
    return ZIP_END;
}
