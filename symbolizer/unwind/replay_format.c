#include "symbolizer/unwind/replay_format.h"

#include <string.h>
#include <sys/param.h>

enum { LINE_BYTES = 64 };

struct line {
    /* A bit for each byte. */
    uint64_t present;
    uint8_t bytes[LINE_BYTES];
};

/* The part of a range that lies in its first line. */
struct piece {
    uint64_t line;
    size_t offset;
    size_t size;
    uint64_t mask;
};

static struct piece first_piece(uint64_t address, size_t size)
{
    size_t offset = address % LINE_BYTES;
    size = MIN(size, LINE_BYTES - offset);
    uint64_t mask = size < LINE_BYTES ? (1ULL << size) - 1 : UINT64_MAX;
    return (struct piece){address / LINE_BYTES, offset, size, mask << offset};
}

struct sparse_memory sparse_memory_empty(void)
{
    return (struct sparse_memory){HASH_MAP_OF(uint64_t, struct line)};
}

void sparse_memory_free(struct sparse_memory *memory)
{
    hash_map_free(&memory->lines);
}

bool sparse_memory_write(struct sparse_memory *memory, uint64_t address, const uint8_t *bytes,
                         size_t size)
{
    bool changed = false;
    for (size_t done = 0; done < size;) {
        struct piece piece = first_piece(address + done, size - done);
        struct line *line = hash_map_put(&memory->lines, &piece.line, NULL);
        changed = changed || (line->present & piece.mask) != piece.mask ||
                  memcmp(line->bytes + piece.offset, bytes + done, piece.size) != 0;
        memcpy(line->bytes + piece.offset, bytes + done, piece.size);
        line->present |= piece.mask;
        done += piece.size;
    }
    return changed;
}

bool sparse_memory_read(const struct sparse_memory *memory, uint64_t address, uint8_t *out,
                        size_t size)
{
    for (size_t done = 0; done < size;) {
        struct piece piece = first_piece(address + done, size - done);
        const struct line *line = hash_map_find(&memory->lines, &piece.line);
        if (!line || (line->present & piece.mask) != piece.mask)
            return false;
        memcpy(out + done, line->bytes + piece.offset, piece.size);
        done += piece.size;
    }
    return true;
}
