/* bpf_runner SECONDS: spends that much CPU time in each of three BPF programs of its own, and then
 * in a seccomp filter. `early` is loaded before it prints `ready` and waits for a line of input.
 * Each program is unloaded after its turn, so a later one may take its addresses. */
#include <err.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline, used))

enum { INSTRUCTIONS = 1000 };

static clock_t turn;

static int load(const char *name)
{
    struct bpf_insn code[INSTRUCTIONS];
    for (int i = 0; i < INSTRUCTIONS; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[0].code = BPF_ALU64 | BPF_MOV | BPF_K;
    code[INSTRUCTIONS - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    static union bpf_attr request;
    request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    request.insn_cnt = INSTRUCTIONS;
    request.insns = (uintptr_t)code;
    request.license = (uintptr_t) "";
    snprintf(request.prog_name, sizeof(request.prog_name), "%s", name);
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
    if (fd < 0)
        err(1, "loading %s", name);
    return fd;
}

static void run_and_unload(int fd)
{
    static char packet[64];
    static union bpf_attr request;
    request.test.prog_fd = (uint32_t)fd;
    request.test.data_in = (uintptr_t)packet;
    request.test.data_size_in = sizeof(packet);
    request.test.repeat = 2000;
    for (clock_t end = clock() + turn; clock() < end;) {
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request)))
            err(1, "running a program");
    }
    close(fd);
}

KEPT void run_early(int fd)
{
    run_and_unload(fd);
}

KEPT void run_second(void)
{
    run_and_unload(load("second"));
}

KEPT void run_third(void)
{
    run_and_unload(load("third"));
}

KEPT void run_filter(void)
{
    struct sock_filter code[INSTRUCTIONS];
    for (int i = 0; i < INSTRUCTIONS; i++)
        code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 3);
    code[0] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args));
    code[INSTRUCTIONS - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){INSTRUCTIONS, code}))
        err(1, "seccomp");
    for (clock_t end = clock() + turn; clock() < end;) {
        for (int i = 0; i < 1000; i++)
            getppid();
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bpf_runner SECONDS");
    turn = (clock_t)(strtod(argv[1], NULL) * CLOCKS_PER_SEC);
    int early = load("early");
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    getchar();
    run_early(early);
    run_second();
    run_third();
    run_filter();
    puts("done");
    return 0;
}
