/* Instructions by which HotSpot's generated code is recognised. Each CPU implements this. */
#pragma once

#include "symbolizer/arch/snapshot.h"

/* Whether these bytes end in a call, direct or through a register. */
bool java_code_ends_in_call(const uint8_t bytes[CPU_DIRECT_CALL_BYTES]);
/* Whether `pc` follows the call by which an upcall stub enters Java. */
bool java_code_follows_upcall(struct memory_reader code, uint64_t pc);
/* Whether the return barrier of continuations starts at `pc`. If so, sets the offset in a
 * JavaThread of the pointer to its ContinuationEntry, which the JVM does not export. */
bool java_code_is_return_barrier(struct memory_reader code, uint64_t pc, uint32_t *entry_offset);
/* Where a direct call to `target` arrives, if `method` has a trampoline there; else `target`. */
uint64_t java_code_callee(const struct memory_copy *method, uint64_t target);

/* These look at the instruction that starts `bytes`. */
bool java_code_is_poll(const uint8_t *bytes, size_t size);
/* Whether it loads the reason for the uncommon trap that the next call makes. */
bool java_code_requests_trap(const uint8_t *bytes, size_t size);
