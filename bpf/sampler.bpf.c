// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The BPF sampler: on each event it takes a snapshot of a target's thread, and no more.
 *
 * The verifier needs the parts inlined into each program, so they are included, not linked. The
 * collector sizes each map that has no size here. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/kernel_types.h"
#include "bpf/sampler.h"

char licence[] SEC("license") = "GPL";

const volatile struct sampler_settings settings;

/* An index that the verifier can see is in range. */
#define EVENT_INDEX(event) ((event) & (SAMPLER_MAX_EVENTS - 1))

/* Each group builds on those before it. */
#include "bpf/kernel_access.bpf.h"
#include "bpf/mirror.bpf.h"

#include "bpf/clock.bpf.h"
#include "bpf/outlets.bpf.h"
#include "bpf/preemption.bpf.h"
#include "bpf/targets.bpf.h"
#include "bpf/thinning.bpf.h"
#include "bpf/user_memory.bpf.h"

#include "bpf/exits.bpf.h"
#include "bpf/java.bpf.h"
#include "bpf/news.bpf.h"

#include "bpf/chunks.bpf.h"
#include "bpf/deep_stacks.bpf.h"
#include "bpf/signal.bpf.h"

#include "bpf/tags.bpf.h"

#include "bpf/snapshot.bpf.h"

#include "bpf/cpu_waits.bpf.h"
#include "bpf/kprobe.bpf.h"
#include "bpf/parks.bpf.h"
#include "bpf/wall.bpf.h"

#include "bpf/java_stalls.bpf.h"
#include "bpf/native_locks.bpf.h"
#include "bpf/native_memory.bpf.h"

#include "bpf/stalls.bpf.h"

static __always_inline __u32 role_of(const struct sample *sample)
{
    return settings.events[EVENT_INDEX(sample->header.event)].role;
}

/* Fills `sample` and says whether this hit of the attached event is to be sampled. */
static __always_inline bool choose(void *context, struct sample *sample)
{
    if (!identify_target(current_task(), &sample->header))
        return false;
    __u64 cookie = attachment_cookie(context);
    __u32 event = EVENT_INDEX(cookie);
    __u32 stride = settings.events[event].stride;
    sample->header.event = event;
    sample->count = 1;
    sample->weight = settings.events[event].weight;
    if (role_of(sample) == SAMPLER_ROLE_CPU)
        return take_clock_hit(cookie, sample->header.time_ns, sample->weight);
    if (role_of(sample) == SAMPLER_ROLE_WALL) {
        sampler_clock_count_hit(&look_clock);
        /* Its ticks are already counted. */
        sample->count = sample->weight = 0;
        return take_wall_request(sample->header.tid);
    }

    /* The collector's work on a sample could cause the next. */
    struct thinning *thinning = bpf_map_lookup_elem(&thinnings, &event);
    if (!thinning || sample->header.image.pid == collector_pid)
        return false;
    sample->count = thin(thinning, sample->header.time_ns, stride);
    sample->weight *= sample->count;
    return sample->count != 0;
}

/* The start of the context of a perf event program. */
struct interrupted_registers {
    __u64 words[CPU_WORD_COUNT];
};

/* The kernel's software events, which never come in an NMI. */
SEC("perf_event")
int sample_perf_event(struct interrupted_registers *context)
{
    struct sample sample = {};
    if (!choose(context, &sample))
        return 0;
    sample.with_kernel_stack = !CPU_IS_USER_MODE(context->words[CPU_WORD_MODE]);

    /* A signal to a thread in the kernel could interrupt or restart its system call. */
    __u32 signal = 0;
    if (!sample.with_kernel_stack && role_of(&sample) == SAMPLER_ROLE_CPU)
        signal = choose_signal(&sample.header.image, context->words[CPU_WORD_SP]);
    sample.header.flags = signal ? SAMPLER_SIGNALLED : 0;
    if (send_snapshot_by_calls(context, &sample) && signal)
        bpf_send_signal_thread(signal);
    return 0;
}

SEC("perf_event")
int sample_counter(struct interrupted_registers *context)
{
    struct sample sample = {.with_kernel_stack = !CPU_IS_USER_MODE(context->words[CPU_WORD_MODE])};
    if (choose(context, &sample))
        send_snapshot(context, &sample, SAMPLER_OUTLET_NMI);
    return 0;
}

/* 0 would hide the hit from every other perf user of the tracepoint. */
enum { PASS_HIT_ON = 1 };

SEC("tracepoint")
int sample_tracepoint(void *context)
{
    struct sample sample = {.with_kernel_stack = true};
    if (choose(context, &sample))
        send_snapshot(context, &sample, SAMPLER_OUTLET_NMI);
    return PASS_HIT_ON;
}

SEC("kprobe")
int sample_kprobe(__u64 *registers)
{
    struct sample sample = {.with_kernel_stack = true};
    if (choose(registers, &sample))
        send_snapshot_with(take_entry_stack, registers, &sample, CURRENT_MEMORY(current_task()),
                           SAMPLER_OUTLET_NMI);
    return 0;
}

static __noinline void take_system_call(void *context)
{
    struct sample sample = {.with_kernel_stack = true};
    if (choose(context, &sample))
        send_snapshot(context, &sample, SAMPLER_OUTLET_MAIN);
}

SEC("tracepoint")
int sample_system_call(void *context)
{
    WITHOUT_PREEMPTION(take_system_call(context));
    return PASS_HIT_ON;
}

static __noinline void take_uprobe(void *context)
{
    struct sample sample = {};
    if (!choose(context, &sample))
        return;
    if (role_of(&sample) == SAMPLER_ROLE_EXCEPTION) {
        struct user_memory memory = CURRENT_MEMORY(current_task());
        __u64 handle = user_register(memory.task, CPU_WORD_SECOND_ARGUMENT);
        read_user(sample.object_header, sizeof(sample.object_header), user_word(handle, memory),
                  memory);
    }
    send_snapshot(context, &sample, SAMPLER_OUTLET_MAIN);
}

SEC("uprobe")
int sample_uprobe(void *context)
{
    WITHOUT_PREEMPTION(take_uprobe(context));
    return 0;
}
