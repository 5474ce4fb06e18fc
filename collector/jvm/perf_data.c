#include "collector/jvm/perf_data.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"

#define PERF_DATA_MAGIC 0xcafec0c0

/* The file's header has the offset of the first entry at 24. Each entry begins:
 *
 *     u32 size, u32 name offset, u32 item count, u8 type, 3 more bytes, u32 data offset */
enum { FIRST_ENTRY_FIELD = 24, ENTRY_HEADER_BYTES = 20 };

/* The value of the counter with that name and type, or NULL. */
static const void *find_value(const void *bytes, size_t size, const char *counter,
                              uint8_t wanted_type, size_t *value_bytes)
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
        *value_bytes = type == 'J' ? sizeof(uint64_t) : item_count;
        const void *value = cursor_bytes(&entry, *value_bytes);
        if (name && value && type == wanted_type && strcmp(name, counter) == 0)
            return value;
    }
}

char *perf_data_text(const void *bytes, size_t size, const char *counter)
{
    size_t length = 0;
    const char *text = find_value(bytes, size, counter, 'B', &length);
    return text ? memory_format("%.*s", (int)length, text) : NULL;
}

bool perf_data_number(const void *bytes, size_t size, const char *counter, uint64_t *number)
{
    size_t length = 0;
    const void *value = find_value(bytes, size, counter, 'J', &length);
    if (value)
        memcpy(number, value, sizeof(*number));
    return value;
}
