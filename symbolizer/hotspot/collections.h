/* The garbage collections in which a JVM can free methods: of unloaded classes, whose count has no
 * dates, and of redefined ones, which it does not count at all. */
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
    uint64_t safepoints;
};

/* Offers one of the JVM's counters. */
void collections_note_counter(struct collections *collections, const char *name, uint64_t address);

/* No class that the JVM counted before this call was unloaded in so many nanoseconds before its
 * return. 0 if that cannot be told. */
uint64_t collections_quiet_ns(const struct collections *collections, struct jvm *jvm);
/* A number that has changed by the time that a redefined method is freed, and seldom otherwise. 0
 * until the first such change. */
uint64_t collections_mark(const struct collections *collections, struct jvm *jvm);
