/* Writes one protocol-buffer message through gzip, a field at a time. */
#pragma once

#include "symbolizer/base/buffer.h"

#include <stdbool.h>
#include <stdio.h>
#include <zlib.h>

/* A field of any integer type. Leaves out 0, which is the default. */
void protobuf_add_number(struct buffer *message, unsigned field, uint64_t value);
void protobuf_add_fixed64(struct buffer *message, unsigned field, uint64_t value);
/* Adds `inner`, a message or a packed list, and empties it for its next use. */
void protobuf_move(struct buffer *message, unsigned field, struct buffer *inner);

struct protobuf_stream {
    /* The outer message's fields that are not yet compressed. */
    struct buffer fields;
    FILE *out;
    z_stream deflater;
};

/* False if zlib cannot start. */
bool protobuf_stream_open(struct protobuf_stream *stream, FILE *out);
/* protobuf_move to `fields`, which it compresses once there are enough of them. */
void protobuf_stream_move(struct protobuf_stream *stream, unsigned field, struct buffer *inner);
void protobuf_stream_close(struct protobuf_stream *stream);
