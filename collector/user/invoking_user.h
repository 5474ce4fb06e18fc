/* The user who typed `sudo`. Files are made with that user's rights, so that they belong to them,
 * and so that no link of theirs can send root's writing elsewhere. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

struct invoking_user {
    uid_t uid;
    gid_t gid;
};

/* False unless this process is root, and SUDO_UID and SUDO_GID name another user. */
bool invoking_user_find(struct invoking_user *user);

/* What invoking_user_leave puts back. */
struct file_rights {
    bool changed;
    /* The kernel clears it whenever the identity changes. */
    int parent_death_signal;
    VECTOR(gid_t) groups;
};

/* Gives the calling thread, and no other, the invoking user's file-system identity and groups until
 * invoking_user_leave. Does nothing without sudo. Calls may nest. On failure nothing has changed.
 */
int invoking_user_enter(struct file_rights *saved, struct error *error);
/* Keeps errno. */
void invoking_user_leave(struct file_rights *saved);
