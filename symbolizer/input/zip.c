#include "symbolizer/input/zip.h"

#include "symbolizer/base/text.h"

enum {
    MEMBER_MAGIC = 0x04034b50,
    DIRECTORY_MAGIC = 0x02014b50,
    DESCRIPTOR_MAGIC = 0x08074b50,
    FLAG_ENCRYPTED = 1,
    FLAG_DESCRIPTOR = 8,
    METHOD_STORED = 0,
    METHOD_DEFLATED = 8,
    EXTRA_WIDE_SIZES = 1,
};

bool zip_starts_member(struct cursor start)
{
    return cursor_little_endian(&start, 4) == MEMBER_MAGIC;
}

bool zip_starts_directory(struct cursor start)
{
    return cursor_little_endian(&start, 4) == DIRECTORY_MAGIC;
}

static void parse_extras(struct cursor extras, struct zip_member *member)
{
    while (cursor_left(&extras)) {
        uint64_t tag = cursor_little_endian(&extras, 2);
        struct cursor extra = cursor_slice(&extras, cursor_little_endian(&extras, 2));
        if (tag != EXTRA_WIDE_SIZES)
            continue;
        member->has_wide_sizes = true;
        cursor_bytes(&extra, 8);
        if (member->packed_bytes == UINT32_MAX)
            member->packed_bytes = cursor_little_endian(&extra, 8);
    }
}

void zip_parse_header(struct cursor *cursor, struct zip_member *member)
{
    *member = (struct zip_member){.method = ZIP_UNSUPPORTED};
    cursor_bytes(cursor, 6); /* Magic, version. */
    uint64_t flags = cursor_little_endian(cursor, 2);
    uint64_t method = cursor_little_endian(cursor, 2);
    cursor_bytes(cursor, 4); /* Time. */
    member->checksum = (uint32_t)cursor_little_endian(cursor, 4);
    member->packed_bytes = cursor_little_endian(cursor, 4);
    cursor_bytes(cursor, 4); /* Size when unpacked. */
    size_t name_bytes = cursor_little_endian(cursor, 2);
    size_t extra_bytes = cursor_little_endian(cursor, 2);
    const uint8_t *name = cursor_bytes(cursor, name_bytes);
    if (name)
        memcpy(member->name, name,
               name_bytes < sizeof(member->name) ? name_bytes : sizeof(member->name) - 1);
    parse_extras(cursor_slice(cursor, extra_bytes), member);

    member->has_descriptor = flags & FLAG_DESCRIPTOR;
    member->is_clutter = text_ends_with(member->name, "/") ||
                         text_starts_with(member->name, "__MACOSX/") ||
                         strcmp(text_base_name(member->name), ".DS_Store") == 0;
    /* Nothing marks the end of stored data whose size comes only after it. */
    bool end_is_known = !member->has_descriptor || member->packed_bytes || member->is_clutter;
    if (flags & FLAG_ENCRYPTED)
        return;
    if (method == METHOD_DEFLATED)
        member->method = ZIP_DEFLATED;
    else if (method == METHOD_STORED && end_is_known)
        member->method = ZIP_STORED;
}

void zip_parse_descriptor(struct cursor *cursor, struct zip_member *member)
{
    if (!member->has_descriptor)
        return;
    member->checksum = (uint32_t)cursor_little_endian(cursor, 4);
    if (member->checksum == DESCRIPTOR_MAGIC)
        member->checksum = (uint32_t)cursor_little_endian(cursor, 4);
    cursor_bytes(cursor, member->has_wide_sizes ? 16 : 8);
}
