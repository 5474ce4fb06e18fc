/* The headers of a zip archive, as they come when it is read from the start. */
#pragma once

#include "symbolizer/base/cursor.h"

enum {
    ZIP_HEADER_LIMIT_BYTES = 30 + 2 * 0xffff,
    ZIP_DESCRIPTOR_LIMIT_BYTES = 24,
};

enum zip_method { ZIP_STORED, ZIP_DEFLATED, ZIP_UNSUPPORTED };

struct zip_member {
    char name[256];
    enum zip_method method;
    /* A folder, or what macOS adds beside each file. */
    bool is_clutter;
    /* The checksum and the sizes follow the data. */
    bool has_descriptor;
    bool has_wide_sizes;
    uint32_t checksum;
    uint64_t packed_bytes;
};

bool zip_starts_member(struct cursor start);
/* The list of members, which follows the last one. */
bool zip_starts_directory(struct cursor start);

/* Each fails the cursor if the bytes are not all there. */
void zip_parse_header(struct cursor *cursor, struct zip_member *member);
void zip_parse_descriptor(struct cursor *cursor, struct zip_member *member);
