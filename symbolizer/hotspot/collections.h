/* How long a JVM has gone without a garbage collection that can unload classes.
 *
 * Samples can be older than the walker's first look at a JVM, and its count of unloaded classes has
 * no dates. Its collections have them, by its own clock. */
#pragma once

#include "symbolizer/hotspot/jvm.h"

enum { COLLECTOR_LIMIT = 3 };

/* Private. The addresses of the JVM's counters, or 0. */
struct collections {
    struct {
        uint64_t name;
        uint64_t last_start;
        uint64_t last_end;
    } collectors[COLLECTOR_LIMIT];
    uint64_t clock;
};

/* Offers one of the JVM's counters. */
void collections_note_counter(struct collections *collections, const char *name, uint64_t address);

/* No class that the JVM counted before this call was unloaded in so many nanoseconds before its
 * return. 0 if that cannot be told. */
uint64_t collections_quiet_ns(const struct collections *collections, struct jvm *jvm);
