/* Stalls, from two sources: our asprof.Stall, and the JDK's events about its pauses. */
#pragma once

#include "symbolizer/formats/jfr/reader/stacks.h"

/* The stacks that were made of a waiter's and a blamed one, in a whole file. All zeros is empty. */
struct jfr_joints {
    struct hash_map by_parts;
    size_t frame_count;
};

/* The stack of an asprof.Stall as profile/stall_frames.h has it. `waiter` is its own stack. */
struct jfr_stack jfr_stall_join(struct jfr_joints *joints, struct jfr_resolver *resolver,
                                struct jfr_stacks *stacks, const struct jfr_object *event,
                                struct jfr_stack waiter);

/* The JDK tells of one pause in several events, each with its own threshold:
 *
 *     | STOPPING | OPERATION ( COLLECTION ) | RESUMING | */
enum jfr_pause_part {
    JFR_PAUSE_STOPPING,
    JFR_PAUSE_OPERATION,
    JFR_PAUSE_COLLECTION,
    JFR_PAUSE_RESUMING,
};

/* One such event, or all those of a pause. Texts are the profile's, or NULL. */
struct jfr_pause {
    uint32_t process;
    /* A bit for each `enum jfr_pause_part`. */
    unsigned parts;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t stopping_ns;
    /* 0 if unknown. */
    uint64_t safepoint_id;
    const char *operation;
    const char *caller;
};

/* Those of a whole file, since a pause may span two chunks. All zeros is empty. */
struct jfr_pauses {
    VECTOR(struct jfr_pause) events;
    /* The setting below which operations were left out, such as `10 ms`, or NULL. */
    const char *threshold;
};

void jfr_pauses_add(struct jfr_pauses *pauses, struct jfr_resolver *resolver, uint32_t process,
                    enum jfr_pause_part part, const struct jfr_object *event);
/* Adds one stall for each pause, and frees them. */
void jfr_pauses_move(struct jfr_pauses *pauses, struct profile *profile);
