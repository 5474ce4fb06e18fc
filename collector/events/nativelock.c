/* `nativelock`: time blocked on pthread mutexes and read-write locks, with the function that took
 * the lock as the leaf.
 *
 * BPF reports futex waits as they end. Those count that have one of these functions near the leaf.
 * They are known by their code, as a C library's inner functions mostly have no symbols. */
#include "collector/events/allocators.h"
#include "collector/events/events.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

/* From the system call out to pthread_cond_wait(), in any C library. */
enum { MOST_INNER_FRAMES = 8 };

static const struct wait_function {
    const char *name;
    bool is_lock;
} wait_functions[] = {
    {"pthread_mutex_lock", true},
    {"pthread_mutex_timedlock", true},
    {"pthread_mutex_clocklock", true},
    {"pthread_rwlock_rdlock", true},
    {"pthread_rwlock_wrlock", true},
    {"pthread_rwlock_timedrdlock", true},
    {"pthread_rwlock_timedwrlock", true},
    {"pthread_rwlock_clockrdlock", true},
    {"pthread_rwlock_clockwrlock", true},
    /* These take their mutex back at the end. */
    {"pthread_cond_wait", false},
    {"pthread_cond_timedwait", false},
    {"pthread_cond_clockwait", false},
};

struct found_function {
    /* Retained. */
    struct elf_module *module;
    uint64_t start;
    code_ranges code;
    bool is_lock;
};

struct native_locks {
    struct image_stages *stages;
    uint32_t event;
    VECTOR(struct found_function) functions;
};

static const struct event_program programs[] = {
    {.name = "note_native_wait"}, {.name = "sample_native_wait"}, {0}};

static const struct event_map maps[] = {{"native_waits", SAMPLER_MOST_THREADS}, {0}};

static void configure(struct sampler_settings *settings, uint32_t index)
{
    settings->native_lock_event = index;
}

static void *begin(struct image_stages *stages, uint32_t index)
{
    const struct native_locks locks = {.stages = stages, .event = index};
    return memory_copy(&locks, sizeof(locks));
}

static void finish(void *state, const struct image_end *end)
{
    (void)end;
    struct native_locks *locks = state;
    if (!locks->functions.count && locks->stages->image->has_program)
        event_supply_deny(locks->stages->shared->supply, locks->event, locks->stages->image,
                          "it has no function pthread_mutex_lock, or no symbols that name it");
    for (size_t i = 0; i < locks->functions.count; i++) {
        elf_module_release(locks->functions.items[i].module);
        vector_free(&locks->functions.items[i].code);
    }
    vector_free(&locks->functions);
    free(locks);
}

static void file_mapped(void *state, const struct mapping *mapping, int fd)
{
    struct native_locks *locks = state;
    const char *name = text_base_name(mapping->path);
    if (strstr(name, ".so") && !allocators_is_c_library(name) &&
        !text_starts_with(name, "libpthread"))
        return;
    for (size_t i = 0; i < locks->functions.count; i++) {
        if (locks->functions.items[i].module == mapping->module)
            return;
    }
    for (size_t i = 0; i < ARRAY_COUNT(wait_functions); i++) {
        struct found_function found = {.is_lock = wait_functions[i].is_lock};
        if (elf_module_find_function(mapping->module, wait_functions[i].name, &found.start) !=
            ELF_FUNCTION_PLAIN)
            continue;
        struct code_paths paths =
            code_paths_follow((struct code_file){mapping->module, fd}, found.start, 0);
        code_ranges_add(&found.code, &paths.ranges);
        code_paths_free(&paths);
        found.module = elf_module_retain(mapping->module);
        vector_push(&locks->functions, found);
        event_supply_grant(locks->stages->shared->supply, locks->event);
    }
}

static const struct found_function *find_function(const struct native_locks *locks,
                                                  const struct mapping *mapping, uint64_t address)
{
    for (size_t i = 0; mapping && i < locks->functions.count; i++) {
        const struct found_function *found = &locks->functions.items[i];
        if (found->module == mapping->module &&
            code_ranges_hold(&found->code, address - mapping->load_bias))
            return found;
    }
    return NULL;
}

static bool trim(void *state, struct sample_draft *draft)
{
    struct walked_frame *frames = draft->walk.frames.items, leaf = {0};
    size_t count = draft->walk.frames.count, inner_count = 0;
    for (size_t i = 0; i < count && i < MOST_INNER_FRAMES && frames[i].kind == FRAME_NATIVE; i++) {
        const struct mapping *mapping =
            address_space_find(draft->stages->image->space, frames[i].address);
        const struct found_function *found = find_function(state, mapping, frames[i].address);
        if (!found)
            continue;
        if (!found->is_lock)
            return false;
        leaf = (struct walked_frame){FRAME_NATIVE, .address = found->start + mapping->load_bias};
        inner_count = i;
    }
    if (!leaf.address)
        return false;
    frames[inner_count] = leaf;
    memmove(frames, frames + inner_count, (count - inner_count) * sizeof(*frames));
    draft->walk.frames.count -= inner_count;
    return true;
}

const struct event_kind nativelock_kinds[] = {
    {
        .name = "nativelock",
        .description = "Waiting for pthread mutexes and read-write locks",
        .default_interval = 10 * NS_PER_US,
        .option_help = "Add nativelock, with a sample per this much waiting; 0 for every wait",
        .source = {.programs = programs,
                   .maps = maps,
                   .configure = configure,
                   .needs_bpf = true,
                   .skipped_hits = "starts and ends of system calls",
                   .skip_effect = "event nativelock may have missed or mistimed some waits"},
        .hooks = {.begin = begin, .end = finish, .trim = trim, .file_mapped = file_mapped},
    },
    {0},
};
