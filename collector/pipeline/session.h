/* One recording, from the first sample to the last byte:
 *
 *     sampler -> a queue for each process -> workers -> recorder -> sink
 *
 * The caller's thread drains the sampler, and never waits for a target or a disk. */
#pragma once

#include "collector/pipeline/recorder.h"

struct session;

/* What `settings` point to must outlive the session. A started command is recorded from its exec
 * on. */
int session_start(const struct session_settings *settings, struct session **out,
                  struct error *error);
/* From now on, a step's wait ends each time that `fd` becomes readable. */
void session_watch(struct session *session, int fd);
/* Waits as long as pace.h says, or until a signal, a filling ring or `deadline_ns`, and passes on
 * what came. Returns whether a watched descriptor has become readable. */
bool session_step(struct session *session, uint64_t deadline_ns);
/* Stops sampling and writes the rest. Returns a failure to write. */
int session_finish(struct session *session, struct error *error);
/* Returns false if a worker still hangs. It may wake at any time, so the session then stays, and
 * what its settings point to must stay too, until the process exits. No sink is called again. */
bool session_free(struct session *session);

/* Whether some event can be recorded for no target. session_finish leaves a note that says why. */
bool session_lacks_event(struct session *session);
/* NULL with another sampler. */
struct bpf_sampler *session_bpf(struct session *session);
/* For progress, notes and the summary. */
struct recorder *session_recorder(struct session *session);
