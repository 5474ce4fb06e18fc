/* A file that the program writes for the user: made with the invoking user's rights, and out of
 * sight until it is published, so that a failure leaves an earlier file intact. Standard
 * output (`-`), FIFOs and devices are written in place. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum output_flags {
    /* Mode 0600. Otherwise the earlier file's mode, or 0666 less the umask. */
    OUTPUT_PRIVATE = 1,
    /* Publishing renames an earlier file to PATH.old. */
    OUTPUT_KEEP_OLD = 2,
};

struct output_file {
    int fd;
    /* For messages. */
    char *name;
    /* Private. `temporary` is NULL once published, and for a file that is written in place. */
    char *target;
    char *temporary;
    bool has_temporary_name;
    unsigned flags;
};

/* `path` with `%p` as `pid`, `%t` as the local time `20260301-120000`, and `%%` as `%`. Release
 * with free(). */
char *output_path_expand(const char *path, const char *pid, uint64_t unix_ns);
bool output_path_has_pid(const char *path);
bool output_path_has_time(const char *path);
/* Whether both name one regular file, which need not exist yet. */
bool output_path_is_same(const char *path, const char *other);

/* Whether output_file_open would work. Leaves nothing behind, and does not wait for a FIFO. */
int output_file_check(const char *path, struct error *error);

/* On failure there is nothing to close. */
int output_file_open(struct output_file *file, const char *path, unsigned flags,
                     struct error *error);
/* Gives the file its name. `fd` stays open, so a file that is read while it grows is published
 * early and written on. */
int output_file_publish(struct output_file *file, struct error *error);
/* Removes the file unless it was published. */
void output_file_close(struct output_file *file);

/* Explains a write that failed with the negative errno `code`, and returns `code`. */
int output_file_explain(const char *name, int code, struct error *error);
