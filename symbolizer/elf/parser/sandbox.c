#include "symbolizer/elf/parser/sandbox.h"

#include "symbolizer/arch/cpu.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Debian and systemd give this id to no user or group. Programs do run as `nobody`, and they
     * could send signals to a parser that had their id. */
    UNUSED_ID = 65530,
    /* For a parser's whole life. A file is blamed only if it uses up the time of a new parser. */
    MAX_CPU_SECONDS = 15,
};

static int lower_limit(int resource, rlim_t most)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, most);
    return setrlimit(resource, &limit);
}

/* What is mapped already is a few megabytes; with the sanitizers, terabytes. */
int sandbox_limit_memory(size_t bytes)
{
    struct buffer text = {0};
    file_read_at(AT_FDCWD, "/proc/self/statm", 4096, &text);
    rlim_t mapped_pages = strtoull(buffer_text(&text), NULL, 10);
    buffer_free(&text);
    return lower_limit(RLIMIT_AS, mapped_pages * (rlim_t)getpagesize() + bytes) ? -errno : 0;
}

/* If a file makes the cgroup run out of memory, the kernel should end the parser. */
static void volunteer_for_oom_killer(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    file_write_all(fd, "1000", 4);
    file_close(&fd);
}

/* The ids stay where they cannot be changed, as in a user namespace that maps only one; and without
 * CAP_KILL, which the collector needs to end a process of another user. */
static int drop_ids_and_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, own);
    if (geteuid() == 0 && (own[0].effective & CAP_TO_MASK(CAP_KILL))) {
        (void)!setgroups(0, NULL);
        (void)!setresgid(UNUSED_ID, UNUSED_ID, UNUSED_ID);
        (void)!setresuid(UNUSED_ID, UNUSED_ID, UNUSED_ID);
    }
    return (int)syscall(SYS_capset, &header, none);
}

int sandbox_drop_privileges(void)
{
    volunteer_for_oom_killer();
    if (chdir("/") || lower_limit(RLIMIT_CPU, MAX_CPU_SECONDS) || lower_limit(RLIMIT_CORE, 0) ||
        drop_ids_and_capabilities() || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        return -errno;
    return 0;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ACCEPT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), ACCEPT
/* Allows the call if the bits of `mask` in one of its arguments are `value`. */
#define ALLOW_IF(call, argument, mask, value)                                    \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 5), LOAD(args[argument]), \
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),                               \
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), ACCEPT, REFUSE

/* Refusing does not kill, since libraries try calls that they can do without, such as fstat. */
int sandbox_filter_calls(int channel_fd)
{
    struct sock_filter steps[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CPU_SECCOMP_ARCH, 1, 0),
        REFUSE,
        LOAD(nr),
        ALLOW(pread64),
        ALLOW(recvmsg),
        ALLOW(close),
        ALLOW_IF(write, 0, UINT32_MAX, (uint32_t)channel_fd),
        ALLOW_IF(mmap, 2, PROT_EXEC, 0),
        ALLOW(mremap),
        ALLOW(munmap),
        ALLOW(madvise),
        ALLOW(brk),
        /* qsort picks its algorithm by the size of the memory. */
        ALLOW(sysinfo),
        ALLOW(exit_group),
        REFUSE,
    };
    struct sock_fprog filter = {ARRAY_COUNT(steps), steps};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) ? -errno : 0;
}
