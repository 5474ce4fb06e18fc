#include "symbolizer/profile/container_id.h"

#include "symbolizer/base/memory.h"

#include <string.h>

enum { WHOLE_DIGITS = 64, SHORT_DIGITS = 12 };

const char *container_id_find(const char *path, const char *end)
{
    const char *id = "";
    while (path < end) {
        size_t digits = strspn(path, "0123456789abcdef");
        if (digits == WHOLE_DIGITS)
            id = path;
        path += digits ? digits : 1;
    }
    return id;
}

char *container_id_short(const char *cgroup)
{
    return memory_format("%.*s", SHORT_DIGITS, container_id_find(cgroup, strchr(cgroup, '\0')));
}

char *container_id_whole(const struct profile *profile, const struct profile_process *process)
{
    const char *cgroup = profile_text(profile, process->cgroup);
    const char *id = container_id_find(cgroup, strchr(cgroup, '\0'));
    return *id ? memory_format("%.*s", WHOLE_DIGITS, id)
               : memory_copy_text(profile_text(profile, process->container));
}
