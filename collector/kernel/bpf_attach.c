/* Before Linux 5.15, an attachment has no cookie. The basic build's programs then get theirs from a
 * relay: a tiny program for each attachment, which leaves the cookie in a map of the CPU's and
 * jumps to the real one. These kernels run one such program at a time on a CPU (bpf_prog_active),
 * so nothing comes between the two. */
#include "collector/kernel/bpf_attach.h"

#include "symbolizer/base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The `imm` of a 64-bit load is in two instructions. */
#define LOAD_MAP(target, fd)                                       \
    {BPF_LD | BPF_DW | BPF_IMM, target, BPF_PSEUDO_MAP_FD, 0, fd}, \
    {                                                              \
        0                                                          \
    }
#define COPY(target, source)                              \
    {                                                     \
        BPF_ALU64 | BPF_MOV | BPF_X, target, source, 0, 0 \
    }
#define STORE_32(base, offset, value)                               \
    {                                                               \
        BPF_ST | BPF_W | BPF_MEM, base, 0, offset, (int32_t)(value) \
    }
#define CALL(helper)                                   \
    {                                                  \
        BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper \
    }

static int find_targets_map(const struct bpf_object *object, enum bpf_prog_type type)
{
    return bpf_object__find_map_fd_by_name(object,
                                           type == BPF_PROG_TYPE_PERF_EVENT ? "relay_perf_event"
                                           : type == BPF_PROG_TYPE_KPROBE   ? "relay_kprobe"
                                                                            : "relay_tracepoint");
}

static int load_relay(const struct bpf_object *object, const struct bpf_program *program,
                      int cookies_fd, uint32_t cookie)
{
    uint32_t index = 0;
    for (const struct bpf_program *each = NULL;
         (each = bpf_object__next_program(object, (struct bpf_program *)each)) != program;)
        index++;
    int targets_fd = find_targets_map(object, bpf_program__type(program));
    int program_fd = bpf_program__fd(program);
    int result = bpf_map_update_elem(targets_fd, &index, &program_fd, BPF_ANY);
    if (result)
        return result;
    /* The index goes through the map too. For a constant one the kernel would patch the relay's
     * code at each update above, which on some kernels races with the loading of another. */
    const struct bpf_insn code[] = {
        COPY(BPF_REG_6, BPF_REG_1),
        STORE_32(BPF_REG_10, -4, 0),
        COPY(BPF_REG_2, BPF_REG_10),
        {BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, -4},
        LOAD_MAP(BPF_REG_1, cookies_fd),
        CALL(map_lookup_elem),
        /* To the last two. */
        {BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 7, 0},
        STORE_32(BPF_REG_0, 0, cookie),
        STORE_32(BPF_REG_0, 4, index),
        COPY(BPF_REG_1, BPF_REG_6),
        LOAD_MAP(BPF_REG_2, targets_fd),
        {BPF_LDX | BPF_W | BPF_MEM, BPF_REG_3, BPF_REG_0, 4, 0},
        CALL(tail_call),
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    return bpf_prog_load(bpf_program__type(program), "asprof_relay", "GPL", code, ARRAY_COUNT(code),
                         NULL);
}

/* The perf event itself then holds the program. */
static int attach_by_relay(const struct bpf_object *object, const struct bpf_program *program,
                           int cookies_fd, uint32_t cookie, int perf_fd)
{
    int relay_fd = load_relay(object, program, cookies_fd, cookie);
    if (relay_fd < 0)
        return relay_fd;
    int fd = ioctl(perf_fd, PERF_EVENT_IOC_SET_BPF, relay_fd) ?: fcntl(perf_fd, F_DUPFD_CLOEXEC, 0);
    int result = fd < 0 ? -errno : fd;
    close(relay_fd);
    return result;
}

int bpf_attach_to_event(const struct bpf_object *object, const struct bpf_program *program,
                        struct perf_event_attr *attributes, pid_t pid, int cpu, uint32_t cookie,
                        int *perf_fd)
{
    int fd = perf_event_open(attributes, pid, cpu, 0);
    if (fd < 0)
        return fd;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int cookies_fd = bpf_object__find_map_fd_by_name(object, "relayed_cookies");
    int link_fd = cookies_fd < 0
                      ? bpf_link_create(bpf_program__fd(program), fd, BPF_PERF_EVENT, &options)
                      : attach_by_relay(object, program, cookies_fd, cookie, fd);
    if (link_fd >= 0 && perf_fd)
        *perf_fd = fd;
    else
        close(fd);
    return link_fd;
}
