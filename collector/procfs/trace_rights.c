#include "collector/procfs/trace_rights.h"

#include "collector/procfs/kernel_number.h"
#include "collector/procfs/live_thread.h"
#include "symbolizer/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

enum yama_scope { YAMA_OFF, YAMA_DESCENDANTS, YAMA_ADMINISTRATORS, YAMA_NOBODY };

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* As it applies to us. */
static enum yama_scope read_yama_scope(void)
{
    uint64_t scope = YAMA_OFF;
    kernel_number_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", "", &scope);
    if (scope >= YAMA_NOBODY)
        return YAMA_NOBODY;
    return has_capability(CAP_SYS_PTRACE) ? YAMA_OFF : (enum yama_scope)scope;
}

const char *trace_rights_refusal(void)
{
    static const char *const texts[] = {
        [YAMA_OFF] = "that needs root with CAP_SYS_PTRACE",
        [YAMA_DESCENDANTS] = "kernel.yama.ptrace_scope is 1; set it to 0, run with sudo or "
                             "CAP_SYS_PTRACE, or let 'record -- COMMAND' start the program",
        [YAMA_ADMINISTRATORS] = "kernel.yama.ptrace_scope is 2; set it to 0, or run with sudo or "
                                "CAP_SYS_PTRACE",
        [YAMA_NOBODY] = "kernel.yama.ptrace_scope is 3; boot with a lower value",
    };
    enum yama_scope scope = read_yama_scope();
    if (scope != YAMA_OFF || !has_capability(CAP_SYS_PTRACE))
        return texts[scope];
    /* The files in /proc/PID are their user's alone. */
    if (!has_capability(CAP_DAC_READ_SEARCH) && !has_capability(CAP_DAC_OVERRIDE))
        return "for another user's process that needs CAP_DAC_READ_SEARCH";
    return "a security module such as AppArmor or SELinux must allow that";
}

bool trace_rights_are_narrowed(void)
{
    return read_yama_scope() != YAMA_OFF;
}

bool trace_rights_cover_mappings(pid_t pid)
{
    int fd = live_thread_open(pid, "maps", O_RDONLY);
    bool is_refused = fd == -EACCES || fd == -EPERM;
    file_close(&fd);
    return !is_refused;
}
