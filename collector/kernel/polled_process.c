#include "collector/kernel/polled_process.h"

#include "collector/procfs/kernel_number.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* One library can take the place of another of the same size. */
#define REMAP_PERIOD_NS (2 * NS_PER_SECOND)

static uint64_t read_program(pid_t pid)
{
    struct thread_stat stat;
    thread_peek_stat(&THREAD_PEEK_OF(pid, pid), &stat);
    return stat.program;
}

struct polled_process *polled_process_new(pid_t pid)
{
    const struct polled_process process = {.pid = pid,
                                           .threads = HASH_MAP_OF(pid_t, struct polled_thread),
                                           .program = read_program(pid)};
    return memory_copy(&process, sizeof(process));
}

static struct observation *tell(const struct polled_process *process, struct poll_round *round,
                                enum observation_kind kind)
{
    uint32_t pid = (uint32_t)process->pid;
    struct observation *observation = observation_new(kind, poll_round_now_ns(round), pid, pid, 0);
    vector_push(&round->observations, observation);
    return observation;
}

static void end_threads(struct polled_process *process, struct poll_round *round)
{
    struct polled_thread *thread;
    for (size_t position = 0; (thread = hash_map_next(&process->threads, &position, NULL));)
        polled_thread_end(thread, round);
    hash_map_free(&process->threads);
    vector_free(&process->memory.mappings);
    process->memory = (struct polled_memory){0};
}

void polled_process_free(struct polled_process *process, struct poll_round *round)
{
    end_threads(process, round);
    free(process);
}

static void follow_exec(struct polled_process *process, struct poll_round *round)
{
    uint64_t program = read_program(process->pid), earlier = process->program;
    process->program = program ?: earlier;
    if (!program || !earlier || program == earlier)
        return;
    end_threads(process, round);
    process->remapped_ns = 0;
    if (round->has_perf_events)
        return;
    struct buffer file = {0};
    proc_read_thread(process->pid, process->pid, "comm", &file);
    const char *name = buffer_text(&file);
    struct observation *exec = tell(process, round, OBSERVED_EXEC);
    snprintf(exec->name, sizeof(exec->name), "%.*s", (int)strcspn(name, "\n"), name);
    buffer_free(&file);
}

static void follow_mappings(struct polled_process *process, struct poll_round *round)
{
    char path[32];
    uint64_t code_bytes = 0, now_ns = poll_round_now_ns(round);
    snprintf(path, sizeof(path), "/proc/%d/status", process->pid);
    kernel_number_read(AT_FDCWD, path, "VmLib:", &code_bytes);
    if (code_bytes == process->code_bytes && now_ns < process->remapped_ns + REMAP_PERIOD_NS)
        return;
    process->code_bytes = code_bytes;
    process->remapped_ns = now_ns;
    tell(process, round, OBSERVED_GAP);
}

static void list_children(const struct polled_thread *thread, pid_list *children)
{
    struct buffer file = {0};
    proc_read_thread(thread->peek.pid, thread->peek.tid, "children", &file);
    char *next = (char *)buffer_text(&file);
    for (pid_t pid; (pid = (pid_t)strtol(next, &next, 10)) > 0;)
        vector_push(children, pid);
    buffer_free(&file);
}

/* Returns false if the thread is gone. One that has not stirred cannot have forked. */
static bool look_at_thread(struct polled_process *process, struct polled_thread *thread,
                           const struct process_poll *poll)
{
    size_t observed_count = poll->round->observations.count;
    if (!polled_thread_look(thread, &process->memory, poll->round)) {
        polled_thread_end(thread, poll->round);
        return false;
    }
    if (poll->children && (thread->is_ignored || poll->round->observations.count > observed_count))
        list_children(thread, poll->children);
    return true;
}

/* The folder has two links, and one more for each thread. */
static bool may_have_new_threads(const struct polled_process *process)
{
    char path[32];
    struct stat folder;
    snprintf(path, sizeof(path), "/proc/%d/task", process->pid);
    return stat(path, &folder) || folder.st_nlink != process->threads.count + 2;
}

static void look_at_new_threads(struct polled_process *process, const struct process_poll *poll)
{
    pid_list tids = {0};
    proc_list_threads(process->pid, &tids);
    for (size_t i = 0; i < tids.count && poll->pause(poll->context); i++) {
        pid_t tid = tids.items[i];
        bool is_new;
        struct polled_thread *thread = hash_map_put(&process->threads, &tid, &is_new);
        if (!is_new)
            continue;
        thread->peek = THREAD_PEEK_OF(process->pid, tid);
        thread->is_ignored =
            poll->thread_ids->count && !id_ranges_hold(poll->thread_ids, (uint32_t)tid);
        if (!look_at_thread(process, thread, poll))
            hash_map_remove(&process->threads, &tid);
    }
    vector_free(&tids);
}

static void look_at_known_threads(struct polled_process *process, const struct process_poll *poll)
{
    pid_list gone = {0};
    struct polled_thread *thread;
    for (size_t position = 0; (thread = hash_map_next(&process->threads, &position, NULL)) &&
                              poll->pause(poll->context);) {
        if (!look_at_thread(process, thread, poll))
            vector_push(&gone, thread->peek.tid);
    }
    for (size_t i = 0; i < gone.count; i++)
        hash_map_remove(&process->threads, &gone.items[i]);
    vector_free(&gone);
}

bool polled_process_look(struct polled_process *process, const struct process_poll *poll)
{
    struct poll_round *round = poll->round;
    follow_exec(process, round);
    if (!round->has_perf_events)
        follow_mappings(process, round);
    /* The first thread is the last to go. After it, the pid may be another process's. */
    bool had_first_thread = hash_map_find(&process->threads, &process->pid);
    look_at_known_threads(process, poll);
    struct thread_stat stat;
    if (!hash_map_find(&process->threads, &process->pid) &&
        (had_first_thread ||
         thread_peek_stat(&THREAD_PEEK_OF(process->pid, process->pid), &stat) == -ESRCH)) {
        if (!round->has_perf_events)
            tell(process, round, OBSERVED_EXIT);
        return false;
    }
    if (may_have_new_threads(process))
        look_at_new_threads(process, poll);
    return true;
}
