#include "collector/pipeline/workers.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/units.h"
#include "tests/unit/unit.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { JOB_COUNT = 6, MOST_STEPS = 20000 };

static sem_t may_end;
static atomic_size_t begun_count;

static void wait_for_leave(struct job *job)
{
    (void)job;
    begun_count++;
    sem_wait(&may_end);
}

/* The folder has a link for each thread, and two more. */
static size_t count_threads(void)
{
    struct stat tasks;
    assert_int_equal(stat("/proc/self/task", &tasks), 0);
    return tasks.st_nlink - 2;
}

/* The workers' time runs a thousand times as fast as ours. */
static void step(struct workers *workers, uint64_t *now_ns)
{
    usleep(1000);
    *now_ns += NS_PER_SECOND;
    workers_wake(workers, *now_ns);
}

static void workers_start_for_a_stall_and_end_after_it(void **state)
{
    (void)state;
    size_t count_before = count_threads();
    struct workers *workers;
    assert_int_equal(workers_start(0, &workers, NULL), 0);
    sem_init(&may_end, 0, 0);
    uint64_t now_ns = clock_monotonic_ns();
    struct job jobs[JOB_COUNT];
    for (int round = 0; round < 3; round++) {
        begun_count = 0;
        for (size_t i = 0; i < JOB_COUNT; i++) {
            jobs[i].run = wait_for_leave;
            workers_queue(workers, &jobs[i]);
        }
        for (int i = 0; i < MOST_STEPS && begun_count < JOB_COUNT; i++)
            step(workers, &now_ns);
        assert_int_equal(begun_count, JOB_COUNT);

        for (size_t i = 0; i < JOB_COUNT; i++)
            sem_post(&may_end);
        for (int i = 0; i < MOST_STEPS && count_threads() > count_before + 1; i++)
            step(workers, &now_ns);
        for (int i = 0; i < 20; i++)
            step(workers, &now_ns);
        assert_int_equal(count_threads(), count_before + 1);
    }
    workers_free(workers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_start_for_a_stall_and_end_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
