/* What the user is told of one JVM: where its stacks come from, and why it gets less than was
 * asked. That goes into the recording, into notes, and to event_supply.h. */
#pragma once

#include "collector/pipeline/java_bpf.h"

/* As of the last update. Starts as all zeros. */
struct java_status {
    bool is_settled;
    enum agent_state agent_state;
};

/* Call after each poll. A note comes when the JVM settles, and if its agent's state changes later.
 */
void java_status_update(struct java_status *status, const struct java_process *java,
                        const struct java_bpf *told, struct sample_writer *writer);
/* The JVM will get no more. */
void java_status_finish(const struct java_process *java, const struct java_bpf *told,
                        struct sample_writer *writer);
