/* map_reader: reads a BPF map of its own for ever. While a thread is preempted in that system call,
 * the kernel skips the programs of all tracepoints and kprobes on its CPU. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    uint32_t key = 0;
    /* So large that copying it is much of the call. */
    static char value[256 << 10];
    static union bpf_attr map, lookup;
    map.map_type = BPF_MAP_TYPE_ARRAY;
    map.key_size = sizeof(key);
    map.value_size = sizeof(value);
    map.max_entries = 1;
    lookup.map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
    lookup.key = (uintptr_t)&key;
    lookup.value = (uintptr_t)value;
    while (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof(lookup)) == 0) {
    }
    perror("map_reader");
    return 1;
}
