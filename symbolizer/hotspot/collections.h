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
    uint64_t young_count;
};

/* Offers one of the JVM's counters. */
void collections_note_counter(struct collections *collections, const char *name, uint64_t address);

/* Whether the heap is known to make collections that its counters leave out. */
bool collections_go_uncounted(const struct collections *collections, struct jvm *jvm);
/* No class that the JVM counted before this call was unloaded in so many nanoseconds before its
 * return. 0 if that cannot be told. */
uint64_t collections_quiet_ns(const struct collections *collections, struct jvm *jvm);
/* A number that has changed by the time that a collection frees a redefined method. 0 until the
 * first such change. */
uint64_t collections_old_mark(const struct collections *collections, struct jvm *jvm);
/* The same for any pause that is not a young collection. It may also change as one begins. */
uint64_t collections_other_pauses_mark(const struct collections *collections, struct jvm *jvm);
