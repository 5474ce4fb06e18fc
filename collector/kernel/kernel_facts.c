#include "collector/kernel/kernel_facts.h"

#include "collector/procfs/proc_files.h"
#include "symbolizer/base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

struct version {
    unsigned long major, minor, patch;
};

static bool parse_version(const char *text, struct version *version)
{
    char *end;
    version->major = strtoul(text, &end, 10);
    if (end == text || *end != '.')
        return false;
    version->minor = strtoul(end + 1, &end, 10);
    version->patch = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
    return true;
}

bool kernel_version_can_freeze(const char *release, const char *version, const char *signature)
{
    const char *debian = strstr(version, "Debian ");
    const char *ubuntu = strrchr(signature, ' ');
    struct version found;
    if (!(debian && parse_version(debian + strlen("Debian "), &found)) &&
        !(ubuntu && parse_version(ubuntu + 1, &found)) && !parse_version(release, &found))
        return false;
    if (found.major == 5)
        return found.minor >= 19;
    return found.major == 6 && found.minor <= 3 && !(found.minor == 1 && found.patch >= 36) &&
           !(found.minor == 3 && found.patch >= 10);
}

bool kernel_can_freeze(void)
{
    struct utsname system = {0};
    struct buffer signature = {0};
    uname(&system);
    file_read_at(AT_FDCWD, "/proc/version_signature", 4096, &signature);
    bool result =
        kernel_version_can_freeze(system.release, system.version, buffer_text(&signature));
    buffer_free(&signature);
    return result;
}

int64_t kernel_clock_offset_ns(void)
{
    return proc_monotonic_offset_ns(getpid());
}
