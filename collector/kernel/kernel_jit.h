/* The code that the kernel generates, over time: BPF programs, trampolines and pages of kprobes.
 * perf's KSYMBOL records tell each piece's place and size as it comes and goes.
 *
 * One thread watches, drains and follows CPUs. The other calls are safe from any thread, and never
 * make that one wait for long. */
#pragma once

#include "symbolizer/base/units.h"
#include "symbolizer/elf/kernel_symbols.h"

#include <stdbool.h>

struct kernel_jit;

struct kernel_jit *kernel_jit_new(void);
void kernel_jit_free(struct kernel_jit *jit);

/* Asks for the records, which needs the right to sample the whole host. Without them nothing has a
 * name. `clock_offset_ns` turns the kernel's times into ours. */
void kernel_jit_watch(struct kernel_jit *jit, int epoll_fd, int64_t clock_offset_ns);
/* Call after the samples' rings have been emptied, and before those samples are named. */
void kernel_jit_drain(struct kernel_jit *jit);
void kernel_jit_follow_cpus(struct kernel_jit *jit, const id_ranges *online);

/* True once watching has begun, and again after records were dropped, until the next listing. */
bool kernel_jit_wants_listing(struct kernel_jit *jit);
/* Adds what was there before the records, as /proc/kallsyms listed it at `time_ns`. */
void kernel_jit_add_listing(struct kernel_jit *jit, const struct kernel_symbols *symbols,
                            uint64_t time_ns);

/* Copies the name of the piece that held `address` at that time, if there was one. The answer is
 * the same for later times before `*holds_until_ns`. */
bool kernel_jit_find(struct kernel_jit *jit, uint64_t address, uint64_t time_ns, char *name,
                     size_t name_size, uint64_t *holds_until_ns);
