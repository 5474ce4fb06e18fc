/* ASan's own memory counts as heap, so each test measures from what is in use at its start. */
#include "collector/process/memory_budget.h"
#include "collector/procfs/kernel_number.h"
#include "symbolizer/base/units.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { MB = 1 << 20, BUDGET_BYTES = 128 * MB, HEAP_BUDGET_BYTES = BUDGET_BYTES / 8 * 7 };

/* Touches pages of `area` until that many 16ths of the budget are in use. */
static void use_sixteenths(char *area, size_t count)
{
    uint64_t used_bytes;
    madvise(area, BUDGET_BYTES, MADV_DONTNEED);
    assert_int_equal(kernel_number_read(AT_FDCWD, "/proc/self/status", "RssAnon:", &used_bytes), 0);
    for (size_t offset = 0; used_bytes + offset < HEAP_BUDGET_BYTES / 16 * count; offset += 4096)
        *(volatile char *)(area + offset) = 1;
}

static void growing_use_evicts_then_shrinks_the_queues_then_spends_the_budget(void **state)
{
    (void)state;
    struct memory_budget *budget = memory_budget_new(BUDGET_BYTES);
    char *area =
        mmap(NULL, BUDGET_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    use_sixteenths(area, 7);
    struct memory_allowance allowance = memory_budget_check(budget, 0, 0, 10 * NS_PER_SECOND);
    assert_false(allowance.evicts);
    assert_int_equal(allowance.queue_bytes, HEAP_BUDGET_BYTES / 4);

    use_sixteenths(area, 11);
    assert_false(memory_budget_check(budget, HEAP_BUDGET_BYTES / 4, 0, 20 * NS_PER_SECOND).evicts);
    allowance = memory_budget_check(budget, 0, 0, 30 * NS_PER_SECOND);
    assert_true(allowance.evicts);
    assert_in_range(allowance.queue_bytes, 1, HEAP_BUDGET_BYTES / 12);
    assert_false(memory_budget_check(budget, 0, 0, 40 * NS_PER_SECOND).evicts);
    assert_false(memory_budget_claims_agent(budget));

    use_sixteenths(area, 15);
    allowance = memory_budget_check(budget, 0, 0, 50 * NS_PER_SECOND);
    assert_true(allowance.is_spent && allowance.evicts);
    assert_int_equal(allowance.queue_bytes, 0);
    assert_int_equal(memory_budget_take_ring(budget, MB), 0);
    assert_false(memory_budget_claims_agent(budget));
    memory_budget_check(budget, 0, 0, 51 * NS_PER_SECOND);
    assert_true(memory_budget_claims_agent(budget));
    assert_false(memory_budget_claims_agent(budget));

    munmap(area, BUDGET_BYTES);
    assert_int_equal(memory_budget_check(budget, 0, 0, 60 * NS_PER_SECOND).queue_bytes,
                     HEAP_BUDGET_BYTES / 4);
    memory_budget_free(budget);
}

static void large_parsers_end_before_they_cost_a_sample_or_an_agent(void **state)
{
    (void)state;
    struct memory_budget *budget = memory_budget_new(BUDGET_BYTES);
    char *area =
        mmap(NULL, BUDGET_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    use_sixteenths(area, 7);
    const size_t sixteenth = HEAP_BUDGET_BYTES / 16;
    assert_false(memory_budget_check(budget, 0, 2 * sixteenth, 10 * NS_PER_SECOND).ends_parsers);
    assert_true(memory_budget_check(budget, 0, 5 * sixteenth, 20 * NS_PER_SECOND).ends_parsers);
    /* They have grown again before the next eviction may come. */
    for (uint64_t i = 1; i <= 2; i++) {
        struct memory_allowance allowance =
            memory_budget_check(budget, 0, 9 * sixteenth, 20 * NS_PER_SECOND + i);
        assert_true(allowance.ends_parsers && allowance.queue_bytes);
        assert_false(memory_budget_claims_agent(budget));
    }
    munmap(area, BUDGET_BYTES);
    memory_budget_free(budget);
}

static void the_rings_of_many_agents_fit_into_their_share(void **state)
{
    (void)state;
    struct memory_budget *budget = memory_budget_new(BUDGET_BYTES);
    size_t count = 0, total_bytes = 0;
    for (size_t bytes; (bytes = memory_budget_take_ring(budget, (size_t)4 * MB)); count++) {
        assert_int_equal(bytes & (bytes - 1), 0);
        total_bytes += bytes;
    }
    assert_in_range(count, 24, 64);
    assert_in_range(total_bytes, 1, BUDGET_BYTES / 8);
    memory_budget_return_ring(budget, MB);
    assert_int_not_equal(memory_budget_take_ring(budget, (size_t)4 * MB), 0);
    memory_budget_free(budget);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(growing_use_evicts_then_shrinks_the_queues_then_spends_the_budget),
        cmocka_unit_test(large_parsers_end_before_they_cost_a_sample_or_an_agent),
        cmocka_unit_test(the_rings_of_many_agents_fit_into_their_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
