/* Telling a JVM from other processes, and what to call it. Pids are those of the caller's /proc. */
#pragma once

#include "collector/jvm/jvm_mappings.h"
#include "symbolizer/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Whether the process maps libjvm now. */
bool jvm_is_mapped(pid_t pid);
/* Whether the JVM that the process maps has got as far as running Java code. */
bool jvm_has_started(pid_t pid, const struct jvm_mappings *mappings);

/* A JVM's name is its main class (`kafka.Kafka`), or the base name of its jar or source file. These
 * return it for the caller to free, or NULL if there is none. It is text from the target. */

/* From the JVM's hsperfdata file, or else from its command line if that leaves no doubt. */
char *jvm_name(pid_t pid);
/* From that file alone. */
char *jvm_name_from_counters(pid_t pid, const struct jvm_mappings *mappings);
/* From a value of `sun.java.command`, which may be NULL. */
char *jvm_name_from_command(const char *java_command);
/* From a command line of the `java` launcher, in the form of /proc/PID/cmdline. */
char *jvm_name_from_arguments(const char *arguments, size_t size);

/* From the hsperfdata file or the JDK's `release` file, for the caller to free; or NULL. */
char *jvm_version(pid_t pid, const struct jvm_mappings *mappings);
/* 8, 11, 17…, from the same; 0 if neither tells. */
unsigned jvm_feature_version(pid_t pid);
