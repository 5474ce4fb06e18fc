#include "collector/kernel/task_facts.h"

#include "bpf/task_facts.h"
#include "collector/kernel/bpf_iterator.h"
#include "collector/process/targets.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* As in bpf_loader.h: without this, clang's analyzer would see a leak in the skeleton. */
// NOLINTNEXTLINE(readability-redundant-declaration)
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);

#include <task_facts.skel.h>

enum { MOST_PASSES = 20, MOST_OUTPUT_BYTES = 256 << 20 };

typedef VECTOR(struct facts_thread) thread_list;

static int explain(int code, struct error *error)
{
    if (code == -EPERM)
        return error_set(error, code, "BPF is denied");
    if (code == -ENOSYS)
        return error_set(error, code, "this kernel was built without BPF");
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return error_set(error, -ENOTSUP, "this kernel has no BTF");
    return error_set(error, code == -ESRCH ? -ENOTSUP : code, "BPF failed: %s", strerror(-code));
}

/* Loads the program that reads the handler of `signal`, or for 0 the one that reads filters. */
static int load(pid_t pid, int signal, struct task_facts_bpf **out, struct error *error)
{
    if (!getenv("ASPROF_BPF_LOG"))
        libbpf_set_print(NULL);
    struct task_facts_bpf *skeleton = *out = task_facts_bpf__open();
    if (!skeleton)
        return explain(-errno, error);
    skeleton->rodata->wanted_pid = (uint32_t)pid;
    skeleton->rodata->wanted_signal = (uint32_t)signal;
    bpf_program__set_autoload(skeleton->progs.read_signal_handler, signal != 0);
    bpf_program__set_autoload(skeleton->progs.read_seccomp, signal == 0);
    int result = task_facts_bpf__load(skeleton);
    return result ? explain(result, error) : 0;
}

/* Adds what one pass over the threads gives. */
static int iterate(const struct bpf_program *program, pid_t pid, thread_list *threads,
                   struct error *error)
{
    struct buffer output = {0};
    int link_fd = bpf_iterator_link(bpf_program__fd(program), 0, pid);
    if (link_fd == -E2BIG)
        link_fd = bpf_iterator_link(bpf_program__fd(program), 0, 0);
    int fd = link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
    int result = fd < 0 ? fd : file_read_all(fd, MOST_OUTPUT_BYTES, &output);
    for (size_t i = 0; i < output.count / sizeof(struct facts_thread); i++)
        vector_push(threads, ((const struct facts_thread *)output.items)[i]);
    buffer_free(&output);
    file_close(&fd);
    file_close(&link_fd);
    if (result)
        return explain(result, error);
    return threads->count ? 0 : error_set(error, -ESRCH, "process %d is gone", pid);
}

int task_facts_signal_handler(pid_t pid, int signal, uint64_t *address, struct error *error)
{
    if (pid <= 0 || signal <= 0 || signal >= NSIG)
        return error_set(error, -EINVAL, "there is no signal %d of process %d", signal, pid);
    struct task_facts_bpf *skeleton;
    thread_list threads = {0};
    int result = load(pid, signal, &skeleton, error);
    if (!result)
        result = iterate(skeleton->progs.read_signal_handler, pid, &threads, error);
    if (!result)
        *address = threads.items[0].address;
    vector_free(&threads);
    task_facts_bpf__destroy(skeleton);
    return result;
}

static int compare_threads(const void *left, const void *right)
{
    return (int)((const struct facts_thread *)left)->tid -
           (int)((const struct facts_thread *)right)->tid;
}

/* Whether each of `tids` is in `threads` or has ended. */
static bool covers(thread_list *threads, pid_t pid, const pid_list *tids)
{
    vector_sort(threads, compare_threads);
    for (size_t i = 0; i < tids->count; i++) {
        const struct facts_thread key = {.tid = (uint32_t)tids->items[i]};
        if (bsearch(&key, threads->items, threads->count, sizeof(key), compare_threads))
            continue;
        char path[64];
        snprintf(path, sizeof(path), "/proc/%d/task/%u", pid, key.tid);
        if (access(path, F_OK) == 0)
            return false;
    }
    return true;
}

/* A pass over one process ends early, with no error, if the thread that it has reached exits. */
static int visit_all_threads(const struct bpf_program *program, pid_t pid, thread_list *threads,
                             struct error *error)
{
    pid_list tids = {0};
    proc_list_threads(pid, &tids);
    int result = 0;
    bool whole = false;
    for (int pass = 0; !result && !whole && pass < MOST_PASSES; pass++) {
        result = iterate(program, pid, threads, error);
        whole = !result && tids.count && covers(threads, pid, &tids);
    }
    vector_free(&tids);
    if (result || whole)
        return result;
    return error_set(error, -EAGAIN, "not every thread of process %d could be visited", pid);
}

/* Returns false if `address` names a filter that the program left out. */
static bool find_filter(const struct facts_filters *copies, const struct task_seccomp *seccomp,
                        uint64_t address, const struct task_filter **filter)
{
    *filter = NULL;
    for (size_t i = 0; address && !*filter && i < seccomp->filters.count; i++) {
        if (copies->items[i].address == address)
            *filter = &seccomp->filters.items[i];
    }
    return !address || *filter;
}

static bool take_filters(const struct facts_filters *copies, struct task_seccomp *seccomp)
{
    for (size_t i = 0; i < copies->count; i++) {
        const struct facts_filter *copy = &copies->items[i];
        struct task_filter filter = {.length = copy->length};
        filter.instructions = memory_copy(&copies->instructions[copy->first_instruction],
                                          copy->length * sizeof(struct sock_filter));
        vector_push(&seccomp->filters, filter);
    }
    for (size_t i = 0; i < seccomp->filters.count; i++) {
        if (!find_filter(copies, seccomp, copies->items[i].previous_address,
                         &seccomp->filters.items[i].previous))
            return false;
    }
    return true;
}

static bool take_chains(const struct facts_filters *copies, const thread_list *threads,
                        struct task_seccomp *seccomp)
{
    bool listed[FACTS_MOST_FILTERS] = {false};
    for (size_t i = 0; i < threads->count; i++) {
        seccomp->strict |= threads->items[i].seccomp_mode == SECCOMP_MODE_STRICT;
        const struct task_filter *newest;
        if (!find_filter(copies, seccomp, threads->items[i].address, &newest))
            return false;
        if (newest && !listed[newest - seccomp->filters.items]) {
            listed[newest - seccomp->filters.items] = true;
            vector_push(&seccomp->chains, newest);
        }
    }
    return true;
}

/* A filter that is freed while it is read can name any other as its predecessor. */
static bool chains_end(const struct task_seccomp *seccomp)
{
    for (size_t i = 0; i < seccomp->chains.count; i++) {
        const struct task_filter *filter = seccomp->chains.items[i];
        for (size_t depth = 0; filter && depth < seccomp->filters.count; depth++)
            filter = filter->previous;
        if (filter)
            return false;
    }
    return true;
}

int task_facts_seccomp(pid_t pid, struct task_seccomp *seccomp, struct error *error)
{
    *seccomp = (struct task_seccomp){0};
    if (pid <= 0)
        return error_set(error, -EINVAL, "there is no process %d", pid);
    struct task_facts_bpf *skeleton;
    thread_list threads = {0};
    int result = load(pid, 0, &skeleton, error);
    if (!result)
        result = visit_all_threads(skeleton->progs.read_seccomp, pid, &threads, error);
    if (!result) {
        const struct facts_filters *copies = &skeleton->bss->filters;
        if (!take_filters(copies, seccomp) || !take_chains(copies, &threads, seccomp) ||
            !chains_end(seccomp))
            result = error_set(error, -E2BIG, "there are too many filters, or they are changing");
    }
    vector_free(&threads);
    task_facts_bpf__destroy(skeleton);
    return result;
}

void task_seccomp_free(struct task_seccomp *seccomp)
{
    for (size_t i = 0; i < seccomp->filters.count; i++)
        free(seccomp->filters.items[i].instructions);
    vector_free(&seccomp->filters);
    vector_free(&seccomp->chains);
}
