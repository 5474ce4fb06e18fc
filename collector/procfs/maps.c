#include "collector/procfs/maps.h"

#include <stdlib.h>
#include <string.h>

/* start-end rwxp offset major:minor inode    path */
static bool parse_line(char *line, struct file_mapping *mapping)
{
    *mapping = (struct file_mapping){.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strnlen(line, 6) < 6)
        return false;
    mapping->is_readable = line[1] == 'r';
    mapping->is_writable = line[2] == 'w';
    mapping->is_executable = line[3] == 'x';
    mapping->is_shared = line[4] == 's';
    mapping->file_offset = strtoull(line + 6, &line, 16);
    line = *line ? strchr(line + 1, ' ') : NULL;
    if (!line)
        return false;
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

void maps_list(char *text, file_mappings *mappings)
{
    struct file_mapping mapping;
    for (char *line; (line = strtok_r(text, "\n", &text));) {
        if (parse_line(line, &mapping))
            vector_push(mappings, mapping);
    }
}

void maps_parse(char *text, void (*visit)(void *context, const struct file_mapping *mapping),
                void *context)
{
    struct file_mapping mapping;
    for (char *line; (line = strtok_r(text, "\n", &text));) {
        if (parse_line(line, &mapping) && mapping.is_executable)
            visit(context, &mapping);
    }
}
