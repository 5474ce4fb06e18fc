/* Finding JVMs, and what to call them. Pids are those of the caller's /proc. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

/* Whether a path from a process's mappings, with or without ` (deleted)`, is libjvm. */
bool jvm_is_library(const char *path);
/* Whether the process maps libjvm now. */
bool jvm_is_mapped(pid_t pid);

/* A JVM's name is its main class (`kafka.Kafka`), or the base name of its jar or source file. These
 * return it for the caller to free, or NULL if there is none. It is text from the target. */

/* From the JVM's hsperfdata file, or else from its command line. */
char *jvm_name(pid_t pid);
/* From a value of `sun.java.command`, which may be NULL. */
char *jvm_name_from_command(const char *java_command);
/* From a command line of the `java` launcher, in the form of /proc/PID/cmdline. */
char *jvm_name_from_arguments(const char *arguments, size_t size);

/* 8, 11, 17…, from the hsperfdata file or the JDK's `release` file; 0 if neither tells. */
unsigned jvm_feature_version(pid_t pid);

/* No text is NULL. A JVM without a name has its program's; an unknown version is `?`. */
struct jvm_description {
    pid_t pid;
    char *name;
    char *version;
    char *user;
};
typedef VECTOR(struct jvm_description) jvm_descriptions;

/* Adds the JVMs whose mappings the caller may read, in order of pid. */
void jvm_list(jvm_descriptions *jvms);
void jvm_descriptions_free(jvm_descriptions *jvms);

typedef VECTOR(pid_t) pid_list;

/* Adds the processes of a `-p` argument to `pids`, each once. Its items, between commas, are pids
 * of any program, or names of JVMs: whole, or without the package or `.jar`. Returns -ESRCH if an
 * item fits no process, and -EINVAL if it is malformed or fits several, which the message lists. */
int jvm_resolve_pids(const char *argument, pid_list *pids, struct error *error);
