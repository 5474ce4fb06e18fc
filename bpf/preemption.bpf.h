/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: keeping other threads off the CPU while a program runs.
 *
 * The kernel runs a uprobe's program with preemption on, and from Linux 7 on tracepoints' too. That
 * does two kinds of harm:
 *
 * - From Linux 6.13, a function with a frame of 64 bytes or more gets one stack for each CPU, not
 *   the thread's (bpf_enable_priv_stack). Nothing keeps a second thread out of a uprobe's program,
 *   so it would overwrite the first one's frame, kernel pointers included.
 * - A thread that is preempted while it holds a reservation blocks the ring for all.
 *
 * bpf_preempt_disable() came with Linux 6.10, so every kernel with such stacks has it. */
#pragma once

/* Placeholders, which the collector replaces: see `enum sampler_placeholder`. */
static void (*const disable_preemption)(void) = (void *)SAMPLER_DISABLE_PREEMPTION;
static void (*const enable_preemption)(void) = (void *)SAMPLER_ENABLE_PREEMPTION;

/* This must be all that a program does, and `call` must be to a __noinline function. Then the
 * program has no frame, and the function's is in use only while no other thread can run here. */
#define WITHOUT_PREEMPTION(call) (disable_preemption(), call, enable_preemption())
