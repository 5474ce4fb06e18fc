#include "symbolizer/hotspot/layout/flags.h"

#include "symbolizer/base/memory.h"

enum { FLAG_LIMIT = 4096, FLAG_BYTES_LIMIT = 128, NAME_BYTES = 64 };

/* These bits of JVMFlag::_flags say who set the flag: 0 is nobody. */
enum { ORIGIN_MASK = 0xf };

struct flag {
    /* Of the JVMFlag. */
    uint64_t address;
    uint64_t value_address;
};

/* In the order of JVMFlag::FlagType. Older JVMs give the name instead of the number. */
static const struct flag_type {
    const char *name;
    /* 0 if it is no integer. */
    size_t width;
    bool is_signed;
} TYPES[] = {
    {"bool", 0, false},  {"int", 4, true},       {"uint", 4, false},   {"intx", 8, true},
    {"uintx", 8, false}, {"uint64_t", 8, false}, {"size_t", 8, false},
};

void flags_init(struct flags *flags, struct jvm *jvm)
{
    *flags = (struct flags){.jvm = jvm, .by_name = HASH_MAP_OF(uint64_t, struct flag)};
}

void flags_free(struct flags *flags)
{
    hash_map_free(&flags->by_name);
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
    uint64_t address = jvm_static(jvm, FIELD_FLAGS);
    if (!jvm_read(jvm, address, buffer_extend(&table, size), size))
        size = 0;
    for (struct cursor rest = cursor_over(table.items, size); cursor_left(&rest);
         address += flag_bytes) {
        struct cursor flag = cursor_slice(&rest, flag_bytes);
        char name[NAME_BYTES];
        if (!jvm_read_text(jvm, pointer_in(jvm, flag, FIELD_FLAG_NAME), name, sizeof(name)))
            continue;
        uint64_t key = hash_bytes(name, strlen(name));
        *(struct flag *)hash_map_put(&flags->by_name, &key, NULL) =
            (struct flag){address, pointer_in(jvm, flag, FIELD_FLAG_ADDRESS)};
    }
    buffer_free(&table);
}

static const struct flag *look_up(struct flags *flags, const char *name)
{
    if (!flags->by_name.count)
        index_names(flags);
    uint64_t key = hash_bytes(name, strlen(name));
    return hash_map_find(&flags->by_name, &key);
}

bool flags_find(struct flags *flags, const char *name, bool *value)
{
    const struct flag *flag = look_up(flags, name);
    uint8_t byte = 0;
    if (!flag || !jvm_read(flags->jvm, flag->value_address, &byte, sizeof(byte)))
        return false;
    *value = byte != 0;
    return true;
}

bool flags_is_on(struct flags *flags, const char *name)
{
    bool value = false;
    return flags_find(flags, name, &value) && value;
}

static const struct flag_type *type_of(struct jvm *jvm, const struct flag *flag)
{
    uint64_t type = jvm_field(jvm, flag->address, FIELD_FLAG_TYPE);
    if (type < ARRAY_COUNT(TYPES))
        return &TYPES[type];
    char name[NAME_BYTES];
    jvm_read_text(jvm, type, name, sizeof(name));
    for (size_t i = 0; i < ARRAY_COUNT(TYPES); i++)
        if (strcmp(name, TYPES[i].name) == 0)
            return &TYPES[i];
    return NULL;
}

bool flags_number(struct flags *flags, const char *name, uint64_t *value)
{
    const struct flag *flag = look_up(flags, name);
    const struct flag_type *type = flag ? type_of(flags->jvm, flag) : NULL;
    uint64_t bits = 0;
    if (!type || !type->width || !jvm_read(flags->jvm, flag->value_address, &bits, type->width))
        return false;
    *value = type->is_signed && type->width == sizeof(int32_t) ? (uint64_t)(int32_t)bits : bits;
    return true;
}

uint64_t flags_address(struct flags *flags, const char *name, bool *is_default)
{
    struct jvm *jvm = flags->jvm;
    const struct flag *flag = look_up(flags, name);
    /* A JVMFlag's kind is among its bits, so 0 means that they could not be read. */
    uint64_t bits = flag ? jvm_field(jvm, flag->address, FIELD_FLAG_BITS) : 0;
    *is_default = bits && !(bits & ORIGIN_MASK);
    return flag ? flag->value_address : 0;
}
