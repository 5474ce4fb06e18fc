#include "collector/jvm/agent/method_ids.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/layout/jvm.h"

enum { WORD = 8, CACHE_LIMIT_COUNT = 4096 };

struct method_ids {
    struct jvm jvm;
    bool has_fields;
    /* All of it was read after `cached_ns`. */
    struct hash_map by_address;
    uint64_t cached_ns;
};

struct method_ids *method_ids_new(const struct hotspot_target *target)
{
    static const enum field needed[] = {FIELD_METHOD_CONST_METHOD, FIELD_CONST_METHOD_BYTES,
                                        FIELD_CONST_METHOD_POOL,   FIELD_CONST_METHOD_CODE_SIZE,
                                        FIELD_CONST_METHOD_NUMBER, FIELD_POOL_BYTES,
                                        FIELD_POOL_CLASS,          FIELD_POOL_CACHE,
                                        FIELD_CLASS_METHOD_IDS};
    struct method_ids *ids = memory_zeroed(1, sizeof(*ids));
    ids->jvm.memory = target->memory;
    ids->by_address = HASH_MAP_OF(uint64_t, struct identified_method);
    /* It is expected to fail, for want of some other field. */
    struct error unused;
    layout_read(target, &ids->jvm.layout, &unused);
    ids->has_fields = true;
    for (size_t i = 0; i < ARRAY_COUNT(needed); i++)
        ids->has_fields &= jvm_has(&ids->jvm, needed[i]);
    return ids;
}

void method_ids_free(struct method_ids *ids)
{
    if (ids)
        hash_map_free(&ids->by_address);
    free(ids);
}

/* A class has an array of ids by the methods' numbers, after a word with their count. */
static struct identified_method read_method(struct jvm *jvm, uint64_t address)
{
    struct jvm_record body, pool;
    if (!jvm_read_record(jvm, jvm_field(jvm, address, FIELD_METHOD_CONST_METHOD),
                         jvm_value(jvm, FIELD_CONST_METHOD_BYTES), &body) ||
        !jvm_read_record(jvm, jvm_record_field(jvm, &body, FIELD_CONST_METHOD_POOL),
                         jvm_value(jvm, FIELD_POOL_BYTES), &pool))
        return (struct identified_method){0};
    uint64_t number = (uint16_t)jvm_record_field(jvm, &body, FIELD_CONST_METHOD_NUMBER);
    uint64_t array =
        jvm_field(jvm, jvm_record_field(jvm, &pool, FIELD_POOL_CLASS), FIELD_CLASS_METHOD_IDS);
    return (struct identified_method){
        .id = number < jvm_word(jvm, array) ? jvm_word(jvm, array + (1 + number) * WORD) : 0,
        .code = body.address + body.size,
        .code_bytes = (uint16_t)jvm_record_field(jvm, &body, FIELD_CONST_METHOD_CODE_SIZE),
        .pool_cache = jvm_record_field(jvm, &pool, FIELD_POOL_CACHE)};
}

struct identified_method method_ids_find(struct method_ids *ids, uint64_t address, uint64_t time_ns)
{
    if (!ids->has_fields || address % WORD)
        return (struct identified_method){0};
    if (time_ns >= ids->cached_ns || ids->by_address.count >= CACHE_LIMIT_COUNT) {
        hash_map_free(&ids->by_address);
        ids->by_address = HASH_MAP_OF(uint64_t, struct identified_method);
        ids->cached_ns = clock_monotonic_ns();
    }
    struct identified_method *method = hash_map_put(&ids->by_address, &address, NULL);
    if (!method->code)
        *method = read_method(&ids->jvm, address);
    return *method;
}
