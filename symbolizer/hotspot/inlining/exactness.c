#include "symbolizer/hotspot/inlining/exactness.h"

#include "symbolizer/arch/java_code.h"

/* What may lie between a call and its own debug point: a vzeroupper, or a long nop. */
enum { CALL_TAIL_BYTES = 8 };

static bool follows_call(const struct memory_copy *code, uint32_t offset)
{
    return offset >= CPU_DIRECT_CALL_BYTES &&
           java_code_ends_in_call(code->bytes + offset - CPU_DIRECT_CALL_BYTES);
}

static bool is_safepoint(const struct nmethod *nmethod, const struct jvm *jvm,
                         const struct debug_point *point)
{
    const struct memory_copy *code = &nmethod->code;
    struct scope scope;
    return follows_call(code, point->code_offset) ||
           java_code_is_poll(code->bytes + point->code_offset, code->size - point->code_offset) ||
           !nmethod_read_scope(nmethod, jvm, point->scope, &scope) || scope.has_values;
}

bool exactness_of_method(const struct nmethod *nmethod, const struct jvm *jvm)
{
    for (size_t i = 0; i < nmethod->points.count; i++)
        if (!is_safepoint(nmethod, jvm, &nmethod->points.items[i]))
            return true;
    return false;
}

static bool have_same_methods(const struct nmethod *nmethod, const struct jvm *jvm, uint32_t one,
                              uint32_t other)
{
    /* A caller's scope is written before its callee's. */
    for (struct scope left, right; one && other; one = left.caller, other = right.caller) {
        if (!nmethod_read_scope(nmethod, jvm, one, &left) ||
            !nmethod_read_scope(nmethod, jvm, other, &right) || left.method != right.method ||
            left.caller >= one)
            return false;
    }
    return one == other;
}

/* Even with DebugNonSafepoints, a call that is no safepoint may have no point, as in a barrier's
 * slow path. And C2 gives its calls of arraycopy stubs the points of whatever code it puts next. */
bool exactness_holds_at(const struct nmethod *nmethod, const struct jvm *jvm, bool is_exact,
                        uint64_t address, enum callee callee)
{
    if (callee == CALLEE_ARRAY_COPY)
        return false;
    if (callee == CALLEE_NONE && is_exact)
        return true;
    uint32_t return_offset = address + 1 - nmethod->code.address;
    const struct debug_point *next = nmethod_point_from(nmethod, address + 1);
    if (!is_exact)
        return next && next->code_offset == return_offset &&
               follows_call(&nmethod->code, return_offset);
    /* Behind the last point, the walk gives the compiled method alone. */
    return !next || next->code_offset - return_offset <= CALL_TAIL_BYTES ||
           (next > nmethod->points.items &&
            have_same_methods(nmethod, jvm, next[-1].scope, next->scope));
}
