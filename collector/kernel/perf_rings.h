/* One kind of perf event, opened over a scope, with a ring for each CPU. */
#pragma once

#include "collector/kernel/perf_event.h"
#include "collector/kernel/perf_twins.h"
#include "symbolizer/base/cursor.h"

/* A perf event cannot filter, so the scope is what keeps other processes out of the rings. */
enum perf_scope {
    /* The threads of the processes that are added, and whatever inherits from them. */
    PERF_SCOPE_THREADS,
    PERF_SCOPE_CGROUP,
    PERF_SCOPE_KERNEL,
};

struct perf_rings_request {
    struct perf_event_attr attributes;
    enum perf_scope scope;
    int cgroup_fd;
    /* A power of two; less is taken if that much may not be locked. */
    size_t ring_bytes;
    /* Becomes readable when a ring is filling up. */
    int epoll_fd;
    /* If not NULL, each event gets a twin. It must outlive the rings. */
    struct perf_twins *twins;
};

struct perf_rings;

/* These return a negative errno of perf_event_open or mmap; -ENOBUFS if no ring may be locked. */
int perf_rings_open(const struct perf_rings_request *request, struct perf_rings **out);
/* A thread that starts meanwhile may get the event twice: by inheritance, and of its own. */
int perf_rings_add_process(struct perf_rings *rings, pid_t pid);
void perf_rings_free(struct perf_rings *rings);

/* Opens the event on CPUs that have come online, where the scope has an event for each CPU. Returns
 * false if one is left without. */
bool perf_rings_follow_cpus(struct perf_rings *rings, const id_ranges *online);
void perf_rings_disable(struct perf_rings *rings);

/* `body` is what follows the header, and holds only during the call. */
typedef void (*perf_record_visitor)(void *context, int cpu, const struct perf_event_header *header,
                                    struct cursor *body);
void perf_rings_drain(struct perf_rings *rings, perf_record_visitor visit, void *context);

/* The kernel's own totals so far, over all threads, also those that have exited. */
struct perf_totals {
    /* In the event's unit. */
    uint64_t counted;
    /* Dropped records, also those that no record in a ring tells of yet. 0 before Linux 6.0. */
    uint64_t lost;
};
struct perf_totals perf_rings_totals(const struct perf_rings *rings);
