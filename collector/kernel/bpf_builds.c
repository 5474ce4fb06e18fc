#include "collector/kernel/bpf_builds.h"

#include "symbolizer/base/memory.h"

#include <sampler_basic.skel.h>

static const struct helper {
    const char *name;
    enum bpf_func_id id;
    /* A type of program that may call it. A kernel that does not know the type seems to have any
     * helper, so the rows go from old to new. */
    enum bpf_prog_type caller;
    bool is_for_wall_clock;
} helpers[] = {
    {"bpf_get_attach_cookie", BPF_FUNC_get_attach_cookie, BPF_PROG_TYPE_TRACEPOINT, false},
    {"bpf_task_pt_regs", BPF_FUNC_task_pt_regs, BPF_PROG_TYPE_TRACEPOINT, false},
    {"bpf_copy_from_user_task", BPF_FUNC_copy_from_user_task, BPF_PROG_TYPE_SYSCALL, true},
};

const char *bpf_builds_lacked_helper(bool wants_wall_clock)
{
    for (const struct helper *each = helpers; each < helpers + ARRAY_COUNT(helpers); each++) {
        if ((wants_wall_clock || !each->is_for_wall_clock) &&
            libbpf_probe_bpf_helper(each->caller, each->id, NULL) == 0)
            return each->name;
    }
    return NULL;
}

struct sampler_bpf *bpf_builds_open(bool is_basic)
{
    if (!is_basic)
        return sampler_bpf__open();
    struct sampler_bpf *sampler = memory_zeroed(1, sizeof(*sampler));
    int result = sampler_bpf__create_skeleton(sampler);
    if (!result) {
        sampler->skeleton->data = (void *)sampler_basic_bpf__elf_bytes(&sampler->skeleton->data_sz);
        result = bpf_object__open_skeleton(sampler->skeleton, NULL);
    }
    if (!result)
        return sampler;
    sampler_bpf__destroy(sampler);
    errno = -result;
    return NULL;
}
