#include "collector/cli/report_memory.h"

#include "collector/process/headroom.h"
#include "collector/procfs/kernel_number.h"
#include "symbolizer/base/huge_pages.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

static const uint64_t least_bytes = 32 << 20;
static const uint64_t default_bytes = (uint64_t)4 << 30;
/* Stacks have 32-bit ids, and take 8 bytes or more each. */
static const uint64_t most_bytes = (uint64_t)32 << 30;

int report_memory_parse(const char *value, uint64_t *bytes, struct error *error)
{
    int result = units_parse_bytes(value, bytes, error);
    if (!result && (*bytes < least_bytes || *bytes > most_bytes))
        return error_set(error, -EINVAL, "the size must be from 32m to 32g");
    return result;
}

/* A tenth of what is free stays so: the kernel could kill a target in place of the report. */
static uint64_t choose_default(void)
{
    uint64_t left;
    if (headroom_check(getpid(), HEADROOM_MEMORY, 0, &left, NULL))
        return default_bytes;
    return MAX(least_bytes, MIN(default_bytes, left - left / 10));
}

void report_memory_limit(uint64_t bytes)
{
    uint64_t limit = bytes ? bytes : choose_default(), used;
    struct rlimit data, space;
    getrlimit(RLIMIT_DATA, &data);
    getrlimit(RLIMIT_AS, &space);
    uint64_t inherited = MIN(data.rlim_cur, space.rlim_cur);
    if (kernel_number_read(AT_FDCWD, "/proc/self/status", "VmData:", &used) == 0) {
        data.rlim_cur = MIN(data.rlim_cur, used + limit);
        setrlimit(RLIMIT_DATA, &data);
    }

    const char *cause = "that --memory allows", *remedy = "raise --memory";
    if (inherited < limit) {
        cause = "that ulimit allows";
        remedy = "raise that limit";
    } else if (!bytes && limit < default_bytes) {
        cause = "that are free";
        remedy = "use a machine or container with more memory";
    }
    struct error message;
    error_format(&message,
                 "the stacks of the input need more than the %" PRIu64 " MB %s; report on fewer "
                 "files at once, or %s",
                 MIN(limit, inherited) >> 20, cause, remedy);
    memory_explain_running_out(message.message);
    huge_pages_enable();
}
