/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: copying a thread's registers and stacks into the ring. */
#pragma once

enum {
    /* A top further from the stack pointer than this belongs to another stack. */
    LARGEST_STACK_BYTES = 64 << 20,
    /* The first thread's outermost frame ends just above `start_stack`. */
    ABOVE_START_STACK_BYTES = 64,
};

struct stack_extent {
    __u64 address, gap;
    __u32 bytes;
    __u16 flags;
};

static __always_inline __u64 user_register(struct task_struct *task, int word)
{
    __u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof(value), (void *)(task_registers(task) + word * 8));
    return value;
}

static __always_inline __u64 bytes_to_top(struct task_struct *task, __u64 address)
{
    __u64 bytes = THREAD_POINTER(task) - address;
    __u64 first_thread_bytes =
        KERNEL_READ(task, mm, start_stack) + ABOVE_START_STACK_BYTES - address;
    return first_thread_bytes < bytes ? first_thread_bytes : bytes;
}

/* JNI code may run on a fiber, or far below its Java callers. These then get a part of their own.
 */
static __always_inline void add_java_frames(struct stack_extent *extent,
                                            const struct sampler_image *image,
                                            struct user_memory memory)
{
    const struct sampler_jvm *jvm = bpf_map_lookup_elem(&jvms, image);
    __u64 thread = jvm ? find_java_thread(jvm, memory) : 0;
    if (!thread)
        return;
    __u64 java_sp = user_word(thread + jvm->anchor_sp_offset, memory);
    __u64 start = (java_sp - CPU_RED_ZONE_BYTES) & -PAGE_BYTES;
    __u64 bytes = SAMPLER_WINDOW_BYTES + bytes_to_top(memory.task, start);
    if (!java_sp || java_sp - extent->address < extent->bytes || bytes > LARGEST_STACK_BYTES ||
        bytes < SAMPLER_WINDOW_BYTES)
        return;
    extent->address &= -PAGE_BYTES;
    extent->gap = start - (extent->address + SAMPLER_WINDOW_BYTES);
    extent->flags = SAMPLER_HAS_USER | (bytes > SAMPLER_STACK_BYTES ? SAMPLER_STACK_CUT : 0);
    extent->bytes = bytes > SAMPLER_STACK_BYTES ? SAMPLER_STACK_BYTES : bytes;
}

/* The live bytes of the user stack:
 *
 *     thread pointer or start_stack -> +----------+ higher addresses
 *                                      | frames   |
 *                     stack pointer -> +----------+
 *                                      | red zone |
 *                    extent.address -> +----------+ */
static __always_inline struct stack_extent find_stack(const struct sampler_image *image,
                                                      struct user_memory memory)
{
    struct task_struct *task = memory.task;
    struct stack_extent extent = {};
    if (KERNEL_READ(task, flags) & (TASK_FLAG_KERNEL_THREAD | TASK_FLAG_IO_WORKER)) {
        extent.flags =
            KERNEL_READ(task, flags) & TASK_FLAG_KERNEL_THREAD ? SAMPLER_KERNEL_THREAD : 0;
        return extent;
    }
    /* In exec, the registers are the old program's until the new one's code is in place. */
    if (!KERNEL_READ(task, mm) || !KERNEL_READ(task, mm, start_code))
        return extent;

    extent.address = user_register(task, CPU_WORD_SP) - CPU_RED_ZONE_BYTES;
    __u64 bytes = bytes_to_top(task, extent.address);
    extent.flags = SAMPLER_HAS_USER | (bytes > SAMPLER_STACK_BYTES ? SAMPLER_STACK_CUT : 0);
    extent.bytes = bytes > LARGEST_STACK_BYTES   ? SAMPLER_WINDOW_BYTES
                   : bytes > SAMPLER_STACK_BYTES ? SAMPLER_STACK_BYTES
                                                 : bytes;
    if (bytes > SAMPLER_STACK_BYTES)
        add_java_frames(&extent, image, memory);
    return extent;
}

/* What the extent leaves out of a stack that is small enough to be copied whole. */
static __always_inline struct stack_rest find_rest(const struct stack_extent *extent,
                                                   struct task_struct *task)
{
    if (!extent->gap && !(extent->flags & SAMPLER_STACK_CUT))
        return (struct stack_rest){};
    __u64 bytes = bytes_to_top(task, extent->address);
    if (bytes > SAMPLER_WHOLE_STACK_BYTES)
        return (struct stack_rest){};
    return (struct stack_rest){extent->address +
                                   (extent->gap ? SAMPLER_WINDOW_BYTES : SAMPLER_STACK_BYTES),
                               (extent->address + bytes + PAGE_BYTES - 1) & -PAGE_BYTES};
}

/* This finds the extent for itself, and comes first: the verifier follows the loop over the pieces
 * once for each state in which it can be reached. */
static __always_inline void send_rest(const struct sampler_header *header, struct task_struct *task,
                                      enum sampler_outlet outlet)
{
    if (!KERNEL_READ(task, mm) ||
        bytes_to_top(task, user_register(task, CPU_WORD_SP) - CPU_RED_ZONE_BYTES) -
                SAMPLER_STACK_BYTES >
            SAMPLER_WHOLE_STACK_BYTES)
        return;
    struct sampler_image image = header->image;
    struct stack_extent extent = find_stack(&image, CURRENT_MEMORY(task));
    send_pieces(header, find_rest(&extent, task), outlet);
}

static __always_inline void set_extent(struct sampler_snapshot *snapshot,
                                       const struct stack_extent *extent)
{
    snapshot->stack_address = extent->address;
    snapshot->stack_gap = extent->gap;
    snapshot->stack_bytes = extent->bytes;
}

/* `snapshot->stack` holds `capacity` bytes, a page more than its extent needs. */
static __always_inline void copy_stack(struct sampler_snapshot *snapshot, __u64 capacity,
                                       struct user_memory memory)
{
    __u64 address = snapshot->stack_address;
    if (!*(volatile __u64 *)&snapshot->stack_gap) {
        /* Older verifiers lose a bound if the value is put on the stack before its check. */
        __u64 bytes = *(volatile __u32 *)&snapshot->stack_bytes;
        if (bytes > capacity || !read_user(snapshot->stack, bytes, address, memory))
            return;
    }
    __u64 end = address + *(volatile __u32 *)&snapshot->stack_bytes;

    /* One absent page fails a whole read. */
    __u64 head = ~address & (PAGE_BYTES - 1);
    barrier_var(head);
    head++;
    snapshot->stack_bytes = read_user(snapshot->stack, head, address, memory) ? 0 : head;
    __u64 gap = *(volatile __u64 *)&snapshot->stack_gap;
    barrier_var(end);
    for (__u64 done = 0; done + 2 * PAGE_BYTES <= capacity; done += PAGE_BYTES) {
        __u64 offset = head + done;
        if (address + offset >= end)
            break;
        __u64 source = address + offset + (PAGE_BYTES + done < SAMPLER_WINDOW_BYTES ? 0 : gap);
        if (!read_user(snapshot->stack + offset, PAGE_BYTES, source, memory))
            snapshot->stack_bytes = offset + PAGE_BYTES;
    }
}

/* All but the two stacks and the extent. */
static __always_inline int fill_snapshot(struct sampler_snapshot *snapshot,
                                         const struct sample *sample, __u32 flags,
                                         struct user_memory memory)
{
    struct task_struct *task = memory.task;
    snapshot->header = sample->header;
    snapshot->header.flags |= flags;
    snapshot->count = sample->count;
    snapshot->weight = sample->weight;
    snapshot->observed = sample->observed;
    __builtin_memcpy(snapshot->object_header, sample->object_header, sizeof(sample->object_header));
    snapshot->thread_pointer = THREAD_POINTER(task);
    snapshot->kernel_depth = 0;
    bpf_probe_read_kernel(snapshot->registers, sizeof(snapshot->registers),
                          (void *)task_registers(task));
    copy_java_thread(snapshot, FIND_BY_IMAGE(&jvms, &sample->header), memory);
    if (settings.tells_news)
        note_snapshot(snapshot, task);
    return 0;
}

/* See TAKE_STEP. */
VERIFIED_ONCE int call_send_tags(const struct sampler_header *header)
{
    if (header)
        send_tags(header, CURRENT_MEMORY_BY_CALLS, SAMPLER_OUTLET_MAIN);
    return 0;
}

VERIFIED_ONCE int call_send_rest(const struct sampler_header *header)
{
    if (header)
        send_rest(header, current_task(), SAMPLER_OUTLET_MAIN);
    return 0;
}

VERIFIED_ONCE int call_send_chunks(const struct sampler_header *header)
{
    return header ? send_chunks(header, CURRENT_MEMORY_BY_CALLS, SAMPLER_OUTLET_MAIN) : 0;
}

/* The records that go before the current task's snapshot. Returns as send_chunks() does. */
static __always_inline __u16 send_extras(const struct sampler_header *header,
                                         struct user_memory memory, enum sampler_outlet outlet)
{
    if (memory.by_calls) {
        call_send_tags(header);
        call_send_rest(header);
        return call_send_chunks(header);
    }
    send_tags(header, memory, outlet);
    send_rest(header, memory.task, outlet);
    return send_chunks(header, memory, outlet);
}

static __always_inline int measure_stack(const struct sample *sample, struct stack_extent *extent,
                                         struct user_memory memory)
{
    struct sampler_image image = sample->header.image;
    *extent = find_stack(&image, memory);
    return 0;
}

VERIFIED_ONCE int call_measure_stack(const struct sample *sample, struct stack_extent *extent)
{
    return sample && extent ? measure_stack(sample, extent, CURRENT_MEMORY(current_task())) : 0;
}

VERIFIED_ONCE int call_fill_snapshot(struct sampler_snapshot *snapshot, const struct sample *sample,
                                     __u32 flags)
{
    return snapshot && sample
               ? fill_snapshot(snapshot, sample, flags, CURRENT_MEMORY(current_task()))
               : 0;
}

/* Returns the depth. */
typedef __u16 kernel_stack_taker(void *context, __u64 stack[SAMPLER_KERNEL_FRAMES]);

/* A failure leaves zeros, and one of them makes a frame without a name. */
static __always_inline __u16 take_kernel_stack(void *context, __u64 stack[SAMPLER_KERNEL_FRAMES])
{
    long bytes = bpf_get_stack(context, stack, SAMPLER_KERNEL_FRAMES * sizeof(*stack), 0);
    return bytes >= 0 ? (__u64)bytes / sizeof(*stack) : 1;
}

/* Sends the current task's snapshot and what goes before it, or else counts the sample as lost. The
 * bytes go straight into the ring, and nothing is shared with a sample that interrupts this one. */
static __always_inline bool send_snapshot_with(kernel_stack_taker *take_stack, void *context,
                                               const struct sample *sample,
                                               struct user_memory memory,
                                               enum sampler_outlet outlet)
{
    __u16 chunk_flag = send_extras(&sample->header, memory, outlet);
    struct stack_extent extent = {};
    TAKE_STEP(measure_stack, memory, sample, &extent);

    /* A reservation's size must be a constant, so there are a few sizes. Each has its own code, as
     * Linux 7 needs many passes to prove one call with several. And each has its own test for NULL:
     * Linux 5.10 takes a second test for a way to leak the reservation. */
    struct sampler_snapshot *snapshot;
#define RESERVE_AND_COPY(most_bytes)                                                      \
    do {                                                                                  \
        snapshot = bpf_ringbuf_reserve(RING_OF(outlet),                                   \
                                       sizeof(*snapshot) + (most_bytes) + PAGE_BYTES, 0); \
        if (!snapshot)                                                                    \
            goto lost;                                                                    \
        set_extent(snapshot, &extent);                                                    \
        copy_stack(snapshot, (most_bytes) + PAGE_BYTES, memory);                          \
    } while (0)
    if (extent.bytes <= 8 << 10)
        RESERVE_AND_COPY(8 << 10);
    else if (extent.bytes <= 20 << 10)
        RESERVE_AND_COPY(20 << 10);
    else if (extent.bytes <= 36 << 10)
        RESERVE_AND_COPY(36 << 10);
    else if (extent.bytes <= 96 << 10)
        RESERVE_AND_COPY(96 << 10);
    else
        RESERVE_AND_COPY(SAMPLER_STACK_BYTES);

    TAKE_STEP(fill_snapshot, memory, snapshot, sample, extent.flags | chunk_flag);
    if (sample->with_kernel_stack)
        snapshot->kernel_depth = take_stack(context, snapshot->kernel_stack);
    bpf_ringbuf_submit(snapshot, wakeup_flag(outlet));
    return true;
lost:
    count_loss(sample, outlet);
    return false;
}

static __always_inline bool send_snapshot(void *context, const struct sample *sample,
                                          enum sampler_outlet outlet)
{
    return send_snapshot_with(take_kernel_stack, context, sample, CURRENT_MEMORY(current_task()),
                              outlet);
}

static __always_inline bool send_snapshot_by_calls(void *context, const struct sample *sample)
{
    forget_values(sample);
    return send_snapshot_with(take_kernel_stack, context, sample, CURRENT_MEMORY_BY_CALLS,
                              SAMPLER_OUTLET_MAIN);
}
