/* Whether code and methods were there at a sample's time, whatever the JVM has done since. */
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "tests/unit/made_jvm.h"
#include "tests/unit/unit.h"

static enum presence ask_code(struct made_jvm *made, struct sighting *sighting)
{
    return staleness_was_code_there(&made->staleness, sighting, LAST_ID, made->sample_ns);
}

static enum presence ask_method(struct made_jvm *made, struct sighting *sighting)
{
    return staleness_was_method_there(&made->staleness, sighting, made->sample_ns);
}

/* Of what is first read for the last sample. */
static bool trusts_new_code(struct made_jvm *made)
{
    struct sighting sighting = {0};
    staleness_note_code(&made->staleness, &sighting);
    return ask_code(made, &sighting) == PRESENCE_CERTAIN;
}

static bool trusts_new_method(struct made_jvm *made)
{
    struct sighting sighting = {0};
    staleness_note_method(&made->staleness, &sighting, 0, 0);
    return ask_method(made, &sighting) == PRESENCE_CERTAIN;
}

static void new_code_is_doubted_after_two_scans_and_a_compilation(void **state)
{
    (void)state;
    static const struct {
        unsigned version, traits, sweeps, collections, pauses, safepoints, bytes;
        bool is_trusted;
    } cases[] = {
        {17, USUAL, .sweeps = 1, .bytes = 9 << 20, true},
        {17, USUAL, .sweeps = 2, .bytes = 1, false},
        {17, USUAL, .sweeps = 9, .bytes = 0, true},
        {17, USUAL, .sweeps = 1, .collections = 1, .bytes = 1, false},
        {17, NO_PERF_DATA, .sweeps = 1, .is_trusted = true},
        {17, NO_PERF_DATA, .sweeps = 2, .is_trusted = false},
        {21, USUAL, .pauses = 2, .bytes = 9 << 20, true},
        {21, USUAL, .pauses = 3, .bytes = 1, false},
        {21, STRIPPED, .bytes = 9 << 20, true},
        {21, STRIPPED, .collections = 9, .bytes = 0, true},
        {21, STRIPPED, .collections = 1, .bytes = 1, false},
        {21, STRIPPED, .pauses = 1, .bytes = 1, false},
        {11, STRIPPED, .safepoints = 1, .bytes = 9 << 20, true},
        {11, STRIPPED, .safepoints = 2, .bytes = 1, false},
        {17, STRIPPED, .safepoints = 9, .bytes = 1000 << 10, true},
        {17, STRIPPED, .bytes = 1200 << 10, false},
        {17, STRIPPED | NO_PERF_DATA, .is_trusted = false},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct made_jvm made;
        made_jvm_start(&made, cases[i].version, cases[i].traits);
        made_jvm_sample(&made);
        made.memory.sweeps += cases[i].sweeps;
        *made.invocations[OLD] += cases[i].collections;
        *made.invocations[CONCURRENT] += cases[i].pauses;
        *made.safepoints += cases[i].safepoints;
        *made.compiled += cases[i].bytes;
        made_jvm_walk(&made);
        if (trusts_new_code(&made) != cases[i].is_trusted)
            fail_msg("case %zu", i);
    }
}

static void uncounted_sweeps_of_a_nearly_full_cache_may_follow_any_compilation(void **state)
{
    (void)state;
    struct made_jvm made;
    made_jvm_start(&made, 17, STRIPPED);
    for (int percent = 85; percent <= 95; percent += 10) {
        made.memory.committed_end = CACHE_START + CACHE_BYTES / 100 * percent;
        made_jvm_sample(&made);
        *made.compiled += NMETHOD_BYTES;
        made_jvm_walk(&made);
        assert_int_equal(trusts_new_code(&made), percent < 90);
    }
}

static void code_that_was_queued_after_the_sample_is_refused_without_any_scan(void **state)
{
    (void)state;
    struct made_jvm made;
    made_jvm_start(&made, 21, USUAL);
    made.memory.compile_id = LAST_ID - 1;
    made_jvm_sample(&made);
    made.memory.compile_id = LAST_ID;
    made_jvm_walk(&made);
    assert_false(trusts_new_code(&made));
}

static void cached_code_is_read_again_after_a_scan_although_no_compilation_is_counted(void **state)
{
    (void)state;
    struct made_jvm made;
    struct sighting sighting = {0};
    made_jvm_start(&made, 17, USUAL);
    staleness_note_code(&made.staleness, &sighting);
    assert_int_equal(ask_code(&made, &sighting), PRESENCE_CERTAIN);
    for (int sweeps = 0; sweeps <= 1; sweeps++) {
        made.memory.sweeps += sweeps;
        made_jvm_sample(&made);
        made_jvm_walk(&made);
        assert_int_equal(ask_code(&made, &sighting),
                         sweeps ? PRESENCE_UNCHECKED : PRESENCE_CERTAIN);
    }
}

static void wait_a_while(struct made_jvm *made, uint64_t ns)
{
    made->staleness.now_ns += ns;
    made_jvm_sample(made);
    made_jvm_walk(made);
}

static void a_compilation_asks_for_a_read_only_where_code_can_have_been_freed_unseen(void **state)
{
    (void)state;
    static const struct {
        unsigned version, traits, compile_id, ms_from_scan_to_read;
        bool is_read_again, may_be_dead;
    } cases[] = {
        {17, USUAL, LAST_ID, 2000, .is_read_again = false},
        {21, STRIPPED, LAST_ID, 2000, .is_read_again = false},
        {17, USUAL, LAST_ID, 2000, .is_read_again = true, .may_be_dead = true},
        {17, USUAL, LAST_ID, 100, .is_read_again = true},
        {17, USUAL, 0, 2000, .is_read_again = true},
        {17, STRIPPED, LAST_ID, 2000, .is_read_again = true},
        {21, NO_PERF_DATA, LAST_ID, 2000, .is_read_again = true},
        {8, USUAL, LAST_ID, 2000, .is_read_again = true},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct made_jvm made;
        struct sighting sighting = {.may_be_dead = cases[i].may_be_dead};
        struct staleness *staleness = &made.staleness;
        made_jvm_start(&made, cases[i].version, cases[i].traits);
        staleness_note_code(staleness, &sighting);
        ++*made.invocations[OLD];
        wait_a_while(&made, 10 * NS_PER_SECOND);
        wait_a_while(&made, cases[i].ms_from_scan_to_read * NS_PER_MS);
        staleness_note_code(staleness, &sighting);
        assert_int_equal(ask_code(&made, &sighting), PRESENCE_CERTAIN);

        *made.compiled += NMETHOD_BYTES;
        wait_a_while(&made, 2 * NS_PER_SECOND);
        if (staleness_was_code_there(staleness, &sighting, cases[i].compile_id, made.sample_ns) !=
            (cases[i].is_read_again ? PRESENCE_UNCHECKED : PRESENCE_CERTAIN))
            fail_msg("case %zu", i);
        ++*made.invocations[OLD];
        wait_a_while(&made, 0);
        assert_int_equal(ask_code(&made, &sighting), PRESENCE_UNCHECKED);
    }
}

static void a_method_lasts_until_a_class_is_unloaded_or_redefined(void **state)
{
    (void)state;
    enum { LOADS, UNLOADS, REDEFINES };
    for (int deed = LOADS; deed <= REDEFINES; deed++) {
        struct made_jvm made;
        struct sighting sighting = {0};
        made_jvm_start(&made, 21, USUAL);
        staleness_note_method(&made.staleness, &sighting, 0, 0);
        ++*made.loaded;
        *made.unloaded += deed == UNLOADS;
        made.memory.redefined = deed == REDEFINES;
        made_jvm_pause(&made);
        wait_a_while(&made, 0);
        assert_int_equal(staleness_is_method_lasting(&made.staleness, &sighting, made.sample_ns),
                         deed == LOADS);
    }
}

static void code_that_the_jvm_may_relocate_needs_no_compilation_to_be_replaced(void **state)
{
    (void)state;
    for (int relocates = 0; relocates <= 1; relocates++) {
        struct made_jvm made;
        struct sighting sighting = {0};
        made_jvm_start(&made, 27, USUAL);
        made.staleness.relocates_code = relocates;
        staleness_note_code(&made.staleness, &sighting);
        assert_int_equal(ask_code(&made, &sighting), PRESENCE_CERTAIN);
        made_jvm_sample(&made);
        made_jvm_walk(&made);
        assert_int_equal(ask_code(&made, &sighting),
                         relocates ? PRESENCE_UNCHECKED : PRESENCE_CERTAIN);
        assert_true(trusts_new_code(&made));
        made_jvm_sample(&made);
        ++*made.invocations[OLD];
        made_jvm_walk(&made);
        assert_int_equal(trusts_new_code(&made), !relocates);
    }
}

static void only_a_samples_own_counts_show_that_it_came_after_an_unloading(void **state)
{
    (void)state;
    struct made_jvm made;
    made_jvm_start(&made, 21, USUAL);
    for (int has_counts = 0; has_counts <= 1; has_counts++) {
        ++*made.unloaded;
        made_jvm_sample(&made);
        made.copy.copied *= has_counts;
        made_jvm_walk(&made);
        assert_int_equal(trusts_new_method(&made), has_counts);
        assert_int_equal(trusts_new_code(&made), has_counts);
    }
    made_jvm_sample(&made);
    ++*made.unloaded;
    made_jvm_walk(&made);
    assert_false(trusts_new_method(&made));
    assert_false(trusts_new_code(&made));
}

static void a_sample_that_waited_for_many_looks_is_held_against_all_of_them(void **state)
{
    (void)state;
    for (size_t looks = 1; looks <= 2 * STALENESS_LOOK_LIMIT; looks *= 2) {
        struct made_jvm made;
        made_jvm_start(&made, 21, USUAL);
        uint64_t early_ns = made.staleness.now_ns + 1;
        ++*made.unloaded;
        for (size_t i = 0; i < looks; i++) {
            ++*made.loaded;
            made_jvm_sample(&made);
            made_jvm_walk(&made);
        }
        made.sample_ns = early_ns;
        made.copy.copied = 0;
        made_jvm_walk(&made);
        assert_false(trusts_new_method(&made));
    }
}

static void after_a_redefinition_any_safepoint_and_a_load_may_replace_a_method(void **state)
{
    (void)state;
    static const unsigned jvms[][2] = {{8, USUAL}, {8, STRIPPED}, {21, USUAL}, {21, STRIPPED}};
    enum { REDEFINES = 1, PAUSES = 2, LOADS = 4, ALL = 7 };
    for (size_t i = 0; i < ARRAY_COUNT(jvms); i++) {
        for (int deeds = 0; deeds <= ALL; deeds++) {
            struct made_jvm made;
            made_jvm_start(&made, jvms[i][0], jvms[i][1]);
            made_jvm_sample(&made);
            made.memory.redefined = deeds & REDEFINES;
            made.memory.has_agent = jvms[i][1] == USUAL || deeds & REDEFINES;
            if (deeds & PAUSES)
                made_jvm_pause(&made);
            *made.loaded += deeds & LOADS;
            made_jvm_walk(&made);
            assert_int_equal(trusts_new_method(&made), deeds != ALL);
        }
    }
}

static void up_to_jdk_11_it_takes_an_old_collection_if_the_heap_counts_all_of_them(void **state)
{
    (void)state;
    struct made_jvm made;
    made_jvm_start(&made, 11, USUAL);
    made.memory.redefined = 1;
    for (int pauses = 0; pauses <= 1; pauses++) {
        made_jvm_sample(&made);
        made_jvm_pause(&made);
        *made.invocations[CONCURRENT] += pauses;
        ++*made.loaded;
        made_jvm_walk(&made);
        assert_int_equal(trusts_new_method(&made), !pauses);
    }
}

static void a_safepoint_that_was_counted_before_the_sample_may_free_methods_after_it(void **state)
{
    (void)state;
    struct made_jvm made;
    made_jvm_start(&made, 17, STRIPPED);
    made.memory.has_agent = true;
    ++*made.safepoints;
    made_jvm_sample(&made);
    ++*made.safepoint_time, ++*made.loaded;
    made_jvm_walk(&made);
    assert_false(trusts_new_method(&made));
}

static void without_perf_data_a_collection_or_a_later_safepoint_may_unload(void **state)
{
    (void)state;
    static const struct {
        bool collects, pauses, is_trusted;
    } steps[] = {
        {false, true, true}, {true, false, false}, {false, false, true}, {false, true, false}};
    struct made_jvm made;
    made_jvm_start(&made, 17, NO_PERF_DATA);
    for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
        made_jvm_sample(&made);
        made.memory.collections += steps[i].collects;
        if (steps[i].pauses)
            made_jvm_pause(&made);
        made_jvm_walk(&made);
        assert_int_equal(trusts_new_method(&made), steps[i].is_trusted);
    }
}

static void after_an_exit_the_caches_serve_only_samples_whose_counts_vouch_for_them(void **state)
{
    (void)state;
    enum { CALM, NO_COUNTS, RELOADED };
    for (int fate = CALM; fate <= RELOADED; fate++) {
        struct made_jvm made;
        struct sighting code = {0}, method = {0};
        made_jvm_start(&made, 17, USUAL);
        staleness_note_code(&made.staleness, &code);
        staleness_note_method(&made.staleness, &method, 0, 0);
        assert_int_equal(ask_code(&made, &code), PRESENCE_CERTAIN);
        assert_int_equal(ask_method(&made, &method), PRESENCE_CERTAIN);

        *made.compiled += NMETHOD_BYTES;
        ++*made.loaded;
        *made.unloaded += fate == RELOADED;
        made_jvm_sample(&made);
        made.copy.copied *= fate != NO_COUNTS;
        made.has_exited = true;
        made_jvm_walk(&made);
        enum presence expected = fate == CALM ? PRESENCE_CERTAIN : PRESENCE_DOUBTFUL;
        assert_int_equal(ask_code(&made, &code), expected);
        assert_int_equal(ask_method(&made, &method), expected);
    }
}

/* Takes the first look, for a sample that is so old by then. */
static struct made_jvm *look_after(struct made_jvm *made, uint64_t age_ns)
{
    made->sample_ns = clock_monotonic_ns() - age_ns;
    made_jvm_first_look(made);
    made_jvm_walk(made);
    return made;
}

static void make_unloading_jvm(struct made_jvm *made, const char *young_name, size_t collectors)
{
    made_jvm_init(made, 11, USUAL);
    made_jvm_add_heap(made, young_name, collectors);
    *made->unloaded = 7;
}

static void an_unloading_at_any_moment_of_the_first_look_is_noticed(void **state)
{
    (void)state;
    struct made_jvm made;
    make_unloading_jvm(&made, "G1 young collection pauses", 3);
    look_after(&made, 1);
    const size_t reads = made.read_count;
    assert_true(reads > 20 && trusts_new_method(&made));
    for (size_t unloading = 1; unloading <= reads; unloading++) {
        for (size_t ending = unloading; ending <= reads + 1; ending++) {
            make_unloading_jvm(&made, "G1 young collection pauses", 3);
            made.unloading_read = unloading;
            made.ending_read = ending;
            if (trusts_new_method(look_after(&made, 0)))
                fail_msg("missed a collection from read %zu to read %zu", unloading, ending);
        }
    }
}

static void earlier_samples_are_trusted_back_to_the_last_old_collection(void **state)
{
    (void)state;
    struct made_jvm made;
    make_unloading_jvm(&made, "Serial young collection pauses", 2);
    *made.entries[YOUNG] = *made.exits[YOUNG] = UPTIME_NS;
    assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
    assert_false(trusts_new_method(look_after(&made, 10 * NS_PER_SECOND + 1)));

    *made.unloaded = 0;
    made.memory.redefined = *made.invocations[OLD] = 1;
    assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
    assert_false(trusts_new_method(look_after(&made, 10 * NS_PER_SECOND + 1)));

    /* Without the clock, only a later collection shows that time has passed. */
    *made.clock = 0;
    assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
    *made.entries[YOUNG] = *made.exits[YOUNG] = 0;
    assert_false(trusts_new_method(look_after(&made, 1)));
}

static void earlier_samples_are_doubted_once_a_jvm_has_freed_methods_without_a_date(void **state)
{
    (void)state;
    static const struct {
        const char *young_name;
        size_t collector_count;
    } heaps[] = {
        {"G1 incremental collections", 2},
        {"ZGC minor collection pauses", 3},
        {"Shenandoah partial", 2},
        {NULL, 0},
    };
    struct made_jvm made;
    for (size_t i = 0; i < ARRAY_COUNT(heaps); i++) {
        make_unloading_jvm(&made, heaps[i].young_name, heaps[i].collector_count);
        assert_false(trusts_new_method(look_after(&made, 1)));
        *made.unloaded = 0;
        assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
        made.memory.redefined = 1;
        assert_false(trusts_new_method(look_after(&made, 1)));
    }
    made_jvm_init(&made, 11, NO_PERF_DATA);
    assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
    made.memory.collections = 1;
    assert_false(trusts_new_method(look_after(&made, 1)));
}

static void before_the_first_look_only_a_roomy_cache_is_swept_at_its_average_pace(void **state)
{
    (void)state;
    struct made_jvm made;
    made_jvm_init(&made, 17, USUAL);
    /* One in 10 s. */
    made.memory.sweeps = 10;
    *made.compiled = 100 << 20;
    assert_true(trusts_new_code(look_after(&made, NS_PER_SECOND)));
    made.memory.sweeps++;
    assert_false(trusts_new_code(&made));
    assert_false(trusts_new_code(look_after(&made, 11 * NS_PER_SECOND)));

    made.code_cache.reserved_bytes = 8 << 20;
    assert_false(trusts_new_code(look_after(&made, 1)));
    made.memory.sweeps = 1;
    assert_true(trusts_new_code(look_after(&made, 1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_code_is_doubted_after_two_scans_and_a_compilation),
        cmocka_unit_test(uncounted_sweeps_of_a_nearly_full_cache_may_follow_any_compilation),
        cmocka_unit_test(code_that_was_queued_after_the_sample_is_refused_without_any_scan),
        cmocka_unit_test(cached_code_is_read_again_after_a_scan_although_no_compilation_is_counted),
        cmocka_unit_test(a_compilation_asks_for_a_read_only_where_code_can_have_been_freed_unseen),
        cmocka_unit_test(a_method_lasts_until_a_class_is_unloaded_or_redefined),
        cmocka_unit_test(code_that_the_jvm_may_relocate_needs_no_compilation_to_be_replaced),
        cmocka_unit_test(only_a_samples_own_counts_show_that_it_came_after_an_unloading),
        cmocka_unit_test(a_sample_that_waited_for_many_looks_is_held_against_all_of_them),
        cmocka_unit_test(after_a_redefinition_any_safepoint_and_a_load_may_replace_a_method),
        cmocka_unit_test(up_to_jdk_11_it_takes_an_old_collection_if_the_heap_counts_all_of_them),
        cmocka_unit_test(a_safepoint_that_was_counted_before_the_sample_may_free_methods_after_it),
        cmocka_unit_test(without_perf_data_a_collection_or_a_later_safepoint_may_unload),
        cmocka_unit_test(after_an_exit_the_caches_serve_only_samples_whose_counts_vouch_for_them),
        cmocka_unit_test(an_unloading_at_any_moment_of_the_first_look_is_noticed),
        cmocka_unit_test(earlier_samples_are_trusted_back_to_the_last_old_collection),
        cmocka_unit_test(earlier_samples_are_doubted_once_a_jvm_has_freed_methods_without_a_date),
        cmocka_unit_test(before_the_first_look_only_a_roomy_cache_is_swept_at_its_average_pace),
    };
    return cmocka_run_group_tests_name("staleness", tests, NULL, NULL);
}
