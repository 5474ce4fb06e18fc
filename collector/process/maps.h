/* Executable mappings, as /proc/PID/maps and perf's records tell them. */
#pragma once

#include <stdint.h>

struct file_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    /* 0 if no file is mapped. */
    uint64_t inode;
    /* Empty for anonymous memory. It may end in ` (deleted)`. */
    const char *path;
};

/* Visits the executable mappings in the text of /proc/PID/maps, which it cuts up in place. */
void maps_parse(char *text, void (*visit)(void *context, const struct file_mapping *mapping),
                void *context);
