/* The register that leads to a thread's own storage, which the kernel knows, and its pthread_t,
 * which the JVM knows. Each CPU implements this. */
#pragma once

#include "symbolizer/arch/snapshot.h"

/* The thread pointer of the target's thread `pthread`, or 0 if that cannot be told. */
uint64_t thread_pointer_of(struct memory_reader memory, uint64_t pthread);
