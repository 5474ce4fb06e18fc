/* Mappings, as /proc/PID/maps and perf's records tell them. */
#pragma once

#include "symbolizer/base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct file_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    /* 0 if no file is mapped. */
    uint64_t inode;
    /* Empty for anonymous memory. It may end in ` (deleted)`. */
    const char *path;
    /* Set from /proc only. */
    bool is_readable;
    bool is_writable;
    bool is_executable;
    bool is_shared;
};
typedef VECTOR(struct file_mapping) file_mappings;

/* Appends all the mappings in the text of /proc/PID/maps, which it cuts up in place. */
void maps_list(char *text, file_mappings *mappings);

/* Likewise, but visits the executable ones. */
void maps_parse(char *text, void (*visit)(void *context, const struct file_mapping *mapping),
                void *context);
