/* The filter evaluator, with the running kernel as the oracle, and the verdicts on its results. */
#include "tests/unit/unit.h"

#include "collector/jvm/guard/seccomp_check.h"
#include "collector/jvm/guard/seccomp_filter.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 400,
    CALLS_PER_ROUND = 12,
    MOST_FILTERS = 3,
    BODY_LENGTH = 24,
    ENDING_COUNT = 6,
    LONGEST_PROGRAM = 64,
    MEMORY_WORDS = 3,
    ALL_STEPS = 31,
    /* What came of a call, besides an errno. */
    RAN = -1,
    ENDED_BY_SIGSYS = -2,
};

/* clang-format off */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(result) BPF_STMT(BPF_RET, result)
#define UNLESS(test, value, skipped) BPF_JUMP(BPF_JMP | (test), value, 0, skipped)
#define FILTER(array) {array, ARRAY_COUNT(array), NULL}
/* clang-format on */

struct round {
    struct sock_filter programs[MOST_FILTERS][LONGEST_PROGRAM];
    /* The oldest first. */
    struct task_filter filters[MOST_FILTERS];
    size_t filter_count;
    struct seccomp_call calls[CALLS_PER_ROUND];
    /* Written by the child. */
    int outcomes[CALLS_PER_ROUND];
    size_t outcome_count;
};

#define PICK(seed, array) (array)[unit_random(seed) % ARRAY_COUNT(array)]

/* Mostly small, so that comparisons go both ways. */
static uint32_t random_word(uint64_t *seed)
{
    static const uint32_t masks[] = {3, 3, 63, 0x80000001, UINT32_MAX};
    uint32_t mask = PICK(seed, masks);
    return (uint32_t)unit_random(seed) & mask;
}

static struct sock_filter random_arithmetic(uint64_t *seed)
{
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_OR,
                                          BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH, BPF_NEG};
    uint16_t operation = PICK(seed, operations);
    uint32_t k = random_word(seed);
    if (operation == BPF_LSH || operation == BPF_RSH)
        k %= 32;
    bool by_x = operation != BPF_NEG && unit_random(seed) % 2;
    return (struct sock_filter){BPF_ALU | operation | (by_x ? BPF_X : BPF_K), 0, 0,
                                k + (operation == BPF_DIV && !k)};
}

/* `following` instructions come after it. */
static struct sock_filter random_instruction(uint64_t *seed, uint32_t following)
{
    static const uint16_t tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const uint16_t of_memory[] = {BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM};
    static const uint16_t moves[] = {BPF_LD | BPF_IMM,  BPF_LDX | BPF_IMM,  BPF_LD | BPF_LEN,
                                     BPF_LDX | BPF_LEN, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TAX,
                                     BPF_MISC | BPF_TXA};
    /* All but the instruction pointer. */
    static const uint32_t offsets[] = {0, 4, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60};
    uint32_t reach = following < 5 || unit_random(seed) % 8 == 0 ? following : 5;
    uint8_t if_true = (uint8_t)(unit_random(seed) % reach);
    uint8_t if_false = (uint8_t)(unit_random(seed) % reach);
    uint16_t source = unit_random(seed) % 2 ? BPF_X : BPF_K;
    uint32_t k = random_word(seed);
    switch (unit_random(seed) % 12) {
    case 0:
    case 1:
        return (struct sock_filter){BPF_LD | BPF_ABS, 0, 0, PICK(seed, offsets)};
    case 2:
    case 3:
        return (struct sock_filter){BPF_JMP | PICK(seed, tests) | source, if_true, if_false, k};
    case 4:
        return (struct sock_filter){BPF_JMP | BPF_JA, 0, 0, if_true};
    case 5:
    case 6:
        return (struct sock_filter){PICK(seed, of_memory), 0, 0, k % MEMORY_WORDS};
    case 7:
    case 8:
        return (struct sock_filter){PICK(seed, moves), 0, 0, k};
    default:
        return random_arithmetic(seed);
    }
}

/* Only getppid meets the random part. The first ending makes an errno of all of A's bits. */
static size_t random_program(uint64_t *seed, struct sock_filter *program)
{
    static const struct sock_filter head[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
        RETURN(SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_ST, 0),
        BPF_STMT(BPF_STX, 1),
        BPF_STMT(BPF_ST, 2),
    };
    static const struct sock_filter tail[] = {
        BPF_STMT(BPF_ALU | BPF_MUL, 0x9e3779b1),
        BPF_STMT(BPF_ALU | BPF_RSH, 21),
        BPF_STMT(BPF_ALU | BPF_ADD, SECCOMP_RET_ERRNO + 1),
        BPF_STMT(BPF_RET | BPF_A, 0),
    };
    static const uint32_t results[] = {
        SECCOMP_RET_ALLOW,     SECCOMP_RET_ALLOW,        SECCOMP_RET_ALLOW, SECCOMP_RET_TRACE,
        SECCOMP_RET_ERRNO | 7, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_TRAP,  SECCOMP_RET_USER_NOTIF,
    };
    size_t length = ARRAY_COUNT(head);
    memcpy(program, head, sizeof(head));
    for (uint32_t i = 0; i < BODY_LENGTH; i++)
        program[length++] = random_instruction(seed, BODY_LENGTH - i + ENDING_COUNT);
    program[length++] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, ENDING_COUNT - 1);
    for (int i = 1; i < ENDING_COUNT; i++)
        program[length++] = (struct sock_filter)RETURN(PICK(seed, results));
    memcpy(program + length, tail, sizeof(tail));
    return length + ARRAY_COUNT(tail);
}

static void make_round(uint64_t *seed, struct round *round)
{
    *round = (struct round){.filter_count = 1 + unit_random(seed) % MOST_FILTERS};
    for (size_t i = 0; i < round->filter_count; i++)
        round->filters[i] =
            (struct task_filter){round->programs[i], random_program(seed, round->programs[i]),
                                 i ? &round->filters[i - 1] : NULL};
    for (size_t i = 0; i < CALLS_PER_ROUND; i++) {
        round->calls[i] = (struct seccomp_call){AUDIT_ARCH_X86_64, SYS_getppid, {{0}}};
        for (size_t each = 0; each < SECCOMP_ARGUMENT_COUNT; each++) {
            uint64_t upper = random_word(seed);
            round->calls[i].arguments[each] =
                (struct seccomp_argument){true, upper << 32 | random_word(seed)};
        }
    }
}

static void make_calls(struct round *round)
{
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    signal(SIGSYS, SIG_DFL);
    for (size_t i = 0; i < round->filter_count; i++) {
        struct sock_fprog program = {round->filters[i].length, round->filters[i].instructions};
        if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
            _exit(1);
    }
    for (size_t i = 0; i < CALLS_PER_ROUND; i++) {
        const struct seccomp_argument *each = round->calls[i].arguments;
        round->outcomes[round->outcome_count++] = ENDED_BY_SIGSYS;
        long result = syscall(SYS_getppid, each[0].value, each[1].value, each[2].value,
                              each[3].value, each[4].value, each[5].value);
        round->outcomes[i] = result < 0 ? errno : RAN;
    }
    _exit(0);
}

static void ask_kernel(struct round *round)
{
    pid_t child = fork();
    if (child == 0)
        make_calls(round);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS));
}

/* With no tracer or supervisor, a call that is meant for one fails. */
static int outcome_of(uint32_t result)
{
    uint32_t action = result & SECCOMP_RET_ACTION_FULL;
    if (action == SECCOMP_RET_TRACE || action == SECCOMP_RET_USER_NOTIF)
        return ENOSYS;
    return action == SECCOMP_RET_ERRNO   ? (int)(result & SECCOMP_RET_DATA)
           : action == SECCOMP_RET_ALLOW ? RAN
                                         : ENDED_BY_SIGSYS;
}

static void compare(uint64_t *seed, const struct task_filter *newest, struct seccomp_call call,
                    int outcome)
{
    seccomp_results exact = seccomp_filter_run(newest, &call);
    assert_int_equal(exact.count, 1);
    assert_int_equal(outcome_of(exact.items[0]), outcome);

    for (size_t i = 0; i < SECCOMP_ARGUMENT_COUNT; i++) {
        if (unit_random(seed) % 3 == 0)
            call.arguments[i] = (struct seccomp_argument){0};
    }
    seccomp_results possible = seccomp_filter_run(newest, &call);
    bool foreseen = false;
    for (size_t i = 0; i < possible.count; i++)
        foreseen |=
            possible.items[i] == exact.items[0] || possible.items[i] == SECCOMP_RET_KILL_PROCESS;
    assert_true(foreseen);
    vector_free(&possible);
    vector_free(&exact);
}

static void random_filters_give_what_the_kernel_gives(void **state)
{
    (void)state;
    struct round *round =
        mmap(NULL, sizeof(*round), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t seed = 1;
    int ran = 0, ended = 0, failed = 0;
    for (int i = 0; i < ROUNDS; i++) {
        make_round(&seed, round);
        ask_kernel(round);
        for (size_t each = 0; each < round->outcome_count; each++) {
            int outcome = round->outcomes[each];
            compare(&seed, &round->filters[round->filter_count - 1], round->calls[each], outcome);
            ran += outcome == RAN;
            ended += outcome == ENDED_BY_SIGSYS;
            failed += outcome > 0;
        }
    }
    assert_true(ran > 20 && ended > 20 && failed > 1000);
    munmap(round, sizeof(*round));
}

static void assert_verdict(struct task_filter filter, const char *expected)
{
    const struct task_filter *newest = &filter;
    const struct task_seccomp seccomp = {.chains = {&newest, 1, 1}};
    struct error error = {"allowed"};
    int result = seccomp_check_filters(&seccomp, ALL_STEPS, &error);
    if (!strstr(error.message, expected))
        fail_msg("'%s' lacks '%s'", error.message, expected);
    assert_int_equal(result, strcmp(expected, "allowed") == 0 ? 0 : -EACCES);
}

static void a_constant_argument_decides_and_an_unknown_one_counts_both_ways(void **state)
{
    (void)state;
    static const struct {
        uint32_t number, offset, test, value;
        const char *verdict;
    } cases[] = {
        {SYS_socket, 16, BPF_JEQ, AF_VSOCK, "allowed"},
        {SYS_socket, 16, BPF_JEQ, AF_UNIX, "filter kills it on socket"},
        {SYS_clone, 16, BPF_JSET, CLONE_NEWUSER, "allowed"},
        {SYS_clone, 16, BPF_JSET, CLONE_THREAD, "filter kills it on clone,"},
        {SYS_mprotect, 32, BPF_JSET, PROT_EXEC, "allowed"},
        {SYS_mmap, 32, BPF_JSET, PROT_EXEC, "filter kills it on mmap"},
        /* A descriptor, and the instruction pointer. */
        {SYS_write, 16, BPF_JGT, 2, "may kill it on write"},
        {SYS_poll, 12, BPF_JEQ, 0x7fff, "may kill it on poll"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct sock_filter program[] = {
            LOAD(nr),
            UNLESS(BPF_JEQ, cases[i].number, 3),
            BPF_STMT(BPF_LD | BPF_ABS, cases[i].offset),
            UNLESS(cases[i].test, cases[i].value, 1),
            RETURN(SECCOMP_RET_KILL_THREAD),
            RETURN(SECCOMP_RET_ALLOW),
        };
        assert_verdict((struct task_filter)FILTER(program), cases[i].verdict);
    }
}

static void only_a_harmless_result_passes(void **state)
{
    (void)state;
    static const struct {
        uint32_t number, result;
        const char *verdict;
    } cases[] = {
        {SYS_execve, SECCOMP_RET_ERRNO | EACCES, "allowed"},
        {SYS_accept, SECCOMP_RET_LOG, "allowed"},
        {SYS_accept, SECCOMP_RET_TRACE, "lets another process decide on accept"},
        {SYS_accept, SECCOMP_RET_USER_NOTIF, "lets another process decide on accept"},
        {SYS_accept, 0x7ffe0000, "kills it on accept"},
        {SYS_getcwd, SECCOMP_RET_ERRNO | EPERM, "allowed"},
        {SYS_getcwd, SECCOMP_RET_TRAP | EPERM, "sends it SIGSYS on getcwd"},
        {SYS_clone3, SECCOMP_RET_ERRNO, "denies clone3"},
        {SYS_rseq, SECCOMP_RET_ERRNO | ENOSYS, "denies rseq"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct sock_filter program[] = {LOAD(nr), UNLESS(BPF_JEQ, cases[i].number, 1),
                                        RETURN(cases[i].result), RETURN(SECCOMP_RET_ALLOW)};
        assert_verdict((struct task_filter)FILTER(program), cases[i].verdict);
    }
}

static void a_longest_filter_of_unknown_branches_is_judged(void **state)
{
    (void)state;
    static struct sock_filter program[BPF_MAXINSNS] = {LOAD(instruction_pointer)};
    for (uint32_t i = 1; i < BPF_MAXINSNS; i++)
        program[i] = (struct sock_filter)UNLESS(BPF_JEQ, i, 1);
    program[BPF_MAXINSNS - 2] = program[BPF_MAXINSNS - 1] =
        (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
    assert_verdict((struct task_filter)FILTER(program), "allowed");
}

static void a_damaged_program_counts_as_deadly(void **state)
{
    (void)state;
    static const struct sock_filter faults[] = {
        BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX),   BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 1, 1),
        BPF_STMT(BPF_LD | BPF_ABS, 64),           BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
        BPF_STMT(BPF_LD | BPF_MEM, BPF_MEMWORDS), BPF_STMT(BPF_ST, BPF_MEMWORDS),
        BPF_STMT(BPF_ALU | BPF_MOD, 1),
    };
    for (size_t i = 0; i < ARRAY_COUNT(faults); i++) {
        struct sock_filter program[] = {faults[i], RETURN(SECCOMP_RET_ALLOW)};
        assert_verdict((struct task_filter)FILTER(program), "kills it");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_filters_give_what_the_kernel_gives),
        cmocka_unit_test(a_constant_argument_decides_and_an_unknown_one_counts_both_ways),
        cmocka_unit_test(only_a_harmless_result_passes),
        cmocka_unit_test(a_longest_filter_of_unknown_branches_is_judged),
        cmocka_unit_test(a_damaged_program_counts_as_deadly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
