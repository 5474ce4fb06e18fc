#include "tests/unit/unit.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/profile/stack_batch.h"
#include "symbolizer/views/overview.h"

#include <string.h>

static void equal_stacks_get_one_id_after_their_parent_s(void **state)
{
    (void)state;
    enum { FRAMES = 3, DEPTH = 6, PATHS = 1 << (2 * DEPTH) };
    uint32_t ids[PATHS] = {0};
    size_t distinct = 1;
    struct profile *profile = profile_new();
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        uint32_t stack = PROFILE_EMPTY_STACK;
        for (size_t depth = unit_random(&seed) % (DEPTH + 1), path = 0; depth > 0; depth--) {
            uint32_t frame = unit_random(&seed) % FRAMES;
            uint32_t parent = stack;
            stack = profile_add_stack(profile, parent, frame);
            path = path * 4 + frame + 1;
            if (!ids[path])
                ids[path] = (uint32_t)distinct++;
            assert_int_equal(stack, ids[path]);
            assert_int_equal(profile->stacks.items[stack].parent, parent);
        }
    }
    assert_int_equal(profile->stacks.count, distinct);
    profile_free(profile);
}

static void a_batch_gives_the_ids_that_single_stacks_get(void **state)
{
    (void)state;
    enum { BATCH = 300 };
    struct profile *batched = profile_new(), *single = profile_new();
    struct stack_batch batch = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 50; round++) {
        uint32_t provisional[BATCH], ids[BATCH];
        stack_batch_begin(&batch, batched);
        for (size_t i = 0; i < BATCH; i++) {
            uint32_t frame = unit_random(&seed) % 3;
            uint32_t old = unit_random(&seed) % batch.first_id / (1 + unit_random(&seed) % 50);
            size_t earlier = unit_random(&seed) % (i + 30);
            provisional[i] =
                stack_batch_add(&batch, earlier < i ? provisional[earlier] : old, frame);
            ids[i] = profile_add_stack(single, earlier < i ? ids[earlier] : old, frame);
        }
        stack_batch_end(&batch);
        for (size_t i = 0; i < BATCH; i++)
            assert_int_equal(stack_batch_final_id(&batch, provisional[i]), ids[i]);
    }
    assert_int_equal(batched->stacks.count, single->stacks.count);
    stack_batch_free(&batch);
    profile_free(batched);
    profile_free(single);
}

static void a_large_profile_stops_growing_by_what_it_ignores(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    profile->merging = (struct frame_merging){.ignores_lines = true, .ignores_tiers = true};
    uint32_t stack = 0;
    for (uint32_t line = 1; line < 100000; line++) {
        struct profile_frame frame = {.line = line, .kind = FRAME_C1 + line % 3};
        stack = profile_add_stack(profile, 0, profile_add_frame(profile, frame));
    }
    assert_int_equal(stack, 1);
    assert_int_equal(profile->stacks.count, 1 << 16);
    const struct profile_frame others[] = {{.kind = FRAME_INTERPRETED},
                                           {.kind = FRAME_JAVA_NATIVE},
                                           {.kind = FRAME_NATIVE},
                                           {.function = 1, .kind = FRAME_C1}};
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        assert_int_equal(profile_add_stack(profile, 0, profile_add_frame(profile, others[i])),
                         (1 << 16) + i);
    profile_free(profile);
}

static void entries_merge_by_their_keys(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    assert_int_equal(profile_add_process(profile, 7, 1), 0);
    assert_int_equal(profile_add_process(profile, 7, 2), 1);
    assert_int_equal(profile_add_process(profile, 7, 1), 0);
    profile_add_event(profile, "cpu", WEIGHT_NANOSECONDS, 0);
    profile_add_event(profile, "cpu", WEIGHT_BYTES, 10);
    assert_int_equal(profile_add_event(profile, "cpu", WEIGHT_BYTES, 20), 0);
    assert_int_equal(profile->events.items[0].unit, WEIGHT_NANOSECONDS);
    assert_int_equal(profile->events.items[0].interval, 10);
    profile_add_sample(profile, &(struct profile_sample){.time_ns = 50, .span_ns = 30});
    profile_add_sample(profile, &(struct profile_sample){.time_ns = 0});
    profile_add_sample(profile, &(struct profile_sample){.time_ns = 40});
    assert_int_equal(profile->start_ns, 40);
    assert_int_equal(profile->end_ns, 80);
    profile_free(profile);
}

static struct profile_sample random_sample(uint64_t *seed)
{
    uint64_t bits = unit_random(seed);
    return (struct profile_sample){
        .time_ns = bits,
        .span_ns = bits & 1 ? bits >> 3 : 0,
        .count = bits & 2 ? 0.25 : 1,
        .weight = bits & 4 ? ~bits : 0,
        .observed = bits & 8 ? bits >> 9 : 0,
        .event = (bits >> 4) & 1,
        .thread = (uint32_t)(bits >> 32),
        .stack = (uint32_t)bits,
        .state = (bits >> 5) % THREAD_STATE_COUNT,
    };
}

struct replay {
    uint64_t seed;
    size_t count;
};

static int compare_with_replay(void *context, const struct profile_sample *sample)
{
    struct replay *replay = context;
    struct profile_sample expected = random_sample(&replay->seed);
    replay->count++;
    return sample->time_ns != expected.time_ns || sample->span_ns != expected.span_ns ||
           sample->count != expected.count || sample->weight != expected.weight ||
           sample->observed != expected.observed || sample->event != expected.event ||
           sample->thread != expected.thread || sample->stack != expected.stack ||
           sample->state != expected.state;
}

static void a_long_log_keeps_every_sample_with_or_without_a_temporary_folder(void **state)
{
    (void)state;
    enum { SAMPLES = 300000 }; /* About 10 MB. */
    for (int round = 0; round < 2; round++) {
        setenv("TMPDIR", round ? "/no/such/folder" : "/tmp", 1);
        struct sample_log *log = sample_log_new();
        uint64_t seed = 3;
        for (size_t i = 0; i < SAMPLES; i++) {
            struct profile_sample sample = random_sample(&seed);
            sample_log_add(log, &sample);
        }
        struct replay replay = {.seed = 3};
        assert_int_equal(sample_log_visit(log, compare_with_replay, &replay), 0);
        assert_int_equal(replay.count, SAMPLES);
        sample_log_free(log);
    }
}

static void quality_adds_up_by_cause_for_all_processes_or_for_one(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    profile_count(profile, 0, COUNTER_JAVA_WALKER, 5);
    profile_count(profile, 1, COUNTER_JAVA_WALKER, 6);
    profile_count(profile, 1, COUNTER_JAVA_INCOMPLETE, 4);
    profile_count(profile, 0, COUNTER_INCOMPLETE_PREFIX "code replaced", 4);
    profile_count(profile, 0, COUNTER_INCOMPLETE_PREFIX "exited", 2);
    profile_count(profile, 1, COUNTER_INCOMPLETE_PREFIX "exited", 3);
    profile_count(profile, PROFILE_NO_PROCESS, COUNTER_LOST_PREFIX "ring full", 9);
    profile_count(profile, 1, "a counter of a later release", 100);

    struct quality_summary summary;
    quality_summary_build(profile, PROFILE_NO_PROCESS, &summary);
    assert_int_equal(quality_summary_java_stacks(&summary), 15);
    assert_int_equal(summary.lost.total, 9);
    assert_int_equal(summary.incomplete.total, 9);
    assert_string_equal(summary.incomplete.causes.items[0].name, "exited");
    assert_int_equal(summary.incomplete.causes.items[0].count, 5);
    quality_summary_free(&summary);

    quality_summary_build(profile, 1, &summary);
    assert_int_equal(summary.java_walker, 6);
    assert_int_equal(summary.incomplete.total, 3);
    assert_int_equal(summary.lost.total, 0);
    quality_summary_free(&summary);
    profile_free(profile);
}

static void assert_holds(struct buffer *text, const char *part)
{
    if (!strstr(buffer_text(text), part))
        fail_msg("no '%s' in:\n%s", part, buffer_text(text));
}

static void the_overview_shows_every_cause_and_every_jvm(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    profile_add_process(profile, 1, 0);
    profile_add_process(profile, 2, 0);
    struct profile_process *jvm = &profile->processes.items[1];
    jvm->java_mode = profile_add_text(profile, "outside");
    jvm->java_reason = profile_add_text(profile, "it runs with -Xrs");
    profile_count(profile, 1, COUNTER_JAVA_AGENT, 1);
    profile_count(profile, 1, COUNTER_JAVA_WALKER, 3);
    profile_count(profile, 1, COUNTER_AGENT_FAILED_PREFIX "in a stub", 3);
    profile_count(profile, 1, COUNTER_THINNED_PREFIX "lock", 70);
    profile_count(profile, PROFILE_NO_PROCESS, COUNTER_LOST_PREFIX "ring full", 9);

    struct overview overview;
    struct buffer text = {0};
    assert_int_equal(overview_build(profile, &overview), 0);
    overview_add_text(&overview, 0, &text);
    assert_holds(&text, "1 (25.0%) from the agent, 3 (75.0%) from the walker, 0 (0.0%) incomplete");
    assert_holds(&text, " 9 ring full\n");
    assert_holds(&text, " 3 in a stub\n");
    assert_holds(&text, " 70 lock\n");
    assert_holds(&text, "because: it runs with -Xrs\n  and 1 more");
    overview_add_json(&overview, &text);
    assert_holds(&text, "\"lost\": 9,\n  \"lost_by_cause\": {\"ring full\": 9}");
    assert_holds(&text, "\"java\": \"outside\", \"reason\": \"it runs with -Xrs\"");
    assert_holds(&text, "\"java\": null, \"reason\": null");
    buffer_free(&text);
    overview_free(&overview);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_get_one_id_after_their_parent_s),
        cmocka_unit_test(a_batch_gives_the_ids_that_single_stacks_get),
        cmocka_unit_test(a_large_profile_stops_growing_by_what_it_ignores),
        cmocka_unit_test(entries_merge_by_their_keys),
        cmocka_unit_test(a_long_log_keeps_every_sample_with_or_without_a_temporary_folder),
        cmocka_unit_test(quality_adds_up_by_cause_for_all_processes_or_for_one),
        cmocka_unit_test(the_overview_shows_every_cause_and_every_jvm),
    };
    return cmocka_run_group_tests_name("profile", tests, NULL, NULL);
}
