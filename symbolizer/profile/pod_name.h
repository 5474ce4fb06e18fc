/* A Kubernetes container's name, as a process has it: `NAMESPACE/POD/CONTAINER`. */
#pragma once

#include <stdbool.h>

enum { POD_NAME_PART_BYTES = 256 };

struct pod_name {
    char namespace[POD_NAME_PART_BYTES];
    char pod[POD_NAME_PART_BYTES];
    char container[POD_NAME_PART_BYTES];
};

/* The parts that `text` lacks are empty. */
struct pod_name pod_name_split(const char *text);
/* `pattern` is for POD, NAMESPACE/POD or NAMESPACE/POD/CONTAINER, by the number of its slashes. */
bool pod_name_matches(const char *pattern, const char *text);
