/* Preloaded into the collector, this gives it the task iterator of a kernel before "bpf: Fix
 * iter/task tid filtering". Asked for one thread, that visits nothing unless the thread leads its
 * process, and reports no error. */
#include <dlfcn.h>
#include <limits.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>

typedef long system_call(long, long, long, long, long, long, long);

/* The C library declares it with `...`, which x86-64 passes in the same way. */
system_call syscall;
long syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth)
{
    system_call *next = (system_call *)dlsym(RTLD_NEXT, "syscall");
    const union bpf_attr *request = (const union bpf_attr *)second;
    if (number == SYS_bpf && first == BPF_LINK_CREATE &&
        request->link_create.attach_type == BPF_TRACE_ITER) {
        uint32_t *tid = (uint32_t *)request->link_create.iter_info;
        /* Signal 0 only asks whether the process with that number has that thread. */
        if (*tid && next(SYS_tgkill, *tid, *tid, 0, 0, 0, 0)) {
            *tid = INT_MAX;
            fputs("a visit was withheld\n", stderr);
        }
    }
    return next(number, first, second, third, fourth, fifth, sixth);
}
