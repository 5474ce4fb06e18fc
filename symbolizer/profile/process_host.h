/* The host of a process, which a recording of one host names only once. */
#pragma once

#include "symbolizer/profile/profile.h"

#include <string.h>

/* Empty if it is not known. */
static inline const char *process_host(const struct profile *profile,
                                       const struct profile_process *process)
{
    for (size_t i = 0; !process->host && i < profile->properties.count; i++) {
        if (strcmp(profile_text(profile, profile->properties.items[i].name), "host") == 0)
            return profile_text(profile, profile->properties.items[i].value);
    }
    return profile_text(profile, process->host);
}
