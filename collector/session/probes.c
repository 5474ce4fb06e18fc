#include "collector/session/probes.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <errno.h>
#include <unistd.h>

/* Every Throwable that gets a stack trace passes here, with itself as the second argument. */
#define EXCEPTION_LIBRARY "libjvm"
#define EXCEPTION_FUNCTION "JVM_FillInStackTrace"

struct probe {
    uint32_t event;
    /* Retained, so that a file that is mapped again is not probed twice. */
    struct elf_module *module;
    int link_fd;
};

struct probes {
    struct session_shared *shared;
    const struct image *image;
    VECTOR(struct probe) set;
};

bool probes_are_wanted(const event_list *events)
{
    return event_list_find(events, EVENT_UPROBE) >= 0 ||
           event_list_find(events, EVENT_EXCEPTIONS) >= 0;
}

static bool name_matches(const char *library, const char *name)
{
    if (!text_starts_with(name, library))
        return false;
    const char *rest = name + strlen(library);
    return !*rest || *rest == '.' || (rest[0] == '-' && rest[1] >= '0' && rest[1] <= '9');
}

bool probes_library_matches(const char *library, const char *path)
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

static void set_probe(struct probes *probes, uint32_t event, const char *function,
                      const struct mapping *mapping, int fd)
{
    for (size_t i = 0; i < probes->set.count; i++) {
        if (probes->set.items[i].event == event && probes->set.items[i].module == mapping->module)
            return;
    }
    struct session_shared *shared = probes->shared;
    const char *name = shared->settings->plan.events.items[event].name;
    uint64_t address, offset;
    /* Constants may share a mapping with code, and a breakpoint in one would change its value. */
    enum elf_function_kind kind = elf_module_find_function(mapping->module, function, &address);
    if (kind == ELF_FUNCTION_INDIRECT) {
        recorder_note(shared->recorder, true,
                      "event %s: %s only picks an implementation; probe that, by the name that a "
                      "CPU profile shows",
                      name, function);
        return;
    }
    if (kind != ELF_FUNCTION_PLAIN ||
        !elf_module_offset_of_address(mapping->module, address, &offset)) {
        recorder_note(shared->recorder, true,
                      "event %s: %s has no function %s; 'nm' lists its names", name, mapping->path,
                      function);
        return;
    }
    uint64_t virtual_address = address + mapping->load_bias;
    if (virtual_address < mapping->start || virtual_address >= mapping->end)
        return;
    int link_fd = bpf_sampler_attach_uprobe(shared->bpf, event, probes->image->pid, fd, offset);
    if (link_fd < 0 && link_fd != -ESRCH) {
        recorder_note(shared->recorder, true, "event %s: cannot probe %s: %s", name, mapping->path,
                      strerror(-link_fd));
        return;
    }
    if (link_fd >= 0)
        vector_push(&probes->set,
                    (struct probe){event, elf_module_retain(mapping->module), link_fd});
    shared->served[event]++;
    /* A JVM runs no Java code that early. */
    bool is_exception = shared->settings->plan.events.items[event].source == EVENT_EXCEPTIONS;
    if (link_fd < 0 || (!is_exception && probes->image->start_unix_ns > shared->start_unix_ns))
        recorder_note(shared->recorder, true,
                      "event %s: a process that starts during the recording is probed some 20 ms "
                      "late, and its calls until then are missing",
                      name);
}

static void file_mapped(void *context, const struct mapping *mapping, int fd)
{
    struct probes *probes = context;
    const struct session_settings *settings = probes->shared->settings;
    for (uint32_t i = 0; probes->image->pid != getpid() && i < settings->plan.events.count; i++) {
        const struct event *event = &settings->plan.events.items[i];
        if (event->source == EVENT_EXCEPTIONS &&
            probes_library_matches(EXCEPTION_LIBRARY, mapping->path))
            set_probe(probes, i, EXCEPTION_FUNCTION, mapping, fd);
        if (event->source != EVENT_UPROBE)
            continue;
        char *library = event_uprobe_library(event);
        if (probes_library_matches(library, mapping->path))
            set_probe(probes, i, event_uprobe_function(event), mapping, fd);
        free(library);
    }
}

struct probes *probes_new(struct session_shared *shared, struct image *image)
{
    struct probes *probes = memory_zeroed(1, sizeof(*probes));
    probes->shared = shared;
    probes->image = image;
    image_listen(image, (struct image_listener){file_mapped, probes});
    return probes;
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    for (size_t i = 0; i < probes->set.count; i++) {
        close(probes->set.items[i].link_fd);
        elf_module_release(probes->set.items[i].module);
    }
    vector_free(&probes->set);
    free(probes);
}
