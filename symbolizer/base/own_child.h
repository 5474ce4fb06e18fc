/* Runs this program anew, as a child that holds nothing of our memory. main() tells it by its name.
 */
#pragma once

#include <unistd.h>

enum { OWN_CHILD_CHANNEL_FD = STDIN_FILENO };

/* The child has all signals blocked, and `channel_fd` as OWN_CHILD_CHANNEL_FD. Returns 0 or a
 * negative errno. */
int own_child_spawn(char *const *arguments, char *const *environment, int channel_fd, pid_t *pid);
