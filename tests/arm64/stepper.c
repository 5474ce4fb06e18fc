/* stepper LIBJVM PID TID STEPS: single-steps a Java thread, and walks its stack at each instruction
 * of generated code. A sampler would need hours to meet them all.
 *
 * The judge is the order of the steps: from one instruction to the next, only the top frame may
 * change, come or go. Each finding is a line that begins with `wrong` or `marked`. Then comes a
 * line of `seen` for each distinct instruction, with its kind of leaf. */
#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/unwind/unwinder.h"

#include <dlfcn.h>
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEPTH_LIMIT = 1024,
    SHOWN_FRAMES = 5,
    /* After so many instructions that have been seen before, the thread runs freely for a while. */
    KNOWN_STEP_LIMIT = 60,
    SIGNAL_HANDLER_STEP_LIMIT = 5000,
    LONGEST_RUN_US = 3000,
    LONGEST_CALL_US = 200000,
};

struct stepper {
    pid_t pid, tid;
    void *own_libjvm;
    uint64_t libjvm_shift;
    uint64_t stack_end;
    struct hotspot *hotspot;
    struct registers registers;
    uint64_t thread_pointer;
    /* To be passed on when the thread goes on. */
    int signal;
    struct walked_stack stack;
    /* The last whole stack, if the thread has been stepped since. */
    struct walked_stack before;
    uint64_t pc_before;
    struct hash_map seen;
    size_t steps;
};

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct stepper *stepper = context;
    struct iovec local = {out, size}, remote = {(void *)address, size};
    return process_vm_readv(stepper->pid, &local, 1, &remote, 1, 0) == (ssize_t)size ? 0 : -EFAULT;
}

static uint64_t find_symbol(void *context, const char *name)
{
    const struct stepper *stepper = context;
    void *own = dlsym(stepper->own_libjvm, name);
    return own ? (uint64_t)own + stepper->libjvm_shift : 0;
}

static uint64_t start_of_libjvm(pid_t pid)
{
    char line[512];
    snprintf(line, sizeof(line), "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    while (maps && fgets(line, sizeof(line), maps)) {
        if (strstr(line, "/libjvm.so")) {
            fclose(maps);
            return strtoull(line, NULL, 16);
        }
    }
    errx(1, "process %d is no JVM", pid);
}

static void transfer(struct stepper *stepper, int request, int set, void *bytes, size_t size)
{
    if (ptrace(request, stepper->tid, (long)set, &(struct iovec){bytes, size}) != 0)
        err(1, "register set %#x", set);
}

static void await_stop(struct stepper *stepper)
{
    int status;
    if (waitpid(stepper->tid, &status, __WALL) < 0 || !WIFSTOPPED(status))
        errx(1, "the thread has ended");
    stepper->signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    uint64_t words[REGISTER_COUNT + 1];
    transfer(stepper, PTRACE_GETREGSET, NT_PRSTATUS, words, sizeof(words));
    registers_from_signal(words, &stepper->registers);
}

static void resume(struct stepper *stepper, int request)
{
    if (ptrace(request, stepper->tid, NULL, (long)stepper->signal) != 0)
        err(1, "resuming");
}

/* The thread's own, so no code is changed. 0 takes it away. */
static void set_breakpoint(struct stepper *stepper, uint64_t address)
{
    enum { ON_WHOLE_INSTRUCTION_IN_USER_MODE = 0xf << 5 | 2 << 1 };
    uint64_t words[] = {0, address, ON_WHOLE_INSTRUCTION_IN_USER_MODE | (address != 0)};
    transfer(stepper, PTRACE_SETREGSET, NT_ARM_HW_BREAK, words, sizeof(words));
}

static bool is_in_generated_code(const struct stepper *stepper)
{
    return hotspot_owns(stepper->hotspot, stepper->registers.value[REGISTER_PC]);
}

/* Lets the thread run for about `us`, or until it comes to `address`. Returns whether it did. */
static bool run(struct stepper *stepper, uint64_t address, long us)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGCHLD);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    set_breakpoint(stepper, address);
    do {
        sigtimedwait(&stop, NULL, &(struct timespec){0});
        resume(stepper, PTRACE_CONT);
        if (sigtimedwait(&stop, NULL, &(struct timespec){.tv_nsec = us * 1000}) < 0)
            ptrace(PTRACE_INTERRUPT, stepper->tid, NULL, NULL);
        await_stop(stepper);
    } while (address && stepper->signal);
    set_breakpoint(stepper, 0);
    return stepper->registers.value[REGISTER_PC] == address;
}

static enum native_step_result refuse_step(void *context, const struct snapshot *snapshot,
                                           struct walk_position *position, enum cause *cause)
{
    (void)context, (void)snapshot, (void)position;
    *cause = CAUSE_NO_LAST_JAVA_FRAME;
    return NATIVE_FAILED;
}

static void walk(struct stepper *stepper)
{
    static uint8_t bytes[SNAPSHOT_WHOLE_STACK_BYTES];
    uint64_t sp = stepper->registers.value[REGISTER_SP];
    struct snapshot snapshot = {
        .time_ns = clock_monotonic_ns(),
        .tid = stepper->tid,
        .registers = stepper->registers,
        .thread_pointer = stepper->thread_pointer,
        .stack = {sp, bytes, MIN(stepper->stack_end - sp, sizeof(bytes))},
    };
    if (read_memory(stepper, sp, bytes, snapshot.stack.size) != 0)
        snapshot.stack.size = 0;
    if (hotspot_begin_batch(stepper->hotspot, clock_monotonic_ns()))
        walked_stack_clear(&stepper->before);
    const struct native_stepper natives = {refuse_step, NULL};
    const struct process_view view = {.hotspot = stepper->hotspot, .stepper = &natives};
    unwind(&view, &snapshot, DEPTH_LIMIT, &stepper->stack);
}

static void print_stack(const struct walked_stack *stack, uint64_t pc)
{
    printf(" | %#" PRIx64 " depth %zu:", pc, stack->frames.count);
    for (size_t i = 0; i < MIN(stack->frames.count, SHOWN_FRAMES); i++) {
        const struct walked_frame *frame = &stack->frames.items[i];
        if (frame->method)
            printf(" %s.%s:%u/%d", frame->method->class_name, frame->method->name, frame->line,
                   frame->kind);
        else
            printf(" (%s)", frame->stub_name ?: "native");
    }
}

static void report(struct stepper *stepper, const char *finding)
{
    uint64_t pc = stepper->registers.value[REGISTER_PC];
    uint32_t code[12] = {0};
    read_memory(stepper, pc - 4 * sizeof(*code), code, sizeof(code));
    printf("%s", finding);
    print_stack(&stepper->stack, pc);
    print_stack(&stepper->before, stepper->pc_before);
    printf(" |");
    for (size_t i = 0; i < sizeof(code) / sizeof(*code); i++)
        printf(i == 4 ? " >%08x" : " %08x", code[i]);
    printf("\n");
}

/* The index of the Java frame that follows `count` frames of the machine, or that of the end. */
static size_t skip_frames(const struct walked_stack *stack, size_t count)
{
    size_t index = 0;
    for (; index < stack->frames.count; index++) {
        const struct walked_frame *frame = &stack->frames.items[index];
        if (frame->method && !count)
            break;
        count -= frame->method && frame->kind != FRAME_INLINED;
    }
    return index;
}

/* The next Java frame from `*index` on, or NULL. */
static const struct walked_frame *take_frame(const struct walked_stack *stack, size_t *index)
{
    while (*index < stack->frames.count)
        if (stack->frames.items[(*index)++].method)
            return &stack->frames.items[*index - 1];
    return NULL;
}

static bool have_same_rest(const struct walked_stack *one, size_t one_skips,
                           const struct walked_stack *other, size_t other_skips)
{
    size_t i = skip_frames(one, one_skips), j = skip_frames(other, other_skips);
    for (;;) {
        const struct walked_frame *left = take_frame(one, &i), *right = take_frame(other, &j);
        if (!left || !right)
            return left == right;
        if (left->method->serial != right->method->serial || left->line != right->line)
            return false;
    }
}

/* The method whose frame is that many from the top. */
static uint64_t method_at(const struct walked_stack *stack, size_t depth)
{
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct walked_frame *frame = &stack->frames.items[i];
        if (frame->method && frame->kind != FRAME_INLINED && !depth--)
            return frame->method->serial;
    }
    return 0;
}

/* Whether both stacks have the same frame, at any line, below that many, and the same callers. */
static bool share_frame(const struct walked_stack *one, size_t one_depth,
                        const struct walked_stack *other, size_t other_depth)
{
    return method_at(one, one_depth) == method_at(other, other_depth) &&
           have_same_rest(one, one_depth + 1, other, other_depth + 1);
}

/* A method handle's linker gives its place to its target. */
static bool is_linker(const struct walked_stack *stack)
{
    size_t index = 0;
    const struct walked_frame *top = take_frame(stack, &index);
    return top && top->kind == FRAME_JAVA_NATIVE &&
           strcmp(top->method->class_name, "java/lang/invoke/MethodHandle") == 0;
}

static bool can_follow(const struct walked_stack *before, const struct walked_stack *now)
{
    return share_frame(before, 0, now, 0) || share_frame(before, 1, now, 0) ||
           share_frame(before, 0, now, 1) || (is_linker(before) && share_frame(before, 1, now, 1));
}

/* These put other frames in the place of the top ones. */
static bool rebuilds_frames(const struct walked_stack *stack)
{
    static const char *const names[] = {"Deoptimization", "UncommonTrap", "thaw", "doYield",
                                        "enterSpecial"};
    const struct walked_frame *top = stack->frames.items;
    for (size_t i = 0; stack->frames.count && i < sizeof(names) / sizeof(*names); i++)
        if (top->stub_name ? strstr(top->stub_name, names[i]) != NULL
                           : top->method && strcmp(top->method->name, names[i]) == 0)
            return true;
    return false;
}

static const char *kind_of_leaf(const struct walked_stack *stack)
{
    const struct walked_frame *top = stack->frames.items;
    if (!stack->frames.count)
        return "nothing";
    if (!top->method)
        return top->stub_name ?: "native";
    while (top->kind == FRAME_INLINED && top + 1 < stack->frames.items + stack->frames.count)
        top++;
    return top->kind == FRAME_INTERPRETED   ? "interpreted"
           : top->kind == FRAME_C1          ? "C1"
           : top->kind == FRAME_JAVA_NATIVE ? "native method"
                                            : "C2";
}

/* Returns whether the instruction is a new one. */
static bool judge(struct stepper *stepper)
{
    uint64_t pc = stepper->registers.value[REGISTER_PC];
    bool is_new;
    walk(stepper);
    stepper->steps++;
    char **kind = hash_map_put(&stepper->seen, &pc, &is_new);
    if (is_new)
        *kind = strdup(kind_of_leaf(&stepper->stack));
    if (rebuilds_frames(&stepper->stack))
        walked_stack_clear(&stepper->before);
    if (stepper->stack.incomplete) {
        if (is_new)
            report(stepper, "marked");
        walked_stack_clear(&stepper->before);
        return is_new;
    }
    if (stepper->before.frames.count && !rebuilds_frames(&stepper->before) &&
        !can_follow(&stepper->before, &stepper->stack))
        report(stepper, "wrong");
    struct walked_stack spare = stepper->before;
    stepper->before = stepper->stack;
    stepper->stack = spare;
    stepper->pc_before = pc;
    return is_new;
}

static void step(struct stepper *stepper)
{
    resume(stepper, PTRACE_SINGLESTEP);
    await_stop(stepper);
}

/* Goes on to the next instruction of generated code. False if that is not near. */
static bool advance(struct stepper *stepper)
{
    step(stepper);
    if (stepper->signal) {
        step(stepper);
        for (size_t i = 0; i < SIGNAL_HANDLER_STEP_LIMIT && !is_in_generated_code(stepper); i++)
            step(stepper);
    } else if (!is_in_generated_code(stepper)) {
        uint64_t link = stepper->registers.value[REGISTER_RETURN_ADDRESS];
        uint64_t sp = stepper->registers.value[REGISTER_SP];
        if (!hotspot_owns(stepper->hotspot, link) || !run(stepper, link, LONGEST_CALL_US))
            return false;
        /* The native code may have called Java, which came by the same place. */
        if (stepper->registers.value[REGISTER_SP] != sp)
            walked_stack_clear(&stepper->before);
    }
    return is_in_generated_code(stepper);
}

static void attach(struct stepper *stepper, const char *libjvm)
{
    stepper->own_libjvm = dlopen(libjvm, RTLD_LAZY);
    if (!stepper->own_libjvm)
        errx(1, "%s", dlerror());
    stepper->libjvm_shift = start_of_libjvm(stepper->pid) - start_of_libjvm(getpid());
    struct error error;
    const struct hotspot_target target = {{read_memory, stepper}, find_symbol};
    if (hotspot_open(&target, &stepper->hotspot, &error) != 0)
        errx(1, "%s", error.message);
    if (ptrace(PTRACE_SEIZE, stepper->tid, NULL, NULL) != 0 ||
        ptrace(PTRACE_INTERRUPT, stepper->tid, NULL, NULL) != 0)
        err(1, "attaching");
    await_stop(stepper);
    transfer(stepper, PTRACE_GETREGSET, NT_ARM_TLS, &stepper->thread_pointer, sizeof(uint64_t));
    /* glibc keeps a thread's own variables at the top of its stack. */
    stepper->stack_end = stepper->thread_pointer;
}

int main(int count, char **arguments)
{
    if (count != 5)
        errx(2, "usage: stepper LIBJVM PID TID STEPS");
    struct stepper stepper = {.pid = atoi(arguments[2]),
                              .tid = atoi(arguments[3]),
                              .seen = HASH_MAP_OF(uint64_t, char *)};
    attach(&stepper, arguments[1]);
    for (size_t steps = strtoul(arguments[4], NULL, 10); stepper.steps < steps;) {
        walked_stack_clear(&stepper.before);
        bool goes_on = is_in_generated_code(&stepper);
        for (size_t known = 0; goes_on && known < KNOWN_STEP_LIMIT && stepper.steps < steps;
             goes_on = advance(&stepper))
            known = judge(&stepper) ? 0 : known + 1;
        run(&stepper, 0, random() % LONGEST_RUN_US);
    }
    ptrace(PTRACE_DETACH, stepper.tid, NULL, (long)stepper.signal);
    char **kind;
    for (size_t position = 0; (kind = hash_map_next(&stepper.seen, &position, NULL));)
        printf("seen %s\n", *kind);
    return 0;
}
