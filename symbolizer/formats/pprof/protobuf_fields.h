/* Reads the fields of a protocol-buffer message from untrusted bytes. */
#pragma once

#include "symbolizer/base/cursor.h"

struct protobuf_field {
    uint64_t number;
    /* It is a message, a text or a packed list, in `bytes`. Or else a number, in `value`. */
    bool has_bytes;
    uint64_t value;
    struct cursor bytes;
};

/* Returns false at the end, or at damage, which fails the cursor. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);

/* A message's number fields up to this one, by their number. 0 is the default of each. */
enum { PROTOBUF_LAST_NUMBER = 5 };
struct protobuf_numbers {
    uint64_t of[PROTOBUF_LAST_NUMBER + 1];
    bool is_damaged;
};
struct protobuf_numbers protobuf_read_numbers(struct cursor message);
