#include "collector/jvm/perf_data.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"

#define PERF_DATA_MAGIC 0xcafec0c0

/* The file's header has the offset of the first entry at 24. Each entry begins:
 *
 *     u32 size, u32 name offset, u32 item count, u8 type, 3 more bytes, u32 data offset */
enum { FIRST_ENTRY_FIELD = 24, ENTRY_HEADER_BYTES = 20 };

char *perf_data_text(const void *bytes, size_t size, const char *counter)
{
    struct cursor file = cursor_over(bytes, size);
    if (cursor_big_endian(&file, 4) != PERF_DATA_MAGIC)
        return NULL;
    cursor_seek(&file, FIRST_ENTRY_FIELD);
    cursor_seek(&file, cursor_little_endian(&file, 4));
    for (;;) {
        struct cursor header = file;
        uint64_t entry_bytes = cursor_little_endian(&header, 4);
        uint64_t name_offset = cursor_little_endian(&header, 4);
        uint64_t item_count = cursor_little_endian(&header, 4);
        uint8_t type = (uint8_t)cursor_little_endian(&header, 4);
        uint64_t data_offset = cursor_little_endian(&header, 4);
        struct cursor entry = cursor_slice(&file, entry_bytes);
        if (entry.failed || entry_bytes < ENTRY_HEADER_BYTES)
            return NULL;
        cursor_seek(&entry, name_offset);
        const char *name = cursor_text(&entry);
        cursor_seek(&entry, data_offset);
        const char *text = (const char *)cursor_bytes(&entry, item_count);
        if (name && text && type == 'B' && strcmp(name, counter) == 0)
            return memory_format("%.*s", (int)item_count, text);
    }
}
