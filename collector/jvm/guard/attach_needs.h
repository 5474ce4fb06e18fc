/* What an attach and the agent take from a JVM's process, held against its limits. */
#pragma once

#include "collector/jvm/guard/attach_subject.h"

/* 0 if the process can afford `steps`, which are bits of `enum agent_step`, and keep some of
 * everything for itself. `*memory_budget_bytes` is then for `agent_settings`. */
int attach_needs_check(const struct attach_subject *subject, unsigned steps,
                       uint64_t *memory_budget_bytes, struct error *error);

/* 0 unless the process has so little memory left that a serving agent must leave. `*pause_ns` is
 * the time until it should be asked again. */
int attach_needs_check_again(pid_t pid, uint64_t *pause_ns, struct error *error);
