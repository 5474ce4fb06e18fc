#include "collector/kernel/wall_iterator.h"

#include "collector/kernel/bpf_iterator.h"
#include "collector/kernel/wall_mirror.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Visiting one thread by itself costs as much as this many in a pass over all. */
enum { THREADS_PER_VISIT = 8 };
/* Looking at fewer sleepers costs too little to be worth a program in each wake-up on the host. */
enum { LEAST_THREADS_FOR_LISTENING = 256 };

struct wall_iterator {
    struct wall_request request;
    struct wall_clock *clock;
    struct wall_mirror *mirror;
    /* Iterates over all threads. */
    int link_fd;
    bool can_visit_one;
    bool has_tried_listening;
    int listening_fd;
    /* Of the last pass over all. */
    uint64_t roster_serial;
};

/* False if the iterator has found no thread on a CPU. */
static bool sample_busy_cpu(const struct wall_request *request)
{
    if (!request->shared->busy_cpu)
        return false;
    LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU,
                .cpu = request->shared->busy_cpu - 1);
    bpf_prog_test_run_opts(request->interrupter_fd, &run);
    request->shared->busy_cpu = 0;
    return true;
}

static bool iterate(struct wall_iterator *iterator, int link_fd, uint32_t first_slot)
{
    int fd = link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
    if (fd < 0)
        return false;
    iterator->request.shared->next_slot = first_slot;
    /* The program writes to the ring, not to us. It answers EAGAIN after a thread that is on a CPU,
     * between two rounds of the mirror, and while the ring is crowded. */
    for (bool goes_on = true; goes_on;) {
        char nothing[8];
        goes_on = read(fd, nothing, sizeof(nothing)) < 0 && (errno == EAGAIN || errno == EINTR);
        if (!sample_busy_cpu(&iterator->request) && !wall_mirror_serve(iterator->mirror) && goes_on)
            goes_on = wall_clock_sleep_until(iterator->clock, clock_monotonic_ns() + NS_PER_MS);
    }
    close(fd);
    return true;
}

static void visit_all(struct wall_iterator *iterator)
{
    struct sampler_wall *shared = iterator->request.shared;
    iterator->roster_serial = __atomic_load_n(&shared->roster_serial, __ATOMIC_ACQUIRE);
    shared->slot_count = iterate(iterator, iterator->link_fd, 0) ? shared->next_slot : 0;
}

/* False if only a pass over all will do, or is cheaper. */
static bool visit_stirred(struct wall_iterator *iterator)
{
    const struct sampler_wall *shared = iterator->request.shared;
    LIBBPF_OPTS(bpf_test_run_opts, run);
    if (!iterator->can_visit_one || !shared->slot_count ||
        __atomic_load_n(&shared->roster_serial, __ATOMIC_ACQUIRE) != iterator->roster_serial ||
        bpf_prog_test_run_opts(iterator->request.scanner_fd, &run) ||
        shared->stirred_count > SAMPLER_MOST_STIRRED ||
        shared->stirred_count * THREADS_PER_VISIT > shared->slot_count)
        return false;
    bool visited = true;
    for (uint32_t i = 0; visited && i < shared->stirred_count; i++) {
        int link_fd = bpf_iterator_link(iterator->request.iterator_fd, shared->stirred[i].tid, 0);
        /* A visit lists the thread. Before "bpf: Fix iter/task tid filtering" (Linux 6.1.115 and
         * 6.12), the kernel visits only a process's first thread, and reports no error. */
        uint32_t slot = shared->stirred[i].slot;
        visited = iterate(iterator, link_fd, slot) && shared->next_slot == slot + 1;
        file_close(&link_fd);
    }
    return visited;
}

/* If the kernel refuses, each tick goes on looking at every sleeper. */
static void listen_if_worthwhile(struct wall_iterator *iterator)
{
    struct sampler_wall *shared = iterator->request.shared;
    if (iterator->has_tried_listening || !iterator->can_visit_one ||
        iterator->request.listener_fd < 0 || shared->slot_count < LEAST_THREADS_FOR_LISTENING)
        return;
    iterator->has_tried_listening = true;
    iterator->listening_fd = bpf_raw_tracepoint_open(NULL, iterator->request.listener_fd);
    shared->hears_wakeups = iterator->listening_fd >= 0;
}

static uint64_t pass(void *context, struct wall_clock *clock, uint64_t tick)
{
    struct wall_iterator *iterator = context;
    iterator->clock = clock;
    iterator->request.shared->tick = tick;
    if (!visit_stirred(iterator))
        visit_all(iterator);
    listen_if_worthwhile(iterator);
    return 0;
}

static void release(void *context)
{
    struct wall_iterator *iterator = context;
    close(iterator->link_fd);
    wall_mirror_free(iterator->mirror);
    if (iterator->request.shared->hears_wakeups)
        close(iterator->listening_fd);
    free(iterator);
}

int wall_iterator_start(const struct wall_request *request, struct wall_clock **out,
                        struct error *error)
{
    int link_fd = bpf_iterator_link(request->iterator_fd, 0,
                                    request->only_pid ? request->only_pid : getpid());
    bool can_narrow = link_fd >= 0;
    if (!can_narrow || !request->only_pid) {
        file_close(&link_fd);
        link_fd = bpf_iterator_link(request->iterator_fd, 0, 0);
    }
    if (link_fd < 0)
        return error_set(error, link_fd, "event wall: cannot iterate over threads: %s",
                         strerror(-link_fd));
    const struct wall_iterator iterator = {.request = *request,
                                           .mirror = wall_mirror_new(request->mirror),
                                           .link_fd = link_fd,
                                           .can_visit_one =
                                               can_narrow && !request->chooses_by_name};
    const struct wall_passes passes = {
        .pass = pass, .release = release, .context = memory_copy(&iterator, sizeof(iterator))};
    int result = wall_clock_start(&passes, request->interval_ns, out, error);
    if (result)
        release(passes.context);
    return result;
}
