/* How to get from an address in the JIT method map's code to its caller. The map has no sizes of
 * frames, so all of this comes from the instructions. */
#pragma once

#include "collector/jvm/agent/code_map.h"
#include "symbolizer/arch/lookahead.h"

enum map_site_kind {
    /* The first of its rules that leads to a return point holds. */
    MAP_SITE_RULES,
    /* The same, in the interpreter's entry to the method in REGISTER_JAVA_METHOD. */
    MAP_SITE_METHOD_ENTRY,
    /* In an interpreted frame, which the `fp` of its one rule gives. */
    MAP_SITE_INTERPRETED,
};

enum map_callers { MAP_CALLED_BY_GENERATED, MAP_CALLED_BY_COMPILED, MAP_CALLED_BY_ANY };

struct map_site {
    enum map_site_kind kind;
    enum map_callers callers;
    /* Of a compiled method: its frame is built, and so may hold inlined methods. */
    bool is_built;
    /* Of a compiled method: this is a stub through which it calls another. */
    bool may_be_call_stub;
    size_t rule_count;
    struct caller_rule rules[LOOKAHEAD_EXIT_LIMIT + 1];
};

struct map_place {
    struct memory_reader memory;
    /* 8, 11, 17… */
    unsigned jdk;
    struct mapped_code *code;
    uint64_t pc;
    /* `pc` is the next instruction to run, and no return address. */
    bool interrupted;
    /* It is the return address of a Java method. */
    bool called_java;
};

void map_sites_study(const struct map_place *place, struct map_site *site);
/* Whether a callee can return there, unless the frame was deoptimised. */
bool map_sites_is_return_point(const struct map_place *place);
/* With the return address; 0 if the code does not begin by building a frame. */
uint32_t map_sites_frame_bytes(const struct map_place *place);
