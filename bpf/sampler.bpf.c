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
#include "bpf/x86_64.bpf.h"

char licence[] SEC("license") = "GPL";

const volatile struct sampler_settings settings;

/* An index that the verifier can see is in range. */
#define EVENT_INDEX(event) ((event) & (SAMPLER_MAX_EVENTS - 1))

/* Each group builds on those before it. */
#include "bpf/targets.bpf.h"
#include "bpf/thinning.bpf.h"
#include "bpf/user_memory.bpf.h"

#include "bpf/java.bpf.h"

#include "bpf/snapshot.bpf.h"

#include "bpf/parks.bpf.h"
#include "bpf/wall.bpf.h"

static __always_inline __u32 role_of(const struct sample *sample)
{
    return settings.events[EVENT_INDEX(sample->header.event)].role;
}

/* Fills `sample` and says whether this hit of the attached event is to be sampled. */
static __always_inline bool choose(void *context, struct sample *sample)
{
    if (!identify_target(bpf_get_current_task_btf(), &sample->header))
        return false;
    __u32 event = EVENT_INDEX(bpf_get_attach_cookie(context));
    __u32 stride = settings.events[event].stride;
    sample->header.event = event;
    sample->count = 1;
    sample->weight = settings.events[event].weight;
    if (role_of(sample) == SAMPLER_ROLE_CPU)
        return bpf_get_prandom_u32() % SAMPLER_WHOLE_SHARE >= SAMPLER_CPU_SPARE_SHARE;
    if (role_of(sample) == SAMPLER_ROLE_WALL) {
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
    __u64 words[SAMPLER_REGISTER_WORDS];
};

SEC("perf_event")
int sample_perf_event(struct interrupted_registers *context)
{
    struct sample sample = {};
    if (!choose(context, &sample))
        return 0;
    sample.with_kernel_stack = !IS_USER_MODE(context->words[WORD_CODE_SEGMENT]);

    /* A signal to a thread in the kernel could interrupt or restart its system call. */
    __u32 signal = 0;
    if (!sample.with_kernel_stack && role_of(&sample) == SAMPLER_ROLE_CPU) {
        const struct sampler_jvm *jvm = bpf_map_lookup_elem(&jvms, &sample.header.image);
        signal = jvm ? jvm->signal : 0;
    }
    sample.header.flags = signal ? SAMPLER_SIGNALLED : 0;
    if (send_snapshot(context, &sample) && signal)
        bpf_send_signal_thread(signal);
    return 0;
}

SEC("tracepoint")
int sample_tracepoint(void *context)
{
    struct sample sample = {.with_kernel_stack = true};
    if (choose(context, &sample))
        send_snapshot(context, &sample);
    /* 0 would hide the hit from every other perf user of this tracepoint. */
    return 1;
}

SEC("uprobe")
int sample_uprobe(void *context)
{
    struct sample sample = {};
    if (!choose(context, &sample))
        return 0;
    if (role_of(&sample) == SAMPLER_ROLE_EXCEPTION) {
        struct user_memory memory = CURRENT_MEMORY(bpf_get_current_task_btf());
        __u64 handle = user_register(memory.task, WORD_SECOND_ARGUMENT);
        read_user(sample.object_header, sizeof(sample.object_header), user_word(handle, memory),
                  memory);
    }
    send_snapshot(context, &sample);
    return 0;
}
