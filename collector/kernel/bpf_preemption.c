#include "collector/kernel/bpf_preemption.h"

#include "bpf/sampler.h"
#include "symbolizer/base/memory.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdlib.h>

static bool is_placeholder(const struct bpf_insn *instruction)
{
    return instruction->code == (BPF_JMP | BPF_CALL) && !instruction->src_reg &&
           (instruction->imm == SAMPLER_DISABLE_PREEMPTION ||
            instruction->imm == SAMPLER_ENABLE_PREEMPTION);
}

static struct bpf_insn replacement(const struct btf *kernel, int placeholder)
{
    const char *name =
        placeholder == SAMPLER_DISABLE_PREEMPTION ? "bpf_preempt_disable" : "bpf_preempt_enable";
    int id = btf__find_by_name_kind(kernel, name, BTF_KIND_FUNC);
    if (id < 0)
        return (struct bpf_insn){.code = BPF_JMP | BPF_JA};
    return (struct bpf_insn){
        .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL, .imm = id};
}

/* `*kernel` is read on first need, as that takes milliseconds. */
static int resolve_program(struct bpf_program *program, struct btf **kernel)
{
    size_t count = bpf_program__insn_cnt(program);
    struct bpf_insn *code = memory_copy(bpf_program__insns(program), count * sizeof(*code));
    int result = 0;
    for (size_t i = 0; !result && i < count; i++) {
        if (!is_placeholder(&code[i]))
            continue;
        if (!*kernel)
            *kernel = btf__load_vmlinux_btf();
        if (*kernel)
            code[i] = replacement(*kernel, code[i].imm);
        else
            result = -errno;
    }
    if (!result)
        result = bpf_program__set_insns(program, code, count);
    free(code);
    return result;
}

int bpf_preemption_resolve(struct bpf_object *object)
{
    struct btf *kernel = NULL;
    int result = 0;
    for (struct bpf_program *program = NULL;
         !result && (program = bpf_object__next_program(object, program));) {
        if (bpf_program__autoload(program))
            result = resolve_program(program, &kernel);
    }
    btf__free(kernel);
    return result;
}
