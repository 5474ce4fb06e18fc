/* A copy of one compiled method: its instructions, and which Java frames each stands for. */
#pragma once

#include "symbolizer/hotspot/walk/methods.h"

/* HotSpot's PcDesc: the instructions that end at `code_offset` belong to `scope`. */
struct debug_point {
    uint32_t code_offset;
    uint32_t scope;
};

/* HotSpot's ScopeDesc: a bytecode of the compiled method, or of one inlined into it. */
struct scope {
    /* 0 for the compiled method. */
    uint32_t caller;
    /* An index in `metadata`. */
    uint32_t method;
    uint32_t bytecode_index;
    /* It has locals, operands or monitors, as only a safepoint's can. */
    bool has_values;
};

/* A method that the scopes may name. */
struct nmethod_metadata {
    uint64_t address;
    /* NULL until it is needed. */
    const struct method *method;
};

struct nmethod {
    enum frame_kind kind;
    uint32_t compile_id;
    /* Where the stubs behind the method's own code start, and some of those stubs. */
    uint64_t stubs;
    uint64_t exception_handler;
    uint64_t deopt_handlers[2];
    /* From a deoptimised frame's stack pointer to its original return address. */
    uint32_t original_pc_offset;
    /* The address of its ImplicitExceptionTable, or 0. */
    uint64_t null_checks;
    struct memory_copy code;
    /* Roughly what the copy takes. */
    size_t bytes;

    uint8_t *scopes;
    size_t scopes_size;
    VECTOR(struct debug_point) points;
    /* The method itself is the first. */
    VECTOR(struct nmethod_metadata) metadata;
};

/* On failure there is nothing to free. */
bool nmethod_read(struct jvm *jvm, const struct jvm_record *header, uint64_t code_start,
                  uint64_t code_end, struct nmethod *nmethod);
/* Frees the copies. The addresses and offsets stay. */
void nmethod_free(struct nmethod *nmethod);

/* The first debug point at or after `pc`, or NULL. */
const struct debug_point *nmethod_point_from(const struct nmethod *nmethod, uint64_t pc);
bool nmethod_has_point_at(const struct nmethod *nmethod, uint64_t pc);

bool nmethod_read_scope(const struct nmethod *nmethod, const struct jvm *jvm, uint32_t offset,
                        struct scope *out);

/* Appends the frames of `point`, the innermost first; for NULL, the method alone. False if the
 * methods of `time_ns` are no longer to be had. */
bool nmethod_add_frames(struct nmethod *nmethod, const struct debug_point *point,
                        struct methods *methods, uint64_t time_ns, struct walked_stack *out);
