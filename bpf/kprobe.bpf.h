/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Part of sampler.bpf.c: the kernel's stack at the entry of a function. */
#pragma once

/* The function has no frame yet, so a kernel that unwinds by frame pointers, as Ubuntu's does,
 * passes over its caller. That one's address is where the call left it. Returns the depth. */
static __always_inline __u16 take_entry_stack(void *context, __u64 stack[SAMPLER_KERNEL_FRAMES])
{
    __u64 *registers = context;
    __u64 caller = registers[CPU_WORD_RETURN_ADDRESS];
    if (!CPU_HAS_LINK_REGISTER)
        bpf_probe_read_kernel(&caller, sizeof(caller), (void *)registers[CPU_WORD_SP]);
    __u16 depth = take_kernel_stack(registers, stack);
    if (depth < 2 || !caller || stack[1] == caller)
        return depth;
    long bytes =
        bpf_get_stack(registers, stack + 1, (SAMPLER_KERNEL_FRAMES - 1) * sizeof(*stack), 0);
    stack[1] = caller;
    /* As in take_kernel_stack, a zero stands for the frames that the kernel would not give. */
    return bytes > 0 ? 1 + (__u64)bytes / sizeof(*stack) : 3;
}
