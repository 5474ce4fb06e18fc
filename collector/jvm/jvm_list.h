/* The running JVMs, by the names that `list` shows and `-p` takes. A JVM without an hsperfdata file
 * is named from its memory, which has the command as the launcher resolved it. */
#pragma once

#include "collector/jvm/discovery.h"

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

/* Adds the processes of a `-p` argument to `pids`, each once. Its items, between commas, are pids
 * of any program, or names of JVMs: whole, or without the package or `.jar`. Returns -ESRCH if an
 * item fits no process, and -EINVAL if it is malformed or fits several, which the message lists. */
int jvm_resolve_pids(const char *argument, pid_list *pids, struct error *error);
