/* What a reader of one input format provides. input.c has the table of them. */
#pragma once

#include "symbolizer/input/stream.h"
#include "symbolizer/profile/profile.h"

enum { INPUT_SNIFF_BYTES = 4096 };

struct input_reader {
    /* `start` holds the first INPUT_SNIFF_BYTES or more, or all of a shorter file. */
    bool (*recognises)(struct cursor start);
    /* Merges the stream, which is at offset 0, into `profile`. What is cut or damaged gets a
     * `profile_warn`; a failure is for a file that gives nothing or breaks a limit. Every message
     * starts with `stream_name`. The caller reports `stream_status`. */
    int (*read)(struct stream *stream, struct profile *profile, struct error *error);
};
