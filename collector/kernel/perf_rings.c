#include "collector/kernel/perf_rings.h"

#include "collector/process/targets.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* PERF_FORMAT_LOST, which older headers lack. */
#define READ_FORMAT_LOST (1U << 4)

enum { SMALLEST_RING_BYTES = 128 * 1024, MOST_THREAD_LISTINGS = 4 };

/* An event and its twin; -1 for either that is not open. */
struct event_pair {
    int fds[2];
};
static const struct event_pair NO_PAIR = {{-1, -1}};

struct ring {
    /* A silent event on the collector itself, so that the ring outlives any target. -1 if none. */
    int owner_fd;
    struct perf_event_mmap_page *page;
    /* The event of a scope that has one for each CPU. */
    struct event_pair event;
};

struct perf_rings {
    struct perf_rings_request request;
    VECTOR(struct ring) by_cpu;
    VECTOR(struct event_pair) thread_events;
    size_t next_pruning_count;
    struct perf_totals of_closed_events;
    /* For a record that wraps around the end of its ring. */
    struct buffer joined;
};

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static int open_ring(struct perf_rings *rings, int cpu)
{
    struct ring *ring = &rings->by_cpu.items[cpu];
    size_t *bytes = &rings->request.ring_bytes;
    for (;; *bytes /= 2) {
        struct perf_event_attr owner =
            perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
        owner.exclude_kernel = owner.disabled = owner.watermark = 1;
        owner.wakeup_watermark = (uint32_t)(*bytes / 4);
        int fd = perf_event_open(&owner, 0, cpu, 0);
        if (fd < 0)
            return fd;
        void *page = mmap(NULL, page_bytes() + *bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (page != MAP_FAILED) {
            ring->owner_fd = fd;
            ring->page = page;
            struct epoll_event readable = {.events = EPOLLIN};
            return epoll_ctl(rings->request.epoll_fd, EPOLL_CTL_ADD, fd, &readable) ? -errno : 0;
        }
        int code = errno == EPERM ? -ENOBUFS : -errno;
        close(fd);
        if (*bytes <= SMALLEST_RING_BYTES)
            return code;
    }
}

static int open_event(struct perf_rings *rings, pid_t pid, int cpu, unsigned long flags)
{
    struct perf_event_attr *attributes = &rings->request.attributes;
    int fd = perf_event_open(attributes, pid, cpu, flags);
    /* Linux 6.0 and 5.13 brought these two, and we can do without them. */
    if (fd == -EINVAL && attributes->read_format) {
        attributes->read_format = 0;
        fd = perf_event_open(attributes, pid, cpu, flags);
    }
    if (fd == -EINVAL && attributes->inherit_thread) {
        attributes->inherit_thread = 0;
        fd = perf_event_open(attributes, pid, cpu, flags);
    }
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings->by_cpu.items[cpu].owner_fd)) {
        int code = -errno;
        close(fd);
        return code;
    }
    return fd;
}

static void add_totals(const struct event_pair *pair, struct perf_totals *totals)
{
    for (size_t i = 0; i < 2; i++) {
        uint64_t counted_and_lost[2] = {0};
        if (pair->fds[i] >= 0 &&
            read(pair->fds[i], counted_and_lost, sizeof(counted_and_lost)) > 0) {
            totals->counted += counted_and_lost[0];
            totals->lost += counted_and_lost[1];
        }
    }
}

static void close_pair(struct perf_rings *rings, struct event_pair *pair)
{
    if (pair->fds[1] >= 0)
        perf_twins_remove(rings->request.twins, pair->fds);
    file_close(&pair->fds[0]);
    file_close(&pair->fds[1]);
}

static int open_pair(struct perf_rings *rings, pid_t pid, int cpu, unsigned long flags,
                     struct event_pair *pair)
{
    *pair = NO_PAIR;
    int result = 0;
    /* The twin comes first, so that no new thread inherits the first event without it. */
    for (int i = rings->request.twins != NULL; !result && i >= 0; i--) {
        rings->request.attributes.disabled = i == 1;
        int fd = open_event(rings, pid, cpu, flags);
        if (fd < 0)
            result = fd;
        else
            pair->fds[i] = fd;
    }
    if (!result && rings->request.twins)
        result = perf_twins_add(rings->request.twins, pair->fds);
    if (result)
        close_pair(rings, pair);
    return result;
}

static int open_cpu(struct perf_rings *rings, int cpu)
{
    struct ring *ring = &rings->by_cpu.items[cpu];
    int result = ring->page ? 0 : open_ring(rings, cpu);
    if (result || rings->request.scope == PERF_SCOPE_THREADS)
        return result;
    return rings->request.scope == PERF_SCOPE_CGROUP
               ? open_pair(rings, rings->request.cgroup_fd, cpu, PERF_FLAG_PID_CGROUP, &ring->event)
               : open_pair(rings, -1, cpu, 0, &ring->event);
}

int perf_rings_open(const struct perf_rings_request *request, struct perf_rings **out)
{
    struct perf_rings *rings = memory_zeroed(1, sizeof(*rings));
    rings->request = *request;
    rings->request.attributes.read_format = READ_FORMAT_LOST;
    rings->request.attributes.inherit = request->scope == PERF_SCOPE_THREADS;
    rings->request.attributes.inherit_thread &= rings->request.attributes.inherit;
    id_ranges online = {0};
    perf_event_online_cpus(&online);
    int result = 0;
    for (int cpu = 0, count = perf_event_possible_cpus(); !result && cpu < count; cpu++) {
        vector_push(&rings->by_cpu, (struct ring){.owner_fd = -1, .event = NO_PAIR});
        if (id_ranges_hold(&online, (uint32_t)cpu))
            result = open_cpu(rings, cpu);
    }
    vector_free(&online);
    /* The first CPUs have taken the locked memory that the last ones needed. */
    if (result && rings->request.ring_bytes < request->ring_bytes) {
        struct perf_rings_request smaller = *request;
        smaller.ring_bytes /= 2;
        perf_rings_free(rings);
        return perf_rings_open(&smaller, out);
    }
    if (result) {
        perf_rings_free(rings);
        return result;
    }
    *out = rings;
    return 0;
}

bool perf_rings_follow_cpus(struct perf_rings *rings, const id_ranges *online)
{
    bool covers_all = true;
    for (size_t cpu = 0; cpu < rings->by_cpu.count; cpu++) {
        struct ring *ring = &rings->by_cpu.items[cpu];
        if (!id_ranges_hold(online, (uint32_t)cpu)) {
            add_totals(&ring->event, &rings->of_closed_events);
            close_pair(rings, &ring->event);
        } else if (rings->request.scope == PERF_SCOPE_THREADS) {
            covers_all &= ring->page != NULL;
        } else if (ring->event.fds[0] < 0) {
            covers_all &= open_cpu(rings, (int)cpu) == 0;
        }
    }
    return covers_all;
}

/* An event hangs up once its thread and all heirs have exited. */
static void prune_thread_events(struct perf_rings *rings)
{
    if (rings->thread_events.count < rings->next_pruning_count)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < rings->thread_events.count; i++) {
        struct event_pair event = rings->thread_events.items[i];
        struct pollfd first = {.fd = event.fds[0]};
        if (poll(&first, 1, 0) > 0 && (first.revents & POLLHUP)) {
            add_totals(&event, &rings->of_closed_events);
            close_pair(rings, &event);
        } else {
            rings->thread_events.items[kept++] = event;
        }
    }
    rings->thread_events.count = kept;
    rings->next_pruning_count = kept + kept / 2 + 64;
}

static int add_thread(struct perf_rings *rings, pid_t tid)
{
    for (size_t cpu = 0; cpu < rings->by_cpu.count; cpu++) {
        if (!rings->by_cpu.items[cpu].page)
            continue;
        struct event_pair event;
        int result = open_pair(rings, tid, (int)cpu, 0, &event);
        if (result)
            return result;
        vector_push(&rings->thread_events, event);
    }
    return 0;
}

int perf_rings_add_process(struct perf_rings *rings, pid_t pid)
{
    prune_thread_events(rings);
    struct hash_map seen = HASH_MAP_OF(pid_t, bool);
    pid_list tids = {0};
    int result = -ESRCH;
    bool found_new = true;
    /* A thread that has no event yet may start another while we list them. */
    for (int round = 0; found_new && round < MOST_THREAD_LISTINGS; round++) {
        found_new = false;
        tids.count = 0;
        proc_list_threads(pid, &tids);
        for (size_t i = 0; i < tids.count && (!result || result == -ESRCH); i++) {
            bool added;
            hash_map_put(&seen, &tids.items[i], &added);
            int code = added ? add_thread(rings, tids.items[i]) : -ESRCH;
            result = code == -ESRCH ? result : code;
            found_new |= added;
        }
    }
    vector_free(&tids);
    hash_map_free(&seen);
    return result;
}

static void disable_pair(const struct event_pair *pair)
{
    for (size_t i = 0; i < 2 && pair->fds[i] >= 0; i++)
        ioctl(pair->fds[i], PERF_EVENT_IOC_DISABLE, 0);
}

void perf_rings_disable(struct perf_rings *rings)
{
    perf_twins_stop(rings->request.twins);
    for (size_t i = 0; i < rings->thread_events.count; i++)
        disable_pair(&rings->thread_events.items[i]);
    for (size_t cpu = 0; cpu < rings->by_cpu.count; cpu++)
        disable_pair(&rings->by_cpu.items[cpu].event);
}

struct perf_totals perf_rings_totals(const struct perf_rings *rings)
{
    struct perf_totals totals = rings->of_closed_events;
    for (size_t i = 0; i < rings->thread_events.count; i++)
        add_totals(&rings->thread_events.items[i], &totals);
    for (size_t cpu = 0; cpu < rings->by_cpu.count; cpu++)
        add_totals(&rings->by_cpu.items[cpu].event, &totals);
    return totals;
}

static void drain_ring(struct perf_rings *rings, int cpu, perf_record_visitor visit, void *context)
{
    struct perf_event_mmap_page *page = rings->by_cpu.items[cpu].page;
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = page->data_tail; tail < head;) {
        size_t offset = tail & (page->data_size - 1);
        const struct perf_event_header *header = (const void *)(data + offset);
        if (offset + header->size > page->data_size) {
            rings->joined.count = 0;
            buffer_add(&rings->joined, header, page->data_size - offset);
            buffer_add(&rings->joined, data, header->size - rings->joined.count);
            header = (const void *)rings->joined.items;
        }
        struct cursor body = cursor_over(header + 1, header->size - sizeof(*header));
        visit(context, cpu, header, &body);
        tail += header->size;
        __atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
    }
}

void perf_rings_drain(struct perf_rings *rings, perf_record_visitor visit, void *context)
{
    for (size_t cpu = 0; cpu < rings->by_cpu.count; cpu++) {
        if (rings->by_cpu.items[cpu].page)
            drain_ring(rings, (int)cpu, visit, context);
    }
}

void perf_rings_free(struct perf_rings *rings)
{
    if (!rings)
        return;
    for (size_t i = 0; i < rings->thread_events.count; i++)
        close_pair(rings, &rings->thread_events.items[i]);
    for (size_t cpu = 0; cpu < rings->by_cpu.count; cpu++) {
        struct ring *ring = &rings->by_cpu.items[cpu];
        close_pair(rings, &ring->event);
        if (ring->page)
            munmap(ring->page, ring->page->data_offset + ring->page->data_size);
        file_close(&ring->owner_fd);
    }
    vector_free(&rings->thread_events);
    vector_free(&rings->by_cpu);
    buffer_free(&rings->joined);
    free(rings);
}
