/* Where background recordings are known by name: a folder that only this user can enter.
 *
 * It is $ASPROF_RUN_DIR, or /run/asprof-sys for root, or else /tmp/asprof-sys-UID. A name has three
 * files there: NAME.lock, NAME.state and NAME.log. Who is recording is told by a lock and never by
 * a stored pid, since the kernel drops the lock however its holder ends. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

#define RUN_DEFAULT_NAME "default"

struct run_folder {
    int fd;
    char *path;
};

/* Makes it if it is missing. There is something to close even on failure. */
int run_folder_open(struct run_folder *folder, struct error *error);
void run_folder_close(struct run_folder *folder);

/* For `--name`, whose settings are a `const char *`. */
int run_name_set(void *name, const char *value, struct error *error);

/* Opens NAME`suffix` with the flags of open(). Returns a descriptor or a negative errno. */
int run_folder_open_file(const struct run_folder *folder, const char *name, const char *suffix,
                         int flags);

typedef VECTOR(char *) run_names;
/* Those that have a state, in alphabetical order. */
void run_folder_list(const struct run_folder *folder, run_names *names);
void run_names_free(run_names *names);

/* Makes this process the name's recorder for as long as the returned descriptor is open. */
int run_folder_claim(const struct run_folder *folder, const char *name, struct error *error);
/* From now on the others see it as running, and may ask it to stop. */
void run_folder_announce(int claim_fd);
/* `*pid` is 0 if the recorder is outside our PID namespace. `pid` may be NULL. */
bool run_folder_is_running(const struct run_folder *folder, const char *name, pid_t *pid);
/* Asks the recorder, if there is one, to stop, and waits for its end. */
int run_folder_stop(const struct run_folder *folder, const char *name, struct error *error);
