#include "symbolizer/hotspot/flags.h"

enum { FLAG_LIMIT = 4096, FLAG_BYTES_LIMIT = 128, NAME_BYTES = 64 };

void flags_init(struct flags *flags, struct jvm *jvm)
{
    *flags = (struct flags){.jvm = jvm, .addresses = HASH_MAP_OF(uint64_t, uint64_t)};
}

void flags_free(struct flags *flags)
{
    hash_map_free(&flags->addresses);
}

static uint64_t pointer_in(const struct jvm *jvm, struct cursor flag, enum field field)
{
    cursor_seek(&flag, jvm_value(jvm, field));
    return cursor_little_endian(&flag, sizeof(uint64_t));
}

static void index_names(struct flags *flags)
{
    struct jvm *jvm = flags->jvm;
    uint64_t count = jvm_static(jvm, FIELD_FLAG_COUNT);
    size_t flag_bytes = jvm_value(jvm, FIELD_FLAG_BYTES);
    if (count > FLAG_LIMIT || !flag_bytes || flag_bytes > FLAG_BYTES_LIMIT)
        return;
    struct buffer table = {0};
    size_t size = count * flag_bytes;
    if (!jvm_read(jvm, jvm_static(jvm, FIELD_FLAGS), buffer_extend(&table, size), size))
        size = 0;
    for (struct cursor rest = cursor_over(table.items, size); cursor_left(&rest);) {
        struct cursor flag = cursor_slice(&rest, flag_bytes);
        char name[NAME_BYTES];
        if (!jvm_read_text(jvm, pointer_in(jvm, flag, FIELD_FLAG_NAME), name, sizeof(name)))
            continue;
        uint64_t key = hash_bytes(name, strlen(name));
        *(uint64_t *)hash_map_put(&flags->addresses, &key, NULL) =
            pointer_in(jvm, flag, FIELD_FLAG_ADDRESS);
    }
    buffer_free(&table);
}

bool flags_find(struct flags *flags, const char *name, bool *value)
{
    if (!flags->addresses.count)
        index_names(flags);
    uint64_t key = hash_bytes(name, strlen(name));
    const uint64_t *address = hash_map_find(&flags->addresses, &key);
    uint8_t byte = 0;
    if (!address || !jvm_read(flags->jvm, *address, &byte, sizeof(byte)))
        return false;
    *value = byte != 0;
    return true;
}

bool flags_is_on(struct flags *flags, const char *name)
{
    bool value = false;
    return flags_find(flags, name, &value) && value;
}
