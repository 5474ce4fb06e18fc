/* Where a thread rests, as /proc tells whoever may trace it. Nothing here wakes or stops it.
 *
 * What is read of a thread is of one moment only if its turns are the same before and after. */
#pragma once

#include "collector/procfs/maps.h"
#include "symbolizer/arch/registers.h"

#include <stddef.h>
#include <sys/types.h>

struct thread_peek {
    pid_t pid;
    pid_t tid;

    /* Private. */
    int turns_fd;
    int position_fd;
};

#define THREAD_PEEK_OF(process, thread) ((struct thread_peek){process, thread, -1, -1})

/* Closes the files that are kept open between calls. */
void thread_peek_close(struct thread_peek *peek);

/* These return 0 or a negative errno: -ESRCH once the thread is gone. */

struct thread_turns {
    /* Has grown by the time that the thread leaves a CPU again. */
    uint64_t count;
    /* It already grows when the thread gets the CPU. */
    bool counts_arrivals;
};
int thread_peek_turns(struct thread_peek *peek, struct thread_turns *turns);

/* Gives the stack pointer and the pc, which are 0 without a program. Returns -EBUSY if the thread
 * is on a CPU or waits for one, and -EACCES if it may not be traced. */
int thread_peek_position(struct thread_peek *peek, struct registers *registers);

/* Anyone may read these. */
struct thread_stat {
    /* `R`, `S`, `T`, `Z`… */
    char state;
    /* False for a kernel thread, and for one that is exiting. */
    bool has_memory;
    /* Changes with each exec; 0 within one, and for another user's thread. */
    uint64_t program;
};
int thread_peek_stat(const struct thread_peek *peek, struct thread_stat *stat);

/* Returns how many bytes it read, which end at the first page that cannot be, or a negative errno.
 */
ssize_t thread_peek_memory(const struct thread_peek *peek, uint64_t address, void *out,
                           size_t size);

/* A thread's stack ends with its mapping. */
struct stack_mapping {
    uint64_t start;
    uint64_t end;
};
/* All zeros if `sp` is in none. */
struct stack_mapping thread_peek_find_stack(const file_mappings *mappings, uint64_t sp);
