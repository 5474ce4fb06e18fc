#include "collector/events/allocator_watch.h"

#include "collector/events/probes.h"
#include "collector/pipeline/breakpoint.h"
#include "collector/procfs/live_thread.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <errno.h>
#include <unistd.h>

#define CHECK_PERIOD_NS NS_PER_SECOND
#define PUT_OFF_NS (100 * NS_PER_MS)

static void fail(struct allocator_watch *watch, const struct error *error)
{
    const struct image *image = watch->stages->image;
    struct session_shared *shared = watch->stages->shared;
    watch->has_failed = true;
    if (watch->process)
        probed_process_give_up(watch->process);
    recorder_note(shared->recorder, true, "event nativemem: %s is not recorded%s: %s", image->name,
                  watch->checked_ns ? " to the end" : "", error->message);
    event_supply_deny(shared->supply, watch->event, image, error->message);
}

/* With one breakpoint missing, freed memory would seem to leak. */
static int check_breakpoints(struct allocator_watch *watch, struct error *error)
{
    struct image *image = watch->stages->image;
    struct probed_history before = probed_process_history(watch->process);
    if (before.failure)
        return error_set(error, before.failure, "cannot set its breakpoints again: %s",
                         strerror(-before.failure));
    const char *fault = NULL;
    for (size_t i = 0; before.has_calls && i < watch->files.count; i++) {
        const struct watched_allocator *file = &watch->files.items[i];
        for (size_t j = 0; !fault && j < file->allocator.places.count; j++) {
            const struct allocator_place *place = &file->allocator.places.items[j];
            uint64_t address = place->file_address + file->load_bias;
            const struct mapping *mapping = address_space_find(image->space, address);
            if (place->role < NATIVE_MAPPING_RETURN && mapping && mapping->module == file->module)
                fault = breakpoint_fault(image, address);
        }
    }
    if (!fault || probed_process_history(watch->process).switch_count != before.switch_count)
        return 0;
    if (live_thread_of(image->pid) != image->pid)
        return error_set(error, -ENOTSUP, "its first thread has ended, which uprobes are tied to");
    return error_set(error, -ENOTSUP, "its allocator %s", fault);
}

static int probe_file(struct allocator_watch *watch, const struct mapping *mapping, int fd,
                      struct error *error)
{
    struct session_shared *shared = watch->stages->shared;
    const struct image *image = watch->stages->image;
    struct watched_allocator file = {elf_module_retain(mapping->module), mapping->load_bias,
                                     allocator_find((struct code_file){mapping->module, fd})};
    vector_push(&watch->files, file);
    if (elf_module_retry_ns(mapping->module) > clock_monotonic_ns())
        return error_set(error, -ENOENT, "%s cannot be parsed", mapping->path);
    if (!file.allocator.places.count)
        return 0;
    int result = watch->process ? 0
                                : probed_process_new(bpf_sampler_allocator_probes(shared->bpf),
                                                     image->pid, &watch->process);
    if (result == -ENOSPC)
        return error_set(error, result, "at most %d processes are probed at a time",
                         NATIVE_MOST_PROCESSES - 1);
    result = result ?: probed_process_add(watch->process, fd, &file.allocator.places);
    if (result && result != -ESRCH)
        return error_set(error, result, "cannot probe %s: %s", mapping->path, strerror(-result));
    if (!result && check_breakpoints(watch, error))
        return -ENOTSUP;
    event_supply_grant(shared->supply, watch->event);
    if (result || watch->is_late || image->start_unix_ns > shared->start_unix_ns ||
        shared->settings->plan.targets.kind == TARGET_COMMAND)
        recorder_note(shared->recorder, true,
                      "event nativemem: a process that starts during the recording is probed a "
                      "moment late, and its allocations until then are missing");
    return 0;
}

void allocator_watch_file_mapped(struct allocator_watch *watch, const struct mapping *mapping,
                                 int fd)
{
    bool is_program = !strstr(text_base_name(mapping->path), ".so");
    watch->has_program |= is_program;
    if (watch->has_failed || watch->stages->image->pid == getpid() ||
        !(is_program || allocators_is_c_library(mapping->path) ||
          allocators_is_allocator_library(mapping->path)))
        return;
    for (size_t i = 0; i < watch->files.count; i++) {
        if (watch->files.items[i].module == mapping->module)
            return;
    }
    if (!watch->process) {
        struct allocator_probes *probes = bpf_sampler_allocator_probes(watch->stages->shared->bpf);
        watch->is_put_off |= probes_may_be_copied(watch->stages->image, mapping) ||
                             allocator_probes_must_wait(probes);
        watch->is_late |= watch->is_put_off;
    }
    struct error error;
    if (!watch->is_put_off && probe_file(watch, mapping, fd, &error))
        fail(watch, &error);
}

/* A new process may be about to map its C library. */
static bool lacks_allocator(const struct allocator_watch *watch)
{
    const struct session_shared *shared = watch->stages->shared;
    return shared->settings->plan.targets.kind == TARGET_PIDS && watch->has_program &&
           clock_unix_ns() > watch->stages->image->start_unix_ns + CHECK_PERIOD_NS;
}

#define NO_ALLOCATOR "it has no function malloc, or no symbols that name it"

/* It is a warning, which every report of this file of the recording prints. */
static void warn_of_flood(struct allocator_watch *watch)
{
    const struct image *image = watch->stages->image;
    struct recorder *recorder = watch->stages->shared->recorder;
    uint64_t off_ns = probed_process_history(watch->process).no_calls_ns;
    if (off_ns == watch->told_off_ns)
        return;
    watch->told_off_ns = off_ns;
    profile_warn(recorder_lock(recorder)->profile,
                 "event nativemem: %s (pid %d) calls its allocator so often that the breakpoints "
                 "were off at times. Its bytes are estimates, too low for the threads that call "
                 "most, and its leaks are unconfirmed; --probe-time 100 keeps them on, at any cost",
                 image->name, image->pid);
    recorder_unlock(recorder);
}

uint64_t allocator_watch_end_batch(struct allocator_watch *watch)
{
    uint64_t now_ns = clock_monotonic_ns();
    if (watch->is_put_off &&
        !allocator_probes_must_wait(bpf_sampler_allocator_probes(watch->stages->shared->bpf))) {
        watch->is_put_off = false;
        image_reload(watch->stages->image);
    }
    if (watch->is_put_off)
        return now_ns + PUT_OFF_NS;
    if (watch->has_failed || !watch->has_program)
        return UINT64_MAX;
    if (now_ns >= watch->checked_ns + CHECK_PERIOD_NS) {
        struct error error = {NO_ALLOCATOR};
        if (watch->process ? check_breakpoints(watch, &error) != 0 : lacks_allocator(watch))
            fail(watch, &error);
        if (watch->process)
            warn_of_flood(watch);
        watch->checked_ns = watch->process ? now_ns : 0;
    }
    return (watch->checked_ns ?: now_ns) + CHECK_PERIOD_NS;
}

static double percent_of(uint64_t part, uint64_t whole)
{
    return 100.0 * (double)part / (double)whole;
}

struct probed_history allocator_watch_finish(struct allocator_watch *watch)
{
    const struct image *image = watch->stages->image;
    struct recorder *recorder = watch->stages->shared->recorder;
    struct probed_history history = probed_process_history(watch->process);
    if (history.no_calls_ns)
        recorder_note(recorder, true,
                      "event nativemem: %s (pid %d) calls its allocator so often that the "
                      "breakpoints were off for %.0f%% of the time. Its bytes are estimates, and "
                      "its leaks unconfirmed; --probe-time 100 keeps them on, at any cost",
                      image->name, image->pid, percent_of(history.no_calls_ns, history.all_ns));
    else if (history.no_returns_ns)
        recorder_note(recorder, true,
                      "event nativemem: to spare %s (pid %d), new blocks were followed for %.0f%% "
                      "of the time, and stand for the others of their stacks in --leak",
                      image->name, image->pid,
                      100 - percent_of(history.no_returns_ns, history.all_ns));
    return history;
}

void allocator_watch_free(struct allocator_watch *watch)
{
    if (watch->process)
        warn_of_flood(watch);
    if (watch->is_put_off)
        recorder_note(watch->stages->shared->recorder, true,
                      "event nativemem: some processes ended before their turn to be probed, "
                      "and are missing");
    else if (!watch->process && !watch->has_failed && watch->has_program)
        event_supply_deny(watch->stages->shared->supply, watch->event, watch->stages->image,
                          NO_ALLOCATOR);
    probed_process_free(watch->process);
    for (size_t i = 0; i < watch->files.count; i++) {
        elf_module_release(watch->files.items[i].module);
        allocator_free(&watch->files.items[i].allocator);
    }
    vector_free(&watch->files);
}

bool allocator_watch_holds(const struct allocator_watch *watch, uint64_t address)
{
    const struct mapping *mapping = address_space_find(watch->stages->image->space, address);
    for (size_t i = 0; mapping && i < watch->files.count; i++) {
        const struct watched_allocator *file = &watch->files.items[i];
        if (file->module == mapping->module)
            return code_ranges_hold(&file->allocator.code, address - mapping->load_bias);
    }
    return false;
}
