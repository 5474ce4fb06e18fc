#include "collector/kernel/perf_shot.h"

#include "collector/kernel/perf_event.h"
#include "collector/kernel/perf_snapshot.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* The ring holds one sample, so the kernel copies no stack for the later ones. Stopping the event
 * after one with PERF_EVENT_IOC_REFRESH would freeze Linux 6.16 and 6.17. */
enum { RING_BYTES = 64 << 10, STACK_BYTES = 60 << 10 };

/* By then the timer's second hit is nearer than its first. */
#define MISSED_NS (PERF_SHOT_DELAY_NS * 19 / 10)

struct perf_shot {
    uint32_t pid;
    uint32_t tid;
    bool sees_kernel;
    int fd;
    struct perf_event_mmap_page *page;
};

static size_t mapped_bytes(void)
{
    return (size_t)getpagesize() + RING_BYTES;
}

int perf_shot_open(uint32_t pid, uint32_t tid, bool sees_kernel, struct perf_shot **out)
{
    struct perf_event_attr attributes =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    attributes.disabled = 1;
    attributes.sample_period = PERF_SHOT_DELAY_NS;
    attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ;
    perf_snapshot_ask(&attributes, STACK_BYTES, sees_kernel);
    int fd = perf_event_open(&attributes, (pid_t)tid, -1, 0);
    if (fd < 0)
        return fd;
    void *page = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        close(fd);
        return -ENOBUFS;
    }
    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    const struct perf_shot shot = {pid, tid, sees_kernel, fd, page};
    *out = memory_copy(&shot, sizeof(shot));
    return 0;
}

void perf_shot_free(struct perf_shot *shot)
{
    if (!shot)
        return;
    /* A child that the collector has just forked would keep the event alive. */
    ioctl(shot->fd, PERF_EVENT_IOC_DISABLE, 0);
    munmap(shot->page, mapped_bytes());
    close(shot->fd);
    free(shot);
}

/* The ring is never emptied, so no record wraps around. */
static const struct perf_event_header *find_sample(const struct perf_event_mmap_page *page)
{
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t offset = 0; offset < head;) {
        const struct perf_event_header *header = (const void *)(data + offset);
        if (header->type == PERF_RECORD_SAMPLE)
            return header;
        offset += header->size;
    }
    return NULL;
}

struct perf_shot_result perf_shot_look(struct perf_shot *shot)
{
    struct perf_shot_result result = {0};
    /* First, so that a sample within that time is in the ring. */
    if (read(shot->fd, &result.ran_ns, sizeof(result.ran_ns)) < 0)
        return result;
    const struct perf_event_header *header = find_sample(shot->page);
    struct cursor body =
        header ? cursor_over(header + 1, header->size - sizeof(*header)) : (struct cursor){0};
    uint64_t time_ns = header ? cursor_little_endian(&body, 8) : 0;
    if (header)
        result.ran_ns = cursor_little_endian(&body, 8);
    result.has_missed = !shot->sees_kernel && result.ran_ns >= MISSED_NS;
    if (header && !result.has_missed)
        result.sample = perf_snapshot_parse(&body, time_ns, shot->pid, shot->tid);
    return result;
}
