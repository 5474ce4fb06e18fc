/* What /proc says of a process's threads, for samples that do not carry it. Not thread-safe. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct thread_facts {
    /* Empty, and 0, if the thread was gone before we asked. */
    char name[16];
    /* In the thread's own PID namespace. */
    uint32_t inner_tid;
    uint64_t read_ns;
};

struct thread_table;

struct thread_table *thread_table_new(pid_t pid);
void thread_table_free(struct thread_table *table);

/* At most a tenth of a second old. The result holds until the next call. */
const struct thread_facts *thread_table_find(struct thread_table *table, uint32_t tid,
                                             uint64_t now_ns);
/* Our id for the thread that its own namespace calls `inner_tid`, or 0 if it is gone. */
uint32_t thread_table_outer_tid(struct thread_table *table, uint32_t inner_tid, uint64_t now_ns);
/* How often the thread has left a CPU by now, or 0 if it is gone. */
uint64_t thread_table_count_switches(const struct thread_table *table, uint32_t tid);
