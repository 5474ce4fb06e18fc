/* The kernel gives both a process's cgroup (/proc/PID/cgroup) and the cgroup at a mount's top
 * (/proc/PID/mountinfo) relative to the reader's cgroup namespace, whichever process is asked
 * about. So the two can be compared. What is outside that namespace starts with `/..`. */
#include "collector/procfs/cgroup_folder.h"

#include "collector/procfs/live_thread.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define FIRST_CGROUP_NAMESPACE_INODE 0xeffffffbU

enum { LARGEST_LIST_BYTES = 8 << 20, MOST_MOUNTS = 100000, MOST_SEARCHED_FOLDERS = 10000 };

struct lookup {
    int proc_fd;
    pid_t pid;
    const char *controller;
    int version;
    /* As /proc/PID/cgroup has it, but empty for `/`. */
    const char *name;
    size_t searched_count;
};

struct mount {
    dev_t device;
    /* The cgroup at its top, named like `lookup.name`. */
    char *top;
    char *point;
};

static bool list_holds(char *list, const char *wanted)
{
    for (const char *word; (word = strsep(&list, ","));) {
        if (strcmp(word, wanted) == 0)
            return true;
    }
    return false;
}

/* Lines are `hierarchy:controllers:path`. Version 2 has the controllers that version 1 has not. */
static void parse_membership(char *text, struct lookup *lookup)
{
    for (char *line; lookup->version != 1 && (line = strsep(&text, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        int version = !line ? 0 : !*controllers ? 2 : list_holds(controllers, lookup->controller);
        if (version) {
            lookup->version = version;
            lookup->name = strcmp(line, "/") == 0 ? "" : line;
        }
    }
}

/* A space is written as `\040`. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; out++) {
        bool is_escape = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(is_escape ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += is_escape ? 4 : 1;
    }
    *out = '\0';
    return path;
}

/* `id parent major:minor top point options [tags] - type source options`. Returns whether it is a
 * mount of the wanted hierarchy. */
static bool parse_mount(char *line, const struct lookup *lookup, struct mount *mount)
{
    const char *type = lookup->version == 1 ? " - cgroup " : " - cgroup2 ";
    char *tail = strstr(line, type);
    if (!tail)
        return false;
    tail[strcspn(tail, "\n")] = '\0';
    if (lookup->version == 1 && !list_holds(strrchr(tail, ' ') + 1, lookup->controller))
        return false;
    char *fields[5];
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    }
    char *minor;
    unsigned long major = strtoul(fields[2], &minor, 10);
    mount->device = makedev(major, strtoul(minor + (*minor == ':'), NULL, 10));
    mount->top = unescape(fields[3]) + (strcmp(fields[3], "/") == 0);
    mount->point = unescape(fields[4]);
    return true;
}

static bool starts_with_folder(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

/* Takes each leading `/..` off the path, and counts them. */
static int take_climbs(const char **path)
{
    int count = 0;
    for (; starts_with_folder(*path, "/.."); *path += strlen("/.."))
        count++;
    return count;
}

static int open_below(int mount_fd, const char *path, int flags)
{
    int fd = openat(mount_fd, *path ? path + 1 : ".", flags | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static bool has_member(int mount_fd, const char *path, pid_t pid)
{
    char line[32];
    snprintf(line, sizeof(line), "\n%d\n", pid);
    struct buffer members = {0};
    buffer_add_text(&members, "\n");
    int fd = open_below(mount_fd, path, O_PATH);
    bool found = fd >= 0 && file_read_at(fd, "cgroup.procs", LARGEST_LIST_BYTES, &members) == 0 &&
                 strstr(buffer_text(&members), line);
    file_close(&fd);
    buffer_free(&members);
    return found;
}

/* A host's mount seen from a cgroup namespace: nothing names the `depth` folders that lead down
 * towards that namespace. Extends `folder->path` by those that have the process in `rest`. */
static bool search(struct lookup *lookup, struct cgroup_folder *folder, int depth, const char *rest)
{
    char *end = folder->path + strlen(folder->path);
    size_t room = sizeof(folder->path) - (size_t)(end - folder->path);
    if (++lookup->searched_count > MOST_SEARCHED_FOLDERS)
        return false;
    if (depth == 0) {
        snprintf(end, room, "%s", rest);
        return has_member(folder->mount_fd, folder->path, lookup->pid);
    }
    int fd = open_below(folder->mount_fd, folder->path, O_RDONLY);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        file_close(&fd);
        return false;
    }
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        snprintf(end, room, "/%s", entry->d_name);
        found = search(lookup, folder, depth - 1, rest);
    }
    closedir(entries);
    return found;
}

static bool find_path(struct lookup *lookup, const char *top, struct cgroup_folder *folder)
{
    const char *name = lookup->name;
    int unnamed_depth = take_climbs(&top) - take_climbs(&name);
    if (unnamed_depth > 0 && !*top)
        return search(lookup, folder, unnamed_depth, name);
    if (unnamed_depth != 0 || !starts_with_folder(name, top))
        return false;
    snprintf(folder->path, sizeof(folder->path), "%s", name + strlen(top));
    int fd = cgroup_folder_descriptor(folder);
    bool exists = fd >= 0;
    file_close(&fd);
    return exists;
}

static bool open_in_mount(struct lookup *lookup, const char *owner, const struct mount *mount,
                          struct cgroup_folder *folder)
{
    char *point = memory_format("%s/root%s", owner, mount->point);
    folder->mount_fd = openat(lookup->proc_fd, point, O_PATH | O_DIRECTORY | O_CLOEXEC);
    free(point);
    struct stat status;
    /* Another mount may cover this one. */
    if (fstat(folder->mount_fd, &status) || status.st_dev != mount->device ||
        !find_path(lookup, mount->top, folder))
        return false;
    /* Only version 1's root has the one file, and only version 2's root lacks the other. */
    folder->has_hidden_ancestors =
        lookup->version == 1 ? fstatat(folder->mount_fd, "release_agent", &status, 0) != 0
                             : fstatat(folder->mount_fd, "cgroup.events", &status, 0) == 0;
    folder->version = lookup->version;
    return true;
}

static bool is_whole(const struct cgroup_folder *folder)
{
    return folder->version && !folder->has_hidden_ancestors;
}

/* `owner` is the folder in /proc of the process whose mounts are tried. */
static void try_mounts(struct lookup *lookup, const char *owner, struct cgroup_folder *best)
{
    char path[64];
    snprintf(path, sizeof(path), "%s/mountinfo", owner);
    int fd = openat(lookup->proc_fd, path, O_RDONLY | O_CLOEXEC);
    FILE *mounts = fd < 0 ? NULL : fdopen(fd, "r");
    if (!mounts) {
        file_close(&fd);
        return;
    }
    char *line = NULL;
    size_t capacity = 0;
    for (int i = 0; i < MOST_MOUNTS && !is_whole(best) && getline(&line, &capacity, mounts) > 0;
         i++) {
        struct mount mount;
        if (!parse_mount(line, lookup, &mount))
            continue;
        struct cgroup_folder folder = {0};
        if (open_in_mount(lookup, owner, &mount, &folder) &&
            (!best->version || strlen(folder.path) > strlen(best->path))) {
            cgroup_folder_close(best);
            *best = folder;
        } else {
            cgroup_folder_close(&folder);
        }
    }
    free(line);
    fclose(mounts);
}

bool cgroup_folder_is_first_namespace(int proc_fd)
{
    struct stat status;
    return fstatat(proc_fd, "self/ns/cgroup", &status, 0) == 0 &&
           status.st_ino == FIRST_CGROUP_NAMESPACE_INODE;
}

/* The root has no limits, so it need not be mounted. */
static bool is_in_root(const struct lookup *lookup)
{
    return !*lookup->name && cgroup_folder_is_first_namespace(lookup->proc_fd);
}

int cgroup_folder_open(int proc_fd, pid_t pid, const char *controller, struct cgroup_folder *folder,
                       struct error *error)
{
    *folder = (struct cgroup_folder){.mount_fd = -1};
    struct lookup lookup = {.proc_fd = proc_fd, .pid = pid, .controller = controller};
    char owner[16], path[32];
    snprintf(owner, sizeof(owner), "%d", live_thread_in(proc_fd, pid));
    snprintf(path, sizeof(path), "%s/cgroup", owner);
    struct buffer text = {0};
    int result = file_read_at(proc_fd, path, LARGEST_LIST_BYTES, &text);
    /* A kernel without cgroups. */
    if (result == -ENOENT && faccessat(proc_fd, owner, F_OK, 0) == 0)
        result = 0;
    if (result)
        error_format(error, "/proc/%s cannot be read (%s)", path, strerror(-result));
    else
        parse_membership((char *)buffer_text(&text), &lookup);
    if (lookup.version && !is_in_root(&lookup)) {
        try_mounts(&lookup, "self", folder);
        if (!folder->version)
            try_mounts(&lookup, owner, folder);
        if (!folder->version)
            result = error_set(error, -ENOENT,
                               "the %s limit of cgroup %s cannot be read, as no mount shows it; "
                               "run on the host, or mount the host's /sys/fs/cgroup here",
                               controller, *lookup.name ? lookup.name : "/");
    }
    buffer_free(&text);
    return result;
}

void cgroup_folder_close(struct cgroup_folder *folder)
{
    file_close(&folder->mount_fd);
}

bool cgroup_folder_climb(struct cgroup_folder *folder)
{
    char *slash = strrchr(folder->path, '/');
    if (slash)
        *slash = '\0';
    return slash;
}

int cgroup_folder_descriptor(const struct cgroup_folder *folder)
{
    return open_below(folder->mount_fd, folder->path, O_PATH);
}
