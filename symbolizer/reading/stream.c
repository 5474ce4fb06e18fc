#include "symbolizer/reading/stream.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/reading/decompressor.h"
#include "symbolizer/reading/zip.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEP_BYTES = 128 << 10 };

/* Layer 0 holds the file's own bytes. Each further layer unpacks the one below it. */
struct layer {
    /* Fills some of `output`, or sets `ended`, or at least advances the layer below. */
    void (*produce)(struct stream *stream, struct layer *layer, struct decompress_output *output);
    struct buffer bytes;
    /* Where the unread part of `bytes` starts. */
    size_t position;
    uint64_t offset;
    bool ended;

    /* For a compressed layer. */
    const struct decompressor *decompressor;
    void *state;
    /* For the current member of a zip archive. */
    struct zip *zip;
    struct stream *stream;
};

struct stream {
    char *path;
    char *name;
    int fd;
    struct cursor memory;
    struct layer layers[1 + STREAM_NESTING_LIMIT];
    size_t top;
    /* Of all layers but the first, with the cost of their starts. Checked after each step. */
    uint64_t growth_bytes;
    int status;
    struct error problem;
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Ends `layer`. The first problem stays, since later ones follow from it. */
#define FAIL(stream, layer, code, ...)                                           \
    do {                                                                         \
        (layer)->ended = true;                                                   \
        if (!(stream)->status)                                                   \
            (stream)->status = error_set(&(stream)->problem, code, __VA_ARGS__); \
    } while (0)

static int add_growth(struct stream *stream, uint64_t size, struct error *error)
{
    stream->growth_bytes += size;
    if (stream->growth_bytes <=
        STREAM_ALLOWANCE_BYTES + STREAM_RATIO_LIMIT * stream->layers[0].offset)
        return 0;
    return error_set(error, -EFBIG,
                     "%s unpacks to more than %d times its size; if it is sound, unpack it first",
                     stream->name, STREAM_RATIO_LIMIT);
}

static struct cursor layer_peek(struct stream *stream, struct layer *layer, size_t wanted)
{
    struct buffer *bytes = &layer->bytes;
    wanted = smaller(wanted, STREAM_PEEK_LIMIT_BYTES);
    while (bytes->count - layer->position < wanted && !layer->ended) {
        /* Moving no more than was read keeps many large peeks with small skips linear. */
        if (layer->position && layer->position >= bytes->count - layer->position) {
            bytes->count -= layer->position;
            memmove(bytes->items, bytes->items + layer->position, bytes->count);
            layer->position = 0;
        }
        struct decompress_output output = {buffer_extend(bytes, STEP_BYTES), STEP_BYTES, 0};
        layer->produce(stream, layer, &output);
        bytes->count -= STEP_BYTES - output.count;
        struct error problem;
        if (layer != stream->layers && add_growth(stream, output.count, &problem))
            FAIL(stream, layer, -EFBIG, "%s", problem.message);
    }
    if (!bytes->items)
        return cursor_over("", 0);
    return cursor_over(bytes->items + layer->position, bytes->count - layer->position);
}

static uint64_t layer_pass(struct stream *stream, struct layer *layer, uint64_t size)
{
    uint64_t passed = 0;
    while (passed < size) {
        struct cursor ready = layer_peek(stream, layer, 1);
        size_t step = smaller(ready.size, size - passed);
        if (!step)
            break;
        layer->position += step;
        layer->offset += step;
        passed += step;
    }
    return passed;
}

static void layer_close_state(struct layer *layer)
{
    if (layer->state)
        layer->decompressor->close(layer->state);
    layer->state = NULL;
}

static void layer_clear(struct layer *layer)
{
    layer_close_state(layer);
    zip_free(layer->zip);
    buffer_free(&layer->bytes);
    *layer = (struct layer){0};
}

static void produce_file(struct stream *stream, struct layer *layer,
                         struct decompress_output *output)
{
    ssize_t count = TEMP_FAILURE_RETRY(read(stream->fd, output->bytes, output->capacity));
    if (count < 0)
        FAIL(stream, layer, -errno, "cannot read %s: %m", stream->name);
    else if (count == 0)
        layer->ended = true;
    else
        output->count = (size_t)count;
}

static void produce_memory(struct stream *stream, struct layer *layer,
                           struct decompress_output *output)
{
    output->count = smaller(output->capacity, cursor_left(&stream->memory));
    const uint8_t *bytes = cursor_bytes(&stream->memory, output->count);
    if (bytes)
        memcpy(output->bytes, bytes, output->count);
    layer->ended = !output->count;
}

static void fail_damaged(struct stream *stream, struct layer *layer, const char *how)
{
    FAIL(stream, layer, -EBADMSG, "%s: the %s data %s at offset %" PRIu64, stream->name,
         layer->zip ? "zip" : layer->decompressor->name, how, layer[-1].offset);
}

/* Returns true at the end of a compressed unit. */
static bool decompress(struct stream *stream, struct layer *layer, struct decompress_output *output)
{
    if (!layer->state) {
        layer->state = layer->decompressor->open();
        stream->growth_bytes += STREAM_START_COST_BYTES;
    }
    struct cursor input = layer_peek(stream, layer - 1, 1);
    enum decompress_result result = layer->decompressor->step(layer->state, &input, output);
    layer_pass(stream, layer - 1, input.offset);
    if (result == DECOMPRESS_END)
        layer_close_state(layer);
    else if (result == DECOMPRESS_DAMAGED || (!input.offset && !output->count))
        fail_damaged(stream, layer, input.size ? "is damaged" : "is cut short");
    return result == DECOMPRESS_END;
}

static void produce_decompressed(struct stream *stream, struct layer *layer,
                                 struct decompress_output *output)
{
    if (!decompress(stream, layer, output))
        return;
    /* Units may be joined, with zeros for padding. */
    struct cursor next = layer_peek(stream, layer - 1, 1);
    while (next.size && !next.start[0]) {
        layer_pass(stream, layer - 1, 1);
        next = layer_peek(stream, layer - 1, 1);
    }
    layer->ended = !next.size;
}

static struct cursor peek_below(void *context, size_t wanted)
{
    struct layer *layer = context;
    return layer_peek(layer->stream, layer - 1, wanted);
}

static void skip_below(void *context, size_t size)
{
    struct layer *layer = context;
    layer_pass(layer->stream, layer - 1, size);
}

/* Anything but ZIP_OK ends the layer. */
static void heed_zip(struct stream *stream, struct layer *layer, enum zip_result result)
{
    layer->ended = result != ZIP_OK;
    if (result == ZIP_UNSUPPORTED)
        FAIL(stream, layer, -ENOTSUP, "%s is encrypted or packed in an unusual way; unzip it first",
             stream->name);
    else if (result == ZIP_BAD_CHECKSUM)
        fail_damaged(stream, layer, "fails its checksum");
    else if (result == ZIP_CUT || result == ZIP_DAMAGED)
        fail_damaged(stream, layer, result == ZIP_CUT ? "is cut short" : "is damaged");
}

static void produce_member(struct stream *stream, struct layer *layer,
                           struct decompress_output *output)
{
    heed_zip(stream, layer, zip_read(layer->zip, output));
}

/* Makes `layer` the next member that is a real file. Returns false if there is none. */
static bool open_member(struct stream *stream, struct layer *layer)
{
    while (!stream->status) {
        layer->bytes.count = layer->position = layer->offset = 0;
        enum zip_result result = zip_next_member(layer->zip);
        if (result == ZIP_OK || result == ZIP_UNSUPPORTED) {
            stream->growth_bytes += STREAM_START_COST_BYTES;
            free(stream->name);
            stream->name = memory_format("%s (%.255s)", stream->path, zip_member_name(layer->zip));
        }
        heed_zip(stream, layer, result);
        if (result != ZIP_OK)
            return false;
        if (!zip_member_is_clutter(layer->zip))
            return true;
        layer_pass(stream, layer, UINT64_MAX);
    }
    layer->ended = true;
    return false;
}

/* Adds layers until the top one is not compressed. */
static void add_layers(struct stream *stream)
{
    for (;;) {
        struct layer *layer = &stream->layers[stream->top];
        struct cursor start = layer_peek(stream, layer, DECOMPRESSOR_MAGIC_BYTES);
        const struct decompressor *decompressor = decompressor_find(start);
        if (!decompressor && !zip_recognises(start))
            return;
        if (stream->top == STREAM_NESTING_LIMIT) {
            FAIL(stream, layer, -EFBIG, "%s is compressed more than %d times over; unpack it first",
                 stream->name, STREAM_NESTING_LIMIT);
            layer->position = layer->bytes.count;
            return;
        }
        stream->top++;
        layer++;
        if (decompressor) {
            *layer = (struct layer){.produce = produce_decompressed, .decompressor = decompressor};
            continue;
        }
        *layer = (struct layer){.produce = produce_member, .stream = stream};
        layer->zip = zip_new((struct zip_source){peek_below, skip_below, layer});
        open_member(stream, layer);
    }
}

bool stream_next_member(struct stream *stream)
{
    for (; stream->top && !stream->status; stream->top--) {
        struct layer *layer = &stream->layers[stream->top];
        if (layer->zip) {
            layer_pass(stream, layer, UINT64_MAX);
            if (open_member(stream, layer)) {
                add_layers(stream);
                return true;
            }
        }
        layer_clear(layer);
    }
    return false;
}

static struct stream *stream_new(const char *name, int fd, struct cursor memory)
{
    struct stream *stream = memory_zeroed(1, sizeof(*stream));
    stream->path = memory_copy_text(name);
    stream->name = memory_copy_text(name);
    stream->fd = fd;
    stream->memory = memory;
    stream->layers[0].produce = fd < 0 ? produce_memory : produce_file;
    add_layers(stream);
    return stream;
}

static const char *remedy_for(int open_errno)
{
    if (open_errno == ENOENT)
        return "; check the name, or make a recording with 'asprof-sys record'";
    return open_errno == EACCES ? "; ask its owner for a copy" : "";
}

int stream_open(const char *path, struct stream **out, struct error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    const char *name = is_standard ? "standard input" : path;
    int fd =
        is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, -errno, "cannot open %s: %m%s", name, remedy_for(errno));
    *out = stream_new(name, fd, cursor_over(NULL, 0));
    return 0;
}

struct stream *stream_open_memory(const char *name, const void *bytes, size_t size)
{
    return stream_new(name, -1, cursor_over(bytes, size));
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    for (size_t i = 0; i <= stream->top; i++)
        layer_clear(&stream->layers[i]);
    file_close(&stream->fd);
    free(stream->path);
    free(stream->name);
    free(stream);
}

const char *stream_name(const struct stream *stream)
{
    return stream->name;
}

uint64_t stream_offset(const struct stream *stream)
{
    return stream->layers[stream->top].offset;
}

struct cursor stream_peek(struct stream *stream, size_t wanted)
{
    return layer_peek(stream, &stream->layers[stream->top], wanted);
}

uint64_t stream_skip(struct stream *stream, uint64_t size)
{
    return layer_pass(stream, &stream->layers[stream->top], size);
}

int stream_count_block(struct stream *stream, uint64_t size, struct error *error)
{
    return stream->top ? add_growth(stream, STREAM_START_COST_BYTES + size, error) : 0;
}

int stream_status(const struct stream *stream, struct error *error)
{
    return stream->status ? error_set(error, stream->status, "%s", stream->problem.message) : 0;
}
