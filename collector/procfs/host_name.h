/* The name under which a recording knows this host. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HOST_NAME_BYTES = 256 };

/* In a container the kernel gives the container's name, so the environment may say better. */
static inline void host_name_read(char name[HOST_NAME_BYTES])
{
    const char *given = getenv("ASPROF_HOST");
    if (given && *given)
        snprintf(name, HOST_NAME_BYTES, "%s", given);
    else
        gethostname(name, HOST_NAME_BYTES);
}
