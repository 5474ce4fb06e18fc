/* One thing that the kernel told us, in the same form whether BPF or a perf ring brought it. */
#pragma once

#include "bpf/sampler.h"
#include "bpf/tags.h"
#include "collector/procfs/maps.h"
#include "symbolizer/arch/snapshot.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/profile/cause.h"
#include "symbolizer/profile/sample_log.h"

enum observation_kind {
    /* These use `sample`. bpf/sampler.h explains the first five. */
    OBSERVED_SAMPLE,
    OBSERVED_WALL_WAITING,
    OBSERVED_WALL_RUNNING,
    OBSERVED_WALL_GONE,
    OBSERVED_GREETING,
    /* `sample.count` samples were dropped. The pid is 0 if it is not known whose they were. */
    OBSERVED_LOSS,

    OBSERVED_MAP,
    /* A new process, made by `parent_pid`. */
    OBSERVED_FORK,
    OBSERVED_EXEC,
    /* Of the process's first thread. */
    OBSERVED_RENAME,
    OBSERVED_EXIT,
    /* Some of the five above were dropped: for any process, if the pid is 0. */
    OBSERVED_GAP,
};

struct observed_sample {
    /* An index in the recording's events. */
    uint32_t event;
    /* 0 if unknown. */
    uint32_t inner_tid;
    uint64_t count;
    uint64_t weight;
    /* As in `struct sampler_snapshot`. */
    union {
        uint64_t observed;
        uint64_t switches;
    };
    uint64_t object_header[2];
    /* As in `struct sampler_header`. */
    union {
        uint64_t tick;
        struct {
            uint32_t waker_tid, lock_id;
        };
        uint32_t rival_pid;
    };
    uint64_t lag_us;
    enum sampler_stall_reason reason;
    bool is_about_others;
    enum thread_state state;
    /* Without it, `snapshot` has only its time and thread. */
    bool has_user;
    /* Why the thread's stack could not be taken. `snapshot` then has only earlier registers. */
    enum cause unseen;
    bool is_32_bit;
    bool is_kernel_thread;
    /* The agent was asked for this stack. */
    bool signalled;
    /* See interrupt_frames.h. */
    bool has_interrupt_frames;
    /* All zeros if unknown. */
    struct sampler_image image;
    struct snapshot snapshot;
    /* NULL unless BPF knew where the image has its tags. */
    const struct sampler_tags *tags;
    /* The leaf comes first. */
    const uint64_t *kernel_stack;
    size_t kernel_depth;
    const char *loss_cause;
};

struct observation {
    /* For whoever queues it. */
    struct observation *next;
    size_t size;
    enum observation_kind kind;
    /* The collector's CLOCK_MONOTONIC. A source gives the kernel's, or 0 for now. */
    uint64_t time_ns;
    uint32_t pid;
    uint32_t tid;
    /* The kernel's name for the thread; may be empty. */
    char name[SAMPLER_NAME_BYTES];
    union {
        struct observed_sample sample;
        struct file_mapping mapping;
        struct {
            uint32_t parent_pid;
            /* For the receiver's use. */
            void *child;
        } fork;
    };
    /* What the pointers above point to. */
    uint64_t data[];
};
typedef VECTOR(struct observation *) observation_list;

/* Zeroed, apart from `data_bytes` of data. Release with free(). */
struct observation *observation_new(enum observation_kind kind, uint64_t time_ns, uint32_t pid,
                                    uint32_t tid, size_t data_bytes);
struct observation *observation_new_loss(uint64_t time_ns, uint32_t pid, uint32_t tid,
                                         uint32_t event, uint64_t count, uint64_t weight,
                                         const char *cause);

/* Copies bytes into the data at `*used`, a multiple of 8, and advances that. */
const void *observation_keep(struct observation *observation, size_t *used, const void *bytes,
                             size_t size);
