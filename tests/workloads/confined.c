/* confined MODE COMMAND...: installs a seccomp filter, then runs the command. To stack filters, run
 * it under itself. CALLS are names or numbers, with commas between.
 *
 *     kill:CALLS, trap:CALLS, log:CALLS   that action for these, and the rest is allowed
 *     errno:CALLS[=NUMBER]                these fail, by default with EPERM
 *     only:CALLS                          all but these kill
 *     container                           an allow-list like a container runtime's default */
#include <err.h>
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct call {
    const char *name;
    uint32_t number;
};

/* clang-format off */
#define CALL(name) {#name, SYS_##name}

/* What a container may call with any arguments. */
static const struct call ordinary_calls[] = {
    /* Files */
    CALL(read), CALL(write), CALL(open), CALL(openat), CALL(openat2), CALL(creat), CALL(close),
    CALL(close_range), CALL(lseek), CALL(pread64), CALL(pwrite64), CALL(readv), CALL(writev),
    CALL(preadv), CALL(pwritev), CALL(stat), CALL(fstat), CALL(lstat), CALL(newfstatat),
    CALL(statx), CALL(statfs), CALL(fstatfs), CALL(access), CALL(faccessat), CALL(faccessat2),
    CALL(ioctl), CALL(fcntl), CALL(flock), CALL(fsync), CALL(fdatasync), CALL(truncate),
    CALL(ftruncate), CALL(fallocate), CALL(fadvise64), CALL(sendfile), CALL(copy_file_range),
    CALL(dup), CALL(dup2), CALL(dup3), CALL(pipe), CALL(pipe2), CALL(getdents), CALL(getdents64),
    CALL(getcwd), CALL(chdir), CALL(fchdir), CALL(rename), CALL(renameat), CALL(renameat2),
    CALL(mkdir), CALL(mkdirat), CALL(rmdir), CALL(link), CALL(linkat), CALL(unlink), CALL(unlinkat),
    CALL(symlink), CALL(symlinkat), CALL(readlink), CALL(readlinkat), CALL(chmod), CALL(fchmod),
    CALL(fchmodat), CALL(chown), CALL(fchown), CALL(fchownat), CALL(umask), CALL(utimensat),
    CALL(getxattr), CALL(memfd_create),
    /* Memory */
    CALL(mmap), CALL(munmap), CALL(mprotect), CALL(mremap), CALL(msync), CALL(mincore),
    CALL(madvise), CALL(mlock), CALL(munlock), CALL(brk), CALL(membarrier),
    /* Signals */
    CALL(rt_sigaction), CALL(rt_sigprocmask), CALL(rt_sigreturn), CALL(rt_sigpending),
    CALL(rt_sigsuspend), CALL(rt_sigtimedwait), CALL(sigaltstack), CALL(kill), CALL(tkill),
    CALL(tgkill), CALL(pause), CALL(alarm), CALL(restart_syscall),
    /* Waiting and time */
    CALL(futex), CALL(poll), CALL(ppoll), CALL(select), CALL(pselect6), CALL(epoll_create),
    CALL(epoll_create1), CALL(epoll_ctl), CALL(epoll_wait), CALL(epoll_pwait), CALL(eventfd),
    CALL(eventfd2), CALL(nanosleep), CALL(clock_nanosleep), CALL(clock_gettime), CALL(clock_getres),
    CALL(gettimeofday), CALL(time), CALL(times), CALL(setitimer), CALL(timer_create),
    CALL(timer_settime), CALL(timer_delete), CALL(timerfd_create), CALL(timerfd_settime),
    /* Sockets */
    CALL(socketpair), CALL(bind), CALL(listen), CALL(accept), CALL(accept4), CALL(connect),
    CALL(shutdown), CALL(sendto), CALL(recvfrom), CALL(sendmsg), CALL(recvmsg), CALL(getsockname),
    CALL(getpeername), CALL(getsockopt), CALL(setsockopt),
    /* Processes */
    CALL(fork), CALL(vfork), CALL(execve), CALL(execveat), CALL(exit), CALL(exit_group),
    CALL(wait4), CALL(waitid), CALL(prctl), CALL(arch_prctl), CALL(seccomp), CALL(set_tid_address),
    CALL(set_robust_list), CALL(rseq), CALL(getpid), CALL(getppid), CALL(gettid), CALL(getpgrp),
    CALL(getpgid), CALL(setpgid), CALL(setsid), CALL(getuid), CALL(geteuid), CALL(getgid),
    CALL(getegid), CALL(getresuid), CALL(getresgid), CALL(getgroups), CALL(setuid), CALL(setgid),
    CALL(setresuid), CALL(setresgid), CALL(setgroups), CALL(capget), CALL(capset), CALL(getrlimit),
    CALL(setrlimit), CALL(prlimit64), CALL(getrusage), CALL(getpriority), CALL(setpriority),
    CALL(sched_yield), CALL(sched_getaffinity), CALL(sched_setaffinity), CALL(sched_getparam),
    CALL(sched_getscheduler), CALL(getcpu), CALL(uname), CALL(sysinfo), CALL(getrandom),
};
/* clang-format on */

static const struct call other_calls[] = {CALL(clone),       CALL(clone3), CALL(socket),
                                          CALL(personality), CALL(bpf),    CALL(ptrace)};

static const struct {
    const char *name;
    uint32_t listed;
    uint32_t others;
} modes[] = {
    {"kill", SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW},
    {"trap", SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW},
    {"log", SECCOMP_RET_LOG, SECCOMP_RET_ALLOW},
    {"errno", SECCOMP_RET_ERRNO, SECCOMP_RET_ALLOW},
    {"only", SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS},
};

static struct sock_filter instructions[BPF_MAXINSNS];
static unsigned short length;

static void add(uint16_t code, uint32_t k, uint8_t if_true, uint8_t if_false)
{
    if (length == COUNT(instructions))
        errx(2, "too many calls");
    instructions[length++] = (struct sock_filter){code, if_true, if_false, k};
}

static void add_load(uint32_t offset)
{
    add(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

static void add_rule(uint32_t number, uint32_t action)
{
    add(BPF_JMP | BPF_JEQ, number, 0, 1);
    add(BPF_RET, action, 0, 0);
}

/* `action` if the call's first argument passes the test against `value`. */
static void add_argument_rule(uint32_t number, uint16_t test, uint32_t value, uint32_t action)
{
    add(BPF_JMP | BPF_JEQ, number, 0, 4);
    add_load(offsetof(struct seccomp_data, args));
    add(BPF_JMP | test, value, 0, 1);
    add(BPF_RET, action, 0, 0);
    add_load(offsetof(struct seccomp_data, nr));
}

static void add_container(void)
{
    const uint32_t denied = SECCOMP_RET_ERRNO | EPERM;
    const uint32_t namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
    const uint32_t personalities[] = {PER_LINUX, PER_LINUX32, UNAME26, UINT32_MAX};
    for (size_t i = 0; i < COUNT(ordinary_calls); i++)
        add_rule(ordinary_calls[i].number, SECCOMP_RET_ALLOW);
    add_argument_rule(SYS_clone, BPF_JSET, namespaces, denied);
    add_rule(SYS_clone, SECCOMP_RET_ALLOW);
    add_rule(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS);
    add_argument_rule(SYS_socket, BPF_JEQ, AF_VSOCK, denied);
    add_rule(SYS_socket, SECCOMP_RET_ALLOW);
    for (size_t i = 0; i < COUNT(personalities); i++)
        add_argument_rule(SYS_personality, BPF_JEQ, personalities[i], SECCOMP_RET_ALLOW);
    add(BPF_RET, denied, 0, 0);
}

static uint32_t parse_number(const char *text)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (end == text || *end)
        errx(2, "'%s' is neither a number nor a name known here", text);
    return (uint32_t)number;
}

static uint32_t parse_call(const char *text)
{
    for (size_t i = 0; i < COUNT(ordinary_calls); i++) {
        if (strcmp(text, ordinary_calls[i].name) == 0)
            return ordinary_calls[i].number;
    }
    for (size_t i = 0; i < COUNT(other_calls); i++) {
        if (strcmp(text, other_calls[i].name) == 0)
            return other_calls[i].number;
    }
    return parse_number(text);
}

static void add_list(char *text)
{
    const char *name = strsep(&text, ":");
    char *calls = strsep(&text, "=");
    size_t mode = 0;
    while (mode < COUNT(modes) && strcmp(name, modes[mode].name) != 0)
        mode++;
    if (mode == COUNT(modes) || !calls)
        errx(2, "'%s' is no mode, or lacks its calls", name);
    uint32_t action = modes[mode].listed;
    if (action == SECCOMP_RET_ERRNO)
        action |= text ? parse_number(text) : EPERM;
    while (calls)
        add_rule(parse_call(strsep(&calls, ",")), action);
    add(BPF_RET, modes[mode].others, 0, 0);
}

int main(int count, char **arguments)
{
    if (count < 3)
        errx(2, "usage: confined MODE COMMAND...");
    add_load(offsetof(struct seccomp_data, arch));
    add(BPF_JMP | BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0);
    add(BPF_RET, SECCOMP_RET_KILL_PROCESS, 0, 0);
    add_load(offsetof(struct seccomp_data, nr));
    if (strcmp(arguments[1], "container") == 0)
        add_container();
    else
        add_list(arguments[1]);

    const struct sock_fprog program = {length, instructions};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        err(1, "cannot install the filter");
    execvp(arguments[2], arguments + 2);
    err(1, "cannot run %s", arguments[2]);
}
