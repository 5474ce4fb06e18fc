/* A message on a Unix socket that may carry a descriptor. Neither call waits. */
#pragma once

#include <sys/types.h>

/* `passed_fd` is -1 for none. Returns 0 or a negative errno. */
int descriptor_message_send(int socket_fd, const void *bytes, size_t size, int passed_fd);
/* Returns the size, 0 if the other end has closed, or a negative errno. */
ssize_t descriptor_message_receive(int socket_fd, void *bytes, size_t size, int *passed_fd);
