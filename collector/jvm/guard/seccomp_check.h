/* Whether a JVM's seccomp filters let it run what an attach and the agent ask of it. */
#pragma once

#include "collector/jvm/guard/agent_steps.h"
#include "collector/kernel/task_facts.h"

/* `steps` holds bits of `enum agent_step`. Returns 0 if no thread has a filter, which takes no
 * rights to see, or if every thread's filters allow all that `steps` make it call. Else -EACCES for
 * a call that is not allowed, or the errno of what kept the filters from being read. */
int seccomp_check(pid_t pid, unsigned steps, struct error *error);
/* The same for filters that have been read. */
int seccomp_check_filters(const struct task_seccomp *seccomp, unsigned steps, struct error *error);
