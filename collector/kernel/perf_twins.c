#include "collector/kernel/perf_twins.h"

#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/repeater.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

/* Samples are seen only when the rings are drained, so a stir must outlast several drains. */
#define LEAST_STIR_NS (60 * NS_PER_MS)
#define IDLE_PAUSE_NS (20 * NS_PER_MS)
/* A thread that is born during a change of turn can inherit both events off, or both on. The next
 * turn mends that, and so does setting them again this long after the last. */
#define SETTLING_NS (200 * NS_PER_MS)

enum { LEAST_TURNS_PER_STIR = 4, REMEMBERED_TURNS = 32, PAUSE_PER_WORK = 30 };

/* Times are the kernel's, outside any time namespace. */
struct pair {
    int fds[2];
    uint64_t ids[2];
    _Atomic uint64_t stirred_until_ns;
    bool is_unsettled;
    /* Even turns are the first's. Turn 0 has no start. */
    _Atomic uint64_t turn;
    _Atomic uint64_t turn_starts_ns[REMEMBERED_TURNS];
};

struct perf_twins {
    uint64_t turn_ns;
    int64_t clock_offset_ns;
    /* Each pair, under both of its ids. It changes only while the repeater is held. */
    struct hash_map pairs;
    unsigned short random[3];
    struct repeater *repeater;
};

static uint64_t kernel_time_ns(const struct perf_twins *twins)
{
    return clock_monotonic_ns() - (uint64_t)twins->clock_offset_ns;
}

/* Never leaves both off, so nothing is missed if this thread is held up. */
static void give_turn(const struct perf_twins *twins, struct pair *pair, uint64_t turn)
{
    if (ioctl(pair->fds[turn % 2], PERF_EVENT_IOC_ENABLE, 0))
        return;
    if (turn != pair->turn) {
        pair->turn_starts_ns[turn % REMEMBERED_TURNS] = kernel_time_ns(twins);
        pair->turn = turn;
    }
    ioctl(pair->fds[(turn + 1) % 2], PERF_EVENT_IOC_DISABLE, 0);
}

static uint64_t change_turns(void *context)
{
    struct perf_twins *twins = context;
    uint64_t cpu_time_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t now_ns = kernel_time_ns(twins);
    uint64_t pause_ns = MAX(twins->turn_ns, IDLE_PAUSE_NS);
    struct pair **entry;
    const void *id;
    for (size_t position = 0; (entry = hash_map_next(&twins->pairs, &position, &id));) {
        struct pair *pair = *entry;
        if (*(const uint64_t *)id != pair->ids[0])
            continue;
        if (now_ns < pair->stirred_until_ns) {
            give_turn(twins, pair, pair->turn + 1);
            pair->is_unsettled = true;
            pause_ns = twins->turn_ns;
        } else if (pair->is_unsettled && now_ns > pair->stirred_until_ns + SETTLING_NS) {
            give_turn(twins, pair, pair->turn);
            pair->is_unsettled = false;
        }
    }
    uint64_t work_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_time_ns;
    pause_ns = MAX(pause_ns, PAUSE_PER_WORK * work_ns);
    return (uint64_t)(2 * erand48(twins->random) * (double)pause_ns);
}

int perf_twins_start(uint64_t turn_ns, struct perf_twins **out, struct error *error)
{
    struct perf_twins *twins = memory_zeroed(1, sizeof(*twins));
    twins->turn_ns = turn_ns;
    twins->clock_offset_ns = kernel_clock_offset_ns();
    twins->pairs = HASH_MAP_OF(uint64_t, struct pair *);
    uint64_t seed = clock_monotonic_ns();
    memcpy(twins->random, &seed, sizeof(twins->random));
    int result = repeater_start("asprof-clock", change_turns, twins, &twins->repeater, error);
    if (result) {
        free(twins);
        return result;
    }
    *out = twins;
    return 0;
}

void perf_twins_stop(struct perf_twins *twins)
{
    if (!twins)
        return;
    repeater_free(twins->repeater);
    twins->repeater = NULL;
}

void perf_twins_free(struct perf_twins *twins)
{
    if (!twins)
        return;
    perf_twins_stop(twins);
    hash_map_free(&twins->pairs);
    free(twins);
}

int perf_twins_add(struct perf_twins *twins, const int fds[2])
{
    struct pair pair = {.fds = {fds[0], fds[1]}};
    if (ioctl(fds[0], PERF_EVENT_IOC_ID, &pair.ids[0]) ||
        ioctl(fds[1], PERF_EVENT_IOC_ID, &pair.ids[1]))
        return -errno;
    struct pair *kept = memory_copy(&pair, sizeof(pair));
    repeater_hold(twins->repeater);
    for (size_t i = 0; i < 2; i++)
        *(struct pair **)hash_map_put(&twins->pairs, &pair.ids[i], NULL) = kept;
    repeater_release(twins->repeater);
    return 0;
}

static struct pair *find_pair(const struct perf_twins *twins, uint64_t id)
{
    struct pair **entry = twins ? hash_map_find(&twins->pairs, &id) : NULL;
    return entry ? *entry : NULL;
}

void perf_twins_remove(struct perf_twins *twins, const int fds[2])
{
    uint64_t id;
    struct pair *pair =
        twins && !ioctl(fds[0], PERF_EVENT_IOC_ID, &id) ? find_pair(twins, id) : NULL;
    if (!pair)
        return;
    repeater_hold(twins->repeater);
    for (size_t i = 0; i < 2; i++)
        hash_map_remove(&twins->pairs, &pair->ids[i]);
    repeater_release(twins->repeater);
    free(pair);
}

bool perf_twins_accept(struct perf_twins *twins, uint64_t *id, uint64_t time_ns)
{
    const struct pair *pair = find_pair(twins, *id);
    if (!pair)
        return true;
    uint64_t own_id = *id;
    *id = pair->ids[0];
    /* A slot that is overwritten meanwhile holds a later time, and is passed over. */
    uint64_t latest = pair->turn;
    for (uint64_t turn = latest; latest - turn < REMEMBERED_TURNS; turn--) {
        if (!turn || pair->turn_starts_ns[turn % REMEMBERED_TURNS] <= time_ns)
            return own_id == pair->ids[turn % 2];
    }
    return true;
}

void perf_twins_stir(struct perf_twins *twins, uint64_t id)
{
    struct pair *pair = find_pair(twins, id);
    if (pair)
        pair->stirred_until_ns =
            kernel_time_ns(twins) + MAX(LEAST_STIR_NS, LEAST_TURNS_PER_STIR * twins->turn_ns);
}
