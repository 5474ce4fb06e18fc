/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The part of cpu_facts.h that is about HotSpot on arm64. `jdk` is a major version. */
#pragma once

/* The interpreter's registers: the Method that is being entered, the bytecode that is running, and
 * the caller's stack pointer until a frame holds it. Register xN has the number N. */
#define REGISTER_JAVA_METHOD ((enum register_number)12)
#define REGISTER_JAVA_BYTECODE ((enum register_number)22)
#define REGISTER_JAVA_SENDER_SP(jdk) ((enum register_number)((jdk) < 20 ? 13 : 19))

/* An interpreted frame, in words from the frame pointer:
 *
 *          JDK 8               JDK 9 and later
 *     +1   return address      return address
 *      0   caller's x29        caller's x29
 *     -1   caller's sp         caller's sp
 *     -2   x20 at a call       x20 at a call
 *     -3   Method              Method
 *     -4   profile             profile
 *     -5   pool cache          padding; from JDK 20, the frame's own sp
 *     -6   locals              class mirror
 *     -7   bytecode pointer    pool cache
 *     -8                       locals
 *     -9                       bytecode pointer
 *
 * x20 is the top of the expression stack; sp stays below all the room that this may need. The
 * constants are in bytes. The pool cache must lie just above the locals, and the bytecode pointer
 * just below. */
enum {
    CPU_INTERPRETED_SENDER_SP = -8,
    CPU_INTERPRETED_LAST_SP = -16,
    CPU_INTERPRETED_METHOD = -24,
};
#define CPU_INTERPRETED_LOCALS(jdk) ((jdk) == 8 ? -48 : -64)

/* Where an entry frame points to its JavaCallWrapper, in words from the frame pointer, unless the
 * JVM says otherwise. */
enum { CPU_CALL_WRAPPER_SLOT = -8 };

/* A reference of generational ZGC has four remap bits, of which one differs from these. The address
 * starts above all four, whichever that is. */
#define CPU_ZGC_IDLE_REMAP_BITS 0xf000
#define CPU_ZGC_ADDRESS_SHIFT(color) ((void)(color), 16)
