#include "collector/kernel/cpu_watch.h"

#include "collector/kernel/perf_event.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <unistd.h>

struct watched_cpu {
    bool was_online;
    /* An event that counts nothing. Its enabled time stops for good when the CPU goes offline. */
    int fd;
    uint64_t enabled_ns;
};

struct cpu_watch {
    VECTOR(struct watched_cpu) cpus;
};

static bool has_stopped(struct watched_cpu *cpu)
{
    uint64_t count_and_time[2];
    if (cpu->fd < 0 || read(cpu->fd, count_and_time, sizeof(count_and_time)) <= 0)
        return false;
    uint64_t before_ns = cpu->enabled_ns;
    cpu->enabled_ns = count_and_time[1];
    return cpu->enabled_ns == before_ns;
}

static int open_witness(uint32_t cpu)
{
    struct perf_event_attr attributes =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    int fd = perf_event_open(&attributes, -1, (int)cpu, 0);
    return fd < 0 ? -1 : fd;
}

void cpu_watch_look(struct cpu_watch *watch, id_ranges *online, id_ranges *steady)
{
    perf_event_online_cpus(online);
    for (uint32_t i = 0; i < watch->cpus.count; i++) {
        struct watched_cpu *cpu = &watch->cpus.items[i];
        bool is_online = id_ranges_hold(online, i);
        if (is_online && cpu->was_online && !has_stopped(cpu))
            vector_push(steady, (struct id_range){i, i});
        else
            file_close(&cpu->fd);
        if (is_online && cpu->fd < 0)
            *cpu = (struct watched_cpu){.fd = open_witness(i)};
        cpu->was_online = is_online;
    }
}

struct cpu_watch *cpu_watch_new(void)
{
    struct cpu_watch *watch = memory_zeroed(1, sizeof(*watch));
    for (int count = perf_event_possible_cpus(); count > 0; count--)
        vector_push(&watch->cpus, (struct watched_cpu){.fd = -1});
    id_ranges online = {0}, none = {0};
    cpu_watch_look(watch, &online, &none);
    vector_free(&online);
    vector_free(&none);
    return watch;
}

void cpu_watch_free(struct cpu_watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->cpus.count; i++)
        file_close(&watch->cpus.items[i].fd);
    vector_free(&watch->cpus);
    free(watch);
}
