/* The right to trace a process. Reading its memory or a thread's registers takes that right, though
 * nothing is traced. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For a process that has refused: the cause and the remedy. */
const char *trace_rights_refusal(void);
/* Whether Yama keeps us from processes of our own user. */
bool trace_rights_are_narrowed(void);
/* Whether the process is this user's to look at, whatever Yama says. */
bool trace_rights_cover_mappings(pid_t pid);
