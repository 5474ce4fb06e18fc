/* A target's file that the collector keeps for its parsers.
 *
 * On FUSE, each close of a readable descriptor waits for the server, and no signal ends that wait.
 * If the mount hung, such a descriptor would hold up the collector's exit, each child that inherits
 * it, and whichever worker frees its module. Opening the file anew for each question is no way out,
 * as an open may drop the file's pages from the target. So the readable descriptor is *parked*: it
 * lies unreceived in a socket, which closes without a word to the server. A parser gets that
 * socket, and peeks at its message for a copy. */
#pragma once

#include <stdatomic.h>

struct held_file {
    /* For fstat. It may be an O_PATH descriptor. */
    int status_fd;
    /* For a parser: `status_fd`, or else the socket. */
    int fd;
    /* Counts it, if it is parked. */
    atomic_uint *parked_count;
};

#define HELD_FILE_NONE ((struct held_file){.status_fd = -1, .fd = -1})

/* `fd` stays the caller's. Returns 0, or a negative errno and HELD_FILE_NONE. */
int held_file_open(int fd, atomic_uint *parked_count, struct held_file *file);
void held_file_close(struct held_file *file);

/* For a parser. Takes over a held file's `fd`, and returns a readable descriptor or -1. */
int held_file_unpark(int fd);
