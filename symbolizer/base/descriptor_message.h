/* A message on a Unix socket that may carry descriptors. */
#pragma once

#include <sys/types.h>

enum { DESCRIPTOR_MESSAGE_MAX_FDS = 2 };

/* Passes those of `fds` that are not negative. Does not wait. Returns 0 or a negative errno. */
int descriptor_message_send_all(int socket_fd, const void *bytes, size_t size, const int *fds,
                                size_t count);
/* Fills `fds` with the descriptors that came, and the rest with -1. `flags` are those of recv().
 * Returns the size, 0 if the other end has closed, or a negative errno. */
ssize_t descriptor_message_receive_all(int socket_fd, void *bytes, size_t size, int *fds,
                                       size_t count, int flags);

/* The same for one descriptor. Neither waits. */
int descriptor_message_send(int socket_fd, const void *bytes, size_t size, int passed_fd);
ssize_t descriptor_message_receive(int socket_fd, void *bytes, size_t size, int *passed_fd);
