/* One process's folder in /proc. It is open only while in use, so that following a process costs no
 * descriptor, and yet it never turns into the folder of a later process with the same pid. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Fields of /proc/PID/stat, counted from the state. */
enum {
    PROC_STAT_START_TIME = 19,
    PROC_STAT_MEMORY_BYTES = 20,
    PROC_STAT_START_CODE = 23,
    PROC_STAT_START_STACK = 25,
};
/* 0 if the text lacks it. */
uint64_t proc_stat_field(const char *stat, int index);

struct proc_folder {
    pid_t pid;

    /* Private. */
    int fd;
    /* /proc/TID of the thread that stands in for a first one that has ended, or -1. */
    int stand_in_fd;
    /* The process's start time plus 1, once that has been read. */
    uint64_t birth;
    bool is_gone;
};

#define PROC_FOLDER_OF(process) \
    ((struct proc_folder){.pid = (process), .fd = -1, .stand_in_fd = -1})

/* Both return a descriptor that holds until proc_folder_close, or a negative errno: -ESRCH once the
 * process has been reaped. */
int proc_folder_open(struct proc_folder *folder);
/* The folder that shows the process's memory and files now; see live_thread.h. It replaces the one
 * of the last call. */
int proc_folder_open_live(struct proc_folder *folder);
/* What proc_folder_open_live gave last, without looking again; or -1. */
int proc_folder_last_live(const struct proc_folder *folder);
void proc_folder_close(struct proc_folder *folder);
