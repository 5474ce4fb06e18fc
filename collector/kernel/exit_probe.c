#include "collector/kernel/exit_probe.h"

#include "symbolizer/base/memory.h"

#include <bpf/bpf.h>
#include <exits.skel.h>
#include <sys/stat.h>

struct exit_probe {
    struct bpf_object *object;
    struct bpf_link *link;
    int map_fd;
};

static bool load(struct exit_probe *probe, uint32_t namespace_inode)
{
    size_t size;
    const void *bytes = exits_bpf__elf_bytes(&size);
    probe->object = bpf_object__open_mem(bytes, size, NULL);
    if (!probe->object ||
        bpf_map__set_initial_value(bpf_object__find_map_by_name(probe->object, ".rodata"),
                                   &namespace_inode, sizeof(namespace_inode)) ||
        bpf_object__load(probe->object))
        return false;
    probe->map_fd = bpf_object__find_map_fd_by_name(probe->object, "exits");
    probe->link = bpf_program__attach(bpf_object__next_program(probe->object, NULL));
    return probe->link;
}

struct exit_probe *exit_probe_start(void)
{
    /* A refusal is no news here: the sampler's loader tells why there is no BPF. */
    if (!getenv("ASPROF_BPF_LOG"))
        libbpf_set_print(NULL);
    struct exit_probe *probe = memory_zeroed(1, sizeof(*probe));
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && load(probe, (uint32_t) namespace.st_ino))
        return probe;
    exit_probe_free(probe);
    return NULL;
}

void exit_probe_free(struct exit_probe *probe)
{
    if (!probe)
        return;
    bpf_link__destroy(probe->link);
    bpf_object__close(probe->object);
    free(probe);
}

bool exit_probe_watch(struct exit_probe *probe, pid_t pid)
{
    return probe && !bpf_map_update_elem(probe->map_fd, &pid, &(struct exit_record){0}, BPF_ANY);
}

bool exit_probe_take(struct exit_probe *probe, pid_t pid, struct exit_record *record)
{
    if (!probe)
        return false;
    bool is_seen = bpf_map_lookup_elem(probe->map_fd, &pid, record) == 0 && record->has_ended;
    bpf_map_delete_elem(probe->map_fd, &pid);
    return is_seen;
}
