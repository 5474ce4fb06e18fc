#include "collector/events/probes.h"

#include "collector/pipeline/breakpoint.h"
#include "collector/procfs/live_thread.h"
#include "collector/procfs/proc_files.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/elf/debug_source.h"

#include <errno.h>
#include <unistd.h>

struct probe {
    /* Retained, so that a file that is mapped again is not probed twice. */
    struct elf_module *module;
    uint64_t file_address;
    uint64_t address;
    /* The kernel ties a probe to one thread, and removes it for all when that one ends. */
    pid_t tid;
    int link_fd;
};

struct probes {
    struct session_shared *shared;
    struct image *image;
    uint32_t index;
    const struct event *event;
    char *library;
    const char *function;
    VECTOR(struct probe) set;
    /* The image has mapped the library, or the user has been told that it has not. */
    bool has_seen_library;
    /* A probe waits for the process's second thread. */
    bool is_put_off;
    /* Retained. A probe waits for this file's debug file, or NULL. */
    struct elf_module *awaited;
    /* Why a probe could not be set, or NULL. */
    char *failure;
};

static bool name_matches(const char *library, const char *name)
{
    if (!text_starts_with(name, library))
        return false;
    const char *rest = name + strlen(library);
    return !*rest || *rest == '.' || (rest[0] == '-' && rest[1] >= '0' && rest[1] <= '9');
}

static bool library_matches(const char *library, const char *path)
{
    if (strchr(library, '/')) {
        char *real = realpath(library, NULL);
        bool same = strcmp(library, path) == 0 || (real && strcmp(real, path) == 0);
        free(real);
        return same;
    }
    const char *name = text_base_name(path);
    return name_matches(library, name) ||
           (text_starts_with(name, "lib") && name_matches(library, name + 3));
}

static bool has_one_thread(const struct image *image)
{
    struct proc_status status;
    return proc_read_status(image->pid, &status) == 0 && status.thread_count == 1;
}

bool probes_may_be_copied(const struct image *image, const struct mapping *mapping)
{
    uint64_t address;
    return !strstr(text_base_name(mapping->path), ".so") && has_one_thread(image) &&
           elf_module_find_symbol(mapping->module, "__start_lpstub", &address);
}

static int set_probe(struct probes *probes, const struct mapping *mapping, int fd, uint64_t address,
                     struct error *error)
{
    struct session_shared *shared = probes->shared;
    const char *function = probes->function;
    uint64_t offset, virtual_address = address + mapping->load_bias;
    for (size_t i = 0; i < probes->set.count; i++) {
        const struct probe *probe = &probes->set.items[i];
        if (probe->module == mapping->module && probe->file_address == address)
            return 0;
    }
    if (!elf_module_offset_of_address(mapping->module, address, &offset))
        return error_set(error, -ENOENT, "%s has no code for %s", mapping->path, function);
    if (virtual_address < mapping->start || virtual_address >= mapping->end)
        return 0;
    if (probes_may_be_copied(probes->image, mapping)) {
        probes->is_put_off = true;
        return 0;
    }
    pid_t tid = live_thread_of(probes->image->pid);
    int link_fd = bpf_sampler_attach_uprobe(shared->bpf, probes->index, tid, fd, offset);
    if (link_fd < 0 && link_fd != -ESRCH)
        return error_set(error, link_fd, "cannot probe %s: %s", mapping->path, strerror(-link_fd));
    const char *fault = link_fd < 0 ? NULL : breakpoint_fault(probes->image, virtual_address);
    if (fault) {
        close(link_fd);
        return error_set(error, -ENOTSUP, "%s %s", function, fault);
    }
    if (link_fd >= 0)
        vector_push(&probes->set, (struct probe){elf_module_retain(mapping->module), address,
                                                 virtual_address, tid, link_fd});
    event_supply_grant(shared->supply, probes->index);
    /* A JVM runs no Java code that early. */
    bool may_miss_calls = !probes->event->kind->java.needs_jvm;
    if (link_fd < 0 || (may_miss_calls && probes->image->start_unix_ns > shared->start_unix_ns))
        recorder_note(shared->recorder, true,
                      "event %s: a process that starts during the recording is probed some 20 ms "
                      "late, and its calls until then are missing",
                      probes->event->name);
    return 0;
}

static int find_functions(const struct probes *probes, const struct mapping *mapping,
                          struct elf_functions *found, struct error *error)
{
    const char *function = probes->function;
    if (!elf_module_find_functions(mapping->module, function, found))
        return error_set(error, -EIO, "cannot read the functions of %s", mapping->path);
    if (found->is_indirect)
        return error_set(error, -EINVAL,
                         "%s only picks an implementation; probe that, by the name that a CPU "
                         "profile shows",
                         function);
    if (found->has_more)
        return error_set(error, -E2BIG,
                         "%s has more than %d functions named %s; choose one by its arguments, or "
                         "by the name that 'nm' lists",
                         mapping->path, ELF_FUNCTIONS_MAX, function);
    if (!found->count && *found->near_names)
        return error_set(error, -ENOENT, "%s has no function %s; did you mean %s?", mapping->path,
                         function, found->near_names);
    if (!found->count)
        return error_set(error, -ENOENT,
                         "%s has no function %s; it may be inlined, or need the file's debug "
                         "package; 'nm -C' lists the names",
                         mapping->path, function);
    return 0;
}

static bool is_awaited(const struct elf_module *module)
{
    return elf_module_debug_news_ns(module) == DEBUG_NEWS_AWAITED;
}

static int set_probes(struct probes *probes, const struct mapping *mapping, int fd,
                      struct error *error)
{
    struct elf_functions found;
    /* Also before the search, since the debug file may come during it. */
    bool was_awaited = is_awaited(mapping->module);
    int result = find_functions(probes, mapping, &found, error);
    if (result == -ENOENT && (was_awaited || is_awaited(mapping->module))) {
        probes->awaited = probes->awaited ?: elf_module_retain(mapping->module);
        return 0;
    }
    for (size_t i = 0; !result && i < found.count; i++)
        result = set_probe(probes, mapping, fd, found.addresses[i], error);
    if (!result && found.count > 1)
        recorder_note(
            probes->shared->recorder, false,
            "event %s: %s has %u overloads or copies of that function, and all are probed",
            probes->event->name, text_base_name(mapping->path), found.count);
    return result;
}

void probes_file_mapped(void *state, const struct mapping *mapping, int fd)
{
    struct probes *probes = state;
    if (probes->image->pid == getpid() || !library_matches(probes->library, mapping->path))
        return;
    struct error error;
    probes->has_seen_library = true;
    if (set_probes(probes, mapping, fd, &error) && !probes->failure)
        probes->failure = memory_copy_text(error.message);
}

struct probes *probes_new(const struct image_stages *stages, uint32_t event, const char *library,
                          const char *function)
{
    const struct probes probes = {.shared = stages->shared,
                                  .image = stages->image,
                                  .index = event,
                                  .event = &stages->shared->settings->plan.events.items[event],
                                  .library = memory_copy_text(library),
                                  .function = function};
    return memory_copy(&probes, sizeof(probes));
}

static void remove_probe(const struct probe *probe)
{
    close(probe->link_fd);
    elf_module_release(probe->module);
}

/* Removes the probes that have stopped working, and tells of them. Returns whether some can be set
 * again, on another thread. */
static bool remove_dead_probes(struct probes *probes)
{
    struct image *image = probes->image;
    bool has_lost_thread = false;
    size_t kept = 0;
    for (size_t i = 0; i < probes->set.count; i++) {
        struct probe probe = probes->set.items[i];
        const struct event *event = probes->event;
        const struct mapping *mapping = address_space_find(image->space, probe.address);
        const char *fault = mapping && mapping->module == probe.module
                                ? breakpoint_fault(image, probe.address)
                                : NULL;
        pid_t tid = live_thread_of(image->pid);
        if (tid != probe.tid && tid != image->pid) {
            has_lost_thread = true;
            recorder_note(probes->shared->recorder, true,
                          "event %s: when a process's oldest thread ends, its probe is set anew, "
                          "and the calls in between are missing",
                          event->name);
        } else if (fault) {
            recorder_note(probes->shared->recorder, true,
                          "event %s: the later calls of %s (pid %d) are missing, as %s now %s",
                          event->name, image->name, image->pid, probes->function, fault);
        } else {
            probes->set.items[kept++] = probe;
            continue;
        }
        remove_probe(&probe);
    }
    probes->set.count = kept;
    return has_lost_thread;
}

static void tell_failure(struct probes *probes)
{
    struct session_shared *shared = probes->shared;
    const struct image *image = probes->image;
    const struct event *event = probes->event;
    if (probes->failure) {
        recorder_note(shared->recorder, true, "event %s: %s", event->name, probes->failure);
        event_supply_deny(shared->supply, probes->index, image, probes->failure);
    } else if (!event->kind->java.needs_jvm && !probes->has_seen_library &&
               shared->settings->plan.targets.kind == TARGET_PIDS && image->pid &&
               image->start_unix_ns < shared->start_unix_ns) {
        probes->has_seen_library = true;
        recorder_note(shared->recorder, false,
                      "event %s: %s (pid %d) has not mapped that library, and is probed if it does",
                      event->name, image->name, image->pid);
    }
    free(probes->failure);
    probes->failure = NULL;
}

uint64_t probes_end_batch(void *state, uint64_t wall_ticks_done)
{
    (void)wall_ticks_done;
    struct probes *probes = state;
    bool is_due = probes->is_put_off && !has_one_thread(probes->image);
    probes->is_put_off &= !is_due;
    if (probes->awaited && !is_awaited(probes->awaited)) {
        elf_module_release(probes->awaited);
        probes->awaited = NULL;
        is_due = true;
        recorder_note(probes->shared->recorder, true,
                      "event %s: the calls during the wait for its debug file are missing",
                      probes->event->name);
    }
    if (remove_dead_probes(probes) || is_due)
        image_reload(probes->image);
    tell_failure(probes);
    /* Only the end of a first thread is observed. */
    bool must_poll = probes->set.count && probes->set.items[0].tid != probes->image->pid;
    return probes->is_put_off || probes->awaited || must_poll ? 0 : UINT64_MAX;
}

void probes_free(void *state, const struct image_end *end)
{
    (void)end;
    struct probes *probes = state;
    for (size_t i = 0; i < probes->set.count; i++)
        remove_probe(&probes->set.items[i]);
    if (probes->awaited && !probes->failure)
        probes->failure =
            memory_format("the debug file that may name %s has not come", probes->function);
    elf_module_release(probes->awaited);
    tell_failure(probes);
    vector_free(&probes->set);
    free(probes->library);
    free(probes);
}
