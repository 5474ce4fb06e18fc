#include "collector/jvm/attach/launch_folder.h"

#include "collector/jvm/attach/attach.h"
#include "jvmagent/protocol.h"
#include "symbolizer/base/embed.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

EMBED_FILE(launch_library, LAUNCH_LIBRARY);

/* Under sudo the command runs as another user, who must be able to read all this. */
enum { READABLE_BY_ALL = 0755 };

static char *find_cache(void)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    return geteuid() == 0               ? memory_copy_text("/var/cache")
           : chosen && chosen[0] == '/' ? memory_copy_text(chosen)
                                        : memory_format("%s/.cache", home ?: "/nonexistent");
}

static int make_own_folder(const char *path)
{
    if (mkdir(path, READABLE_BY_ALL) == 0 ? chmod(path, READABLE_BY_ALL) : errno != EEXIST)
        return -errno;
    struct stat facts;
    if (lstat(path, &facts))
        return -errno;
    bool is_own = S_ISDIR(facts.st_mode) && facts.st_uid == geteuid();
    return is_own && !(facts.st_mode & (S_IWGRP | S_IWOTH)) ? 0 : -EPERM;
}

/* The folder's name follows from its contents, so a file that is there is right. */
static int place_file(const char *folder, const char *name, const char *bytes, size_t size)
{
    char *path = memory_format("%s/%s", folder, name);
    char *temporary = memory_format("%s.XXXXXX", path);
    int result = 0;
    if (access(path, F_OK) != 0) {
        int fd = mkostemp(temporary, O_CLOEXEC);
        result = fd < 0 ? -errno : file_write_all(fd, bytes, size);
        if (!result && (fchmod(fd, READABLE_BY_ALL) || fsync(fd) || rename(temporary, path)))
            result = -errno;
        if (result && fd >= 0)
            unlink(temporary);
        file_close(&fd);
    }
    free(temporary);
    free(path);
    return result;
}

int launch_folder_prepare(char **folder, struct error *error)
{
    size_t agent_bytes, launch_bytes = (uintptr_t)launch_library_end - (uintptr_t)launch_library;
    const char *agent = attach_agent_library(&agent_bytes);
    char *cache = find_cache();
    char *top = memory_format("%s/asprof-sys", cache);
    *folder =
        memory_format("%s/%016" PRIx64, top,
                      hash_bytes(agent, agent_bytes) ^ hash_bytes(launch_library, launch_bytes));
    mkdir(cache, geteuid() ? S_IRWXU : READABLE_BY_ALL);
    int result = make_own_folder(top)
                     ?: make_own_folder(*folder)
                     ?: place_file(*folder, LAUNCH_AGENT, agent, agent_bytes)
                     ?: place_file(*folder, LAUNCH_LIBRARY, launch_library, launch_bytes);
    free(top);
    free(cache);
    if (result)
        return error_set(error, result, "cannot write in %s: %s", *folder, strerror(-result));
    struct statvfs mount;
    if (statvfs(*folder, &mount) || mount.f_flag & ST_NOEXEC)
        return error_set(error, -EACCES, "%s is mounted noexec", *folder);
    if (strpbrk(*folder, " :$"))
        return error_set(error, -EINVAL, "LD_PRELOAD cannot name a file in %s", *folder);
    return 0;
}
