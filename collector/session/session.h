/* One recording, from the first sample to the last byte:
 *
 *     sampler -> a queue for each process -> workers -> recorder -> sink
 *
 * The caller's thread drains the sampler, and never waits for a target or a disk. */
#pragma once

#include "collector/session/recorder.h"

struct session;

/* `settings` must outlive the session. A started command is recorded from its exec on. */
int session_start(const struct session_settings *settings, struct session **out,
                  struct error *error);
/* Waits about 20 ms, or until a signal, a filling ring or `deadline_ns`, and passes on what came.
 */
void session_step(struct session *session, uint64_t deadline_ns);
/* Stops sampling and writes the rest. Returns a failure to write. */
int session_finish(struct session *session, struct error *error);
void session_free(struct session *session);

/* For progress, notes and the summary. */
struct recorder *session_recorder(struct session *session);
