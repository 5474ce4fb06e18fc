/* Learns through BPF how some processes end, however soon they are reaped. */
#pragma once

#include "bpf/exits.h"

#include <stdbool.h>
#include <sys/types.h>

struct exit_probe;

/* NULL if the kernel refuses it. The other functions take that as a probe that sees nothing. */
struct exit_probe *exit_probe_start(void);
void exit_probe_free(struct exit_probe *probe);

/* Returns whether its end will be seen. */
bool exit_probe_watch(struct exit_probe *probe, pid_t pid);
/* Stops watching a process that is gone. Returns whether its end was seen. */
bool exit_probe_take(struct exit_probe *probe, pid_t pid, struct exit_record *record);
