#include "collector/jvm/guard/attach_listener.h"

#include "collector/jvm/discovery.h"
#include "collector/procfs/live_thread.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/file_in_root.h"
#include "symbolizer/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_BYTES = 64 };

/* `link` is such as `socket:[4711]`. */
static bool holds_descriptor(pid_t pid, const char *link)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof(path), "/proc/%d/fd", live_thread_of(pid));
    DIR *folder = opendir(path);
    bool found = false;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        char text[PATH_BYTES] = "";
        found = readlinkat(dirfd(folder), entry->d_name, text, sizeof(text) - 1) > 0 &&
                strcmp(text, link) == 0;
    }
    if (folder)
        closedir(folder);
    return found;
}

/* The kernel lists a socket under the name that it was bound to, which the JVM then changes. A line
 * ends in `INODE NAME`. Containers that share a network may each have a JVM with the same pid. */
static int has_bound_socket(pid_t pid, const char *socket_path, bool *found)
{
    char path[PATH_BYTES], ending[2 * PATH_BYTES];
    snprintf(path, sizeof(path), "/proc/%d/net/unix", live_thread_of(pid));
    snprintf(ending, sizeof(ending), " %s.tmp\n", socket_path);
    FILE *sockets = fopen(path, "re");
    if (!sockets)
        return -errno;
    char *line = NULL;
    size_t capacity = 0;
    for (*found = false; !*found && getline(&line, &capacity, sockets) > 0;) {
        if (!text_ends_with(line, ending))
            continue;
        line[strlen(line) - strlen(ending)] = '\0';
        char link[PATH_BYTES];
        snprintf(link, sizeof(link), "socket:[%s]", (strrchr(line, ' ') ?: " ") + 1);
        *found = holds_descriptor(pid, link);
    }
    free(line);
    fclose(sockets);
    return 0;
}

static bool has_socket_file(pid_t pid, const char *socket_path)
{
    int root_fd = live_thread_open(pid, "root", O_PATH | O_DIRECTORY);
    int fd = file_find_in_root(root_fd, socket_path);
    struct stat facts;
    bool is_socket = fstat(fd, &facts) == 0 && S_ISSOCK(facts.st_mode);
    file_close(&fd);
    file_close(&root_fd);
    return is_socket;
}

int attach_listener_find(pid_t pid, pid_t inner_pid, enum attach_listener *listener,
                         struct error *error)
{
    char socket_path[PATH_BYTES];
    snprintf(socket_path, sizeof(socket_path), "/tmp/.java_pid%d", inner_pid);
    bool is_bound = false;
    int result = has_bound_socket(pid, socket_path, &is_bound);
    if (result)
        return error_set(error, result, "the JVM's sockets cannot be listed (%s)",
                         strerror(-result));
    *listener = !is_bound                           ? LISTENER_NONE
                : has_socket_file(pid, socket_path) ? LISTENER_RUNNING
                                                    : LISTENER_WITHOUT_FILE;
    return 0;
}

/* JDK-8225690 brought this. 8u302 and 11.0.9 still print their threads instead; the versions here
 * are the oldest that were seen not to. */
bool attach_listener_restarts(const struct attach_subject *subject)
{
    static const struct {
        const char *prefix;
        long first_update;
    } backports[] = {{"1.8.0_", 472}, {"11.0.", 30}};
    if (!subject->hotspot)
        return jvm_feature_version(subject->pid) >= 17;
    const char *version = hotspot_version(subject->hotspot);
    for (size_t i = 0; i < sizeof(backports) / sizeof(backports[0]); i++) {
        if (text_starts_with(version, backports[i].prefix))
            return strtol(version + strlen(backports[i].prefix), NULL, 10) >=
                   backports[i].first_update;
    }
    return hotspot_feature_version(subject->hotspot) >= 17;
}
