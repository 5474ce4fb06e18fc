#include "symbolizer/profile/sample_log.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { BLOCK_BYTES = 4 << 20 };

/* Reports read each sample several times, so the fields that all have take no branch to read:
 *
 *     | flags and state | the lengths of the next three | time | thread | stack | flagged fields |
 *
 * The time is the zigzag difference from the sample before it in the block. A field without its
 * flag is as in that sample. */
enum {
    STATE_MASK = 3,
    NEW_EVENT = 4,
    NEW_SPAN = 8,
    NEW_COUNT = 16,
    NEW_WEIGHT = 32,
    NEW_OBSERVED = 64,
    NEW_TAGS = 128,
};

/* Those three are moved as whole words, so a block has this much room behind its end. */
enum { SLACK_BYTES = 32 };

struct sample_log {
    uint64_t count;
    struct buffer block;
    struct profile_sample previous;
    int spill_fd;
    bool cannot_spill;
    VECTOR(size_t) spilled_sizes;
};

struct sample_log *sample_log_new(void)
{
    struct sample_log *log = memory_zeroed(1, sizeof(*log));
    log->spill_fd = -1;
    return log;
}

void sample_log_clear(struct sample_log *log)
{
    file_close(&log->spill_fd);
    vector_free(&log->spilled_sizes);
    buffer_free(&log->block);
    *log = (struct sample_log){.spill_fd = -1};
}

void sample_log_free(struct sample_log *log)
{
    if (log)
        sample_log_clear(log);
    free(log);
}

static void spill(struct sample_log *log)
{
    if (log->spill_fd < 0) {
        const char *folder = getenv("TMPDIR");
        log->spill_fd = open(folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    }
    if (log->spill_fd < 0 || file_write_all(log->spill_fd, log->block.items, log->block.count)) {
        log->cannot_spill = true;
        return;
    }
    vector_push(&log->spilled_sizes, log->block.count);
    log->block.count = 0;
    log->previous = (struct profile_sample){0};
}

/* Returns its length less one. */
static unsigned put_short(struct buffer *block, uint64_t value)
{
    unsigned last = (unsigned)(63 - __builtin_clzll(value | 1)) / 8;
    memcpy(block->items + block->count, &value, sizeof(value));
    block->count += last + 1;
    return last;
}

static uint64_t get_short(const uint8_t **at, unsigned last)
{
    uint64_t word;
    memcpy(&word, *at, sizeof(word));
    *at += last + 1;
    return word & UINT64_MAX >> (56 - 8 * last);
}

void sample_log_add(struct sample_log *log, const struct profile_sample *sample)
{
    const struct profile_sample *previous = &log->previous;
    struct buffer *block = &log->block;
    unsigned flags = sample->state | (sample->event != previous->event ? NEW_EVENT : 0) |
                     (sample->span_ns != previous->span_ns ? NEW_SPAN : 0) |
                     (sample->count != previous->count ? NEW_COUNT : 0) |
                     (sample->weight != previous->weight ? NEW_WEIGHT : 0) |
                     (sample->observed != previous->observed ? NEW_OBSERVED : 0) |
                     (sample->tags != previous->tags ? NEW_TAGS : 0);
    uint8_t *head = vector_reserve(block, block->count + SLACK_BYTES) + block->count;
    block->count += 2;
    uint64_t step_ns = sample->time_ns - previous->time_ns;
    unsigned lengths = put_short(block, step_ns << 1 ^ (0 - (step_ns >> 63))) << 4;
    lengths |= put_short(block, sample->thread) << 2;
    lengths |= put_short(block, sample->stack);
    head[0] = (uint8_t)flags;
    head[1] = (uint8_t)lengths;
    if (flags & NEW_EVENT)
        buffer_add_varint(block, sample->event);
    if (flags & NEW_SPAN)
        buffer_add_varint(block, sample->span_ns);
    if (flags & NEW_COUNT)
        buffer_add(block, &sample->count, sizeof(sample->count));
    if (flags & NEW_WEIGHT)
        buffer_add_varint(block, sample->weight);
    if (flags & NEW_OBSERVED)
        buffer_add_varint(block, sample->observed);
    if (flags & NEW_TAGS)
        buffer_add_varint(block, sample->tags);
    vector_reserve(block, block->count + SLACK_BYTES);
    log->previous = *sample;
    log->count++;
    if (block->count >= BLOCK_BYTES && !log->cannot_spill)
        spill(log);
}

uint64_t sample_log_count(const struct sample_log *log)
{
    return log->count;
}

static int visit_block(const struct buffer *block, sample_visitor visit, void *context)
{
    struct cursor cursor = cursor_over(block->items, block->count);
    struct profile_sample sample = {0};
    int result = 0;
    while (!result && cursor_left(&cursor)) {
        const uint8_t *head = cursor.start + cursor.offset, *at = head + 2;
        unsigned flags = head[0], lengths = head[1];
        uint64_t step = get_short(&at, lengths >> 4 & 7);
        sample.state = flags & STATE_MASK;
        sample.time_ns += step >> 1 ^ (0 - (step & 1));
        sample.thread = (uint32_t)get_short(&at, lengths >> 2 & 3);
        sample.stack = (uint32_t)get_short(&at, lengths & 3);
        cursor_bytes(&cursor, (size_t)(at - head));
        if (flags & NEW_EVENT)
            sample.event = (uint32_t)cursor_varint(&cursor);
        if (flags & NEW_SPAN)
            sample.span_ns = cursor_varint(&cursor);
        if (flags & NEW_COUNT) {
            uint64_t bits = cursor_little_endian(&cursor, sizeof(bits));
            memcpy(&sample.count, &bits, sizeof(bits));
        }
        if (flags & NEW_WEIGHT)
            sample.weight = cursor_varint(&cursor);
        if (flags & NEW_OBSERVED)
            sample.observed = cursor_varint(&cursor);
        if (flags & NEW_TAGS)
            sample.tags = (uint32_t)cursor_varint(&cursor);
        result = visit(context, &sample);
    }
    return result;
}

int sample_log_visit(const struct sample_log *log, sample_visitor visit, void *context)
{
    struct buffer block = {0};
    off_t offset = 0;
    int result = 0;
    for (size_t i = 0; !result && i < log->spilled_sizes.count; i++) {
        size_t size = log->spilled_sizes.items[i];
        block.count = 0;
        vector_reserve(&block, size + SLACK_BYTES);
        bool whole =
            pread(log->spill_fd, buffer_extend(&block, size), size, offset) == (ssize_t)size;
        result = whole ? visit_block(&block, visit, context) : -EIO;
        offset += (off_t)size;
    }
    buffer_free(&block);
    return result ? result : visit_block(&log->block, visit, context);
}
