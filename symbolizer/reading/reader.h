/* What the reader of a format provides for its row in formats/formats.c. */
#pragma once

#include "symbolizer/profile/profile.h"
#include "symbolizer/reading/stream.h"

enum { INPUT_SNIFF_BYTES = 4096 };

/* `start` holds the first INPUT_SNIFF_BYTES or more, or all of a shorter file. */
typedef bool format_recogniser(struct cursor start);

/* Merges the stream, which is at offset 0, into `profile`. What is cut or damaged gets a
 * `profile_warn`; a failure is for a file that gives nothing or breaks a limit. Every message
 * starts with `stream_name`, except that -ENOMSG says only why the file is not of this format. The
 * caller reports `stream_status`. */
typedef int format_reader(struct stream *stream, struct profile *profile, struct error *error);
