/* Finds out where a frame's caller is by following generated code forwards.
 *
 * HotSpot describes a frame only at its calls. But code has to find its own way back, so from any
 * instruction this runs on, with expressions over the starting registers in place of values, until
 * the code returns, leaves, or comes to a place where the frame is known. It is a pure function of
 * the code. Only moves, pushes, pops and constant sums are modelled: no other instruction takes
 * part in restoring a stack pointer, a frame pointer or a return address. */
#pragma once

#include "symbolizer/base/snapshot.h"

enum { EXPRESSION_LOAD_LIMIT = 3 };

/* A register plus `offsets[0]`; then, `loads` times, the word at that address plus the next offset.
 * With a `base` of REGISTER_COUNT or more, the value is unknown. */
struct expression {
    uint16_t base;
    uint16_t loads;
    int32_t offsets[EXPRESSION_LOAD_LIMIT + 1];
};

struct expression expression_of(enum register_number base);
struct expression expression_plus(struct expression value, int64_t offset);
/* The word at `address` when the walk's frame stood still. */
struct expression expression_load(struct expression address);

struct lookahead_code {
    uint64_t start;
    uint64_t end;
    struct memory_reader memory;
    /* Stops where the interpreter uses its frame or starts a new one. */
    bool is_interpreter;
    /* A compiled method: it has a usual frame, and its indirect jumps are switches. */
    bool is_method;
    /* For a method: whether the call that returns to `pc` is made with the usual frame. Gets
     * `memory.context`. */
    bool (*is_described_call)(void *context, uint64_t pc);
};

/* The first three say less than the others, and the earlier the less. */
enum lookahead_end {
    LOOKAHEAD_LOST,
    /* Before a jump to a fixed address in other code. */
    LOOKAHEAD_DIRECT_JUMP,
    /* Before a jump to `target`. */
    LOOKAHEAD_INDIRECT_JUMP,
    /* Before a `ret`. */
    LOOKAHEAD_RETURN,
    /* The method's usual frame is on top of the stack. */
    LOOKAHEAD_USUAL_FRAME,
    /* `rbp` is an interpreted frame. */
    LOOKAHEAD_FRAME_IN_USE,
    /* The same, but only the return address and the caller's `rbp` are in the frame yet. */
    LOOKAHEAD_FRAME_BEGUN,
};

enum { LOOKAHEAD_STORE_LIMIT = 256 };

/* The machine at the end, in terms of the machine at the start. */
struct lookahead {
    enum lookahead_end end;
    struct expression registers[REGISTER_RIP];
    /* The register that an indirect jump goes through, or REGISTER_COUNT. */
    enum register_number target;

    /* Private. */
    size_t store_count;
    struct lookahead_store {
        struct expression address;
        struct expression value;
    } stores[LOOKAHEAD_STORE_LIMIT];
};

void lookahead_run(const struct lookahead_code *code, uint64_t pc, struct lookahead *out);
/* The word at `offset` from the stack pointer, at the end. */
struct expression lookahead_stack_word(const struct lookahead *lookahead, int64_t offset);
