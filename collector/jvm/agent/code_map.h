/* The JIT method map that an agent publishes: what stood where in the code cache, and when. */
#pragma once

#include "collector/jvm/agent/agent_methods.h"

struct code_map;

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

/* Appends a line `ADDRESS SIZE NAME` for all present code, as perf reads it. Returns how many. */
size_t code_map_write_perf(const struct code_map *map, struct buffer *out);
