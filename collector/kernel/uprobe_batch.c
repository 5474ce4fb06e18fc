#include "collector/kernel/uprobe_batch.h"

#include "collector/kernel/bpf_attach.h"
#include "collector/kernel/perf_event.h"
#include "symbolizer/base/file.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* BPF_TRACE_UPROBE_MULTI and its part of `union bpf_attr`, which Debian 12's headers lack. */
#define UPROBE_MULTI ((enum bpf_attach_type)48)
struct multi_link_request {
    uint32_t program_fd, target_fd, attach_type, flags;
    const char *path;
    const uint64_t *offsets, *reference_counts, *cookies;
    uint32_t count, probe_flags;
    pid_t pid;
    uint32_t unused;
};

static int create_link(struct multi_link_request request)
{
    request.attach_type = UPROBE_MULTI;
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
    return fd < 0 ? -errno : fd;
}

/* The first kernels with such links ran the program for a process's first thread alone. The fix for
 * that also made a negative pid invalid, which is checked before the path is. */
static bool has_multi_links(void)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_MULTI);
    int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, 2, &options);
    const uint64_t offset = 0;
    /* A folder cannot be probed. */
    struct multi_link_request request = {
        .program_fd = (uint32_t)fd, .path = "/", .offsets = &offset, .count = 1, .pid = getpid()};
    bool has_links = fd >= 0 && create_link(request) == -EBADF;
    request.pid = -1;
    has_links = has_links && create_link(request) == -EINVAL;
    file_close(&fd);
    return has_links;
}

void uprobe_batch_prepare(struct bpf_program *program)
{
    if (bpf_program__autoload(program) && has_multi_links())
        bpf_program__set_expected_attach_type(program, UPROBE_MULTI);
}

static bool is_multi(const struct bpf_program *program)
{
    return bpf_program__expected_attach_type(program) == UPROBE_MULTI;
}

/* A perf event's breakpoint removes itself from any other process that hits it. */
bool uprobe_batch_lingers_in_children(const struct bpf_program *program)
{
    return is_multi(program);
}

static int keep_link(uprobe_links *links, int fd)
{
    if (fd < 0)
        return fd;
    vector_push(links, fd);
    return file_may_keep(fd) ? 0 : -EMFILE;
}

int uprobe_batch_attach(const struct bpf_object *object, const struct bpf_program *program,
                        pid_t pid, int file_fd, const struct uprobe_places *places,
                        uprobe_links *links)
{
    /* The kernel takes these for all processes, or for our own. */
    if (pid <= 0)
        return -ESRCH;
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
    if (is_multi(program) && places->offsets.count)
        return keep_link(links, create_link((struct multi_link_request){
                                    .program_fd = (uint32_t)bpf_program__fd(program),
                                    .path = path,
                                    .offsets = places->offsets.items,
                                    .cookies = places->cookies.items,
                                    .count = (uint32_t)places->offsets.count,
                                    .pid = pid}));
    uint32_t type = 0;
    int result = perf_event_uprobe_type(&type) ? 0 : -ENOTSUP;
    for (size_t i = 0; !result && i < places->offsets.count; i++) {
        struct perf_event_attr attributes = perf_event_attributes(type, 0);
        attributes.uprobe_path = (uintptr_t)path;
        attributes.probe_offset = places->offsets.items[i];
        result = keep_link(links, bpf_attach_to_event(object, program, &attributes, pid, -1,
                                                      (uint32_t)places->cookies.items[i], NULL));
    }
    return result;
}

void uprobe_links_close(uprobe_links *links)
{
    for (size_t i = 0; i < links->count; i++)
        close(links->items[i]);
    vector_free(links);
}

void uprobe_places_free(struct uprobe_places *places)
{
    vector_free(&places->offsets);
    vector_free(&places->cookies);
}
