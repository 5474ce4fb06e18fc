/* Where the kprobes for a kernel function go, by the name that reports give it. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>

enum { KPROBE_MOST_PLACES = 32 };

struct kprobe_place {
    /* 0 if the kernel hides it. */
    uint64_t address;
    /* With the compiler's suffix, if any. */
    char symbol[256];
};
typedef VECTOR(struct kprobe_place) kprobe_places;

/* Adds the entries of all functions of that name, and of the compiler's copies of them, from text
 * in the form of /proc/kallsyms. `name` is FUNCTION or MODULE`FUNCTION, with or without `_[k]`.
 * Refuses a function that the sampler itself runs. */
int kprobes_find(FILE *symbols, const char *name, kprobe_places *places, struct error *error);

/* Completes the attributes of a kprobe's perf event. They then point into `place`. */
void kprobes_aim(const struct kprobe_place *place, struct perf_event_attr *attributes);
/* For a negative errno with which the kernel has refused that event. */
int kprobes_explain(int code, const struct kprobe_place *place, struct error *error);
