#include "symbolizer/hotspot/inlining/bodies.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/walk/methods.h"

enum { METHOD_ABSTRACT = 0x400, ENTRY_BYTES = 80 };

bool body_read(struct jvm *jvm, uint64_t address, struct body *out)
{
    struct jvm_record method, const_method;
    if (!method_read_records(jvm, address, &method, &const_method))
        return false;
    uint32_t access = jvm_record_field(jvm, &method, FIELD_METHOD_ACCESS);
    *out = (struct body){
        .pool = jvm_record_field(jvm, &const_method, FIELD_CONST_METHOD_POOL),
        .name_index = jvm_record_field(jvm, &const_method, FIELD_CONST_METHOD_NAME),
        .signature_index = jvm_record_field(jvm, &const_method, FIELD_CONST_METHOD_SIGNATURE),
        .code_size = jvm_record_field(jvm, &const_method, FIELD_CONST_METHOD_CODE_SIZE),
        .is_abstract = access & METHOD_ABSTRACT,
        .is_intrinsic =
            access & METHOD_NATIVE || jvm_record_field(jvm, &method, FIELD_METHOD_INTRINSIC),
        .code = const_method.address + const_method.size,
    };
    return out->pool != 0;
}

void bodies_init(struct bodies *bodies)
{
    *bodies = (struct bodies){.by_address = HASH_MAP_OF(uint64_t, struct body_copy *)};
}

void bodies_clear(struct bodies *bodies)
{
    for (size_t i = 0; i < bodies->all.count; i++)
        free(bodies->all.items[i]);
    vector_free(&bodies->all);
    hash_map_free(&bodies->by_address);
    bodies->bytes = 0;
}

static bool are_equal(const struct body_copy *one, const struct body_copy *other)
{
    return memcmp(&one->body, &other->body, sizeof(one->body)) == 0 &&
           memcmp(one->bytecodes, other->bytecodes, one->body.code_size) == 0;
}

static struct body_copy *read_copy(struct jvm *jvm, uint64_t address)
{
    struct body body;
    if (!body_read(jvm, address, &body))
        return NULL;
    struct body_copy *copy = memory_resize(NULL, sizeof(*copy) + body.code_size, 1);
    copy->body = body;
    if (jvm_read(jvm, body.code, copy->bytecodes, body.code_size))
        return copy;
    free(copy);
    return NULL;
}

const struct body_copy *bodies_find(struct bodies *bodies, struct jvm *jvm, uint64_t address,
                                    uint32_t compile_id, uint32_t last_compile_id)
{
    struct body_copy **slot = hash_map_find(&bodies->by_address, &address);
    if (slot && compile_id <= (*slot)->last_compile_id)
        return *slot;
    struct body_copy *copy = read_copy(jvm, address);
    if (!copy)
        return NULL;
    if (slot && are_equal(*slot, copy)) {
        free(copy);
        copy = *slot;
    } else {
        *(struct body_copy **)hash_map_put(&bodies->by_address, &address, NULL) = copy;
        vector_push(&bodies->all, copy);
        bodies->bytes += ENTRY_BYTES + sizeof(*copy) + copy->body.code_size;
    }
    copy->last_compile_id = last_compile_id;
    return copy;
}
