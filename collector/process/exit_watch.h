/* Tells when some processes have all exited, whether or not they have been reaped. */
#pragma once

#include "collector/jvm/discovery.h"

struct exit_watch;

struct exit_watch *exit_watch_new(const pid_list *pids);
void exit_watch_free(struct exit_watch *watch);

/* Never true for an empty list. */
bool exit_watch_all_gone(struct exit_watch *watch);
