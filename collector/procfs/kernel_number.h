/* Numbers in the text files of /proc and of cgroups. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The first number on the line that starts with the word or words `key`, or with "" the first in
 * the text. `max` and `unlimited` give UINT64_MAX, and a number of `kB` gives bytes. */
bool kernel_number_find(const char *text, const char *key, uint64_t *value);
/* The same in a file. Returns 0 or a negative errno: -ENODATA if the number is not there. */
int kernel_number_read(int folder_fd, const char *path, const char *key, uint64_t *value);

/* For "%.10g MB": rounded down to a tenth. */
static inline double kernel_number_megabytes(uint64_t bytes)
{
    uint64_t tenths = (bytes >> 10) * 10 >> 10;
    return (double)tenths / 10;
}
