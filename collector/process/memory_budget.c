#include "collector/process/memory_budget.h"

#include "collector/process/headroom.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Others in our cgroup may grow, the target among them, so the room is looked up again. */
#define TIGHT_LOOK_PERIOD_NS NS_PER_SECOND
#define AMPLE_LOOK_PERIOD_NS (10 * NS_PER_SECOND)
/* Caches that have just been evicted are given time to go. */
#define SHORTEST_EVICTION_PAUSE_NS NS_PER_SECOND
#define SPENT_EVICTION_PAUSE_NS (5 * NS_PER_SECOND)

enum {
    LEAST_DEFAULT_BYTES = 256 << 20,
    AMPLE_BYTES = 1 << 30,
    /* It holds seven stacks of the default depth. */
    SMALLEST_AGENT_RING_BYTES = 256 << 10,
};

static const size_t divisors[] = {
    [MEMORY_FOR_RINGS] = 8,       [MEMORY_FOR_QUEUES] = 4, [MEMORY_FOR_SEGMENT] = 32,
    [MEMORY_FOR_AGENT_RINGS] = 8, [MEMORY_FOR_PUSH] = 16,  [MEMORY_FOR_WORKERS] = 8,
};

struct memory_budget {
    size_t most_bytes;
    int statm_fd;
    uint64_t next_look_ns;
    /* For the heap, the parsers and the agents' rings. */
    atomic_size_t bytes;
    atomic_size_t agent_ring_bytes;
    size_t parser_bytes;
    atomic_bool is_spent;
    atomic_bool claims_agent;
    /* The least that was in use since the last malloc_trim, and since the last eviction. */
    size_t trimmed_bytes;
    size_t evicted_bytes;
    uint64_t evicted_ns;
};

size_t memory_budget_share(size_t budget_bytes, enum memory_use use)
{
    return (budget_bytes ?: SIZE_MAX) / divisors[use];
}

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t or_default(size_t most_bytes)
{
    return most_bytes
               ?: MAX((size_t)sysconf(_SC_PHYS_PAGES) * page_bytes() / 8, LEAST_DEFAULT_BYTES);
}

static int open_statm(void)
{
    return open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
}

/* The file has pages: mapped, resident, and of those the ones that a file backs. */
static size_t read_heap_bytes(int statm_fd)
{
    char text[128] = "", *next = text;
    if (pread(statm_fd, text, sizeof(text) - 1, 0) <= 0)
        return 0;
    size_t pages[3];
    for (size_t i = 0; i < ARRAY_COUNT(pages); i++)
        pages[i] = strtoul(next, &next, 10);
    return (pages[1] - pages[2]) * page_bytes();
}

/* What is left excludes all that the kernel and our child processes have charged to us. */
static size_t fit_to_room(size_t most_bytes, size_t held_bytes)
{
    uint64_t left_bytes;
    if (!headroom_check(getpid(), HEADROOM_MEMORY, 0, &left_bytes, NULL) && left_bytes < most_bytes)
        return MIN(most_bytes, MAX(held_bytes + left_bytes, MEMORY_BUDGET_LEAST_BYTES));
    return most_bytes;
}

size_t memory_budget_find(size_t most_bytes)
{
    int statm_fd = open_statm();
    size_t heap_bytes = read_heap_bytes(statm_fd);
    file_close(&statm_fd);
    return fit_to_room(or_default(most_bytes), heap_bytes);
}

struct memory_budget *memory_budget_new(size_t most_bytes)
{
    struct memory_budget *budget = memory_zeroed(1, sizeof(*budget));
    most_bytes = or_default(most_bytes);
    budget->most_bytes = most_bytes - memory_budget_share(most_bytes, MEMORY_FOR_RINGS);
    budget->bytes = budget->most_bytes;
    budget->statm_fd = open_statm();
    return budget;
}

void memory_budget_free(struct memory_budget *budget)
{
    if (budget)
        file_close(&budget->statm_fd);
    free(budget);
}

static size_t measure(const struct memory_budget *budget, size_t queued_bytes)
{
    size_t bytes =
        read_heap_bytes(budget->statm_fd) + budget->agent_ring_bytes + budget->parser_bytes;
    return bytes - MIN(bytes, queued_bytes);
}

/* Caches that cannot shrink are not evicted again and again: they must have grown since. */
static bool should_evict(struct memory_budget *budget, size_t used_bytes, uint64_t now_ns)
{
    budget->evicted_bytes = MIN(budget->evicted_bytes, used_bytes);
    uint64_t pause_ns = now_ns - budget->evicted_ns;
    bool has_grown = used_bytes > budget->evicted_bytes + budget->bytes / 16;
    if (used_bytes <= budget->bytes / 8 * 5 || pause_ns < SHORTEST_EVICTION_PAUSE_NS ||
        !(has_grown || (budget->is_spent && pause_ns > SPENT_EVICTION_PAUSE_NS)))
        return false;
    budget->evicted_bytes = used_bytes;
    budget->evicted_ns = now_ns;
    return true;
}

struct memory_allowance memory_budget_check(struct memory_budget *budget, size_t queued_bytes,
                                            size_t parser_bytes, uint64_t now_ns)
{
    budget->parser_bytes = parser_bytes;
    size_t used_bytes = measure(budget, queued_bytes);
    if (now_ns >= budget->next_look_ns) {
        budget->bytes = fit_to_room(budget->most_bytes, used_bytes + queued_bytes);
        bool is_tight = budget->bytes < MIN(budget->most_bytes, AMPLE_BYTES);
        budget->next_look_ns = now_ns + (is_tight ? TIGHT_LOOK_PERIOD_NS : AMPLE_LOOK_PERIOD_NS);
    }
    size_t bytes = budget->bytes;
    /* What has been freed counts until malloc gives it back. */
    budget->trimmed_bytes = MIN(budget->trimmed_bytes, used_bytes);
    if (used_bytes > bytes / 2 &&
        (used_bytes > budget->trimmed_bytes + bytes / 32 || used_bytes > bytes / 4 * 3)) {
        malloc_trim(0);
        budget->trimmed_bytes = used_bytes = measure(budget, queued_bytes);
    }

    bool is_full = used_bytes > bytes / 8 * 7, has_large_parsers = parser_bytes > bytes / 4;
    bool is_spent = used_bytes > bytes / 8 * 7 + (has_large_parsers ? parser_bytes : 0);
    budget->claims_agent = is_spent && budget->is_spent;
    budget->is_spent = is_spent;
    bool evicts = should_evict(budget, used_bytes, now_ns);
    size_t room_bytes = bytes / 4 * 3 - MIN(bytes / 4 * 3, used_bytes);
    size_t share_bytes = memory_budget_share(bytes, MEMORY_FOR_QUEUES);
    return (struct memory_allowance){
        .budget_bytes = bytes,
        .queue_bytes = is_spent ? 0 : MAX(MIN(room_bytes, share_bytes), share_bytes / 8),
        .evicts = evicts,
        /* Small ones are a last resort, since reading tables again takes more memory for a moment.
         */
        .ends_parsers = has_large_parsers ? evicts || is_full : evicts && is_spent,
        .is_spent = is_spent};
}

/* Each ring gets an eighth of what is left at most, so that later JVMs still find some. */
size_t memory_budget_take_ring(struct memory_budget *budget, size_t wanted_bytes)
{
    if (!budget)
        return wanted_bytes;
    size_t share_bytes = memory_budget_share(budget->bytes, MEMORY_FOR_AGENT_RINGS);
    size_t taken_bytes = budget->agent_ring_bytes, bytes;
    do {
        size_t left_bytes = share_bytes - MIN(share_bytes, taken_bytes);
        for (bytes = wanted_bytes; bytes > MAX(left_bytes / 8, SMALLEST_AGENT_RING_BYTES);)
            bytes /= 2;
        if (bytes > left_bytes || budget->is_spent)
            return 0;
    } while (!atomic_compare_exchange_weak(&budget->agent_ring_bytes, &taken_bytes,
                                           taken_bytes + bytes));
    return bytes;
}

void memory_budget_return_ring(struct memory_budget *budget, size_t bytes)
{
    if (budget)
        budget->agent_ring_bytes -= bytes;
}

bool memory_budget_claims_agent(struct memory_budget *budget)
{
    return budget && budget->claims_agent && atomic_exchange(&budget->claims_agent, false);
}
