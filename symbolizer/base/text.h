/* Text that came from a target or a file, made safe for where it is going. */
#pragma once

#include "symbolizer/base/buffer.h"

#include <stdbool.h>

enum { TEXT_REPLACEMENT_CHARACTER = 0xfffd };

/* Takes one character off `*text`, which must be before `end`. Reads UTF-8 and Java's modified
 * UTF-8; a bad byte gives the replacement character. */
uint32_t text_next_character(const char **text, const char *end);
/* How many characters it has. */
size_t text_width(const char *text);
void text_add_character(struct buffer *out, uint32_t character);

/* Valid UTF-8 on one line: control and direction characters become `\n`, `\x1b` or `\u202e`. */
void text_add_printable(struct buffer *out, const char *text);
/* A quoted JSON string that is also safe inside an HTML <script>. */
void text_add_json(struct buffer *out, const char *text);
/* The same, but `null` for an empty text. */
void text_add_json_or_null(struct buffer *out, const char *text);

/* Whether `pattern`, in which `*` stands for any text, matches all of `text`. */
bool text_matches(const char *pattern, const char *text);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_base_name(const char *path);
