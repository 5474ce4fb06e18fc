/* Single-steps real programs and unwinds at every instruction. What the walk must find comes from
 * watching the calls as they happen. */
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/unwind/native_step.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 32 * 1024, MAX_INSTRUCTION_BYTES = 15 };

struct thread {
    struct registers previous;
    bool signalled;
    /* The instruction before, and what the latest exclusive load saw. */
    uint32_t last_word;
    uint64_t loaded;
    /* The registers that each caller will have again, the outermost first. */
    VECTOR(struct registers) callers;
};

struct outcome {
    size_t instructions;
    /* Walks that gave up. */
    size_t incomplete;
    /* Steps that lost a callee-saved register. */
    size_t lossy;
};

struct trace {
    struct elf_cache *cache;
    struct address_space *space;
    pid_t pid;
    int memory_fd;
    struct thread threads[2];
    struct outcome outcome;
};

static struct elf_module *open_vdso(struct trace *trace, const struct mapping *mapping)
{
    size_t size = mapping->end - mapping->start;
    void *image = memory_zeroed(size, 1);
    assert_int_equal(pread(trace->memory_fd, image, size, (off_t)mapping->start), size);
    struct elf_module *module = elf_cache_open_image(trace->cache, image, size);
    free(image);
    return module;
}

static void read_mappings(struct trace *trace)
{
    char line[4096];
    snprintf(line, sizeof(line), "/proc/%d/maps", trace->pid);
    FILE *maps = fopen(line, "r");
    while (fgets(line, sizeof(line), maps)) {
        char path[1024];
        char executable = 0;
        struct mapping mapping = {.path = path};
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*c%*c%c%*c %" SCNx64 " %*s %*s %1023s",
                   &mapping.start, &mapping.end, &executable, &mapping.file_offset, path) != 5 ||
            executable != 'x' || strcmp(path, "[vsyscall]") == 0)
            continue;
        mapping.module =
            path[0] == '/' ? open_module(trace->cache, path) : open_vdso(trace, &mapping);
        address_space_map(trace->space, &mapping);
        elf_module_release(mapping.module);
    }
    fclose(maps);
}

#ifdef __x86_64__

static struct registers registers_of(const struct user_regs_struct *user)
{
    return (struct registers){{user->rax, user->rdx, user->rcx, user->rbx, user->rsi, user->rdi,
                               user->rbp, user->rsp, user->r8, user->r9, user->r10, user->r11,
                               user->r12, user->r13, user->r14, user->r15, user->rip},
                              REGISTERS_ALL_KNOWN};
}

/* Does what a step needs besides. Returns whether it changed the registers. */
static bool prepare_step(struct trace *trace, struct thread *thread, struct user_regs_struct *user)
{
    (void)thread;
    if (user->orig_rax == SYS_mmap || user->orig_rax == SYS_execve)
        read_mappings(trace);
    return false;
}

/* A frame is over when its caller runs again, or the stack pointer has left it behind. */
static void note_calls(struct thread *thread, const struct snapshot *snapshot)
{
    const uint64_t *now = snapshot->registers.value;
    const uint64_t *before = thread->previous.value;
    struct registers caller = snapshot->registers;
    caller.value[REGISTER_SP] += sizeof(uint64_t);
    assert_true(snapshot_stack_word(snapshot, now[REGISTER_SP], &caller.value[REGISTER_PC]));
    bool called =
        caller.value[REGISTER_SP] == before[REGISTER_SP] &&
        caller.value[REGISTER_PC] - before[REGISTER_PC] - 1 < MAX_INSTRUCTION_BYTES &&
        now[REGISTER_PC] - before[REGISTER_PC] > caller.value[REGISTER_PC] - before[REGISTER_PC];
    if (thread->signalled)
        vector_push(&thread->callers, thread->previous);
    if (called || thread->signalled) {
        vector_push(&thread->callers, caller);
    }
    for (; thread->callers.count > 0; thread->callers.count--) {
        const uint64_t *last = thread->callers.items[thread->callers.count - 1].value;
        /* vfork runs on for a while with its return address popped. */
        bool lingers = last[REGISTER_PC] != now[REGISTER_PC] &&
                       now[REGISTER_SP] - before[REGISTER_SP] <= sizeof(uint64_t);
        if (last[REGISTER_SP] + lingers > now[REGISTER_SP])
            break;
    }
}

#else

static struct registers registers_of(const struct user_regs_struct *user)
{
    struct registers registers = {{[REGISTER_SP] = user->sp, user->pc}, REGISTERS_ALL_KNOWN};
    memcpy(registers.value, user->regs, sizeof(user->regs));
    return registers;
}

static uint64_t peek(const struct trace *trace, uint64_t address, size_t size)
{
    uint64_t value = 0;
    assert_int_equal(pread(trace->memory_fd, &value, size, (off_t)address), size);
    return value;
}

/* An exclusive store fails if the thread has stopped since its load, so this does it instead. */
static bool prepare_step(struct trace *trace, struct thread *thread, struct user_regs_struct *user)
{
    enum { SVC = 0xd4000001, EXCLUSIVE_MASK = 0x3fa00000, EXCLUSIVE = 0x8000000, LOADS = 1 << 22 };
    if (!trace->outcome.instructions || (user->regs[8] == SYS_mmap && thread->last_word == SVC))
        read_mappings(trace);
    uint32_t word = thread->last_word = (uint32_t)peek(trace, user->pc, sizeof(word));
    if ((word & EXCLUSIVE_MASK) != EXCLUSIVE)
        return false;
    size_t size = 1U << (word >> 30);
    uint64_t address = user->regs[word >> 5 & 31], old = peek(trace, address, size);
    if (word & LOADS) {
        thread->loaded = old;
        return false;
    }
    uint64_t value = (word & 31) == 31 ? 0 : user->regs[word & 31];
    if (old == thread->loaded)
        assert_int_equal(pwrite(trace->memory_fd, &value, size, (off_t)address), size);
    user->regs[word >> 16 & 31] = old != thread->loaded;
    user->pc += sizeof(word);
    return true;
}

/* A frame is over when its caller runs again. */
static void note_calls(struct thread *thread, const struct snapshot *snapshot)
{
    const uint64_t *now = snapshot->registers.value;
    struct registers caller = snapshot->registers;
    caller.value[REGISTER_PC] = now[REGISTER_RETURN_ADDRESS];
    bool called = now[REGISTER_RETURN_ADDRESS] == thread->previous.value[REGISTER_PC] + 4 &&
                  now[REGISTER_PC] != thread->previous.value[REGISTER_PC];
    if (thread->signalled)
        vector_push(&thread->callers, thread->previous);
    if (called || thread->signalled) {
        vector_push(&thread->callers, caller);
    } else if (thread->callers.count) {
        const uint64_t *last = thread->callers.items[thread->callers.count - 1].value;
        thread->callers.count -=
            last[REGISTER_PC] == now[REGISTER_PC] && last[REGISTER_SP] == now[REGISTER_SP];
    }
}

#endif

static char *describe(const struct trace *trace, uint64_t pc)
{
    const struct mapping *mapping = address_space_find(trace->space, pc);
    if (!mapping)
        return memory_format("%" PRIx64, pc);
    return memory_format("%s+%" PRIx64, mapping->path, pc - mapping->load_bias);
}

static bool is_same_frame(const struct registers *found, const struct registers *expected)
{
    for (size_t i = 0; i < FRAME_RULE_SAVED_COUNT; i++) {
        unsigned number = frame_rule_registers[i];
        if ((found->known >> number & 1) && found->value[number] != expected->value[number])
            return false;
    }
    return found->value[REGISTER_SP] == expected->value[REGISTER_SP];
}

static void check_walk(struct trace *trace, const struct thread *thread,
                       const struct snapshot *snapshot)
{
    struct walk_position position = {snapshot->registers, true};
    for (size_t depth = thread->callers.count;; depth--) {
        enum cause cause = CAUSE_NONE;
        uint64_t pc = position.registers.value[REGISTER_PC];
        enum native_step_result result = native_step(trace->space, snapshot, &position, &cause);
        if (result == NATIVE_ROOT && depth == 0)
            return;
        if (result == NATIVE_FAILED) {
            trace->outcome.incomplete++;
            return;
        }
        if (result != NATIVE_STEPPED || depth == 0 ||
            !is_same_frame(&position.registers, &thread->callers.items[depth - 1])) {
            fail_msg("wrong step (%d) from %s, under %s", result, describe(trace, pc),
                     describe(trace, snapshot->registers.value[REGISTER_PC]));
        }
        trace->outcome.lossy +=
            __builtin_popcountll(position.registers.known) <= FRAME_RULE_SAVED_COUNT;
    }
}

static void inspect(struct trace *trace, struct thread *thread, pid_t tid)
{
    struct user_regs_struct user;
    struct iovec room = {&user, sizeof(user)};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &room) != 0)
        return;
    if (prepare_step(trace, thread, &user))
        ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &room);
    struct snapshot snapshot = {.registers = registers_of(&user)};
    uint8_t stack[STACK_BYTES];
    uint64_t lowest = snapshot.registers.value[REGISTER_SP] - CPU_RED_ZONE_BYTES;
    ssize_t size = pread(trace->memory_fd, stack, sizeof(stack), (off_t)lowest);
    assert_true(size > 0);
    snapshot.stack = (struct memory_copy){lowest, stack, (size_t)size};
    note_calls(thread, &snapshot);
    thread->signalled = false;
    thread->previous = snapshot.registers;
    check_walk(trace, thread, &snapshot);
    trace->outcome.instructions++;
}

static void start_traced(struct trace *trace, const char *path)
{
    /* A step is several times as fast if both sides share a CPU. */
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
    trace->pid = fork();
    if (trace->pid == 0) {
        /* Its threads are waited for as a group, apart from the parsers. */
        setpgid(0, 0);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execve(path, (char *[]){(char *)path, NULL}, (char *[]){NULL});
        _exit(1);
    }
    int status = 0;
    assert_int_equal(waitpid(trace->pid, &status, 0), trace->pid);
    assert_true(WIFSTOPPED(status));
    ptrace(PTRACE_SETOPTIONS, trace->pid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
    char memory_path[64];
    snprintf(memory_path, sizeof(memory_path), "/proc/%d/mem", trace->pid);
    trace->memory_fd = open(memory_path, O_RDWR | O_CLOEXEC);
}

/* Fails at any wrong frame or register. */
static struct outcome step_through(struct elf_cache *cache, const char *path)
{
    struct trace trace = {.cache = cache, .space = address_space_new()};
    start_traced(&trace, path);
    inspect(&trace, &trace.threads[0], trace.pid);
    ptrace(PTRACE_SINGLESTEP, trace.pid, NULL, NULL);
    int status = 0;
    for (pid_t tid = 0; (tid = waitpid(-trace.pid, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        struct thread *thread = &trace.threads[tid != trace.pid];
        inspect(&trace, thread, tid);
        thread->signalled = WSTOPSIG(status) == SIGUSR1;
        ptrace(PTRACE_SINGLESTEP, tid, NULL, thread->signalled ? (long)SIGUSR1 : 0L);
    }
    print_message("%zu instructions, %zu incomplete, %zu lossy\n", trace.outcome.instructions,
                  trace.outcome.incomplete, trace.outcome.lossy);
    assert_int_equal(status, 0);
    assert_true(trace.outcome.instructions > 1000);
    assert_int_not_equal(trace.threads[1].previous.known, 0);
    vector_free(&trace.threads[0].callers);
    vector_free(&trace.threads[1].callers);
    file_close(&trace.memory_fd);
    address_space_free(trace.space);
    return trace.outcome;
}

static void assert_exact(struct outcome outcome)
{
    assert_int_equal(outcome.incomplete, 0);
    assert_int_equal(outcome.lossy, 0);
}

static void a_dynamic_program_unwinds_from_the_loaders_first_instruction(void **state)
{
    assert_exact(step_through(*state, SUBJECT("frames-dynamic")));
}

static void a_static_program_unwinds_at_every_instruction(void **state)
{
    assert_exact(step_through(*state, SUBJECT("frames-static")));
}

static void eh_frame_serves_without_its_index(void **state)
{
    assert_exact(step_through(*state, SUBJECT("frames-no_index")));
}

static void a_compressed_debug_frame_serves_in_place_of_eh_frame(void **state)
{
    assert_exact(step_through(*state, SUBJECT("frames-debug_frame")));
}

static void code_without_tables_or_frame_pointers_unwinds(void **state)
{
    assert_int_equal(step_through(*state, SUBJECT("frames-no_tables")).incomplete, 0);
}

static void stripped_code_with_frame_pointers_skips_no_caller(void **state)
{
    assert_int_equal(step_through(*state, SUBJECT("frames-frame_pointers")).incomplete, 0);
}

static void a_static_musl_program_unwinds(void **state)
{
    assert_int_equal(step_through(*state, SUBJECT("frames-musl_static")).incomplete, 0);
}

static void a_stripped_musl_unwinds_or_says_that_it_cannot(void **state)
{
    /* Without symbols, nothing tells the frame of a running function that never returns. */
    struct outcome outcome = step_through(*state, SUBJECT("frames-musl"));
    assert_in_range(outcome.incomplete, 0, outcome.instructions / 10);
}

static const char *named_program;

static void a_named_program_has_no_wrong_frame(void **state)
{
    step_through(*state, named_program);
}

/* With an argument, it steps through that program only, and the caller judges the outcome. */
int main(int argc, char **argv)
{
    elf_become_parser_if_asked();
    if (argc > 1) {
        named_program = argv[1];
        const struct CMUnitTest one[] = {cmocka_unit_test(a_named_program_has_no_wrong_frame)};
        return cmocka_run_group_tests(one, set_up_cache, tear_down_cache);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dynamic_program_unwinds_from_the_loaders_first_instruction),
        cmocka_unit_test(a_static_program_unwinds_at_every_instruction),
        cmocka_unit_test(eh_frame_serves_without_its_index),
        cmocka_unit_test(a_compressed_debug_frame_serves_in_place_of_eh_frame),
        cmocka_unit_test(code_without_tables_or_frame_pointers_unwinds),
        cmocka_unit_test(stripped_code_with_frame_pointers_skips_no_caller),
        cmocka_unit_test(a_static_musl_program_unwinds),
        cmocka_unit_test(a_stripped_musl_unwinds_or_says_that_it_cannot),
    };
    return cmocka_run_group_tests(tests, set_up_cache, tear_down_cache);
}
