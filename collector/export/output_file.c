#include "collector/export/output_file.h"

#include "collector/user/invoking_user.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

char *output_path_expand(const char *path, const char *pid, uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
    struct tm local;
    char time[32] = "";
    if (localtime_r(&seconds, &local))
        strftime(time, sizeof(time), "%Y%m%d-%H%M%S", &local);

    struct buffer expanded = {0};
    for (; *path; path++) {
        if (path[0] == '%' && path[1] && strchr("pt%", path[1])) {
            path++;
            buffer_add_text(&expanded, *path == 'p' ? pid : *path == 't' ? time : "%");
        } else {
            buffer_add_u8(&expanded, (uint8_t)*path);
        }
    }
    buffer_add_u8(&expanded, 0);
    return (char *)expanded.items;
}

static bool has_placeholder(const char *path, char letter)
{
    for (; (path = strchr(path, '%')) && path[1]; path += 2) {
        if (path[1] == letter)
            return true;
    }
    return false;
}

bool output_path_has_pid(const char *path)
{
    return has_placeholder(path, 'p');
}

bool output_path_has_time(const char *path)
{
    return has_placeholder(path, 't');
}

static char *beside(const char *path, const char *name)
{
    return memory_format("%.*s%s", (int)(text_base_name(path) - path), path, name);
}

static bool is_one_inode(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

bool output_path_is_same(const char *path, const char *other)
{
    struct stat first, second;
    if (strcmp(path, "-") == 0 || strcmp(other, "-") == 0)
        return false;
    if (stat(path, &first) == 0 && stat(other, &second) == 0)
        return S_ISREG(first.st_mode) && is_one_inode(&first, &second);
    char *folder = beside(path, ".");
    char *other_folder = beside(other, ".");
    bool same = strcmp(text_base_name(path), text_base_name(other)) == 0 &&
                stat(folder, &first) == 0 && stat(other_folder, &second) == 0 &&
                is_one_inode(&first, &second);
    free(folder);
    free(other_folder);
    return same;
}

int output_file_explain(const char *name, int code, struct error *error)
{
    const char *remedy = "name another file with -f";
    if (code == -ENOSPC || code == -EDQUOT)
        remedy = "free some space, or name another file with -f";
    else if (code == -ENOENT)
        remedy = "create its folder, or name another file with -f";
    else if (code == -EPIPE)
        remedy = "its reader has gone";
    return error_set(error, code, "cannot write %s: %s; %s", name, strerror(-code), remedy);
}

/* The descriptor that `path` stands for, or -1. Opening such a path anew would lose the shell's
 * `>>`, and under sudo may be refused. */
static int inherited_descriptor(const char *path)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    uint64_t fd;
    if ((!text_starts_with(path, "/dev/fd/") && !text_starts_with(path, "/proc/self/fd/")) ||
        units_parse_count(text_base_name(path), 0, INT_MAX, &fd, NULL))
        return -1;
    /* One that came through exec, and so is not the program's own. */
    return fcntl((int)fd, F_GETFD) == 0 ? (int)fd : -1;
}

/* Whether someone else may have planted the entry: the kernel's rule for links and FIFOs in a
 * folder such as /tmp, which it does not apply to everything that is done here. */
static bool is_planted(const char *path, const struct stat *entry)
{
    char *name = beside(path, ".");
    struct stat folder;
    bool is_shared =
        stat(name, &folder) || ((folder.st_mode & S_ISVTX) && (folder.st_mode & S_IWOTH) &&
                                folder.st_uid != entry->st_uid);
    free(name);
    return is_shared && entry->st_uid != (uid_t)setfsuid((uid_t)-1);
}

/* Follows a chain of links to its end, whether or not a file is there. Returns an O_PATH descriptor
 * of that file, or a negative errno. Each entry is opened once, so it cannot be swapped meanwhile.
 */
static int follow_links(char **target, struct stat *found)
{
    for (int i = 0; i < MOST_LINKS; i++) {
        int fd = open(*target, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            return -errno;
        int result = fstat(fd, found) ? -errno : 0;
        if (!result && !S_ISREG(found->st_mode) && !S_ISDIR(found->st_mode) &&
            is_planted(*target, found))
            result = -EACCES;
        if (!result && !S_ISLNK(found->st_mode))
            return fd;
        char link[PATH_MAX] = "";
        if (!result && readlinkat(fd, "", link, sizeof(link) - 1) < 0)
            result = -errno;
        close(fd);
        if (result)
            return result;
        char *next = link[0] == '/' ? memory_copy_text(link) : beside(*target, link);
        free(*target);
        *target = next;
    }
    return -ELOOP;
}

struct descriptor_path {
    char text[32];
};

static struct descriptor_path path_of_descriptor(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

/* A file that is in no folder yet goes away by itself if the program is killed. Returns -1 where
 * there can be none, or it could not be given a name later. */
static int create_unnamed(const char *target, mode_t mode)
{
    char *folder = beside(target, ".");
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    free(folder);
    struct stat status;
    if (fd >= 0 && stat(path_of_descriptor(fd).text, &status))
        file_close(&fd);
    return fd;
}

static int create_temporary(struct output_file *file, const struct stat *earlier)
{
    char name[64];
    snprintf(name, sizeof(name), ".asprof-sys-%d-%llx.tmp", getpid(),
             (unsigned long long)clock_monotonic_ns());
    file->temporary = beside(file->target, name);
    bool is_private = file->flags & OUTPUT_PRIVATE;
    mode_t mode = is_private || earlier ? 0600 : 0666;
    file->fd = create_unnamed(file->target, mode);
    if (file->fd < 0) {
        file->fd = open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file->fd < 0)
            return -errno;
        file->has_temporary_name = true;
    }
    if (earlier && !is_private)
        fchmod(file->fd, earlier->st_mode & 0666);
    return 0;
}

static int open_existing(struct output_file *file, int path_fd, const struct stat *earlier,
                         bool only_check)
{
    if (S_ISDIR(earlier->st_mode))
        return -EISDIR;
    /* A file that moves aside is not written to. */
    bool moves_aside = S_ISREG(earlier->st_mode) && (file->flags & OUTPUT_KEEP_OLD);
    if (!moves_aside && faccessat(AT_FDCWD, file->target, W_OK, AT_EACCESS))
        return -errno;
    if (S_ISREG(earlier->st_mode))
        return create_temporary(file, earlier);
    if (only_check)
        return 0;
    file->fd = open(path_of_descriptor(path_fd).text, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return file->fd < 0 ? -errno : 0;
}

static int open_path(struct output_file *file, const char *path, bool only_check)
{
    struct stat earlier = {0};
    file->target = memory_copy_text(path);
    int path_fd = follow_links(&file->target, &earlier);
    if (path_fd < 0)
        return path_fd == -ENOENT && *text_base_name(file->target) ? create_temporary(file, NULL)
                                                                   : path_fd;
    int result = open_existing(file, path_fd, &earlier, only_check);
    close(path_fd);
    return result;
}

static int open_output(struct output_file *file, const char *path, unsigned flags, bool only_check,
                       struct error *error)
{
    *file = (struct output_file){.fd = -1, .flags = flags};
    struct file_rights rights;
    int result = invoking_user_enter(&rights, error);
    if (result)
        return result;
    file->name =
        strcmp(path, "-") == 0 ? memory_copy_text("standard output") : memory_format("'%s'", path);
    int inherited = inherited_descriptor(path);
    if (inherited >= 0) {
        file->fd = fcntl(inherited, F_DUPFD_CLOEXEC, 0);
        result = file->fd < 0 ? -errno : 0;
    } else {
        result = open_path(file, path, only_check);
    }
    invoking_user_leave(&rights);
    if (result)
        output_file_explain(file->name, result, error);
    if (result || only_check)
        output_file_close(file);
    return result;
}

int output_file_check(const char *path, struct error *error)
{
    struct output_file file;
    return open_output(&file, path, 0, true, error);
}

int output_file_open(struct output_file *file, const char *path, unsigned flags,
                     struct error *error)
{
    return open_output(file, path, flags, false, error);
}

static int move_into_place(struct output_file *file)
{
    if (!file->has_temporary_name && linkat(AT_FDCWD, path_of_descriptor(file->fd).text, AT_FDCWD,
                                            file->temporary, AT_SYMLINK_FOLLOW))
        return -errno;
    file->has_temporary_name = true;
    int result = 0;
    if (file->flags & OUTPUT_KEEP_OLD) {
        char *old = memory_format("%s.old", file->target);
        if (rename(file->target, old) && errno != ENOENT)
            result = -errno;
        free(old);
    }
    if (!result && rename(file->temporary, file->target))
        result = -errno;
    return result;
}

int output_file_publish(struct output_file *file, struct error *error)
{
    if (!file->temporary)
        return 0;
    /* Closing a copy brings out the write errors that NFS holds back. */
    int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy))
        return output_file_explain(file->name, -errno, error);
    struct file_rights rights;
    int result = invoking_user_enter(&rights, error);
    if (result)
        return result;
    result = move_into_place(file);
    invoking_user_leave(&rights);
    if (result)
        return output_file_explain(file->name, result, error);
    free(file->temporary);
    file->temporary = NULL;
    file->has_temporary_name = false;
    return 0;
}

void output_file_close(struct output_file *file)
{
    struct file_rights rights;
    if (file->has_temporary_name && invoking_user_enter(&rights, NULL) == 0) {
        unlink(file->temporary);
        invoking_user_leave(&rights);
    }
    file_close(&file->fd);
    free(file->name);
    free(file->target);
    free(file->temporary);
    *file = (struct output_file){.fd = -1};
}
