#include "collector/kernel/kernel_jit.h"

#include "collector/kernel/perf_rings.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* For samples that are still in a queue. */
#define KEPT_AFTER_UNLOAD_NS (10 * NS_PER_SECOND)

enum {
    RING_BYTES = 64 * 1024,
    LARGEST_RECORD_BYTES = 1024,
    /* The kernel's BPF_MAX_SUBPROGS, and the main function. */
    MOST_FUNCTIONS_OF_PROGRAM = 257,
};

/* The rings of different CPUs are not in order with each other, so changes are not applied: the
 * latest one before a sample decides. */
struct change {
    uint64_t start;
    uint64_t size;
    uint64_t time_ns;
    /* NULL if the piece was unloaded. */
    char *name;
};
typedef VECTOR(struct change) change_list;

struct kernel_jit {
    /* The draining thread's. */
    struct perf_rings *rings;
    int64_t clock_offset_ns;
    change_list arrived;
    size_t arrived_bytes;

    pthread_mutex_t lock;
    change_list changes;
    size_t next_pruning_count;
    uint64_t drained_ns;
    bool wants_listing;
};

struct kernel_jit *kernel_jit_new(void)
{
    struct kernel_jit *jit = memory_zeroed(1, sizeof(*jit));
    pthread_mutex_init(&jit->lock, NULL);
    return jit;
}

static void free_changes(change_list *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        free(changes->items[i].name);
    vector_free(changes);
}

void kernel_jit_free(struct kernel_jit *jit)
{
    if (!jit)
        return;
    perf_rings_free(jit->rings);
    free_changes(&jit->changes);
    free(jit);
}

void kernel_jit_watch(struct kernel_jit *jit, int epoll_fd, int64_t clock_offset_ns)
{
    struct perf_rings_request request = {
        .attributes = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY),
        .scope = PERF_SCOPE_KERNEL,
        .ring_bytes = RING_BYTES,
        .epoll_fd = epoll_fd};
    request.attributes.ksymbol = request.attributes.sample_id_all = 1;
    request.attributes.sample_type = PERF_SAMPLE_TIME;
    jit->clock_offset_ns = clock_offset_ns;
    /* Those of a sampler that failed to start. */
    perf_rings_free(jit->rings);
    jit->rings = NULL;
    jit->wants_listing = perf_rings_open(&request, &jit->rings) == 0;
}

void kernel_jit_follow_cpus(struct kernel_jit *jit, const id_ranges *online)
{
    if (jit->rings)
        perf_rings_follow_cpus(jit->rings, online);
}

/* u64 address, u32 size, u16 type, u16 flags, the padded name, u64 time */
static void take_record(void *context, int cpu, const struct perf_event_header *header,
                        struct cursor *body)
{
    (void)cpu;
    struct kernel_jit *jit = context;
    jit->arrived_bytes += header->size;
    if (header->type != PERF_RECORD_KSYMBOL)
        return;
    struct change change = {.start = cursor_little_endian(body, 8)};
    change.size = cursor_little_endian(body, 4);
    cursor_bytes(body, 2);
    bool is_unloaded = cursor_little_endian(body, 2) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    const char *name = cursor_text(body);
    change.name = name && !is_unloaded ? memory_copy_text(name) : NULL;
    cursor_seek(body, body->size - sizeof(uint64_t));
    change.time_ns = cursor_little_endian(body, 8) + (uint64_t)jit->clock_offset_ns;
    vector_push(&jit->arrived, change);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *one = left, *other = right;
    if (one->start != other->start)
        return one->start > other->start ? 1 : -1;
    return (one->time_ns > other->time_ns) - (one->time_ns < other->time_ns);
}

/* Forgets the pieces that have long been gone. */
static void prune(struct kernel_jit *jit)
{
    change_list *changes = &jit->changes;
    if (changes->count < jit->next_pruning_count)
        return;
    vector_sort(changes, compare_changes);
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        const struct change *end = !change->name ? change
                                   : i + 1 < changes->count && change[1].start == change->start
                                       ? &change[1]
                                       : NULL;
        if (end && end->time_ns + KEPT_AFTER_UNLOAD_NS < jit->drained_ns)
            free(change->name);
        else
            changes->items[kept++] = *change;
    }
    changes->count = kept;
    jit->next_pruning_count = 2 * kept + 256;
}

/* Moves them out of `changes`. Needs the lock. */
static void add_changes(struct kernel_jit *jit, change_list *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        vector_push(&jit->changes, changes->items[i]);
    vector_free(changes);
}

void kernel_jit_drain(struct kernel_jit *jit)
{
    if (!jit->rings)
        return;
    uint64_t now_ns = clock_monotonic_ns();
    jit->arrived_bytes = 0;
    perf_rings_drain(jit->rings, take_record, jit);
    pthread_mutex_lock(&jit->lock);
    add_changes(jit, &jit->arrived);
    /* The kernel tells of dropped records only with the next one, which may be long in coming. */
    if (jit->arrived_bytes > RING_BYTES - LARGEST_RECORD_BYTES) {
        free_changes(&jit->changes);
        jit->wants_listing = true;
    }
    jit->drained_ns = now_ns;
    prune(jit);
    pthread_mutex_unlock(&jit->lock);
}

bool kernel_jit_wants_listing(struct kernel_jit *jit)
{
    pthread_mutex_lock(&jit->lock);
    bool wants = jit->wants_listing;
    pthread_mutex_unlock(&jit->lock);
    return wants;
}

/* From the start of each function of each BPF program to its size. Needs CAP_SYS_ADMIN. */
static void measure_programs(struct hash_map *sizes)
{
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        uint64_t starts[MOST_FUNCTIONS_OF_PROGRAM] = {0};
        uint32_t lengths[MOST_FUNCTIONS_OF_PROGRAM] = {0};
        struct bpf_prog_info info = {.jited_ksyms = (uintptr_t)starts,
                                     .nr_jited_ksyms = ARRAY_COUNT(starts),
                                     .jited_func_lens = (uintptr_t)lengths,
                                     .nr_jited_func_lens = ARRAY_COUNT(lengths)};
        uint32_t info_size = sizeof(info);
        int fd = bpf_prog_get_fd_by_id(id);
        if (fd < 0)
            continue;
        bpf_obj_get_info_by_fd(fd, &info, &info_size);
        close(fd);
        for (size_t i = 0; i < ARRAY_COUNT(starts) && starts[i]; i++)
            *(uint32_t *)hash_map_put(sizes, &starts[i], NULL) = lengths[i];
    }
}

void kernel_jit_add_listing(struct kernel_jit *jit, const struct kernel_symbols *symbols,
                            uint64_t time_ns)
{
    struct hash_map sizes = HASH_MAP_OF(uint64_t, uint32_t);
    measure_programs(&sizes);
    uint32_t page_bytes = (uint32_t)getpagesize();
    change_list listed = {0};
    for (size_t i = 0; i < symbols->generated.count; i++) {
        const struct kernel_generated_symbol *symbol = &symbols->generated.items[i];
        /* Seccomp's filters lie between the programs and are never listed, so a size is a must. */
        const uint32_t *size = hash_map_find(&sizes, &symbol->start);
        bool has_own_page =
            symbol->start % page_bytes == 0 && !text_starts_with(symbol->name, "bpf_prog_");
        if (size || has_own_page)
            vector_push(&listed, (struct change){symbol->start, size ? *size : page_bytes, time_ns,
                                                 memory_copy_text(symbol->name)});
    }
    hash_map_free(&sizes);
    pthread_mutex_lock(&jit->lock);
    add_changes(jit, &listed);
    jit->wants_listing = false;
    pthread_mutex_unlock(&jit->lock);
}

bool kernel_jit_find(struct kernel_jit *jit, uint64_t address, uint64_t time_ns, char *name,
                     size_t name_size, uint64_t *holds_until_ns)
{
    pthread_mutex_lock(&jit->lock);
    const struct change *latest = NULL;
    *holds_until_ns = jit->drained_ns;
    for (size_t i = 0; i < jit->changes.count; i++) {
        const struct change *change = &jit->changes.items[i];
        if (address - change->start >= change->size)
            continue;
        if (change->time_ns > time_ns)
            *holds_until_ns = MIN(*holds_until_ns, change->time_ns);
        else if (!latest || change->time_ns > latest->time_ns ||
                 (change->time_ns == latest->time_ns && change->start > latest->start))
            latest = change;
    }
    bool found = latest && latest->name;
    if (found)
        snprintf(name, name_size, "%s", latest->name);
    pthread_mutex_unlock(&jit->lock);
    return found;
}
