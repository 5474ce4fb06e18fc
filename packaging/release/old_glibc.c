/* The functions that the program and its libraries call, and that glibc 2.28 lacks. They take the
 * place of glibc's own on every host, and are hidden from the libraries that are loaded later. */
#include "symbolizer/arch/cpu.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HIDDEN __attribute__((visibility("hidden")))

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

typedef int main_function(int argc, char **argv, char **environment);
typedef void initializer(int argc, char **argv, char **environment);
typedef int starter(main_function *run, int argc, char **argv, initializer *initialize,
                    void (*finish)(void), void (*finish_loader)(void), void *stack_end);

starter first_start_main, __wrap___libc_start_main;
__asm__(".symver first_start_main, __libc_start_main@" CPU_FIRST_GLIBC);
extern HIDDEN initializer *const __init_array_start[], *const __init_array_end[];

static void run_constructors(int argc, char **argv, char **environment)
{
    for (initializer *const *each = __init_array_start; each != __init_array_end; each++)
        (*each)(argc, argv, environment);
}

/* Before 2.34, glibc runs the program's constructors only through `initialize`, which the start-up
 * code of later releases leaves NULL. */
int __wrap___libc_start_main(main_function *run, int argc, char **argv, initializer *initialize,
                             void (*finish)(void), void (*finish_loader)(void), void *stack_end)
{
    return first_start_main(run, argc, argv, initialize ?: run_constructors, finish, finish_loader,
                            stack_end);
}

HIDDEN pid_t gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* On 64-bit CPUs, glibc's struct stat is the kernel's. */
HIDDEN int fstatat(int folder_fd, const char *path, struct stat *status, int flags)
{
    return (int)syscall(SYS_newfstatat, folder_fd, path, status, flags);
}

HIDDEN int stat(const char *path, struct stat *status)
{
    return fstatat(AT_FDCWD, path, status, 0);
}

HIDDEN int lstat(const char *path, struct stat *status)
{
    return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

HIDDEN int fstat(int fd, struct stat *status)
{
    return (int)syscall(SYS_fstat, fd, status);
}

/* close_range needs Linux 5.9. As in glibc, a process that cannot close them must not go on. */
HIDDEN void closefrom(int first_fd)
{
    if (syscall(SYS_close_range, first_fd, ~0U, 0) == 0)
        return;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        abort();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd >= first_fd && fd != dirfd(folder))
            close(fd);
    }
    closedir(folder);
}

HIDDEN const char *sigabbrev_np(int number)
{
#define NAME(name) [SIG##name] = #name
    static const char *const names[] = {
        NAME(HUP),  NAME(INT),  NAME(QUIT), NAME(ILL),    NAME(TRAP), NAME(ABRT),  NAME(BUS),
        NAME(FPE),  NAME(KILL), NAME(USR1), NAME(SEGV),   NAME(USR2), NAME(PIPE),  NAME(ALRM),
        NAME(TERM), NAME(CHLD), NAME(CONT), NAME(STKFLT), NAME(STOP), NAME(TSTP),  NAME(TTIN),
        NAME(TTOU), NAME(URG),  NAME(XCPU), NAME(VTALRM), NAME(XFSZ), NAME(WINCH), NAME(PROF),
        NAME(POLL), NAME(PWR),  NAME(SYS)};
    return (size_t)number < ARRAY_COUNT(names) ? names[number] : NULL;
}

static __typeof__(pthread_cond_clockwait) *hosts_clockwait;

static __attribute__((constructor)) void find_clockwait(void)
{
    hosts_clockwait = dlsym(RTLD_NEXT, "pthread_cond_clockwait");
}

/* Before 2.30, a condition that was made without attributes can only wait by the time of day. If
 * that is set back meanwhile, the wait takes so much longer; if forward, it goes on. */
HIDDEN int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                                  const struct timespec *deadline)
{
    if (hosts_clockwait)
        return hosts_clockwait(condition, lock, clock, deadline);
    struct timespec now, end;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &end);
    int64_t fraction_ns = end.tv_nsec + deadline->tv_nsec - now.tv_nsec + (int64_t)NS_PER_SECOND;
    end.tv_sec += deadline->tv_sec - now.tv_sec - 1 + fraction_ns / (int64_t)NS_PER_SECOND;
    end.tv_nsec = fraction_ns % (int64_t)NS_PER_SECOND;
    int result = pthread_cond_timedwait(condition, lock, &end);
    clock_gettime(clock, &now);
    bool is_due = now.tv_sec != deadline->tv_sec ? now.tv_sec > deadline->tv_sec
                                                 : now.tv_nsec >= deadline->tv_nsec;
    return result == ETIMEDOUT && !is_due ? 0 : result;
}

/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
