#include "collector/background/run_folder.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    LONGEST_NAME = 64,
    /* The bytes of NAME.lock that are locked. */
    CLAIMED_BYTE = 0,
    RUNNING_BYTE = 1,
    STOP_POLL_US = 10000,
};

int run_folder_open(struct run_folder *folder, struct error *error)
{
    const char *chosen = getenv("ASPROF_RUN_DIR");
    /* Not $XDG_RUNTIME_DIR, which goes away at logout and is unset under cron. */
    folder->path = chosen && *chosen ? memory_copy_text(chosen)
                   : geteuid() == 0  ? memory_copy_text("/run/asprof-sys")
                                     : memory_format("/tmp/asprof-sys-%u", geteuid());
    int make_error = mkdir(folder->path, S_IRWXU) ? errno : 0;
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int code = folder->fd >= 0 ? 0 : errno == ENOENT && make_error ? make_error : errno;
    struct stat status;
    if (!code && fstat(folder->fd, &status) == 0 && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return 0;
    return error_set(error, code ? -code : -EPERM,
                     "cannot keep track of background recordings in %s: %s; set ASPROF_RUN_DIR to "
                     "a folder of your own with mode 700",
                     folder->path,
                     code ? strerror(code) : "it is another user's, or open to others");
}

void run_folder_close(struct run_folder *folder)
{
    file_close(&folder->fd);
    free(folder->path);
}

int run_name_set(void *name, const char *value, struct error *error)
{
    size_t length = strlen(value);
    if (!strspn(value, LETTERS_AND_DIGITS) || length > LONGEST_NAME ||
        strspn(value, LETTERS_AND_DIGITS "._-") != length)
        return error_set(error, -EINVAL,
                         "'%s' is no name; use up to %d letters and digits, with . _ or - between",
                         value, LONGEST_NAME);
    *(const char **)name = value;
    return 0;
}

int run_folder_open_file(const struct run_folder *folder, const char *name, const char *suffix,
                         int flags)
{
    char file[NAME_MAX + 1];
    snprintf(file, sizeof(file), "%s%s", name, suffix);
    int fd = openat(folder->fd, file, flags | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return fd < 0 ? -errno : fd;
}

static int is_state(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, ".state");
}

void run_folder_list(const struct run_folder *folder, run_names *names)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder->fd, ".", &entries, is_state, alphasort);
    for (int i = 0; i < count; i++) {
        *strrchr(entries[i]->d_name, '.') = '\0';
        vector_push(names, memory_copy_text(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
}

void run_names_free(run_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    vector_free(names);
}

/* A lock of the process and not of the open file: no child inherits it, and it tells its pid. */
static struct flock lock_on(off_t byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

int run_folder_claim(const struct run_folder *folder, const char *name, struct error *error)
{
    struct flock lock = lock_on(CLAIMED_BYTE);
    int fd = run_folder_open_file(folder, name, ".lock", O_RDWR | O_CREAT);
    if (fd < 0)
        return error_set(error, fd, "cannot write in %s: %s", folder->path, strerror(-fd));
    if (fcntl(fd, F_SETLK, &lock) == 0)
        return fd;
    close(fd);
    return error_set(error, -EBUSY,
                     "the background recording '%s' is running already; stop it, or give this one "
                     "another --name",
                     name);
}

void run_folder_announce(int claim_fd)
{
    struct flock lock = lock_on(RUNNING_BYTE);
    fcntl(claim_fd, F_SETLK, &lock);
}

bool run_folder_is_running(const struct run_folder *folder, const char *name, pid_t *pid)
{
    struct flock lock = lock_on(RUNNING_BYTE);
    int fd = run_folder_open_file(folder, name, ".lock", O_RDONLY);
    bool is_running = fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    file_close(&fd);
    if (pid)
        *pid = is_running ? lock.l_pid : 0;
    return is_running;
}

static bool is_run_by(const struct run_folder *folder, const char *name, pid_t pid)
{
    pid_t holder;
    return run_folder_is_running(folder, name, &holder) && holder == pid;
}

/* Kernels before 5.3 have no descriptors for processes. */
static int send_signal(pid_t pid, int pid_fd, int signal)
{
    bool failed =
        pid_fd < 0 ? kill(pid, signal) : syscall(SYS_pidfd_send_signal, pid_fd, signal, NULL, 0);
    return failed && errno != ESRCH ? -errno : 0;
}

int run_folder_stop(const struct run_folder *folder, const char *name, struct error *error)
{
    pid_t pid;
    if (!run_folder_is_running(folder, name, &pid))
        return 0;
    if (pid <= 0)
        return error_set(error, -ESRCH,
                         "the background recording '%s' runs in another PID namespace; stop it "
                         "from there",
                         name);
    /* If the pid still holds the lock afterwards, the descriptor is the recorder's. */
    int pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    int result = is_run_by(folder, name, pid) ? send_signal(pid, pid_fd, SIGTERM) : 0;
    if (!result && is_run_by(folder, name, pid))
        result = send_signal(pid, pid_fd, SIGCONT);
    file_close(&pid_fd);
    if (result)
        return error_set(error, result, "cannot stop the background recording '%s' (pid %d): %s",
                         name, pid, strerror(-result));
    while (is_run_by(folder, name, pid))
        usleep(STOP_POLL_US);
    return 0;
}
