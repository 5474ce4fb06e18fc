#include "collector/cli/commands.h"

const struct command *const commands[] = {
    &command_record, &command_report, &command_info,     &command_threads,
    &command_list,   &command_check,  &command_start,    &command_status,
    &command_dump,   &command_stop,   &command_perf_map, NULL,
};
