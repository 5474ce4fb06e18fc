#include "symbolizer/base/memory.h"
#include "symbolizer/profile/selection.h"
#include "tests/unit/unit.h"

static struct profile *profile_with_thread(void)
{
    struct profile *profile = profile_new();
    profile_add_thread(profile,
                       (struct profile_thread){.process = profile_add_process(profile, 1, 0)});
    return profile;
}

static struct selection *select_from(const struct profile *profile,
                                     struct selection_options options)
{
    struct selection *selection = NULL;
    assert_int_equal(
        selection_new(profile, &options, &(struct naming_options){0}, &selection, NULL), 0);
    return selection;
}

static int add_up(void *context, const struct profile_sample *sample)
{
    struct profile_sample *sum = context;
    sum->time_ns = sample->time_ns;
    sum->span_ns = sample->span_ns;
    sum->count += sample->count;
    sum->weight += sample->weight;
    return 0;
}

static struct profile_sample sum_between(const struct profile *profile, uint64_t from_ns,
                                         uint64_t to_ns)
{
    struct selection *selection =
        select_from(profile, (struct selection_options){.from = {TIME_BOUND_UNIX, from_ns},
                                                        .to = {TIME_BOUND_UNIX, to_ns}});
    struct profile_sample sum = {0};
    assert_int_equal(selection_visit(selection, 0, add_up, &sum), 0);
    selection_free(selection);
    return sum;
}

static void a_run_is_cut_as_its_single_samples_would_be(void **state)
{
    (void)state;
    uint64_t seed = 7;
    for (int round = 0; round < 2000; round++) {
        uint64_t count = 2 + unit_random(&seed) % 20;
        struct profile_sample run = {.time_ns = 100, .count = (double)count};
        run.span_ns = 1 + unit_random(&seed) % 60;
        run.weight = unit_random(&seed) >> 1;
        uint64_t from_ns = 90 + unit_random(&seed) % 60;
        uint64_t to_ns = from_ns + unit_random(&seed) % 40;
        struct profile_sample expected = {0};
        for (uint64_t i = 0; i < count; i++) {
            uint64_t time_ns = run.time_ns + run.span_ns * i / (count - 1);
            if (time_ns < from_ns || time_ns >= to_ns)
                continue;
            if (expected.count++ == 0)
                expected.time_ns = time_ns;
            expected.span_ns = time_ns - expected.time_ns;
        }

        struct profile *profile = profile_with_thread();
        profile_add_event(profile, "wall", WEIGHT_NANOSECONDS, 0);
        profile_add_sample(profile, &run);
        struct profile_sample inside = sum_between(profile, from_ns, to_ns);
        assert_int_equal(inside.count, expected.count);
        assert_int_equal(inside.time_ns, expected.time_ns);
        assert_int_equal(inside.span_ns, expected.span_ns);
        assert_int_equal(sum_between(profile, 0, from_ns).weight + inside.weight +
                             sum_between(profile, to_ns, 1000).weight,
                         run.weight);
        profile_free(profile);
    }
}

static void a_union_holds_its_parts_and_all_events_hold_each_sample_once(void **state)
{
    (void)state;
    static const char *const stored[] = {"lock-park",   "lock", "monitor-blocked",
                                         "socket-read", "wall", "idle-park"};
    struct profile *profile = profile_with_thread();
    for (size_t i = 0; i < ARRAY_COUNT(stored); i++) {
        uint32_t event = profile_add_event(profile, stored[i], WEIGHT_NANOSECONDS, 0);
        profile_add_sample(profile,
                           &(struct profile_sample){.event = event, .count = 1, .weight = 1U << i});
    }
    struct selection *selection = select_from(profile, (struct selection_options){0});
    const struct selection_event *events = selection->events.items;
    assert_string_equal(events[selection_find_event(selection, NULL)].name, "lock");
    assert_int_equal(events[selection_find_event(selection, "lock")].weight, 1 + 2 + 4);
    assert_int_equal(events[selection_find_event(selection, "park")].weight, 1 + 32);
    assert_int_equal(events[selection_find_event(selection, "io")].weight, 8);
    assert_int_equal(selection_find_event(selection, "alloc"), -1);
    struct profile_sample all = {0};
    assert_int_equal(selection_visit(selection, SELECTION_ALL_EVENTS, add_up, &all), 0);
    assert_int_equal(all.weight, 63);
    assert_int_equal(selection->profile_count, 6);
    selection_free(selection);
    profile_free(profile);
}

static void each_process_s_part_knows_the_size_of_the_whole_profile(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    profile_add_event(profile, "cpu", WEIGHT_NANOSECONDS, 0);
    for (uint32_t pid = 1; pid <= 2; pid++) {
        struct profile_thread thread = {.process = profile_add_process(profile, pid, 0)};
        struct profile_sample sample = {.thread = profile_add_thread(profile, thread),
                                        .count = pid};
        profile_add_sample(profile, &sample);
    }
    struct selection *selection = select_from(profile, (struct selection_options){0});
    selection_parts parts = {0};
    assert_int_equal(selection_split_by_pid(selection, &parts, NULL), 0);
    assert_int_equal(parts.count, 2);
    for (size_t i = 0; i < parts.count; i++) {
        assert_int_equal(parts.items[i].selection->events.items[0].count, parts.items[i].pid);
        assert_int_equal(parts.items[i].selection->profile_count, 3);
        selection_free(parts.items[i].selection);
    }
    vector_free(&parts);
    selection_free(selection);
    profile_free(profile);
}

static void iso_8601_times_mind_their_zone(void **state)
{
    (void)state;
    /* `date -u -d 2026-03-01T12:00:00Z +%s` */
    const uint64_t noon_ns = UINT64_C(1772366400) * NS_PER_SECOND;
    static const char *const noons[] = {"2026-03-01T12:00:00Z", "2026-03-01 12:00Z",
                                        "2026-03-01T17:30:00+05:30", "2026-03-01T04:00:00.000-0800",
                                        "2026-03-02T01:00+13"};
    static const char *const wrong[] = {
        "",           "-",          "2026-03-01T",       "12:00",
        "2026-13-01", "9999-01-01", "2026-03-01T12:00x", "1969-01-01"};
    struct time_bound bound;
    for (size_t i = 0; i < ARRAY_COUNT(noons); i++) {
        assert_int_equal(time_bound_parse(noons[i], &bound, NULL), 0);
        assert_int_equal(time_bound_resolve(bound, 1, 2), noon_ns);
    }
    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
        assert_int_not_equal(time_bound_parse(wrong[i], &bound, NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_is_cut_as_its_single_samples_would_be),
        cmocka_unit_test(a_union_holds_its_parts_and_all_events_hold_each_sample_once),
        cmocka_unit_test(each_process_s_part_knows_the_size_of_the_whole_profile),
        cmocka_unit_test(iso_8601_times_mind_their_zone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
