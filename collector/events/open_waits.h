/* The waits of one JVM for its locks that have not ended yet.
 *
 * BPF and the agent report a wait at its end, which a deadlock never has. So the JVM's threads are
 * also looked at from outside, a few times a second. A long wait is written in pieces while it
 * lasts, and the report of its end then adds only the rest. */
#pragma once

#include "collector/pipeline/event_kind.h"

struct open_waits;

enum wait_kind { WAIT_MONITOR, WAIT_PARK };

/* As in `struct event_hooks`. */
struct open_waits *open_waits_new(struct image_stages *stages, uint32_t event);
void open_waits_free(struct open_waits *waits, const struct image_end *end);
uint64_t open_waits_due_ns(const struct open_waits *waits);
/* A look after the recording's end takes every wait, however short. */
void open_waits_look(struct open_waits *waits);
void open_waits_rename(struct open_waits *waits, const struct frame_namer *earlier);

/* Takes the report of a wait's end. Returns true if that has been dealt with, and false if the
 * caller is to write it. */
bool open_waits_end(struct open_waits *waits, uint32_t tid, enum wait_kind kind, uint64_t end_ns,
                    uint64_t waited_ns);
