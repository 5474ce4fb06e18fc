/* The commands. Each gets its own name as `argv[0]`, and returns the exit status. */
#pragma once

int command_record(int argc, char **argv);
int command_report(int argc, char **argv);
int command_info(int argc, char **argv);
int command_list(int argc, char **argv);
int command_check(int argc, char **argv);
int command_perf_map(int argc, char **argv);
int command_start(int argc, char **argv);
int command_status(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_stop(int argc, char **argv);
