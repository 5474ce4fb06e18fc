/* Writes JFR's numbers, strings and records. symbolizer/formats/jfr/jfr_format.h has the layout. */
#pragma once

#include "symbolizer/base/buffer.h"

void jfr_add_varint(struct buffer *out, uint64_t value);
/* `text` may be NULL. Bytes that are no UTF-8 become the replacement character. */
void jfr_add_string(struct buffer *out, const char *text);
/* Adds `content`, a type and its fields, as a record, and empties it. */
void jfr_move_record(struct buffer *out, struct buffer *content);
