#include "symbolizer/hotspot/walk/interpreted_frame.h"

static void add_frame(const struct method *method, uint32_t bytecode_index,
                      struct walked_stack *out)
{
    bool is_native = method->names.modifiers & METHOD_NATIVE;
    vector_push(&out->frames, (struct walked_frame){
                                  .kind = is_native ? FRAME_JAVA_NATIVE : FRAME_INTERPRETED,
                                  .line = method_line(method, bytecode_index),
                                  .method = &method->names,
                              });
}

/* During a collection, JDK 8 keeps an index in place of the pointer. */
static uint64_t bytecode_index(const struct method *method, uint64_t pointer)
{
    return pointer < method->code ? pointer : pointer - method->code;
}

static bool fits(const struct method *method, uint64_t pool_cache, uint64_t bytecode)
{
    return method && method->pool_cache == pool_cache &&
           (method->names.modifiers & METHOD_NATIVE ||
            bytecode_index(method, bytecode) <= method->code_size);
}

bool interpreted_frame_add(struct methods *methods, const struct interpreted_frame *frame,
                           uint64_t time_ns, struct walked_stack *out)
{
    struct {
        uint64_t bytecode, locals, pool_cache;
    } slots;
    uint64_t address;
    if (!memory_copy_read(frame->stack, frame->fp + CPU_INTERPRETED_METHOD, &address,
                          sizeof(address)) ||
        !memory_copy_read(frame->stack, frame->fp + interpreted_frame_bytecode(methods->jvm),
                          &slots, sizeof(slots)))
        return false;

    const struct method *method = methods_find(methods, address, time_ns, false);
    if (method && !fits(method, slots.pool_cache, slots.bytecode))
        method = methods_find(methods, address, time_ns, true);
    if (!fits(method, slots.pool_cache, slots.bytecode))
        return false;
    bool running = frame->bytecode_register - method->code < method->code_size;
    add_frame(method, bytecode_index(method, running ? frame->bytecode_register : slots.bytecode),
              out);
    return true;
}

bool interpreted_frame_add_entry(struct methods *methods, uint64_t method_address, uint64_t time_ns,
                                 struct walked_stack *out)
{
    const struct method *method = methods_find_entered(methods, method_address, time_ns);
    if (method)
        add_frame(method, 0, out);
    return method != NULL;
}
