/* Finds out where a frame's caller is by following generated code forwards.
 *
 * HotSpot describes a frame only at its calls. But code has to find its own way back, so from any
 * instruction this runs on, with expressions over the starting registers in place of values, until
 * the code returns, leaves, or comes to a place where the frame is known. It is a pure function of
 * the code. Only moves, pushes, pops and constant sums are modelled: no other instruction takes
 * part in restoring a stack pointer, a frame pointer or a return address. */
#pragma once

#include "symbolizer/arch/expression.h"
#include "symbolizer/arch/snapshot.h"

struct lookahead_code {
    uint64_t start;
    uint64_t end;
    struct memory_reader memory;
    /* 8, 11, 17… */
    unsigned jdk;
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
    /* Before a return. */
    LOOKAHEAD_RETURN,
    /* The method's usual frame is on top of the stack. */
    LOOKAHEAD_USUAL_FRAME,
    /* The frame pointer is that of an interpreted frame. */
    LOOKAHEAD_FRAME_IN_USE,
    /* The same, but only the return address and the caller's frame pointer need be in it yet. */
    LOOKAHEAD_FRAME_BEGUN,
};

enum { LOOKAHEAD_STORE_LIMIT = 256 };

/* The machine at the end, in terms of the machine at the start. */
struct lookahead {
    enum lookahead_end end;
    /* The pc is not followed. */
    struct expression registers[REGISTER_COUNT];
    /* The register that an indirect jump goes through, or REGISTER_COUNT. */
    enum register_number target;

    /* Private. */
    enum register_number sender_sp;
    size_t store_count;
    struct lookahead_store {
        struct expression address;
        struct expression value;
    } stores[LOOKAHEAD_STORE_LIMIT];
};

void lookahead_run(const struct lookahead_code *code, uint64_t pc, struct lookahead *out);
/* The word at `offset` from the stack pointer, at the end. */
struct expression lookahead_stack_word(const struct lookahead *lookahead, int64_t offset);

/* The caller is at `pc`, with the stack pointer `popped_bytes` above where it is at the end. */
struct caller_rule lookahead_caller(const struct lookahead *lookahead, struct expression pc,
                                    int64_t popped_bytes);
/* The caller of code that has no frame at the end, so that the return address is where a call
 * leaves it. */
struct caller_rule lookahead_frameless_caller(const struct lookahead *lookahead);
/* Makes the end the start, as if no instruction had run. */
void lookahead_reset(struct lookahead *lookahead, unsigned jdk);

/* Each CPU implements the rest. */

enum { LOOKAHEAD_EXIT_LIMIT = 2 };

/* The callers that code can have which ends in a return or a jump, the likeliest first. Returns
 * their count. */
size_t lookahead_exits(const struct lookahead *lookahead, bool is_interpreter,
                       struct caller_rule exits[LOOKAHEAD_EXIT_LIMIT]);
/* For the interpreter's code that pops the frame at the frame pointer on its way out: whether that
 * is a method's frame. */
bool lookahead_left_interpreted_frame(const struct lookahead *lookahead);
/* After LOOKAHEAD_FRAME_BEGUN. */
struct caller_rule lookahead_caller_of_begun_frame(const struct lookahead *lookahead);
