/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The constants of the CPU that we are built for. The Makefile chooses its folder by the compiler's
 * target. That folder also implements the functions that the headers beside this one declare. */
#pragma once

#include "cpu_facts.h" /* Found through -Isymbolizer/arch/CPU, where CPU is as in `uname -m`. */

/* A call leaves its return address in REGISTER_RETURN_ADDRESS, not on the stack. */
#define CPU_HAS_LINK_REGISTER (REGISTER_RETURN_ADDRESS != REGISTER_PC)
