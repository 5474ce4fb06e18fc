/* `nativemem`: bytes from malloc and its relatives, and anonymous mappings. Those that are not
 * given back become the events `nativeleak` and `nativeleak-unconfirmed`. */
#include "collector/events/allocator_watch.h"
#include "collector/events/events.h"
#include "collector/events/leak_ledger.h"
#include "collector/process/libjvm.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/profile/known_events.h"

struct native_memory {
    struct allocator_watch watch;
    /* NULL until the watch has a process. */
    struct leak_ledger *ledger;
    /* Of the NATIVE_UNMAPPED that have arrived. */
    uint64_t unmap_count;
    /* The threads whose latest one took away a sampled mapping. */
    struct hash_map remappers;
};

static const struct event_program programs[] = {
    {.name = "sample_native_call"}, {.name = "note_native_fork"}, {0}};

static const struct event_map maps[] = {
    {"native_calls", NATIVE_MOST_THREADS},
    {"native_sites", NATIVE_CALL_SITES},
    {"native_blocks", NATIVE_MOST_BLOCKS},
    {0},
};

static const struct event_kind leak_kinds[] = {
    {.name = LEAK_EVENT}, {.name = UNCONFIRMED_LEAK_EVENT}, {0}};

static void configure(struct sampler_settings *settings, uint32_t index)
{
    settings->native_memory_event = index;
}

static void *begin(struct image_stages *stages, uint32_t index)
{
    const struct native_memory memory = {.watch = {.stages = stages, .event = index},
                                         .remappers = HASH_MAP_OF(uint32_t, bool)};
    return memory_copy(&memory, sizeof(memory));
}

static void file_mapped(void *state, const struct mapping *mapping, int fd)
{
    struct native_memory *memory = state;
    struct allocator_watch *watch = &memory->watch;
    allocator_watch_file_mapped(watch, mapping, fd);
    if (memory->ledger || !watch->process)
        return;
    const event_list *events = &watch->stages->shared->settings->plan.events;
    struct leak_events leaks = {.interval = events->items[watch->event].interval};
    while (events->items[leaks.confirmed].kind != &leak_kinds[0])
        leaks.confirmed++;
    leaks.unconfirmed = leaks.confirmed + 1;
    memory->ledger = leak_ledger_new(watch->stages, watch->process, leaks);
}

static uint64_t end_batch(void *state, uint64_t wall_ticks_done)
{
    (void)wall_ticks_done;
    return allocator_watch_end_batch(&((struct native_memory *)state)->watch);
}

static void finish(void *state, const struct image_end *end)
{
    struct native_memory *memory = state;
    /* An exec gives back all that the earlier program had. */
    if (memory->ledger && !end->replaced_ns) {
        struct probed_history history = allocator_watch_finish(&memory->watch);
        struct leak_proof proof = {history.watched_since_ns, history.watched_since_ns};
        if (memory->unmap_count < history.unmap_count)
            proof.mappings_since = UINT64_MAX;
        uint64_t end_ns = end->exit_ns ?: memory->watch.stages->shared->end_ns;
        leak_ledger_write(memory->ledger, proof, end_ns ?: clock_monotonic_ns());
    }
    leak_ledger_free(memory->ledger);
    allocator_watch_free(&memory->watch);
    hash_map_free(&memory->remappers);
    free(memory);
}

static void rename_stacks(void *state, const struct frame_namer *earlier)
{
    const struct native_memory *memory = state;
    if (memory->ledger)
        leak_ledger_rename(memory->ledger, earlier);
}

static struct native_sample facts_of(const struct sample_draft *draft)
{
    struct native_sample facts;
    _Static_assert(sizeof(facts) == sizeof(draft->observation->sample.object_header), "it fits");
    memcpy(&facts, draft->observation->sample.object_header, sizeof(facts));
    return facts;
}

static void take_unmapping(struct native_memory *memory, const struct observation *observation)
{
    memory->unmap_count++;
    if (memory->remappers.count > NATIVE_MOST_THREADS)
        hash_map_free(&memory->remappers);
    if (leak_ledger_unmap(memory->ledger, observation->sample.tick, observation->sample.lag_us))
        hash_map_put(&memory->remappers, &observation->tid, NULL);
    else
        hash_map_remove(&memory->remappers, &observation->tid);
}

static bool intercept(void *state, struct sample_draft *draft)
{
    struct native_memory *memory = state;
    const struct observation *observation = draft->observation;
    const struct observed_sample *sample = &observation->sample;
    if (!memory->ledger)
        return true;
    /* Of any other mapping it is not known whether it is anonymous. */
    if (sample->count)
        return facts_of(draft).role == NATIVE_MREMAP &&
               !hash_map_find(&memory->remappers, &observation->tid);
    if ((enum native_remark)sample->reason == NATIVE_UNMAPPED)
        take_unmapping(memory, observation);
    else
        leak_ledger_follow(memory->ledger, observation->tid, sample->lag_us, sample->tick);
    return true;
}

/* What an allocator maps, it hands out through malloc. What HotSpot maps is the Java heap, its code
 * cache and its metaspace, which have limits of their own. */
static bool maps_for_a_heap(const struct image *image, const struct walked_frame *caller)
{
    const struct mapping *mapping =
        caller->kind == FRAME_NATIVE ? address_space_find(image->space, caller->address) : NULL;
    return mapping &&
           (jvm_is_library(mapping->path) || allocators_is_allocator_library(mapping->path));
}

/* Drops what was counted already, as the size of a call further out. */
static bool trim(void *state, struct sample_draft *draft)
{
    const struct native_memory *memory = state;
    const struct walked_frame *frames = draft->walk.frames.items;
    size_t count = draft->walk.frames.count;
    for (size_t i = 1; i < count && frames[i].kind == FRAME_NATIVE; i++) {
        if (allocator_watch_holds(&memory->watch, frames[i].address))
            return false;
    }
    return facts_of(draft).role < NATIVE_MMAP || count < 2 ||
           !maps_for_a_heap(draft->stages->image, &frames[1]);
}

static void keep(void *state, struct sample_draft *draft)
{
    const struct native_sample facts = facts_of(draft);
    sample_path_write(draft);
    leak_ledger_add(((struct native_memory *)state)->ledger, draft, &facts);
}

const struct event_kind nativemem_kinds[] = {
    {
        .name = "nativemem",
        .description = "Native allocations: malloc, new and anonymous mmap",
        .default_interval = 16 << 10,
        .option_help = "Add nativemem, with a sample per this many bytes",
        .companions = leak_kinds,
        .source = {.programs = programs, .maps = maps, .configure = configure, .needs_bpf = true},
        .probe = event_probe_uprobes,
        .hooks = {.begin = begin,
                  .end = finish,
                  .intercept = intercept,
                  .trim = trim,
                  .keep = keep,
                  .file_mapped = file_mapped,
                  .end_batch = end_batch,
                  .rename = rename_stacks},
    },
    {0},
};
