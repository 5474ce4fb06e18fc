/* What a background recorder leaves for `status`, `dump` and `stop`: its state and its messages. */
#pragma once

#include "collector/background/run_folder.h"

#include <stdint.h>
#include <stdio.h>

struct run_file {
    /* Absolute. */
    char *path;
    /* Tells it from a later file of that name. */
    uint64_t identity;
};

struct run_state {
    uint64_t start_unix_ns;
    /* 0 unless the recorder came to its end by itself. */
    uint64_t end_unix_ns;
    bool has_failed;
    /* The arguments of `start`. */
    char *arguments;
    /* Oldest first. */
    VECTOR(struct run_file) files;
};

/* Adds the recording that is open as `fd`, and forgets old ones that have been deleted. */
void run_state_add_file(struct run_state *state, const char *path, int fd);
/* Replaces the stored state in one step. */
int run_state_save(const struct run_state *state, const struct run_folder *folder, const char *name,
                   struct error *error);
/* Replaces `state`. If there is no such name, the message lists those that there are. */
int run_state_load(struct run_state *state, const struct run_folder *folder, const char *name,
                   struct error *error);
void run_state_free(struct run_state *state);

/* The file's path by now, which is PATH.old once a later recording has taken its name; or NULL if
 * it is gone. Release with free(). `size_bytes` may be NULL. */
char *run_file_locate(const struct run_file *file, uint64_t *size_bytes);

/* Copies the recorder's latest messages. */
void run_log_print(const struct run_folder *folder, const char *name, FILE *out);
