/* The members of a zip archive, read from its start by libarchive. */
#pragma once

#include "symbolizer/reading/decompressor.h"

/* The archive's bytes. The functions behave as stream_peek and stream_skip. */
struct zip_source {
    struct cursor (*peek)(void *context, size_t wanted);
    void (*skip)(void *context, size_t size);
    void *context;
};

enum zip_result {
    ZIP_OK,
    /* Of the archive for zip_next_member, and of the member for zip_read. */
    ZIP_END,
    ZIP_CUT,
    ZIP_DAMAGED,
    ZIP_BAD_CHECKSUM,
    /* The member is encrypted, or neither stored nor deflated. */
    ZIP_UNSUPPORTED,
};

struct zip;

bool zip_recognises(struct cursor start);
struct zip *zip_new(struct zip_source source);
void zip_free(struct zip *zip);

/* The member before must have been read to its end. */
enum zip_result zip_next_member(struct zip *zip);
const char *zip_member_name(const struct zip *zip);
/* A folder, or what macOS adds beside each file. */
bool zip_member_is_clutter(const struct zip *zip);
/* Fills some of `output`, also where it meets the end or damage. */
enum zip_result zip_read(struct zip *zip, struct decompress_output *output);
