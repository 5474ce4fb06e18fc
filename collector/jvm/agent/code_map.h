/* The JIT method map that an agent publishes: what stood where in the code cache, and when. */
#pragma once

#include "collector/jvm/agent/agent_methods.h"
#include "jvmagent/protocol.h"

struct code_map;

enum mapped_kind {
    MAPPED_STUB,
    MAPPED_INTERPRETER,
    /* By which native code calls Java. */
    MAPPED_CALL_STUB,
    /* Passes a call on, shifting its arguments. */
    MAPPED_ADAPTER,
    /* Passes a call on and leaves the stack alone. */
    MAPPED_DISPATCH,
    /* These two rewrite their own return address. The second keeps no frame pointer. */
    MAPPED_TRAP,
    MAPPED_UNCOMMON_TRAP,
    /* Moves a virtual thread's frames between the heap and the stack. */
    MAPPED_CONTINUATION,
    MAPPED_COMPILED,
    /* What compiled code calls for a native method. */
    MAPPED_NATIVE_WRAPPER,
};

struct mapped_code {
    struct agent_code_record record;
    enum mapped_kind kind;
    /* For map_sites.c to remember. */
    uint32_t frame_bytes;

    /* Private. The details are a stub's name, or a method's scopes. */
    uint64_t unloaded_ns;
    size_t detail_bytes;
    uint8_t details[];
};

/* Whether the code has debug information at exactly `pc`, as it has after each call of a method. */
bool mapped_code_has_point(const struct mapped_code *code, uint64_t pc);
/* Whether it has some, and all of it before `pc`. */
bool mapped_code_follows_points(const struct mapped_code *code, uint64_t pc);

/* `methods` names the code, and must outlive the map. */
struct code_map *code_map_new(struct agent_methods *methods);
void code_map_free(struct code_map *map);

/* These take the records of the same names. */
void code_map_add_compiled(struct code_map *map, struct cursor record);
void code_map_add_stub(struct code_map *map, struct cursor record);
void code_map_add_unloaded(struct code_map *map, struct cursor record);
/* For when a record was lost, so that any method may have been replaced unnoticed. */
void code_map_forget_methods(struct code_map *map);

/* Calls `agent_methods_keep` for every method that the map mentions. */
void code_map_keep_methods(const struct code_map *map);

/* Appends the stub, or the method with those inlined there, leaf first. Past code is remembered for
 * some seconds. Where it is in doubt which code was there, the answer is false. */
bool code_map_find(const struct code_map *map, uint64_t address, uint64_t time_ns,
                   struct walked_stack *stack);

/* The code that has been at `address` from that time until now, or NULL. */
struct mapped_code *code_map_present_since(const struct code_map *map, uint64_t address,
                                           uint64_t time_ns);
/* Appends the same for known code. False if a method has no name. */
bool code_map_add_frames(const struct code_map *map, const struct mapped_code *code,
                         uint64_t address, struct walked_stack *stack);

/* Appends a line `ADDRESS SIZE NAME` for all present code, as perf reads it. Returns how many. */
size_t code_map_write_perf(const struct code_map *map, struct buffer *out);
