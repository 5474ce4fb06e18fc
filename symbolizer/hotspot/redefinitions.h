/* When another method may have taken the place of a redefined class's old one.
 *
 * The JVM counts neither redefinitions nor the freeing of old methods. But it takes a JVMTI agent
 * to redefine a class, a pause to free its methods, and a class load to put others in their place.
 * A redefinition counts as a load. */
#pragma once

#include "symbolizer/hotspot/collections.h"

enum succession {
    SUCCESSION_NONE,
    /* A method that was freed before the last look may have got a successor. */
    SUCCESSION_LATE,
    /* So may any other. */
    SUCCESSION_ANY,
};

struct redefinitions {
    /* A JVMTI agent is there. */
    bool are_possible;
    /* Most agents redefine nothing, ours for one. From JDK 12 on, ordinary pauses look like those
     * that free methods, so this waits for a redefined method to turn up. */
    bool are_likely;

    /* Private. */
    uint64_t loads_address;
    /* Stands in for the JVM's counters. It grows as each safepoint begins and ends. */
    uint64_t phase_address;
    uint64_t phase;
    /* As at the last look for a pause. */
    uint64_t seen_mark;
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
/* Looks for what a JVM without counters knows of its safepoints. A stripped one does not tell. */
void redefinitions_find_phase(struct redefinitions *redefinitions, const struct jvm *jvm,
                              const struct hotspot_target *target);
void redefinitions_look_for_agent(struct redefinitions *redefinitions, struct jvm *jvm);
/* What may have happened since the last look. */
enum succession redefinitions_look(struct redefinitions *redefinitions,
                                   const struct collections *collections, struct jvm *jvm);
/* Whether redefinitions are likely, and a pause may have freed methods since the last call. */
bool redefinitions_look_for_pause(struct redefinitions *redefinitions,
                                  const struct collections *collections, struct jvm *jvm);
/* Whether each redefinition raises the edition. */
bool redefinitions_have_editions(const struct jvm *jvm);
/* The edition of the class that a ConstantPool belongs to. */
uint32_t redefinitions_note_pool(struct redefinitions *redefinitions, struct jvm *jvm,
                                 const struct jvm_record *pool);
