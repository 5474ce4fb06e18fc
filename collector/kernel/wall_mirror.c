#include "collector/kernel/wall_mirror.h"

#include "symbolizer/arch/cpu.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct wall_mirror {
    struct sampler_mirror *shared;
    /* Of the thread that is being visited, or -1. */
    int memory_fd;
    void *copies[MIRROR_MOST_PARTS];
};

struct wall_mirror *wall_mirror_new(struct sampler_mirror *shared)
{
    const struct wall_mirror mirror = {.shared = shared, .memory_fd = -1};
    return memory_copy(&mirror, sizeof(mirror));
}

static void end_visit(struct wall_mirror *mirror)
{
    file_close(&mirror->memory_fd);
    for (size_t i = 0; i < MIRROR_MOST_PARTS && mirror->copies[i]; i++) {
        free(mirror->copies[i]);
        mirror->copies[i] = NULL;
    }
}

void wall_mirror_free(struct wall_mirror *mirror)
{
    end_visit(mirror);
    free(mirror);
}

static void begin_visit(struct wall_mirror *mirror)
{
    end_visit(mirror);
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/mem", mirror->shared->tid);
    mirror->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (mirror->memory_fd < 0 && errno != ENOENT && errno != ESRCH)
        mirror->shared->refusal = errno;
}

/* Whole pages cost little more, and often hold what the next round wants. */
static void add_part(struct wall_mirror *mirror, struct mirror_range wanted)
{
    const uint64_t page_mask = CPU_SMALLEST_PAGE_BYTES - 1;
    uint64_t start = wanted.address & ~page_mask;
    size_t size = (wanted.address - start + wanted.bytes + page_mask) & ~page_mask;
    uint32_t index = mirror->shared->part_count++;
    void *copy = mirror->copies[index] = memory_resize(NULL, size, 1);
    ssize_t got = pread(mirror->memory_fd, copy, size, (off_t)start);
    mirror->shared->parts[index] =
        (struct mirror_part){wanted, {start, got > 0 ? (uint64_t)got : 0}, (uintptr_t)copy};
}

bool wall_mirror_serve(struct wall_mirror *mirror)
{
    struct sampler_mirror *shared = mirror->shared;
    if (!shared->is_paused) {
        /* It may wait long for room in the ring. A thread that wakes up meanwhile was not running
         * at this tick for that, so its visit begins anew. */
        shared->tid = 0;
        return false;
    }
    shared->is_paused = 0;
    if (!shared->part_count && shared->wanted.bytes)
        begin_visit(mirror);
    if (shared->wanted.bytes)
        add_part(mirror, shared->wanted);
    return true;
}
