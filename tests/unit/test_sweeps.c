/* How far back a sample may be named from code that is read now, as a made-up JVM frees code. */
#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/sweeps.h"
#include "tests/unit/unit.h"

#include <errno.h>

enum { BASE = 0x10000, DEFAULT_CACHE_BYTES = 240 << 20, SMALL_CACHE_BYTES = 8 << 20 };
static const uint64_t START_NS = 100 * NS_PER_SECOND;

struct counts {
    uint64_t passes, compiled_bytes, collections;
};

struct made_jvm {
    struct counts counts;
    bool is_stripped;
    struct jvm jvm;
    struct sweeps sweeps;
    uint64_t now_ns;
};

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct made_jvm *made = context;
    const struct memory_copy copy = {BASE, (const uint8_t *)&made->counts, sizeof(made->counts)};
    return memory_copy_read(&copy, address, out, size) ? 0 : -EFAULT;
}

static uint64_t find_symbol(void *context, const char *name)
{
    const struct made_jvm *made = context;
    assert_string_equal(name, "_ZN14NMethodSweeper11_traversalsE");
    return made->is_stripped ? 0 : BASE + offsetof(struct counts, passes);
}

static void start(struct made_jvm *made, uint64_t cache_bytes, bool is_stripped)
{
    *made = (struct made_jvm){.is_stripped = is_stripped,
                              .jvm = {.memory = {read_memory, made}, .version = 17},
                              .sweeps.cache_bytes = cache_bytes,
                              .now_ns = START_NS};
    sweeps_note_counter(&made->sweeps, "sun.ci.nmethodSize",
                        BASE + offsetof(struct counts, compiled_bytes));
    sweeps_note_counter(&made->sweeps, "sun.gc.collector.1.invocations",
                        BASE + offsetof(struct counts, collections));
    sweeps_find_passes(&made->sweeps, &made->jvm,
                       &(struct hotspot_target){made->jvm.memory, find_symbol});
}

/* The JVM does that much in `seconds`, and is then looked at. Returns the time of the look. */
static uint64_t run(struct made_jvm *made, uint64_t seconds, uint64_t passes, uint64_t bytes)
{
    made->counts.passes += passes;
    made->counts.compiled_bytes += bytes;
    made->now_ns += seconds * NS_PER_SECOND;
    sweeps_look(&made->sweeps, &made->jvm, made->now_ns, made->now_ns - START_NS);
    return made->now_ns;
}

static bool is_spared(const struct made_jvm *made, uint64_t sample_ns)
{
    return sweeps_spared_from_ns(&made->sweeps, made->now_ns) <= sample_ns;
}

static void two_passes_may_free_code_however_little_was_compiled(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, DEFAULT_CACHE_BYTES, false);
    uint64_t sample_ns = run(&made, 1, 0, 0) + 1;
    uint64_t first_pass_ns = run(&made, 1, 1, 100 << 20);
    assert_true(is_spared(&made, sample_ns));
    run(&made, 1, 1, 1);
    assert_false(is_spared(&made, sample_ns));
    assert_true(is_spared(&made, first_pass_ns + 1));
}

static void passes_before_and_after_the_first_look_add_up(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, DEFAULT_CACHE_BYTES, false);
    uint64_t look_ns = run(&made, 10, 10, 100 << 20);
    assert_true(is_spared(&made, look_ns - 900 * NS_PER_MS));
    assert_false(is_spared(&made, look_ns - 1100 * NS_PER_MS));
    run(&made, 1, 1, 1);
    assert_false(is_spared(&made, look_ns - 1));
    assert_true(is_spared(&made, look_ns + 1));
}

static void a_pass_before_the_first_look_counts_however_little_was_compiled(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, DEFAULT_CACHE_BYTES, false);
    uint64_t look_ns = run(&made, 10, 1, 1);
    assert_true(is_spared(&made, look_ns - 1));
    run(&made, 1, 1, 1);
    assert_false(is_spared(&made, look_ns - 1));
}

/* A collection retires the code that names a dead object, and the sweeper's next pass frees it. */
static void a_collection_and_one_pass_may_free_code(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, DEFAULT_CACHE_BYTES, false);
    uint64_t sample_ns = run(&made, 1, 0, 0) + 1;
    made.counts.collections++;
    run(&made, 1, 0, 1);
    assert_true(is_spared(&made, sample_ns));
    run(&made, 1, 1, 1);
    assert_false(is_spared(&made, sample_ns));
}

/* JDK 17 with such a cache has been seen to reuse code after 11 KB. */
static void a_stripped_jvm_with_a_small_cache_is_doubted_after_any_compilation(void **state)
{
    (void)state;
    for (int is_small = 0; is_small <= 1; is_small++) {
        struct made_jvm made;
        start(&made, is_small ? SMALL_CACHE_BYTES : DEFAULT_CACHE_BYTES, true);
        uint64_t sample_ns = run(&made, 1, 0, 0) + 1;
        run(&made, 1, 0, 500);
        assert_int_equal(is_spared(&made, sample_ns), !is_small);
        run(&made, 1, 0, 2 << 20);
        assert_false(is_spared(&made, sample_ns));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_passes_may_free_code_however_little_was_compiled),
        cmocka_unit_test(passes_before_and_after_the_first_look_add_up),
        cmocka_unit_test(a_pass_before_the_first_look_counts_however_little_was_compiled),
        cmocka_unit_test(a_collection_and_one_pass_may_free_code),
        cmocka_unit_test(a_stripped_jvm_with_a_small_cache_is_doubted_after_any_compilation),
    };
    return cmocka_run_group_tests_name("sweeps", tests, NULL, NULL);
}
