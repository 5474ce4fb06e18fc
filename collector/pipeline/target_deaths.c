#include "collector/pipeline/target_deaths.h"

#include "collector/kernel/bpf_sampler.h"
#include "collector/process/exit_watch.h"
#include "collector/process/memory_watch.h"
#include "collector/procfs/kernel_number.h"
#include "collector/procfs/proc_files.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/wait.h>

#define LONGEST_REFRESH_PERIOD_NS NS_PER_SECOND
/* The probe tells why a process was killed, so only the limit of its cgroup can get stale. */
#define PROBED_REFRESH_PERIOD_NS (10 * NS_PER_SECOND)
/* The time that earns one refresh, as this thread also drains the sampler. */
#define REFRESH_SPACING_NS (50 * NS_PER_MS)

enum { NAME_BYTES = 200 };

enum role { ROLE_TARGET, ROLE_COMMAND, ROLE_OTHER_JVM };

struct watched {
    enum role role;
    struct exit_watch exit;
    struct memory_watch memory;
    /* Since the recording began. */
    uint64_t added_ns;
    uint64_t next_refresh_ns;
    uint64_t next_memory_refresh_ns;
    bool is_probed;
    /* Its pidfd is in `epoll_fd`. */
    bool is_announced;
    /* The recording's name for a JVM, or else the kernel's. */
    char name[NAME_BYTES];
    bool is_jvm;
};

struct jvm_key {
    uint64_t pid;
    uint64_t identity;
};

struct target_deaths {
    /* NULL without BPF. */
    struct bpf_sampler *probe;
    int epoll_fd;
    uint64_t checked_ns;
    size_t target_count;
    size_t gone_target_count;
    /* From pid to `struct watched`. */
    struct hash_map processes;
    /* The JVMs of one segment that have been taken up, dead or alive. */
    struct hash_map known_jvms;
    uint64_t segment_serial;
};

static struct watched *add(struct target_deaths *deaths, struct exit_watch exit, enum role role,
                           uint64_t elapsed_ns)
{
    struct watched *process = hash_map_put(&deaths->processes, &exit.pid, NULL);
    *process = (struct watched){.role = role,
                                .exit = exit,
                                .memory = memory_watch_new(),
                                .added_ns = elapsed_ns,
                                .next_refresh_ns = elapsed_ns,
                                .name = "a process"};
    process->is_announced = epoll_ctl(deaths->epoll_fd, EPOLL_CTL_ADD, exit.pid_fd,
                                      &(struct epoll_event){.events = EPOLLIN}) == 0;
    return process;
}

static void release(struct target_deaths *deaths, struct watched *process)
{
    epoll_ctl(deaths->epoll_fd, EPOLL_CTL_DEL, process->exit.pid_fd, NULL);
    exit_watch_close(&process->exit);
    memory_watch_close(&process->memory);
}

static void read_name(struct watched *process)
{
    struct buffer name = {0};
    if (!process->is_jvm &&
        proc_read_thread(process->exit.pid, process->exit.pid, "comm", &name) == 0 &&
        name.count > 1)
        snprintf(process->name, NAME_BYTES, "%.*s", (int)name.count - 1, buffer_text(&name));
    buffer_free(&name);
}

/* Often at first, when a process may still exec or move to another cgroup. */
static void refresh(struct watched *process, uint64_t elapsed_ns)
{
    uint64_t age_ns = elapsed_ns - process->added_ns;
    read_name(process);
    process->next_refresh_ns = elapsed_ns + MIN(age_ns, LONGEST_REFRESH_PERIOD_NS);
    if (process->is_probed && elapsed_ns < process->next_memory_refresh_ns)
        return;
    memory_watch_refresh(&process->memory, process->exit.pid);
    process->next_memory_refresh_ns = elapsed_ns + MIN(age_ns, PROBED_REFRESH_PERIOD_NS);
}

struct target_deaths *target_deaths_new(const struct sampling_plan *plan)
{
    const struct targets *targets = &plan->targets;
    struct target_deaths *deaths = memory_zeroed(1, sizeof(*deaths));
    deaths->processes = HASH_MAP_OF(pid_t, struct watched);
    deaths->known_jvms = HASH_MAP_OF(struct jvm_key, bool);
    deaths->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    enum role role = targets->kind == TARGET_COMMAND ? ROLE_COMMAND : ROLE_TARGET;
    for (size_t i = 0; i < targets->pids.count; i++)
        refresh(add(deaths, exit_watch_open(targets->pids.items[i]), role, 0), 0);
    deaths->target_count = deaths->processes.count;
    return deaths;
}

void target_deaths_use_bpf(struct target_deaths *deaths, struct bpf_sampler *bpf)
{
    deaths->probe = bpf;
    struct watched *process;
    for (size_t position = 0; (process = hash_map_next(&deaths->processes, &position, NULL));)
        process->is_probed = bpf != NULL;
}

void target_deaths_free(struct target_deaths *deaths)
{
    if (!deaths)
        return;
    struct watched *process;
    for (size_t position = 0; (process = hash_map_next(&deaths->processes, &position, NULL));)
        release(deaths, process);
    file_close(&deaths->epoll_fd);
    hash_map_free(&deaths->processes);
    hash_map_free(&deaths->known_jvms);
    free(deaths);
}

int target_deaths_fd(const struct target_deaths *deaths)
{
    return deaths->epoll_fd;
}

/* Returns NULL if it is gone already: it may have been told of in an earlier segment. */
static struct watched *add_jvm(struct target_deaths *deaths, pid_t pid, uint64_t elapsed_ns)
{
    struct exit_watch exit = exit_watch_open(pid);
    if (exit_watch_is_gone(&exit)) {
        exit_watch_close(&exit);
        return NULL;
    }
    struct watched *process = add(deaths, exit, ROLE_OTHER_JVM, elapsed_ns);
    process->is_probed = deaths->probe && bpf_sampler_watch_exit(deaths->probe, pid);
    return process;
}

/* The workers find JVMs and their names. This thread must not: a target's files can hang. */
static void follow_jvms(struct target_deaths *deaths, struct recorder *recorder,
                        uint64_t elapsed_ns)
{
    const struct segment *segment = recorder_lock(recorder);
    const struct profile *profile = segment->profile;
    if (segment->serial != deaths->segment_serial)
        hash_map_free(&deaths->known_jvms);
    deaths->segment_serial = segment->serial;
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *jvm = &profile->processes.items[i];
        if (!*profile_text(profile, jvm->java_mode))
            continue;
        pid_t pid = (pid_t)jvm->pid;
        bool is_new;
        hash_map_put(&deaths->known_jvms, &(struct jvm_key){jvm->pid, jvm->identity}, &is_new);
        struct watched *process = hash_map_find(&deaths->processes, &pid);
        if (!process && is_new)
            process = add_jvm(deaths, pid, elapsed_ns);
        if (process) {
            process->is_jvm = true;
            snprintf(process->name, NAME_BYTES, "%s", profile_text(profile, jvm->name));
        }
    }
    recorder_unlock(recorder);
}

static void describe_kill(struct buffer *out, const struct watched *process, int status,
                          enum memory_verdict verdict, double seconds)
{
    const char *signal_name = sigabbrev_np(WTERMSIG(status));
    if (verdict == MEMORY_KILL)
        buffer_add_text(out, "was killed by the kernel for lack of memory");
    else if (signal_name)
        buffer_format(out, "was killed by SIG%s", signal_name);
    else
        buffer_format(out, "was killed by signal %d", WTERMSIG(status));
    buffer_format(out, " after %.1f s%s%s", seconds, WCOREDUMP(status) ? " (core dumped)" : "",
                  verdict == MEMORY_LIKELY_KILL ? ", probably for lack of memory" : "");
    if (verdict != MEMORY_NO_KILL && process->memory.limit_bytes != UINT64_MAX)
        buffer_format(out, " (its cgroup's limit is %.10g MB)",
                      kernel_number_megabytes(process->memory.limit_bytes));
}

/* Adds nothing if this end is not worth a note. */
static void describe_end(struct buffer *out, struct target_deaths *deaths,
                         const struct watched *process, double seconds)
{
    struct exit_record end = {0};
    bool is_probed = deaths->probe && bpf_sampler_take_exit(deaths->probe, process->exit.pid, &end);
    bool is_known = is_probed || exit_watch_status(&process->exit, &end.status);
    bool is_killed = is_known && WIFSIGNALED(end.status);
    enum memory_verdict verdict = MEMORY_NO_KILL;
    if (!is_known || (is_killed && WTERMSIG(end.status) == SIGKILL))
        verdict = !is_probed          ? memory_watch_verdict(&process->memory)
                  : end.lacked_memory ? MEMORY_KILL
                                      : MEMORY_NO_KILL;
    if (is_killed)
        describe_kill(out, process, end.status, verdict, seconds);
    else if (!is_known && verdict != MEMORY_NO_KILL)
        buffer_format(out, "ended after %.1f s, probably killed by the kernel for lack of memory",
                      seconds);
    else if (process->role == ROLE_OTHER_JVM)
        return;
    else if (!is_known)
        buffer_format(out, "ended after %.1f s; how is unknown, as only its parent was told",
                      seconds);
    else if (end.status || process->role == ROLE_TARGET)
        buffer_format(out, "exited with status %d after %.1f s", WEXITSTATUS(end.status), seconds);
}

static void tell(struct target_deaths *deaths, struct recorder *recorder, struct watched *process,
                 uint64_t elapsed_ns)
{
    /* A command is still there to be asked, as only we can reap it. */
    if (process->role == ROLE_COMMAND)
        read_name(process);
    struct buffer how = {0};
    describe_end(&how, deaths, process, (double)elapsed_ns / NS_PER_SECOND);
    if (how.count) {
        char *note =
            memory_format("%s (pid %d) %s", process->name, process->exit.pid, buffer_text(&how));
        /* A host's recording may run for months: its later files should not repeat every death. */
        recorder_note(recorder, process->role != ROLE_OTHER_JVM, "%s", note);
        profile_add_property(recorder_lock(recorder)->profile, "note", note);
        recorder_unlock(recorder);
        free(note);
    }
    buffer_free(&how);
}

static void refresh_stalest(struct target_deaths *deaths, uint64_t elapsed_ns)
{
    uint64_t count = MAX((elapsed_ns - deaths->checked_ns) / REFRESH_SPACING_NS, 1);
    deaths->checked_ns = elapsed_ns;
    while (count--) {
        struct watched *process, *stalest = NULL;
        for (size_t position = 0; (process = hash_map_next(&deaths->processes, &position, NULL));) {
            if (!stalest || process->next_refresh_ns < stalest->next_refresh_ns)
                stalest = process;
        }
        if (!stalest || stalest->next_refresh_ns >= elapsed_ns)
            return;
        refresh(stalest, elapsed_ns);
    }
}

bool target_deaths_check(struct target_deaths *deaths, struct recorder *recorder,
                         uint64_t elapsed_ns)
{
    follow_jvms(deaths, recorder, elapsed_ns);
    pid_list gone = {0};
    bool is_any_announced = epoll_wait(deaths->epoll_fd, &(struct epoll_event){0}, 1, 0) != 0;
    struct watched *process;
    for (size_t position = 0; (process = hash_map_next(&deaths->processes, &position, NULL));) {
        if ((is_any_announced || !process->is_announced) && exit_watch_is_gone(&process->exit)) {
            tell(deaths, recorder, process, elapsed_ns);
            deaths->gone_target_count += process->role != ROLE_OTHER_JVM;
            vector_push(&gone, process->exit.pid);
            release(deaths, process);
        }
    }
    for (size_t i = 0; i < gone.count; i++)
        hash_map_remove(&deaths->processes, &gone.items[i]);
    vector_free(&gone);
    refresh_stalest(deaths, elapsed_ns);
    return deaths->target_count && deaths->gone_target_count == deaths->target_count;
}
