/* When another method may have taken the place of a redefined class's old one.
 *
 * The JVM counts neither redefinitions nor the freeing of old methods. But it takes a JVMTI agent
 * to redefine a class, a pause to free its methods, and a class load to put others in their place.
 * A redefinition counts as a load. */
#pragma once

#include "symbolizer/hotspot/collections.h"

struct redefinitions {
    /* A JVMTI agent is there. */
    bool are_possible;
    /* Most agents redefine nothing, ours for one. From JDK 12 on, ordinary pauses look like those
     * that free methods, so this waits for a redefined method to turn up. */
    bool are_likely;

    /* Private. */
    uint64_t loads_address;
    /* As at the last load. */
    uint64_t load_count;
    uint64_t pauses_mark;
    bool mark_had_changed;
};

/* Offers one of the JVM's counters. */
void redefinitions_note_counter(struct redefinitions *redefinitions, const char *name,
                                uint64_t address);
/* Takes the first look, once the counters have been offered. Returns for how long before this call
 * no method can have got a successor. */
uint64_t redefinitions_begin(struct redefinitions *redefinitions,
                             const struct collections *collections, struct jvm *jvm);
void redefinitions_look_for_agent(struct redefinitions *redefinitions, struct jvm *jvm);
/* Whether a method may have got a successor since the last look. */
bool redefinitions_look(struct redefinitions *redefinitions, const struct collections *collections,
                        struct jvm *jvm);
/* Whether redefinitions are likely, and methods may have been freed since the last load. */
bool redefinitions_await_load(const struct redefinitions *redefinitions,
                              const struct collections *collections, struct jvm *jvm);
/* The edition of the class that a ConstantPool belongs to. It grows with each redefinition. */
uint32_t redefinitions_note_pool(struct redefinitions *redefinitions, struct jvm *jvm,
                                 const struct jvm_record *pool);
