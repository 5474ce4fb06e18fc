#include "collector/debuginfod/fetcher.h"

#include "collector/user/invoking_user.h"
#include "symbolizer/base/descriptor_message.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/own_child.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/thread.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FETCHER_NAME "asprof-fetcher"
#define LARGEST_FILE_BYTES (2ULL << 30)

enum { LONGEST_FETCH_MS = 600 * 1000 };
/* The library has few descriptors open. */
enum { MOST_DESCRIPTORS = 64 };

/* The rest of the environment may hold the credentials for --push. */
static const char *const passed_variables[] = {"DEBUGINFOD_*",  "HOME=*",      "XDG_CACHE_HOME=*",
                                               "SUDO_UID=*",    "SUDO_GID=*",  "http_proxy=*",
                                               "https_proxy=*", "all_proxy=*", "no_proxy=*",
                                               "HTTPS_PROXY=*", "ALL_PROXY=*", "NO_PROXY=*"};

static int drop_privileges(void)
{
    struct invoking_user user;
    if (invoking_user_find(&user)) {
        const struct passwd *account = getpwuid(user.uid);
        if (account)
            setenv("HOME", account->pw_dir, 1);
        if ((account ? initgroups(account->pw_name, user.gid) : setgroups(0, NULL)) ||
            setresgid(user.gid, user.gid, user.gid) || setresuid(user.uid, user.uid, user.uid))
            return -errno;
    }
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        return -errno;
    /* It fails only where the limit is lower already. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGEST_FILE_BYTES, LARGEST_FILE_BYTES});
    return 0;
}

static _Noreturn void answer(int fd_or_code)
{
    descriptor_message_send(OWN_CHILD_CHANNEL_FD, &fd_or_code, sizeof(fd_or_code), fd_or_code);
    _exit(EXIT_SUCCESS);
}

/* The library writes to `debuginfo.XXXXXX` in its cache, and renames that when it is whole. */
static void remove_partial_file(void)
{
    for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++) {
        char link[32], path[PATH_MAX] = "";
        snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
        if (readlink(link, path, sizeof(path) - 1) > 0 &&
            text_starts_with(text_base_name(path), "debuginfo."))
            unlink(path);
    }
}

/* The library's own way to cancel takes up to a second, and in some versions leaves a record in the
 * cache that the servers lack the file. */
static void *end_when_unwanted(void *unused)
{
    (void)unused;
    poll(&(struct pollfd){OWN_CHILD_CHANNEL_FD, POLLIN, 0}, 1, LONGEST_FETCH_MS);
    remove_partial_file();
    answer(-ETIME);
}

static int fetch(const char *build_id_text)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
    __typeof__(debuginfod_begin) *begin = library ? dlsym(library, "debuginfod_begin") : NULL;
    __typeof__(debuginfod_find_debuginfo) *find =
        library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
    debuginfod_client *client = begin && find ? begin() : NULL;
    return client ? find(client, (const unsigned char *)build_id_text, 0, NULL) : -ELIBACC;
}

void fetcher_run_if_asked(void)
{
    if (strcmp(program_invocation_name, FETCHER_NAME) != 0)
        return;
    closefrom(STDERR_FILENO + 1);
    prctl(PR_SET_NAME, FETCHER_NAME);
    char build_id_text[2 * ELF_BUILD_ID_MAX + 1] = "";
    pthread_t watcher;
    if (recv(OWN_CHILD_CHANNEL_FD, build_id_text, sizeof(build_id_text) - 1, 0) <= 0)
        _exit(EXIT_FAILURE);
    answer(drop_privileges()
               ?: thread_start(&watcher, FETCHER_NAME, end_when_unwanted, NULL, NULL)
               ?: fetch(build_id_text));
}

static int spawn(int channel_fd, pid_t *pid)
{
    /* A program that does not call fetcher_run_if_asked would start itself without end. */
    if (strcmp(program_invocation_name, FETCHER_NAME) == 0)
        return -ENOEXEC;
    VECTOR(char *) environment = {0};
    for (char **variable = environ; *variable; variable++) {
        for (size_t i = 0; i < ARRAY_COUNT(passed_variables); i++) {
            if (text_matches(passed_variables[i], *variable))
                vector_push(&environment, *variable);
        }
    }
    vector_push(&environment, NULL);
    int result = own_child_spawn((char *[]){(char[]){FETCHER_NAME}, NULL}, environment.items,
                                 channel_fd, pid);
    vector_free(&environment);
    return result;
}

int fetcher_start(const char *build_id_text, struct fetcher *fetcher)
{
    int ends[2];
    *fetcher = (struct fetcher){.channel_fd = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    int result = descriptor_message_send(ends[0], build_id_text, strlen(build_id_text), -1)
                     ?: spawn(ends[1], &fetcher->pid);
    close(ends[1]);
    if (result)
        close(ends[0]);
    else
        fetcher->channel_fd = ends[0];
    return result;
}

int fetcher_result(const struct fetcher *fetcher)
{
    int code = 0, fd = -1;
    ssize_t size = descriptor_message_receive(fetcher->channel_fd, &code, sizeof(code), &fd);
    if (size == -EAGAIN)
        return -EINPROGRESS;
    if (fd >= 0)
        return fd;
    return size <= 0 || code == -EINPROGRESS || code == INT_MIN ? -EPIPE
           : code < 0                                           ? code
                                                                : -EMFILE;
}

bool fetcher_end(struct fetcher *fetcher)
{
    file_close(&fetcher->channel_fd);
    if (fetcher->pid && waitpid(fetcher->pid, NULL, WNOHANG) != 0)
        fetcher->pid = 0;
    return !fetcher->pid;
}

const char *fetcher_explain(int code)
{
    switch (-code) {
    case ENOENT:
        return "no server has it";
    case ELIBACC:
        return "libdebuginfod.so.1 does not load; install libdebuginfod1";
    case ETIME:
        return "the server is too slow";
    case EPIPE:
        return "the fetching process died";
    case EACCES:
    case EROFS:
        return "the cache may not be written; set DEBUGINFOD_CACHE_PATH";
    default:
        return strerror(-code);
    }
}
