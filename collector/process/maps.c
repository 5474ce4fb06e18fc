#include "collector/process/maps.h"

#include <stdlib.h>
#include <string.h>

/* start-end rwxp offset major:minor inode    path */
void maps_parse(char *text, void (*visit)(void *context, const struct file_mapping *mapping),
                void *context)
{
    for (char *line; (line = strtok_r(text, "\n", &text));) {
        struct file_mapping mapping = {.start = strtoull(line, &line, 16)};
        if (*line != '-')
            continue;
        mapping.end = strtoull(line + 1, &line, 16);
        if (strnlen(line, 6) < 6 || line[3] != 'x')
            continue;
        mapping.file_offset = strtoull(line + 6, &line, 16);
        line = *line ? strchr(line + 1, ' ') : NULL;
        if (!line)
            continue;
        mapping.inode = strtoull(line, &line, 10);
        mapping.path = line + strspn(line, " ");
        visit(context, &mapping);
    }
}
