/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: calls of malloc, mmap and their relatives.
 *
 * A call is sampled at its start. Its result is read by a plain breakpoint on the function's return
 * instruction, so no return address is ever replaced: see docs/internals/native-memory.md. */
#pragma once

#include "bpf/native_memory.h"

enum {
    SITE_WINDOW_NS = 100 * 1000 * 1000,
    SITE_SAMPLES_PER_WINDOW = 16,
    MOST_SITE_DOUBLINGS = 24,
    /* A block of this many intervals is thinned only if its own call site floods. */
    LARGE_BLOCK_INTERVALS = 64,
    BURST_WINDOW_NS = 1000 * 1000 * 1000,
    BURST_SAMPLES = 256,
    LONG_RUN_HITS = 16,
    MOST_ALLOCATOR_FRAMES = 16,
    PROTECTION_NONE = 0,
    MAPPING_FIXED = 0x10,
    MAPPING_ANONYMOUS = 0x20,
    MAPPING_STACK = 0x20000,
    CLONE_SHARES_MEMORY = 0x100,
    LOWEST_ADDRESS = 64 * 1024,
    LARGEST_ERROR = 4095,
};
/* Programs ask for more only to be refused. */
#define LARGEST_REQUEST_BYTES (1ULL << 40)

struct native_process native_processes[NATIVE_MOST_PROCESSES];
/* What a hit costs, by `is_stepped`. The collector measures it. */
__u32 native_hit_ns[2];

/* A thread's latest allocating call. */
struct native_call {
    __u64 pc, sp, return_address, bytes;
    /* Not 0 while it is sampled and has not returned. */
    __u64 ticket;
    /* Where posix_memalign puts its result. */
    __u64 result_place;
    __u32 switch_count, role;
};

/* The bytes that one call site asks for come in stretches of `interval << doublings`. One byte at a
 * random place in each is sampled, and stands for the stretch. So a site's total is right to within
 * a stretch, and a busy site is thinned without making a quiet one's total any coarser. */
struct native_site {
    /* Of the stretch that has the next sample. */
    __u64 stretch, bytes_to_sample, bytes_after_sample;
    __u64 window_start_ns;
    __u32 samples_in_window, doublings;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u32);
    __type(value, struct native_call);
} native_calls SEC(".maps");

/* By a hash of the return address and the stack pointer, which tells most stacks apart. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct native_site);
} native_sites SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct native_block);
    __type(value, __u64);
} native_blocks SEC(".maps");

/* A CPU's latest hit. */
struct native_hit {
    __u64 time_ns;
    __u32 cost_ns, is_return;
    /* How many close hits in a row it ends. */
    __u64 run_length;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct native_hit);
} native_hits SEC(".maps");

struct native_burst {
    __u64 start_ns, sample_count;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct native_burst);
} native_bursts SEC(".maps");

/* Hits can cost more than when they were measured, as on a busier machine. So in a long run of hits
 * that are less than three times that cost apart, all the time counts. No flood passes for less. */
static __always_inline void charge_hit(struct native_process *process, union native_cookie cookie)
{
    __u32 zero = 0;
    struct native_hit *last = bpf_map_lookup_elem(&native_hits, &zero);
    struct native_hit hit = {.time_ns = bpf_ktime_get_ns(),
                             .cost_ns = native_hit_ns[cookie.is_stepped & 1],
                             .is_return = cookie.role >= NATIVE_FIRST_RETURN};
    __sync_fetch_and_add(&process->spent_ns[hit.is_return], hit.cost_ns);
    if (!last)
        return;
    __u64 gap_ns = hit.time_ns - last->time_ns;
    hit.run_length = gap_ns < 3ULL * last->cost_ns ? last->run_length + 1 : 0;
    if (hit.run_length > LONG_RUN_HITS && gap_ns > last->cost_ns)
        __sync_fetch_and_add(&process->spent_ns[last->is_return & 1], gap_ns - last->cost_ns);
    *last = hit;
}

#define PROBED_WORD(context, word) (((const volatile __u64 *)(context))[word])

static __always_inline void adapt_site(struct native_site *site, __u64 now_ns)
{
    __u64 windows = (now_ns - site->window_start_ns) / SITE_WINDOW_NS;
    if (windows && site->samples_in_window < SITE_SAMPLES_PER_WINDOW / 2)
        site->doublings -= windows < site->doublings ? windows : site->doublings;
    else if (!windows && ++site->samples_in_window >= SITE_SAMPLES_PER_WINDOW)
        site->doublings += site->doublings < MOST_SITE_DOUBLINGS;
    else if (!windows)
        return;
    site->samples_in_window = 0;
    site->window_start_ns = now_ns;
}

static __always_inline void begin_stretch(struct native_site *site, __u64 stretch)
{
    __u64 place = 1 + ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % stretch;
    site->stretch = stretch;
    site->bytes_to_sample += site->bytes_after_sample + place;
    site->bytes_after_sample = stretch - place;
}

/* The bytes that this call stands for, or 0 if it is not to be sampled. */
static __always_inline __u64 weigh_call(struct native_site *site, __u64 bytes, __u64 interval)
{
    __u64 stretch = interval << site->doublings, weight = bytes;
    if (bytes < stretch) {
        if (!site->bytes_to_sample)
            begin_stretch(site, stretch);
        /* It can reach into a second stretch, but not into a third. */
        weight = 0;
        for (int i = 0; i < 2 && site->bytes_to_sample <= bytes; i++) {
            weight += site->stretch;
            begin_stretch(site, stretch);
        }
        site->bytes_to_sample -= site->bytes_to_sample > bytes ? bytes : 0;
    }
    if (weight)
        adapt_site(site, bpf_ktime_get_ns());
    return weight;
}

static __always_inline bool send_remark(struct sampler_header *header, enum native_remark remark,
                                        __u64 address, __u64 detail)
{
    if (!identify_any_thread(current_task(), header))
        return false;
    header->kind = SAMPLER_REMARK;
    header->event = EVENT_INDEX(settings.native_memory_event);
    header->flags = SAMPLER_ANY_THREAD;
    header->reason = remark;
    header->tick = address;
    header->lag_us = detail;
    bool is_sent =
        !bpf_ringbuf_output(&ring, header, sizeof(*header), wakeup_flag(SAMPLER_OUTLET_MAIN));
    header->kind = SAMPLER_SAMPLE;
    header->flags = header->reason = header->tick = header->lag_us = 0;
    return is_sent;
}

static __always_inline struct native_call *find_call(bool may_add)
{
    static const struct native_call none;
    __u32 tid = bpf_get_current_pid_tgid();
    struct native_call *call = bpf_map_lookup_elem(&native_calls, &tid);
    if (call || !may_add)
        return call;
    bpf_map_update_elem(&native_calls, &tid, &none, BPF_ANY);
    return bpf_map_lookup_elem(&native_calls, &tid);
}

static __always_inline void take_return(void *context, const struct native_process *process,
                                        enum native_role role, struct sampler_header *header)
{
    struct native_call *call = find_call(false);
    if (!call || !call->ticket || call->sp != PROBED_WORD(context, CPU_WORD_SP) ||
        call->switch_count != process->switch_count)
        return;
    struct native_block block = {PROBED_WORD(context, CPU_WORD_RESULT), process->serial};
    if (role == NATIVE_TAIL_CALL) {
        block.address = PROBED_WORD(context, CPU_WORD_FIRST_ARGUMENT);
        /* Unless it fills with zeros, and has an address first, it is some other function. */
        if (call->role != NATIVE_CALLOC || (__u32)PROBED_WORD(context, CPU_WORD_SECOND_ARGUMENT) ||
            block.address < LOWEST_ADDRESS || block.address == call->bytes)
            return;
    } else if (call->role == NATIVE_POSIX_MEMALIGN) {
        block.address = (__u32)block.address
                            ? 0
                            : user_word(call->result_place, CURRENT_MEMORY(current_task()));
    } else if (block.address >= (__u64)-LARGEST_ERROR) {
        block.address = 0;
    }
    /* Mappings can be cut and joined, so the collector follows them itself. */
    bool is_block = block.address && call->role < NATIVE_MMAP;
    if (!is_block || !bpf_map_update_elem(&native_blocks, &block, &call->ticket, BPF_ANY)) {
        if (!send_remark(header, NATIVE_RETURNED, block.address, call->ticket))
            bpf_map_delete_elem(&native_blocks, &block);
    }
    call->ticket = 0;
}

/* Notes what the call gives back, and returns the bytes that it asks for. */
static __always_inline __u64 take_arguments(void *context, struct native_process *process,
                                            enum native_role role, struct sampler_header *header)
{
    __u64 first = PROBED_WORD(context, CPU_WORD_FIRST_ARGUMENT);
    __u64 second = PROBED_WORD(context, CPU_WORD_SECOND_ARGUMENT);
    __u64 third = PROBED_WORD(context, CPU_WORD_THIRD_ARGUMENT);
    __u64 fourth = PROBED_WORD(context, CPU_WORD_FOURTH_ARGUMENT);
    struct native_block block = {first, process->serial};
    /* A look-up takes no lock. */
    if ((role == NATIVE_FREE || role == NATIVE_REALLOC) &&
        bpf_map_lookup_elem(&native_blocks, &block))
        bpf_map_delete_elem(&native_blocks, &block);
    if (role == NATIVE_MUNMAP || role == NATIVE_MREMAP ||
        (role == NATIVE_MMAP && fourth & MAPPING_FIXED)) {
        __sync_fetch_and_add(&process->unmap_count, 1);
        send_remark(header, NATIVE_UNMAPPED, first, second);
    }
    switch (role) {
    case NATIVE_MALLOC:
        return first;
    case NATIVE_CALLOC:
        /* An overflow needs both factors to be huge. */
        return (first | second) >= LARGEST_REQUEST_BYTES || (first >> 24 && second >> 24)
                   ? 0
                   : first * second;
    case NATIVE_REALLOC:
    case NATIVE_MEMALIGN:
        return second;
    case NATIVE_POSIX_MEMALIGN:
    case NATIVE_MREMAP:
        return third;
    case NATIVE_MMAP:
        /* The C library keeps the stacks of ended threads for later ones. */
        return (fourth & (MAPPING_ANONYMOUS | MAPPING_STACK)) == MAPPING_ANONYMOUS &&
                       (__u32)third != PROTECTION_NONE
                   ? second
                   : 0;
    default:
        return 0;
    }
}

/* An exception may have ended the sampled call. Then its return address is soon overwritten; or, if
 * the callee had to save it, in no frame that the frame pointer leads to. It may be signed there.
 */
static __always_inline bool is_under_way(const struct native_call *call, void *context,
                                         struct user_memory memory)
{
    if (!CPU_HAS_LINK_REGISTER)
        return user_word(call->sp, memory) == call->return_address;
    struct {
        __u64 outer, return_address;
    } frame = {.outer = PROBED_WORD(context, CPU_WORD_FP)};
    for (int i = 0; i < MOST_ALLOCATOR_FRAMES && frame.outer < call->sp; i++) {
        if (read_user(&frame, sizeof(frame), frame.outer, memory))
            break;
        if ((__u32)frame.return_address == (__u32)call->return_address)
            return true;
    }
    return false;
}

/* NULL if the call is only a step of the thread's latest. The collector drops those that the
 * allocator makes within a call that was not sampled, by their stacks. */
static __always_inline struct native_call *
begin_call(void *context, const struct native_process *process, enum native_role role, __u64 bytes)
{
    struct user_memory memory = CURRENT_MEMORY(current_task());
    struct native_call *call = find_call(true);
    __u64 sp = PROBED_WORD(context, CPU_WORD_SP), pc = PROBED_WORD(context, CPU_WORD_PC);
    if (!call || (call->ticket && call->switch_count == process->switch_count && sp < call->sp &&
                  is_under_way(call, context, memory)))
        return NULL;
    __u64 return_address = CPU_HAS_LINK_REGISTER ? PROBED_WORD(context, CPU_WORD_RETURN_ADDRESS)
                                                 : user_word(sp, memory);
    /* A tail call, as from new[] to new. */
    if (sp == call->sp && return_address == call->return_address && bytes == call->bytes &&
        pc != call->pc) {
        call->bytes = 0;
        return NULL;
    }
    *call = (struct native_call){.pc = pc,
                                 .sp = sp,
                                 .return_address = return_address,
                                 .bytes = bytes,
                                 .result_place = PROBED_WORD(context, CPU_WORD_FIRST_ARGUMENT),
                                 .switch_count = process->switch_count,
                                 .role = role};
    return call;
}

/* Thinning a CPU's samples makes every site's total a matter of chance. So it spares a burst, which
 * gives the few sites that cause it the time to lengthen their stretches. */
static __always_inline bool is_in_short_burst(__u64 now_ns)
{
    __u32 zero = 0;
    struct native_burst *burst = bpf_map_lookup_elem(&native_bursts, &zero);
    if (!burst)
        return false;
    if ((__s64)(now_ns - burst->start_ns) > BURST_WINDOW_NS)
        *burst = (struct native_burst){.start_ns = now_ns};
    return burst->sample_count++ < BURST_SAMPLES && !is_filling_up(SAMPLER_OUTLET_MAIN);
}

static __always_inline bool choose_call(const struct native_process *process,
                                        struct native_call *call, struct sample *sample)
{
    __u32 event = EVENT_INDEX(settings.native_memory_event);
    __u32 place =
        ((call->return_address ^ call->sp << 17) * 0x9e3779b97f4a7c15ULL >> 32) % NATIVE_CALL_SITES;
    __u64 interval = settings.events[event].weight, bytes = call->bytes;
    struct native_site *site = bpf_map_lookup_elem(&native_sites, &place);
    if (!site)
        return false;
    bool is_rare = !site->doublings && bytes >= LARGE_BLOCK_INTERVALS * interval;
    sample->weight = weigh_call(site, bytes, interval);
    if (!sample->weight || !identify_target(current_task(), &sample->header))
        return false;
    __u64 now_ns = sample->header.time_ns;
    struct thinning *thinning = bpf_map_lookup_elem(&thinnings, &event);
    if (thinning && !is_rare && !is_in_short_burst(now_ns))
        sample->weight *= thin(thinning, now_ns, 1);
    if (!sample->weight)
        return false;

    struct native_sample *facts = (struct native_sample *)sample->object_header;
    *facts =
        (struct native_sample){.ticket = now_ns,
                               .process_serial = process->serial,
                               .boost = now_ns < process->boost_until_ns ? process->boost : 1,
                               .role = call->role,
                               .awaits_return = process->has_returns || call->role >= NATIVE_MMAP};
    call->ticket = facts->awaits_return ? now_ns : 0;
    sample->header.event = event;
    sample->observed = bytes;
    sample->weight *= facts->boost;
    sample->count = sample->weight / (bytes > interval ? bytes : interval) ?: 1;
    return true;
}

static __noinline void take_native_call(void *context)
{
    union native_cookie cookie = {attachment_cookie(context)};
    struct native_process *process = &native_processes[cookie.process % NATIVE_MOST_PROCESSES];
    enum native_role role = cookie.role;
    if (role == NATIVE_IGNORED)
        return;
    charge_hit(process, cookie);
    if (is_stopped)
        return;
    struct sample sample = {};
    if (role >= NATIVE_MAPPING_RETURN) {
        take_return(context, process, role, &sample.header);
        return;
    }
    __u64 bytes = take_arguments(context, process, role, &sample.header);
    struct native_call *call =
        bytes && bytes < LARGEST_REQUEST_BYTES ? begin_call(context, process, role, bytes) : NULL;
    if (call && choose_call(process, call, &sample))
        send_snapshot(context, &sample, SAMPLER_OUTLET_MAIN);
}

SEC("uprobe")
int sample_native_call(void *context)
{
    WITHOUT_PREEMPTION(take_native_call(context));
    return 0;
}

/* A forked child gets a copy of the breakpoints, which the collector must take out. */
SEC("tp_btf/task_newtask")
int BPF_PROG(note_native_fork, struct task_struct *task, unsigned long flags)
{
    __u32 pid = flags & CLONE_SHARES_MEMORY ? 0 : visible_pid(current_task());
    for (int i = 0; pid && i < NATIVE_MOST_PROCESSES; i++) {
        if (native_processes[i].pid == pid)
            native_processes[i].fork_count++;
    }
    return 0;
}
