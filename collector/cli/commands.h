/* The commands. The help, the man page and the completions follow from them. */
#pragma once

#include "collector/user/options.h"

extern const struct command command_record, command_report, command_info, command_threads,
    command_list, command_check, command_start, command_status, command_dump, command_stop,
    command_perf_map;

/* In the order of the help, with a NULL behind the last. */
extern const struct command *const commands[];
