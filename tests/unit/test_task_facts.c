/* Reads the signal handlers and seccomp filters of children that set them up. */
#include "tests/unit/unit.h"

#include "bpf/task_facts.h"
#include "collector/jvm/guard/seccomp_check.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { IDLE_THREADS = 300 };

static pid_t child;
/* Each thread that the test waits for writes a byte to the first, then reads the second. */
static int ready[2], never[2];

static void *stay(void *unused)
{
    char byte = 0;
    if (write(ready[1], &byte, 1) == 1)
        (void)!read(never[0], &byte, 1);
    return unused;
}

static void start_thread(void *(*body)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL))
        _exit(1);
    pthread_detach(thread);
}

static void need_bpf(void)
{
    if (geteuid() != 0 || prctl(PR_GET_SECCOMP) != SECCOMP_MODE_DISABLED) {
        print_message("this needs root, and no seccomp filter for the child to inherit\n");
        skip();
    }
}

static void start_child(void (*prepare)(void), int ready_threads)
{
    need_bpf();
    assert_int_equal(pipe(ready) | pipe(never), 0);
    child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        close(never[1]);
        prepare();
        stay(NULL);
        _exit(0);
    }
    close(ready[1]);
    close(never[0]);
    for (char byte; ready_threads--;)
        assert_int_equal(read(ready[0], &byte, 1), 1);
}

static int end_child(void **state)
{
    (void)state;
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        close(ready[0]);
        close(never[1]);
    }
    child = 0;
    return 0;
}

/* Kills on one call. The padding makes each filter's length its own. */
static struct sock_fprog make_filter(uint32_t number, unsigned short length)
{
    static _Thread_local struct sock_filter program[BPF_MAXINSNS];
    for (int i = 0; i < length; i++)
        program[i] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, 0);
    program[length - 3] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1);
    program[length - 2] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
    program[length - 1] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    return (struct sock_fprog){length, program};
}

static void install(uint32_t number, unsigned short length)
{
    struct sock_fprog program = make_filter(number, length);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        _exit(1);
}

static void assert_filter(const struct task_filter *filter, uint32_t number, unsigned short length)
{
    assert_int_equal(filter->length, length);
    assert_memory_equal(filter->instructions, make_filter(number, length).filter,
                        length * sizeof(struct sock_filter));
}

static void on_signal(int number)
{
    (void)number;
}

static void set_handlers(void)
{
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, on_signal);
    signal(SIGRTMAX, _exit);
}

static uint64_t handler(int number)
{
    uint64_t address = 7;
    assert_int_equal(task_facts_signal_handler(child, number, &address, NULL), 0);
    return address;
}

static void each_signal_has_its_handler(void **state)
{
    (void)state;
    start_child(set_handlers, 1);
    assert_int_equal(handler(SIGHUP), (uintptr_t)SIG_IGN);
    assert_int_equal(handler(SIGINT), (uintptr_t)SIG_DFL);
    assert_int_equal(handler(SIGQUIT), (uintptr_t)on_signal);
    assert_int_equal(handler(SIGRTMAX), (uintptr_t)_exit);
    uint64_t address;
    assert_int_equal(task_facts_signal_handler(child, SIGRTMAX + 1, &address, NULL), -EINVAL);
    assert_int_equal(task_facts_signal_handler(0, SIGQUIT, &address, NULL), -EINVAL);
}

static void a_process_that_is_gone_is_reported(void **state)
{
    (void)state;
    need_bpf();
    /* No pid is this high. */
    const pid_t gone = 1 << 30;
    uint64_t address;
    assert_int_equal(task_facts_signal_handler(gone, SIGQUIT, &address, NULL), -ESRCH);
    assert_int_equal(seccomp_check(gone, AGENT_STEP_LOAD, NULL), -ESRCH);
}

static void *add_own_filter(void *unused)
{
    install(SYS_memfd_create, 5);
    return stay(unused);
}

static void confine_threads_differently(void)
{
    install(SYS_ptrace, BPF_MAXINSNS);
    for (int i = 0; i < IDLE_THREADS; i++)
        start_thread(stay);
    start_thread(add_own_filter);
}

static void threads_share_filters_and_have_their_own(void **state)
{
    (void)state;
    start_child(confine_threads_differently, IDLE_THREADS + 2);
    struct task_seccomp seccomp;
    assert_int_equal(task_facts_seccomp(child, &seccomp, NULL), 0);
    assert_false(seccomp.strict);
    assert_int_equal(seccomp.filters.count, 2);
    assert_int_equal(seccomp.chains.count, 2);
    const struct task_filter *own = seccomp.chains.items[seccomp.chains.items[1]->previous != NULL];
    assert_filter(own, SYS_memfd_create, 5);
    assert_filter(own->previous, SYS_ptrace, BPF_MAXINSNS);
    assert_null(own->previous->previous);
    task_seccomp_free(&seccomp);
    assert_int_equal(seccomp_check(child, AGENT_STEP_LOAD, NULL), -EACCES);
    assert_int_equal(seccomp_check(child, AGENT_STEP_SESSION, NULL), 0);
}

static void *outlive_first_thread(void *first)
{
    pthread_join(*(pthread_t *)first, NULL);
    return add_own_filter(NULL);
}

static void end_first_thread(void)
{
    static pthread_t first, second;
    first = pthread_self();
    set_handlers();
    pthread_create(&second, NULL, outlive_first_thread, &first);
    syscall(SYS_exit, 0);
}

static void the_first_thread_may_have_ended(void **state)
{
    (void)state;
    start_child(end_first_thread, 1);
    assert_int_equal(handler(SIGQUIT), (uintptr_t)on_signal);
    assert_int_equal(seccomp_check(child, AGENT_STEP_LOAD, NULL), -EACCES);
}

static void *become_strict(void *unused)
{
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    return stay(unused);
}

static void start_strict_thread(void)
{
    start_thread(become_strict);
}

static void one_thread_in_strict_mode_is_enough_to_decline(void **state)
{
    (void)state;
    start_child(start_strict_thread, 2);
    struct error error;
    assert_int_equal(seccomp_check(child, AGENT_STEP_SIGNALS, &error), -EACCES);
    assert_non_null(strstr(error.message, "strict mode"));
}

static void stack_too_many_filters(void)
{
    install(SYS_memfd_create, 4);
    for (int i = 0; i < FACTS_MOST_STACKED_FILTERS; i++)
        install(SYS_ptrace, 4);
}

static void a_chain_that_cannot_be_read_whole_is_not_judged(void **state)
{
    (void)state;
    start_child(stack_too_many_filters, 1);
    assert_int_equal(seccomp_check(child, AGENT_STEP_LOAD, NULL), -E2BIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_signal_has_its_handler, end_child),
        cmocka_unit_test(a_process_that_is_gone_is_reported),
        cmocka_unit_test_teardown(threads_share_filters_and_have_their_own, end_child),
        cmocka_unit_test_teardown(the_first_thread_may_have_ended, end_child),
        cmocka_unit_test_teardown(one_thread_in_strict_mode_is_enough_to_decline, end_child),
        cmocka_unit_test_teardown(a_chain_that_cannot_be_read_whole_is_not_judged, end_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
