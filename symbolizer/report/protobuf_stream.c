#include "symbolizer/report/protobuf_stream.h"

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_LENGTH = 2, WIRE_TYPE_BITS = 3 };
enum { BATCH_BYTES = 256 << 10, GZIP_WINDOW_BITS = 15 + 16, LEVEL = 3, MEMORY_LEVEL = 8 };

void protobuf_add_number(struct buffer *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    buffer_add_varint(message, field << WIRE_TYPE_BITS | WIRE_VARINT);
    buffer_add_varint(message, value);
}

void protobuf_add_fixed64(struct buffer *message, unsigned field, uint64_t value)
{
    buffer_add_varint(message, field << WIRE_TYPE_BITS | WIRE_64_BITS);
    buffer_add_little_endian(message, value, 8);
}

void protobuf_move(struct buffer *message, unsigned field, struct buffer *inner)
{
    buffer_add_varint(message, field << WIRE_TYPE_BITS | WIRE_LENGTH);
    buffer_add_varint(message, inner->count);
    buffer_add(message, inner->items, inner->count);
    inner->count = 0;
}

bool protobuf_stream_open(struct protobuf_stream *stream, FILE *out)
{
    *stream = (struct protobuf_stream){.out = out};
    return deflateInit2(&stream->deflater, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY) == Z_OK;
}

static void compress_fields(struct protobuf_stream *stream, int flush)
{
    uint8_t compressed[16384];
    z_stream *deflater = &stream->deflater;
    deflater->next_in = stream->fields.items;
    deflater->avail_in = (uInt)stream->fields.count;
    do {
        deflater->next_out = compressed;
        deflater->avail_out = sizeof(compressed);
        deflate(deflater, flush);
        fwrite(compressed, 1, sizeof(compressed) - deflater->avail_out, stream->out);
    } while (deflater->avail_out == 0);
    deflater->next_out = NULL;
    stream->fields.count = 0;
}

void protobuf_stream_move(struct protobuf_stream *stream, unsigned field, struct buffer *inner)
{
    protobuf_move(&stream->fields, field, inner);
    if (stream->fields.count >= BATCH_BYTES)
        compress_fields(stream, Z_NO_FLUSH);
}

void protobuf_stream_close(struct protobuf_stream *stream)
{
    compress_fields(stream, Z_FINISH);
    deflateEnd(&stream->deflater);
    buffer_free(&stream->fields);
}
