#include "symbolizer/hotspot/flags.h"

enum { FLAG_LIMIT = 4096, NAME_BYTES = 64 };

void flags_init(struct flags *flags, struct jvm *jvm)
{
    *flags = (struct flags){.jvm = jvm, .addresses = HASH_MAP_OF(uint64_t, uint64_t)};
}

void flags_free(struct flags *flags)
{
    hash_map_free(&flags->addresses);
}

static void index_names(struct flags *flags)
{
    struct jvm *jvm = flags->jvm;
    uint64_t first = jvm_static(jvm, FIELD_FLAGS);
    uint64_t count = jvm_static(jvm, FIELD_FLAG_COUNT);
    size_t flag_bytes = jvm_value(jvm, FIELD_FLAG_BYTES);
    for (size_t i = 0; i < count && i < FLAG_LIMIT; i++) {
        struct jvm_record flag;
        char name[NAME_BYTES];
        if (!jvm_read_record(jvm, first + i * flag_bytes, flag_bytes, &flag))
            return;
        if (!jvm_read_text(jvm, jvm_record_field(jvm, &flag, FIELD_FLAG_NAME), name, sizeof(name)))
            continue;
        uint64_t key = hash_bytes(name, strlen(name));
        *(uint64_t *)hash_map_put(&flags->addresses, &key, NULL) =
            jvm_record_field(jvm, &flag, FIELD_FLAG_ADDRESS);
    }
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
