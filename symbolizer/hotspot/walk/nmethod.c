#include "symbolizer/hotspot/walk/nmethod.h"

#include "symbolizer/arch/java_code.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"

enum { PART_BYTES_LIMIT = 16 << 20, INLINING_LIMIT = 256, HIGHEST_C1_TIER = 3 };

struct range {
    uint64_t start;
    uint64_t end;
};

/* The parts of the debug information. */
struct parts {
    struct range metadata;
    struct range scopes;
    struct range points;
};

/* Up to JDK 22 all parts follow the code. JDK 23 moves scopes and points out of the code cache, and
 * JDK 25 the metadata too. */
static struct parts locate_parts(const struct jvm *jvm, const struct jvm_record *header)
{
    struct parts parts = {0};
    uint64_t scopes = jvm_record_field(jvm, header, FIELD_NMETHOD_SCOPES);
    uint64_t points = jvm_record_field(jvm, header, FIELD_NMETHOD_PC_DESCS);
    if (!jvm_has(jvm, FIELD_NMETHOD_IMMUTABLE)) {
        parts.metadata.start = jvm_record_place(jvm, header, FIELD_NMETHOD_METADATA);
        parts.scopes.start = jvm_record_place(jvm, header, FIELD_NMETHOD_SCOPES);
        parts.points.start = header->address + points;
        parts.metadata.end = parts.scopes.start;
        parts.scopes.end = parts.points.start;
        parts.points.end = jvm_record_place(jvm, header, FIELD_NMETHOD_DEPENDENCIES);
        return parts;
    }

    uint64_t data = jvm_record_field(jvm, header, FIELD_NMETHOD_IMMUTABLE);
    uint64_t size = jvm_record_field(jvm, header, FIELD_NMETHOD_IMMUTABLE_SIZE);
    parts.points = (struct range){data + points, data + (points <= scopes ? scopes : size)};
    parts.scopes = (struct range){data + scopes, data + (points <= scopes ? size : points)};
    if (jvm_has(jvm, FIELD_BLOB_MUTABLE)) {
        data = jvm_record_field(jvm, header, FIELD_BLOB_MUTABLE);
        parts.metadata.start = data + jvm_record_field(jvm, header, FIELD_BLOB_RELOCATION_SIZE);
        parts.metadata.end = data + jvm_record_field(jvm, header, FIELD_BLOB_MUTABLE_SIZE);
    } else {
        parts.metadata.start = jvm_record_place(jvm, header, FIELD_BLOB_DATA) +
                               jvm_record_field(jvm, header, FIELD_NMETHOD_METADATA);
        parts.metadata.end = jvm_record_place(jvm, header, FIELD_BLOB_SIZE);
    }
    return parts;
}

/* The table is the last part up to JDK 22, and later comes before that of the exception handlers.
 */
static uint64_t locate_null_checks(const struct jvm *jvm, const struct jvm_record *header)
{
    bool is_apart = jvm_has(jvm, FIELD_NMETHOD_IMMUTABLE);
    uint64_t start = jvm_record_field(jvm, header, FIELD_NMETHOD_NULL_CHECKS);
    uint64_t end =
        jvm_record_field(jvm, header, is_apart ? FIELD_NMETHOD_HANDLERS : FIELD_BLOB_SIZE);
    if (!jvm_has(jvm, FIELD_NMETHOD_NULL_CHECKS) || start >= end)
        return 0;
    return start +
           (is_apart ? jvm_record_field(jvm, header, FIELD_NMETHOD_IMMUTABLE) : header->address);
}

/* The bytes of `range`, to be freed, or NULL. */
static uint8_t *copy_range(struct jvm *jvm, struct range range)
{
    uint64_t size = range.end - range.start;
    if (size > PART_BYTES_LIMIT)
        return NULL;
    uint8_t *bytes = memory_resize(NULL, size + 1, 1);
    if (size == 0 || jvm_read(jvm, range.start, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}

static bool read_points(struct jvm *jvm, struct range range, struct nmethod *nmethod)
{
    uint8_t *bytes = copy_range(jvm, range);
    if (!bytes)
        return false;
    size_t size = range.end - range.start, point_bytes = jvm_value(jvm, FIELD_PC_DESC_BYTES);
    struct cursor all = cursor_over(bytes, size);
    vector_reserve(&nmethod->points, size / (point_bytes ?: 1));
    while (point_bytes && cursor_left(&all) >= point_bytes) {
        struct cursor one = cursor_slice(&all, point_bytes);
        struct debug_point point;
        cursor_seek(&one, jvm_value(jvm, FIELD_PC_DESC_PC));
        point.code_offset = cursor_little_endian(&one, sizeof(point.code_offset));
        cursor_seek(&one, jvm_value(jvm, FIELD_PC_DESC_SCOPE));
        point.scope = cursor_little_endian(&one, sizeof(point.scope));
        /* The sentinels at both ends have no scope. */
        if (point.scope && point.code_offset <= nmethod->code.size)
            vector_push(&nmethod->points, point);
    }
    free(bytes);
    return true;
}

static bool read_metadata(struct jvm *jvm, struct range range, struct nmethod *nmethod)
{
    uint8_t *bytes = copy_range(jvm, range);
    if (!bytes)
        return false;
    struct cursor cursor = cursor_over(bytes, range.end - range.start);
    vector_reserve(&nmethod->metadata, nmethod->metadata.count + cursor.size / sizeof(uint64_t));
    while (cursor_left(&cursor) >= sizeof(uint64_t))
        vector_push(&nmethod->metadata, (struct nmethod_metadata){
                                            .address = cursor_little_endian(&cursor, 8),
                                        });
    free(bytes);
    return true;
}

/* Up to JDK 25, a deoptimised frame returns to the start of one of two handlers. Later there is
 * one: a call, and behind it the entry, which jumps back to the call. The frame is the same at
 * both. */
static void locate_deopt_handlers(const struct jvm *jvm, const struct jvm_record *header,
                                  struct nmethod *nmethod)
{
    if (!jvm_has(jvm, FIELD_NMETHOD_DEOPT_ENTRY)) {
        nmethod->deopt_handlers[0] = jvm_record_place(jvm, header, FIELD_NMETHOD_DEOPT);
        nmethod->deopt_handlers[1] = jvm_record_place(jvm, header, FIELD_NMETHOD_DEOPT_HANDLE);
        return;
    }
    uint8_t before[CPU_DIRECT_CALL_BYTES];
    uint64_t entry = jvm_record_place(jvm, header, FIELD_NMETHOD_DEOPT_ENTRY);
    uint64_t call = entry - sizeof(before);
    bool follows_call = memory_copy_read(&nmethod->code, call, before, sizeof(before)) &&
                        java_code_ends_in_call(before);
    nmethod->deopt_handlers[0] = entry;
    nmethod->deopt_handlers[1] = follows_call ? call : entry;
}

bool nmethod_read(struct jvm *jvm, const struct jvm_record *header, uint64_t code_start,
                  uint64_t code_end, struct nmethod *nmethod)
{
    uint64_t tier = jvm_record_field(jvm, header, FIELD_NMETHOD_TIER);
    struct parts parts = locate_parts(jvm, header);
    *nmethod = (struct nmethod){
        .kind = tier >= 1 && tier <= HIGHEST_C1_TIER ? FRAME_C1 : FRAME_COMPILED,
        .compile_id = jvm_record_field(jvm, header, FIELD_NMETHOD_ID),
        .stubs = jvm_record_place(jvm, header, FIELD_NMETHOD_STUBS),
        .exception_handler = jvm_record_place(jvm, header, FIELD_NMETHOD_EXCEPTION),
        .original_pc_offset = jvm_record_field(jvm, header, FIELD_NMETHOD_ORIGINAL_PC),
        .null_checks = locate_null_checks(jvm, header),
        .code = {code_start, copy_range(jvm, (struct range){code_start, code_end}),
                 code_end - code_start},
        .scopes = copy_range(jvm, parts.scopes),
        .scopes_size = parts.scopes.end - parts.scopes.start,
    };
    vector_push(&nmethod->metadata,
                (struct nmethod_metadata){
                    .address = jvm_record_field(jvm, header, FIELD_NMETHOD_METHOD),
                });
    if (!nmethod->code.bytes || !nmethod->scopes || !read_points(jvm, parts.points, nmethod) ||
        !read_metadata(jvm, parts.metadata, nmethod)) {
        nmethod_free(nmethod);
        return false;
    }
    locate_deopt_handlers(jvm, header, nmethod);
    nmethod->bytes = nmethod->code.size + nmethod->scopes_size +
                     nmethod->points.capacity * sizeof(struct debug_point) +
                     nmethod->metadata.capacity * sizeof(struct nmethod_metadata);
    return true;
}

void nmethod_free(struct nmethod *nmethod)
{
    free((void *)nmethod->code.bytes);
    free(nmethod->scopes);
    vector_free(&nmethod->points);
    vector_free(&nmethod->metadata);
    nmethod->code.bytes = nmethod->scopes = NULL;
    nmethod->bytes = 0;
}

const struct debug_point *nmethod_point_from(const struct nmethod *nmethod, uint64_t pc)
{
    const struct debug_point *points = nmethod->points.items;
    size_t found =
        search_first(i, nmethod->points.count, nmethod->code.address + points[i].code_offset >= pc);
    return found < nmethod->points.count ? &points[found] : NULL;
}

bool nmethod_has_point_at(const struct nmethod *nmethod, uint64_t pc)
{
    const struct debug_point *point = nmethod_point_from(nmethod, pc);
    return point && nmethod->code.address + point->code_offset == pc;
}

/* A scope is six numbers: its caller's offset, the index of its method, its bytecode index plus
 * one, and the offsets of three lists of values. */
bool nmethod_read_scope(const struct nmethod *nmethod, const struct jvm *jvm, uint32_t offset,
                        struct scope *out)
{
    struct cursor stream = cursor_over(nmethod->scopes, nmethod->scopes_size);
    cursor_seek(&stream, offset);
    *out = (struct scope){.caller = jvm_next_number(jvm, &stream)};
    out->method = jvm_next_number(jvm, &stream);
    uint32_t position = jvm_next_number(jvm, &stream);
    out->bytecode_index = position ? position - 1 : 0;
    for (int list = 0; list < 3; list++)
        out->has_values |= jvm_next_number(jvm, &stream) != 0;
    return !stream.failed && out->method < nmethod->metadata.count;
}

bool nmethod_add_frames(struct nmethod *nmethod, const struct debug_point *point,
                        struct methods *methods, uint64_t time_ns, struct walked_stack *out)
{
    struct scope scope = {.caller = point ? point->scope : 0};
    for (size_t depth = 0; depth < INLINING_LIMIT; depth++) {
        if (point && !nmethod_read_scope(nmethod, methods->jvm, scope.caller, &scope))
            return false;
        struct nmethod_metadata *metadata = &nmethod->metadata.items[scope.method];
        if (!metadata->method)
            metadata->method = methods_find_to_keep(methods, metadata->address, time_ns);
        const struct method *method = metadata->method;
        if (!method)
            return false;
        enum frame_kind kind = scope.caller ? FRAME_INLINED : nmethod->kind;
        vector_push(&out->frames,
                    (struct walked_frame){
                        .kind = method->names.modifiers & METHOD_NATIVE ? FRAME_JAVA_NATIVE : kind,
                        .line = method_line(method, scope.bytecode_index),
                        .method = &method->names,
                    });
        if (!scope.caller)
            return true;
    }
    return false;
}
