/* headroom-driver PID RESOURCE WANTED: prints what is left, and on a second line any reason. */
#include "collector/process/headroom.h"
#include "symbolizer/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const resource_names[] = {
    [HEADROOM_THREADS] = "threads",
    [HEADROOM_MEMORY] = "memory",
    [HEADROOM_ADDRESS_SPACE] = "address-space",
    [HEADROOM_MAPPINGS] = "mappings",
    [HEADROOM_DESCRIPTORS] = "descriptors",
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 4 && i < ARRAY_COUNT(resource_names); i++) {
        if (strcmp(argv[2], resource_names[i]) != 0)
            continue;
        struct error error;
        uint64_t left;
        int result = headroom_check((pid_t)strtol(argv[1], NULL, 10), (enum headroom_resource)i,
                                    strtoull(argv[3], NULL, 10), &left, &error);
        printf("%" PRIu64 "\n%s\n", left, result ? error.message : "");
        return EXIT_SUCCESS;
    }
    return EXIT_FAILURE;
}
