/* What a process's mappings tell of a JVM in it, and of our agent there. */
#pragma once

#include "collector/procfs/proc_files.h"
#include "jvmagent/protocol.h"

#include <limits.h>

/* Paths are empty for what is not mapped. */
struct jvm_mappings {
    char libjvm[PATH_MAX];
    /* The hsperfdata file. */
    char perf_data[PATH_MAX];
    /* Of this version. */
    bool has_agent;
    /* Of this version or another. */
    bool has_any_agent;
    /* The library that `record` preloads into a command, and the gate file that this has mapped
     * while it waits. */
    bool has_launcher;
    char gate_name[LAUNCH_GATE_NAME_BYTES];
    uint64_t gate_address;
    pid_t inner_pid;
    /* Where libjvm's code lies. */
    uint64_t libjvm_code_start;
    uint64_t libjvm_code_end;
    bool musl;
    bool openj9;
};
int jvm_read_mappings(pid_t pid, struct jvm_mappings *mappings);

/* Copies a text counter of the JVM's hsperfdata file for the caller to free, or returns NULL. */
char *jvm_perf_text(pid_t pid, const struct jvm_mappings *mappings, const char *counter);
