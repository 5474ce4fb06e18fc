#include "collector/kernel/perf_event.h"

#include "symbolizer/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr perf_event_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = type,
                                    .config = config,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

int perf_event_open(struct perf_event_attr *attributes, pid_t pid, int cpu, unsigned long flags)
{
    long fd = syscall(SYS_perf_event_open, attributes, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

int perf_event_try(struct perf_event_attr *attributes, pid_t pid, int cpu)
{
    int fd = perf_event_open(attributes, pid, cpu, 0);
    if (fd < 0)
        return fd;
    close(fd);
    return 0;
}

/* That mode alone forbids an interrupt's registers. Its file is in securityfs, which containers
 * lack. */
bool perf_event_is_locked_down(void)
{
    struct perf_event_attr plain = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    plain.disabled = plain.exclude_kernel = 1;
    struct perf_event_attr revealing = plain;
    revealing.sample_type = PERF_SAMPLE_REGS_INTR;
    revealing.sample_regs_intr = 1;
    return perf_event_try(&revealing, 0, -1) == -EPERM && perf_event_try(&plain, 0, -1) == 0;
}

int perf_event_explain(int code, const char *event_name, struct error *error)
{
    if ((code == -EACCES || code == -EPERM) && geteuid() != 0)
        return error_set(error, code,
                         "no permission to sample %s (kernel.perf_event_paranoid is %ld, and only "
                         "your own processes are allowed); run with sudo",
                         event_name, perf_event_setting("perf_event_paranoid", 2));
    /* The values above 2 are Debian's and Ubuntu's own. A seccomp profile gives EPERM. */
    if (code == -EACCES && perf_event_setting("perf_event_paranoid", 2) > 2)
        return error_set(
            error, code,
            "no permission to sample %s, as kernel.perf_event_paranoid is above 2; set "
            "it to 2 on the host, or give the container CAP_SYS_ADMIN",
            event_name);
    if (code == -EACCES || code == -EPERM)
        return error_set(error, code,
                         "no permission to sample %s; a container needs CAP_PERFMON, CAP_BPF and a "
                         "seccomp profile that allows perf_event_open",
                         event_name);
    if (code == -ENOBUFS)
        return error_set(error, code,
                         "too little locked memory to sample %s; raise 'ulimit -l', or end this "
                         "user's other recordings, which share kernel.perf_event_mlock_kb",
                         event_name);
    if (code == -EMFILE)
        return error_set(error, code, "too many threads and CPUs to sample %s; raise 'ulimit -Hn'",
                         event_name);
    return error_set(error, code, "cannot sample %s: perf_event_open: %s; see 'asprof-sys check'",
                     event_name, strerror(-code));
}

static long read_number(const char *path, long fallback)
{
    struct buffer text = {0};
    long value =
        file_read_at(AT_FDCWD, path, 64, &text) ? fallback : strtol(buffer_text(&text), NULL, 10);
    buffer_free(&text);
    return value;
}

bool perf_event_uprobe_type(uint32_t *type)
{
    *type = (uint32_t)read_number("/sys/bus/event_source/devices/uprobe/type", 0);
    return *type != 0;
}

bool perf_event_kprobe_type(uint32_t *type)
{
    *type = (uint32_t)read_number("/sys/bus/event_source/devices/kprobe/type", 0);
    return *type != 0;
}

long perf_event_setting(const char *name, long fallback)
{
    char path[128];
    snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
    return read_number(path, fallback);
}

static void read_cpus(const char *path, id_ranges *cpus)
{
    struct buffer text = {0};
    cpus->count = 0;
    if (file_read_at(AT_FDCWD, path, 1 << 16, &text) == 0 && text.count > 1) {
        text.count--;
        units_parse_ids(buffer_text(&text), cpus, NULL);
    }
    if (!cpus->count)
        vector_push(cpus, (struct id_range){0, (uint32_t)sysconf(_SC_NPROCESSORS_CONF) - 1});
    buffer_free(&text);
}

void perf_event_online_cpus(id_ranges *cpus)
{
    read_cpus("/sys/devices/system/cpu/online", cpus);
}

int perf_event_possible_cpus(void)
{
    id_ranges cpus = {0};
    read_cpus("/sys/devices/system/cpu/possible", &cpus);
    int count = (int)cpus.items[cpus.count - 1].last + 1;
    vector_free(&cpus);
    return count;
}
