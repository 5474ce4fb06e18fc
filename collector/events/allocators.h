/* Finds the functions that allocate and free native memory in a file, and where to probe them. */
#pragma once

#include "collector/events/code_paths.h"
#include "collector/kernel/allocator_probes.h"

/* By their names: the files that are searched, besides the program itself. */
bool allocators_is_c_library(const char *path);
bool allocators_is_allocator_library(const char *path);

struct allocator {
    /* Empty if the file does not define `malloc`. */
    allocator_places places;
    /* What those functions can reach. A call from here is the allocator's own. */
    code_ranges code;
};

struct allocator allocator_find(struct code_file file);
void allocator_free(struct allocator *allocator);
