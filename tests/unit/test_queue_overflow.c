#include "collector/pipeline/queue_overflow.h"
#include "symbolizer/base/memory.h"
#include "tests/unit/unit.h"

enum { STACK_BYTES = 10000 };

static struct observation *observe(enum observation_kind kind, uint32_t tid, uint64_t tick)
{
    struct observation *observation = observation_new(kind, tick, 7, tid, STACK_BYTES);
    if (kind <= OBSERVED_LOSS)
        observation->sample = (struct observed_sample){
            .event = tid % 2, .count = 3, .weight = 30, .tick = tick, .has_user = true};
    return observation;
}

static void assert_next(struct observation_chain *chain, enum observation_kind kind, uint64_t count)
{
    struct observation *next = observation_chain_take(chain);
    assert_int_equal(next->kind, kind);
    if (kind == OBSERVED_LOSS) {
        assert_int_equal(next->sample.count, count);
        assert_int_equal(next->sample.weight, 10 * count);
    }
    free(next);
}

static void an_overflow_keeps_every_count_and_does_not_grow(void **state)
{
    (void)state;
    static const enum observation_kind kinds[] = {OBSERVED_SAMPLE, OBSERVED_LOSS, OBSERVED_MAP,
                                                  OBSERVED_RENAME};
    struct queue_overflow overflow = QUEUE_OVERFLOW_EMPTY;
    for (uint32_t tid = 0; tid < 1000; tid++) {
        for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
            assert_null(queue_overflow_add(&overflow, observe(kinds[i], tid, tid), "cause").first);
    }
    struct observation_chain chain = queue_overflow_end(&overflow);
    assert_next(&chain, OBSERVED_RENAME, 0);
    assert_next(&chain, OBSERVED_GAP, 0);
    assert_next(&chain, OBSERVED_LOSS, 3000);
    assert_next(&chain, OBSERVED_LOSS, 3000);
    assert_null(chain.first);
}

static void a_fork_overtakes_no_change_that_the_child_inherits(void **state)
{
    (void)state;
    struct queue_overflow overflow = QUEUE_OVERFLOW_EMPTY;
    queue_overflow_add(&overflow, observe(OBSERVED_MAP, 0, 1), "cause");
    queue_overflow_add(&overflow, observe(OBSERVED_RENAME, 0, 2), "cause");
    struct observation_chain chain =
        queue_overflow_add(&overflow, observe(OBSERVED_FORK, 0, 3), "cause");
    assert_next(&chain, OBSERVED_RENAME, 0);
    assert_next(&chain, OBSERVED_GAP, 0);
    assert_next(&chain, OBSERVED_FORK, 0);
    assert_null(queue_overflow_end(&overflow).first);
}

static void ticks_in_an_overflow_go_to_no_stack(void **state)
{
    (void)state;
    struct queue_overflow overflow = QUEUE_OVERFLOW_EMPTY;
    for (uint32_t tid = 1; tid <= 2; tid++) {
        struct observation *first =
            queue_overflow_add(&overflow, observe(OBSERVED_WALL_RUNNING, tid, 1), "cause").first;
        assert_int_equal(first->kind, OBSERVED_WALL_WAITING);
        assert_false(first->sample.has_user);
        free(first);
        for (uint64_t tick = 2; tick <= 100; tick++)
            assert_null(
                queue_overflow_add(&overflow, observe(OBSERVED_WALL_WAITING, tid, tick), "cause")
                    .first);
    }
    struct observation *gone = observe(OBSERVED_WALL_GONE, 2, 101);
    assert_ptr_equal(queue_overflow_add(&overflow, gone, "cause").first, gone);
    free(gone);

    struct observation_chain chain = queue_overflow_end(&overflow);
    assert_int_equal(chain.first->tid, 1);
    assert_int_equal(chain.first->sample.tick, 100);
    assert_next(&chain, OBSERVED_WALL_WAITING, 0);
    assert_null(chain.first);
}

static void shedding_frees_stacks_and_keeps_the_life_of_the_process(void **state)
{
    (void)state;
    static const enum observation_kind kinds[] = {OBSERVED_SAMPLE, OBSERVED_EXEC, OBSERVED_SAMPLE,
                                                  OBSERVED_WALL_WAITING, OBSERVED_MAP};
    struct observation_chain chain = {0};
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        observation_chain_add(&chain, observe(kinds[i], 0, i));
    assert_int_equal(queue_overflow_shed(&chain, SHED_WAITING_STACKS_TOO, "cause"),
                     (size_t)3 * STACK_BYTES);
    assert_next(&chain, OBSERVED_LOSS, 3);
    assert_next(&chain, OBSERVED_EXEC, 0);
    assert_next(&chain, OBSERVED_WALL_WAITING, 0);
    assert_next(&chain, OBSERVED_MAP, 0);
    assert_next(&chain, OBSERVED_LOSS, 3);
    assert_null(chain.first);
}

static void shedding_samples_leaves_a_waiting_thread_its_stack(void **state)
{
    (void)state;
    struct observation_chain chain = {0};
    observation_chain_add(&chain, observe(OBSERVED_SAMPLE, 0, 1));
    observation_chain_add(&chain, observe(OBSERVED_WALL_WAITING, 0, 2));
    assert_int_equal(queue_overflow_shed(&chain, SHED_SAMPLES, "cause"), STACK_BYTES);
    assert_true(chain.first->sample.has_user);
    assert_next(&chain, OBSERVED_WALL_WAITING, 0);
    assert_next(&chain, OBSERVED_LOSS, 3);
    assert_null(chain.first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overflow_keeps_every_count_and_does_not_grow),
        cmocka_unit_test(a_fork_overtakes_no_change_that_the_child_inherits),
        cmocka_unit_test(ticks_in_an_overflow_go_to_no_stack),
        cmocka_unit_test(shedding_frees_stacks_and_keeps_the_life_of_the_process),
        cmocka_unit_test(shedding_samples_leaves_a_waiting_thread_its_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
