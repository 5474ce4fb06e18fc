/* A made-up JVM that collects garbage, loads classes and exits at chosen moments. */
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/activity.h"
#include "tests/unit/made_layout.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { BASE = 0x10000, MOST_COUNTERS = 20, MOST_COLLECTORS = 3, YOUNG = 0, OLD = 1 };
static const uint64_t UPTIME_NS = 100 * NS_PER_SECOND;

struct counter {
    uint32_t bytes, name_offset, unused[2], value_offset, padding;
    char name[40];
    union {
        uint64_t number;
        char text[40];
    } value;
};

struct memory {
    uint64_t counters_address, heap_address;
    uint32_t first_offset, count;
    uint64_t collection_count, has_agent, phase, archive_start, archive_end;
    struct counter counters[MOST_COUNTERS];
};

struct made_jvm {
    struct jvm jvm;
    struct memory memory;
    uint64_t *loaded, *unloaded, *safepoints, *clock, *starts[MOST_COLLECTORS],
        *ends[MOST_COLLECTORS], *counts[MOST_COLLECTORS];
    /* An old collection unloads a class before one of these reads, and ends before the other. */
    size_t unloading_read, ending_read;
    size_t read_count;
    bool has_exited;
    /* When a sample could still be in that class. */
    uint64_t sample_ns;
};

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    struct made_jvm *made = context;
    if (made->has_exited)
        return -ESRCH;
    if (++made->read_count == made->unloading_read) {
        made->sample_ns = clock_monotonic_ns() - 1;
        *made->starts[OLD] = UPTIME_NS + 1;
        ++*made->unloaded;
    }
    if (made->read_count == made->ending_read)
        *made->ends[OLD] = *made->clock = UPTIME_NS + 2;
    const struct memory_copy copy = {BASE, (const uint8_t *)&made->memory, sizeof(made->memory)};
    return memory_copy_read(&copy, address, out, size) ? 0 : -EFAULT;
}

static struct counter *add_counter(struct made_jvm *made, const char *name)
{
    struct counter *counter = &made->memory.counters[made->memory.count++];
    *counter = (struct counter){.bytes = sizeof(*counter),
                                .name_offset = offsetof(struct counter, name),
                                .value_offset = offsetof(struct counter, value)};
    snprintf(counter->name, sizeof(counter->name), "%s", name);
    return counter;
}

static struct counter *add_collector_counter(struct made_jvm *made, size_t index, const char *name)
{
    char whole[64];
    snprintf(whole, sizeof(whole), "sun.gc.collector.%zu.%s", index, name);
    return add_counter(made, whole);
}

static void describe_layout(struct layout *layout)
{
    const size_t prologue = offsetof(struct memory, first_offset);
    const struct made_field rows[] = {
        {FIELD_COUNTERS, 8, BASE + offsetof(struct memory, counters_address)},
        {FIELD_COUNTERS_FIRST, 4, 0},
        {FIELD_COUNTERS_COUNT, 4, offsetof(struct memory, count) - prologue},
        {FIELD_COUNTER_BYTES, 4, offsetof(struct counter, bytes)},
        {FIELD_COUNTER_NAME, 4, offsetof(struct counter, name_offset)},
        {FIELD_COUNTER_VALUE, 4, offsetof(struct counter, value_offset)},
        {FIELD_CAN_REDEFINE, 1, BASE + offsetof(struct memory, has_agent)},
        {FIELD_ARCHIVE_START, 8, BASE + offsetof(struct memory, archive_start)},
        {FIELD_ARCHIVE_END, 8, BASE + offsetof(struct memory, archive_end)},
        {FIELD_POOL_LENGTH, 4, 0},
        {FIELD_HEAP, 8, BASE + offsetof(struct memory, heap_address)},
        {FIELD_HEAP_COLLECTIONS, 4, 0},
    };
    made_layout_fill(layout, rows, ARRAY_COUNT(rows));
}

/* It has unloaded classes, and the last collections of each kind ended 10 s ago. */
static void make_jvm(struct made_jvm *made, const char *young_name, size_t collector_count)
{
    *made = (struct made_jvm){.jvm = {.memory = {read_memory, made}, .version = 11}};
    describe_layout(&made->jvm.layout);
    struct memory *memory = &made->memory;
    memory->counters_address = BASE + offsetof(struct memory, first_offset);
    memory->first_offset =
        offsetof(struct memory, counters) - offsetof(struct memory, first_offset);
    memory->heap_address = BASE + offsetof(struct memory, collection_count);
    memory->collection_count = 5;
    for (size_t i = 0; i < collector_count; i++) {
        struct counter *name = add_collector_counter(made, i, "name");
        snprintf(name->value.text, sizeof(name->value.text), "%s", i ? "other" : young_name);
        made->starts[i] = &add_collector_counter(made, i, "lastEntryTime")->value.number;
        made->ends[i] = &add_collector_counter(made, i, "lastExitTime")->value.number;
        made->counts[i] = &add_collector_counter(made, i, "invocations")->value.number;
        *made->ends[i] = UPTIME_NS - 10 * NS_PER_SECOND;
        *made->starts[i] = *made->ends[i] - NS_PER_MS;
    }
    made->safepoints = &add_counter(made, "sun.rt.safepoints")->value.number;
    made->loaded = &add_counter(made, "java.cls.loadedClasses")->value.number;
    made->unloaded = &add_counter(made, "java.cls.unloadedClasses")->value.number;
    *made->unloaded = 7;
    made->clock = &add_counter(made, "sun.os.hrt.ticks")->value.number;
    *made->clock = UPTIME_NS;
}

/* Whether a sample that was so old at the first look may be of a class that has gone. */
static bool is_doubted(struct made_jvm *made, uint64_t age_ns)
{
    struct activity activity;
    uint64_t sample_ns = clock_monotonic_ns() - age_ns;
    activity_init(&activity, &made->jvm);
    activity_begin_batch(&activity, clock_monotonic_ns());
    return activity_unloaded_since(&activity, made->sample_ns ? made->sample_ns : sample_ns);
}

static void an_unloading_at_any_moment_of_the_first_look_is_noticed(void **state)
{
    (void)state;
    struct made_jvm made;
    make_jvm(&made, "G1 young collection pauses", 3);
    assert_false(is_doubted(&made, 1));
    const size_t reads = made.read_count;
    assert_true(reads > 20);
    for (size_t unloading = 1; unloading <= reads; unloading++) {
        for (size_t ending = unloading; ending <= reads + 1; ending++) {
            make_jvm(&made, "G1 young collection pauses", 3);
            made.unloading_read = unloading;
            made.ending_read = ending;
            if (!is_doubted(&made, 0))
                fail_msg("missed a collection from read %zu to read %zu", unloading, ending);
        }
    }
}

static void earlier_samples_are_trusted_back_to_the_last_old_collection(void **state)
{
    (void)state;
    struct made_jvm made;
    make_jvm(&made, "Serial young collection pauses", 2);
    *made.starts[YOUNG] = *made.ends[YOUNG] = UPTIME_NS;
    assert_false(is_doubted(&made, NS_PER_SECOND));
    assert_true(is_doubted(&made, 10 * NS_PER_SECOND + 1));

    /* Without the clock, only a later collection shows that time has passed. */
    *made.clock = 0;
    assert_false(is_doubted(&made, NS_PER_SECOND));
    *made.starts[YOUNG] = *made.ends[YOUNG] = 0;
    assert_true(is_doubted(&made, 1));
}

static void a_heap_that_does_not_date_its_unloadings_is_doubted_once_it_has_had_one(void **state)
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
        make_jvm(&made, heaps[i].young_name, heaps[i].collector_count);
        assert_true(is_doubted(&made, 1));
        *made.unloaded = 0;
        assert_false(is_doubted(&made, NS_PER_SECOND));
    }
}

static void without_counters_any_collection_is_doubted(void **state)
{
    (void)state;
    struct made_jvm made;
    make_jvm(&made, "Copy", 2);
    made.memory.counters_address = 0;
    assert_true(is_doubted(&made, 1));
    made.memory.collection_count = 0;
    assert_false(is_doubted(&made, NS_PER_SECOND));
}

/* Whether the next batch, `pause_ns` later, doubts what is cached. */
static bool next_batch_doubts(struct activity *activity, uint64_t pause_ns)
{
    uint64_t sample_ns = activity->now_ns;
    activity_begin_batch(activity, sample_ns + pause_ns);
    activity_refresh(activity);
    return activity_replaced_since(activity, sample_ns, true);
}

static void begin(struct activity *activity, struct made_jvm *made)
{
    activity_init(activity, &made->jvm);
    activity_ignore_clock(activity);
    next_batch_doubts(activity, UPTIME_NS);
}

/* The first loads are doubted for what came before the first look. */
static void begin_with_agent(struct activity *activity, struct made_jvm *made)
{
    made->memory.has_agent = true;
    begin(activity, made);
    ++*made->loaded;
    next_batch_doubts(activity, NS_PER_SECOND);
}

/* The look at the first load may have come before the pause had freed anything. */
static void assert_next_two_loads_are_doubted(struct activity *activity, struct made_jvm *made)
{
    assert_false(next_batch_doubts(activity, NS_PER_SECOND));
    for (int load = 0; load < 3; load++) {
        ++*made->loaded;
        assert_int_equal(next_batch_doubts(activity, NS_PER_SECOND), load < 2);
    }
}

static void loads_after_an_old_collection_are_doubted_once_an_agent_is_there(void **state)
{
    (void)state;
    struct made_jvm made;
    struct activity activity;
    make_jvm(&made, "G1 young collection pauses", 3);
    begin(&activity, &made);
    ++*made.starts[OLD], ++*made.loaded;
    assert_false(next_batch_doubts(&activity, NS_PER_SECOND));
    made.memory.has_agent = true;
    assert_true(next_batch_doubts(&activity, NS_PER_SECOND));

    begin_with_agent(&activity, &made);
    ++*made.starts[YOUNG], ++*made.safepoints, ++*made.loaded;
    assert_false(next_batch_doubts(&activity, NS_PER_SECOND));
    ++*made.starts[OLD];
    assert_next_two_loads_are_doubted(&activity, &made);
}

static void from_jdk_12_on_any_pause_but_a_young_collection_may_free_a_method(void **state)
{
    (void)state;
    struct made_jvm made;
    struct activity activity;
    make_jvm(&made, "G1 young collection pauses", 3);
    made.jvm.version = 17;
    begin_with_agent(&activity, &made);
    ++*made.counts[YOUNG], ++*made.safepoints, ++*made.loaded;
    assert_false(next_batch_doubts(&activity, NS_PER_SECOND));
    ++*made.safepoints;
    assert_next_two_loads_are_doubted(&activity, &made);
}

static uint32_t note_pool(struct activity *activity, uint64_t address, uint32_t edition)
{
    struct jvm_record pool = {.address = address, .size = 2 * sizeof(uint32_t)};
    memcpy(pool.bytes + sizeof(uint32_t), &edition, sizeof(edition));
    return redefinitions_note_pool(&activity->redefinitions, activity->jvm, &pool);
}

static void only_the_wary_doubt_a_pause_until_a_redefined_class_turns_up(void **state)
{
    (void)state;
    struct made_jvm made;
    struct activity activity;
    make_jvm(&made, "G1 young collection pauses", 3);
    made.jvm.version = 17;
    made.memory.archive_start = 0x800000, made.memory.archive_end = 0x900000;
    begin_with_agent(&activity, &made);
    uint64_t sample_ns = activity.now_ns;
    ++*made.safepoints, ++*made.loaded;
    assert_true(next_batch_doubts(&activity, NS_PER_SECOND));

    assert_int_equal(note_pool(&activity, 0x900000, 0), 0);
    note_pool(&activity, 0x800000, 3);
    assert_false(activity_replaced_since(&activity, sample_ns, false));
    assert_int_equal(note_pool(&activity, 0x900000, 3), 3);
    assert_true(activity_replaced_since(&activity, sample_ns, false));
}

static uint64_t find_phase(void *context, const char *name)
{
    (void)context, (void)name;
    return BASE + offsetof(struct memory, phase);
}

static void without_counters_a_redefining_jvm_is_doubted_at_each_safepoint(void **state)
{
    (void)state;
    struct made_jvm made;
    struct activity activity;
    make_jvm(&made, "Copy", 2);
    made.jvm.version = 17;
    made.memory.counters_address = 0;
    begin_with_agent(&activity, &made);
    assert_false(next_batch_doubts(&activity, NS_PER_SECOND));
    note_pool(&activity, BASE, 1);
    /* As long as its safepoints are unknown, that is always. */
    assert_true(next_batch_doubts(&activity, NS_PER_SECOND));

    redefinitions_find_phase(&activity.redefinitions, &made.jvm,
                             &(struct hotspot_target){made.jvm.memory, find_phase});
    uint64_t epoch = activity.successions.epoch;
    assert_false(next_batch_doubts(&activity, NS_PER_SECOND));
    assert_true(activity.successions.epoch > epoch);
    for (int is_under_way = 1; is_under_way >= 0; is_under_way--) {
        made.memory.phase++;
        assert_true(next_batch_doubts(&activity, NS_PER_SECOND));
        assert_int_equal(next_batch_doubts(&activity, NS_PER_SECOND), is_under_way);
    }
}

/* Returns the time of a sample from just before. */
static uint64_t unload(struct activity *activity, struct made_jvm *made, uint64_t collections)
{
    uint64_t sample_ns = activity->now_ns;
    *made->counts[OLD] += collections;
    *made->unloaded += 5;
    assert_true(next_batch_doubts(activity, NS_PER_SECOND));
    return sample_ns;
}

static void two_unloadings_are_told_from_one_between_looks_and_across_them(void **state)
{
    (void)state;
    struct made_jvm made;
    struct activity activity;
    make_jvm(&made, "Copy", 2);
    made.jvm.version = 21;
    add_counter(&made, "sun.ci.nmethodSize");
    begin(&activity, &made);
    uint64_t first_ns = unload(&activity, &made, 1);
    assert_true(activity.unloaded_twice_ns <= first_ns);
    /* A concurrent collection can unload classes before its next pause counts it. */
    uint64_t second_ns = unload(&activity, &made, 0);
    assert_in_range(activity.unloaded_twice_ns, first_ns + 1, second_ns);
    uint64_t third_ns = unload(&activity, &made, 2);
    assert_true(activity.unloaded_twice_ns > third_ns);
}

static void several_classes_may_be_two_unloadings_where_collections_go_uncounted(void **state)
{
    (void)state;
    for (size_t collector_count = 2; collector_count <= 3; collector_count++) {
        struct made_jvm made;
        struct activity activity;
        make_jvm(&made, "G1 incremental collections", collector_count);
        made.jvm.version = 21;
        add_counter(&made, "sun.ci.nmethodSize");
        begin(&activity, &made);
        uint64_t sample_ns = unload(&activity, &made, 0);
        assert_int_equal(activity.unloaded_twice_ns > sample_ns, collector_count == 2);
    }
}

static void on_jdk_8_a_redefined_class_may_be_back_after_two_collections(void **state)
{
    (void)state;
    static const struct {
        unsigned version;
        bool has_counters;
    } jvms[] = {{8, true}, {8, false}, {11, true}, {11, false}};
    for (size_t i = 0; i < ARRAY_COUNT(jvms); i++) {
        struct made_jvm made;
        struct activity activity;
        make_jvm(&made, "Copy", 2);
        made.jvm.version = jvms[i].version;
        add_counter(&made, "sun.ci.nmethodSize");
        if (!jvms[i].has_counters)
            made.memory.counters_address = 0;
        begin_with_agent(&activity, &made);
        uint64_t sample_ns = activity.now_ns;
        for (int collections = 1; collections <= 2; collections++) {
            ++*made.starts[OLD], ++*made.counts[OLD], ++*made.loaded;
            made.memory.collection_count++;
            assert_true(next_batch_doubts(&activity, NS_PER_SECOND));
            assert_int_equal(activity.succeeded_twice_ns > sample_ns,
                             jvms[i].version == 8 && collections == 2);
        }
    }
}

static void a_pause_explains_a_missing_method_only_for_the_samples_before_it(void **state)
{
    (void)state;
    struct made_jvm made;
    struct activity activity;
    make_jvm(&made, "Copy", 2);
    begin_with_agent(&activity, &made);
    uint64_t before_ns = activity.now_ns;
    next_batch_doubts(&activity, NS_PER_SECOND);
    assert_false(activity_freed_methods_since(&activity, before_ns));
    ++*made.starts[OLD];
    assert_true(activity_freed_methods_since(&activity, before_ns));

    /* This one is dated although no method was missed. */
    ++*made.starts[OLD];
    next_batch_doubts(&activity, NS_PER_SECOND);
    uint64_t after_ns = activity.now_ns;
    next_batch_doubts(&activity, NS_PER_SECOND);
    assert_false(activity_freed_methods_since(&activity, after_ns));
    assert_true(activity_freed_methods_since(&activity, after_ns - 1));
}

static void under_a_concurrent_collector_any_safepoint_may_free_a_redefined_method(void **state)
{
    (void)state;
    struct made_jvm made;
    struct activity activity;
    make_jvm(&made, "ZGC minor collection pauses", 3);
    begin_with_agent(&activity, &made);
    ++*made.safepoints;
    assert_next_two_loads_are_doubted(&activity, &made);
}

static void a_jvm_that_exits_soon_after_an_unloading_is_taken_to_have_had_another(void **state)
{
    (void)state;
    for (int is_soon = 0; is_soon <= 1; is_soon++) {
        struct made_jvm made;
        struct activity activity;
        make_jvm(&made, "Copy", 2);
        begin(&activity, &made);
        ++*made.unloaded;
        assert_true(next_batch_doubts(&activity, NS_PER_SECOND));
        made.has_exited = true;
        assert_int_equal(next_batch_doubts(&activity, (is_soon ? 1 : 60) * NS_PER_SECOND), is_soon);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unloading_at_any_moment_of_the_first_look_is_noticed),
        cmocka_unit_test(earlier_samples_are_trusted_back_to_the_last_old_collection),
        cmocka_unit_test(a_heap_that_does_not_date_its_unloadings_is_doubted_once_it_has_had_one),
        cmocka_unit_test(without_counters_any_collection_is_doubted),
        cmocka_unit_test(loads_after_an_old_collection_are_doubted_once_an_agent_is_there),
        cmocka_unit_test(from_jdk_12_on_any_pause_but_a_young_collection_may_free_a_method),
        cmocka_unit_test(only_the_wary_doubt_a_pause_until_a_redefined_class_turns_up),
        cmocka_unit_test(without_counters_a_redefining_jvm_is_doubted_at_each_safepoint),
        cmocka_unit_test(two_unloadings_are_told_from_one_between_looks_and_across_them),
        cmocka_unit_test(several_classes_may_be_two_unloadings_where_collections_go_uncounted),
        cmocka_unit_test(on_jdk_8_a_redefined_class_may_be_back_after_two_collections),
        cmocka_unit_test(a_pause_explains_a_missing_method_only_for_the_samples_before_it),
        cmocka_unit_test(under_a_concurrent_collector_any_safepoint_may_free_a_redefined_method),
        cmocka_unit_test(a_jvm_that_exits_soon_after_an_unloading_is_taken_to_have_had_another),
    };
    return cmocka_run_group_tests_name("activity", tests, NULL, NULL);
}
