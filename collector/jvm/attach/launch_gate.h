/* Where the JVMs of a command that `record` starts wait for the collector, before their first
 * class. jvmagent/protocol.h has the contract. Any thread may use a gate. */
#pragma once

#include "collector/jvm/jvm_mappings.h"
#include "symbolizer/base/error.h"

struct launch_gate;

/* With `is_alone`, it is for the command's first process only, and not for that one's children. */
int launch_gate_new(bool is_alone, struct launch_gate **out, struct error *error);
/* Lets every JVM through from now on. */
void launch_gate_close(struct launch_gate *gate);
void launch_gate_free(struct launch_gate *gate);

/* Puts the gate into this process's environment, for the command that it is about to run. */
void launch_gate_export(const struct launch_gate *gate);

/* The ticket of a JVM that waits at this gate, or 0. */
uint64_t launch_gate_find(const struct launch_gate *gate, const struct jvm_mappings *mappings);
/* LAUNCH_NO_ANSWER takes an answer back, before a later process can get the same ticket. */
void launch_gate_answer(struct launch_gate *gate, uint64_t ticket, enum launch_answer answer);
