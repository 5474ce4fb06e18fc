/* Links a BPF program that iterates over threads. */
#pragma once

#include <bpf/bpf.h>
#include <sys/types.h>

/* Over one thread, one process, or with two zeros all. Before Linux 6.1 a pid gives -E2BIG, and a
 * tid is ignored. Returns a descriptor for bpf_iter_create(), or a negative errno. */
static inline int bpf_iterator_link(int program_fd, uint32_t tid, pid_t pid)
{
    const uint32_t tid_pid_pidfd[4] = {tid, (uint32_t)pid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = (void *)tid_pid_pidfd,
                .iter_info_len = sizeof(tid_pid_pidfd));
    return bpf_link_create(program_fd, 0, BPF_TRACE_ITER, &options);
}
