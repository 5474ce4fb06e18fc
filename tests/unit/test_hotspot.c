/* Walks of real JVMs, replayed. The expected stacks come from the workloads' sources, and
 * docs/internals/walker.md says how the captures are made. */
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"
#include "tests/replay/replay.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

enum { DEPTH = 2048, SEGMENT_BYTES = 64, HALT = 0xf4 };

static const struct stub_capture {
    const char *name;
    unsigned version;
} STUB_CAPTURES[] = {
    {"stubs-8", 8}, {"stubs-11", 11}, {"stubs-17", 17}, {"stubs-21", 21}, {"stubs-25", 25},
};

/* A replay, and a second walker that sees its JVM through the faults set here. */
struct fixture {
    struct replay *replay;
    struct hotspot_target jvm;
    struct process_view view;
    const struct snapshot *snapshot;
    struct walked_stack stack;
    struct buffer text;

    bool exited;
    /* One read in this many gets a byte or a word changed. */
    unsigned garbage_period;
    uint64_t seed;
    /* This text is read with its first letter changed. */
    const char *misspelled;
    /* The end of another method lies over the start of each block of code, and all else is gone. */
    bool blocks_are_overrun;
    /* Each block of code seems to hold another blob, of the same code. For JDK 24 and older. */
    bool blocks_are_longer;
    size_t read_count;
};

static void spoil(uint8_t *bytes, size_t size, uint64_t *seed)
{
    uint64_t noise = unit_random(seed);
    size_t offset = unit_random(seed) % size;
    const uint64_t words[] = {0, UINT64_MAX, INT32_MAX, noise};
    if (noise % 2 || size < sizeof(noise))
        bytes[offset] ^= 1U << (noise >> 8) % 8;
    else
        memcpy(bytes + offset % (size - 7) / 8 * 8, &words[(noise >> 8) % 4], sizeof(noise));
}

static int read_with_faults(void *context, uint64_t address, void *out, size_t size)
{
    struct fixture *fixture = context;
    fixture->read_count++;
    if (fixture->exited)
        return -ESRCH;
    int result = fixture->jvm.memory.read(fixture->jvm.memory.context, address, out, size);
    if (result)
        return result;
    if (fixture->blocks_are_overrun) {
        const size_t overrun = hotspot_feature_version(fixture->view.hotspot) < 25 ? 16 : 8;
        if (address % SEGMENT_BYTES || !hotspot_owns(fixture->view.hotspot, address))
            return -EFAULT;
        memset(out, HALT, size < overrun ? size : overrun);
    }
    struct heap_block {
        uint64_t length;
        uint8_t is_used;
    } block = {0};
    if (fixture->blocks_are_longer && address % SEGMENT_BYTES == 0 && size > sizeof(block) &&
        hotspot_owns(fixture->view.hotspot, address)) {
        memcpy(&block, out, sizeof(block));
        block.length += block.is_used == 1 && block.length < UINT16_MAX;
        memcpy(out, &block.length, sizeof(block.length));
    }
    if (fixture->garbage_period && unit_random(&fixture->seed) % fixture->garbage_period == 0)
        spoil(out, size, &fixture->seed);
    if (fixture->misspelled && size > strlen(fixture->misspelled) &&
        memcmp(out, fixture->misspelled, strlen(fixture->misspelled) + 1) == 0)
        *(char *)out = '?';
    return 0;
}

static uint64_t find_symbol(void *context, const char *name)
{
    const struct fixture *fixture = context;
    return fixture->jvm.find_symbol(fixture->jvm.memory.context, name);
}

static int open_walker(struct fixture *fixture, struct error *error)
{
    const struct hotspot_target target = {{read_with_faults, fixture}, find_symbol};
    hotspot_free(fixture->view.hotspot);
    fixture->view.hotspot = NULL;
    int result = hotspot_open(&target, &fixture->view.hotspot, error);
    if (!result)
        hotspot_ignore_clock(fixture->view.hotspot);
    return result;
}

static void set_up(struct fixture *fixture, const char *name)
{
    char path[128];
    struct buffer bytes = {0};
    *fixture = (struct fixture){0};
    snprintf(path, sizeof(path), "tests/unit/replays/%s.replay", name);
    assert_int_equal(file_read_at(AT_FDCWD, path, 1 << 20, &bytes), 0);
    assert_int_equal(replay_open(bytes.items, bytes.count, &fixture->replay, NULL), 0);
    buffer_free(&bytes);
    fixture->jvm = replay_target(fixture->replay);
    fixture->view = *replay_view(fixture->replay);
    fixture->view.hotspot = NULL;
    assert_int_equal(open_walker(fixture, NULL), 0);
}

static void tear_down(struct fixture *fixture)
{
    hotspot_free(fixture->view.hotspot);
    replay_free(fixture->replay);
    vector_free(&fixture->stack.frames);
    buffer_free(&fixture->text);
}

static bool next(struct fixture *fixture)
{
    fixture->snapshot = replay_next(fixture->replay);
    if (fixture->snapshot)
        hotspot_begin_batch(fixture->view.hotspot, fixture->snapshot->time_ns + 1);
    return fixture->snapshot != NULL;
}

/* The stack from its root, each frame followed by `;`. A native frame is its file's name. */
static const char *walk_with(struct fixture *fixture, const struct process_view *view,
                             const struct snapshot *snapshot, size_t depth)
{
    const struct walked_stack *stack = &fixture->stack;
    unwind(view, snapshot, depth, &fixture->stack);
    fixture->text.count = 0;
    if (stack->incomplete || stack->truncated)
        buffer_format(&fixture->text, "[%s];",
                      stack->incomplete ? cause_words(stack->incomplete) : "truncated");
    for (size_t i = stack->frames.count; i-- > 0;) {
        const struct walked_frame *frame = &stack->frames.items[i];
        const struct mapping *mapping = address_space_find(view->space, frame->address);
        if (frame->method)
            buffer_format(&fixture->text, "%s.%s;", frame->method->class_name, frame->method->name);
        else if (frame->stub_name)
            buffer_format(&fixture->text, "%s;", frame->stub_name);
        else
            buffer_format(&fixture->text, "%s;", mapping ? mapping->path : "?");
    }
    return buffer_text(&fixture->text);
}

static const char *walk(struct fixture *fixture)
{
    return walk_with(fixture, &fixture->view, fixture->snapshot, DEPTH);
}

static const char *walk_as_captured(struct fixture *fixture)
{
    return walk_with(fixture, replay_view(fixture->replay), fixture->snapshot, DEPTH);
}

static void assert_matches(const char *pattern, const char *text)
{
    if (!text_matches(pattern, text))
        fail_msg("%s is not %s", text, pattern);
}

static void every_jdk_leads_from_stubs_to_their_callers_and_to_main(void **state)
{
    (void)state;
    static const char *const chains[][2] = {
        {"*.corners;*", "StubLoop.main;StubLoop.callVirtual;*"},
        {"*.sides;*", "StubLoop.main;StubLoop.callInterface;*"},
        {"*.thrower;*", "StubLoop.main;StubLoop.catcher;StubLoop.thrower;*"},
        {"*[vdso];", "StubLoop.main;StubLoop.*"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(STUB_CAPTURES); i++) {
        struct fixture fixture;
        size_t stubs = 0, chained = 0;
        for (set_up(&fixture, STUB_CAPTURES[i].name); next(&fixture);) {
            const char *stack = walk_as_captured(&fixture);
            assert_matches("StubLoop.main;*", stack);
            stubs += fixture.stack.frames.items[0].kind == FRAME_STUB;
            for (size_t chain = 0; chain < ARRAY_COUNT(chains); chain++) {
                if (!text_matches(chains[chain][0], stack))
                    continue;
                assert_matches(chains[chain][1], stack);
                chained++;
            }
        }
        assert_true(stubs >= 3 && chained >= 3);
        tear_down(&fixture);
    }
}

static void every_jdk_tells_its_version_flags_and_thread_names(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(STUB_CAPTURES); i++) {
        struct fixture fixture;
        struct hotspot_thread thread = {.name = ""};
        bool value = false;
        set_up(&fixture, STUB_CAPTURES[i].name);
        struct hotspot *hotspot = fixture.view.hotspot;
        assert_int_equal(hotspot_feature_version(hotspot), STUB_CAPTURES[i].version);
        assert_true(hotspot_flag(hotspot, "UseCompressedOops", &value) && value);
        assert_false(hotspot_flag(hotspot, "NoSuchFlag", &value));
        assert_true(next(&fixture) && hotspot_find_thread(hotspot, fixture.snapshot, 0, &thread));
        assert_string_equal(thread.name, "main");
        tear_down(&fixture);
    }
}

static void warm_code_is_placed_in_a_method_that_no_scope_names(void **state)
{
    (void)state;
    static const char *const captures[] = {"warm-17", "warm-25"};
    for (size_t i = 0; i < ARRAY_COUNT(captures); i++) {
        struct fixture fixture;
        size_t walks = 0, placed = 0;
        for (set_up(&fixture, captures[i]); next(&fixture); walks++) {
            const struct walked_stack *stack = &fixture.stack;
            assert_null(strstr(walk_as_captured(&fixture), ".mix;"));
            hotspot_place(replay_view(fixture.replay)->hotspot, &fixture.stack,
                          fixture.snapshot->time_ns);
            const struct walked_frame *frames = stack->frames.items;
            if (!frames[0].method || strcmp(frames[0].method->name, "mix") != 0)
                continue;
            assert_string_equal(frames[1].method->name, "apply");
            assert_string_equal(frames[2].method->name, "roundInterface");
            assert_true(stack->is_approximate && stack->suspect_count > 0);
            placed++;
        }
        assert_true(walks >= 10 && placed >= walks * 2 / 3);
        tear_down(&fixture);
    }
}

static void jni_is_crossed_in_both_directions(void **state)
{
    (void)state;
    struct fixture fixture;
    size_t inside = 0;
    for (set_up(&fixture, "jni-17"); next(&fixture);) {
        const char *stack = walk_as_captured(&fixture);
        if (!strstr(stack, "spinOutside;libroundtrip"))
            continue;
        assert_matches("JniRoundTrip.main;JniRoundTrip.goOut;libroundtrip.so;libroundtrip.so;"
                       "libjvm.so;*;call_stub;JniRoundTrip.comeBack;JniRoundTrip.spinOutside;"
                       "libroundtrip.so;",
                       stack);
        inside++;
    }
    assert_true(inside >= 3);
    tear_down(&fixture);
}

/* Gives up in every native frame below the leaf. */
static enum native_step_result step_leaf_alone(void *context, const struct snapshot *snapshot,
                                               struct walk_position *position, enum cause *cause)
{
    const struct native_stepper *stepper = context;
    *cause = CAUSE_NO_UNWIND_INFORMATION;
    return position->interrupted ? stepper->step(stepper->context, snapshot, position, cause)
                                 : NATIVE_FAILED;
}

static void native_frames_between_java_frames_are_skipped_if_they_cannot_be_walked(void **state)
{
    (void)state;
    struct fixture fixture;
    size_t inside = 0;
    set_up(&fixture, "jni-17");
    const struct native_stepper stepper = {step_leaf_alone, (void *)fixture.view.stepper};
    fixture.view.stepper = &stepper;
    while (next(&fixture)) {
        const char *stack = walk(&fixture);
        if (!strstr(stack, "comeBack"))
            continue;
        assert_matches("JniRoundTrip.main;JniRoundTrip.goOut;[unknown native frames];libjvm.so;"
                       "call_stub;JniRoundTrip.comeBack;*",
                       stack);
        inside++;
    }
    assert_true(inside >= 3);
    tear_down(&fixture);
}

static void a_virtual_thread_gets_its_frozen_frames(void **state)
{
    (void)state;
    struct fixture fixture;
    size_t whole = 0;
    for (set_up(&fixture, "remounted-25"); next(&fixture);) {
        const char *stack = walk_as_captured(&fixture);
        if (fixture.stack.incomplete || !strstr(stack, "Remounted.work"))
            continue;
        size_t depth = 0;
        for (const char *rest = stack; (rest = strstr(rest + 1, "Remounted.descend;"));)
            depth++;
        bool left = strstr(stack, "workLeft");
        assert_int_equal(depth, left ? 150 : 100);
        assert_matches(left ? "*/Continuation.enter;*;Remounted.takeTurns;Remounted.left;*"
                            : "*/Continuation.enter;*;Remounted.takeTurns;Remounted.right;*",
                       stack);
        whole++;
    }
    assert_true(whole >= 3);
    tear_down(&fixture);
}

static void a_stack_cut_short_never_passes_for_whole(void **state)
{
    (void)state;
    struct fixture fixture;
    for (set_up(&fixture, "stubs-21"); next(&fixture);) {
        walk(&fixture);
        size_t depth = fixture.stack.frames.count;
        assert_matches("StubLoop.main;*",
                       walk_with(&fixture, &fixture.view, fixture.snapshot, depth));
        assert_matches("[truncated];*",
                       walk_with(&fixture, &fixture.view, fixture.snapshot, depth - 1));
        assert_int_equal(fixture.stack.frames.count, depth - 1);

        struct snapshot cut = *fixture.snapshot;
        cut.stack.size = cut.registers.value[REGISTER_SP] + 64 - cut.stack.address;
        assert_matches("[stack not copied];*", walk_with(&fixture, &fixture.view, &cut, DEPTH));
        cut.stack_cut = true;
        assert_matches("[truncated];*", walk_with(&fixture, &fixture.view, &cut, DEPTH));
    }
    tear_down(&fixture);
}

static void a_second_walk_reads_no_more_than_two_counters(void **state)
{
    (void)state;
    struct fixture fixture;
    for (set_up(&fixture, "stubs-17"); next(&fixture);) {
        walk(&fixture);
        fixture.read_count = 0;
        hotspot_begin_batch(fixture.view.hotspot, fixture.snapshot->time_ns + 2);
        assert_matches("StubLoop.main;*", walk(&fixture));
        assert_in_range(fixture.read_count, 0, 2);
    }
    tear_down(&fixture);
}

static void copies_of_idle_code_are_freed_and_read_again_for_the_same_stacks(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(STUB_CAPTURES); i++) {
        struct fixture fixture;
        uint64_t idle_ns = 0;
        for (set_up(&fixture, STUB_CAPTURES[i].name); next(&fixture);) {
            char *expected = memory_copy_text(walk_as_captured(&fixture));
            assert_string_equal(walk(&fixture), expected);
            free(expected);
            size_t before = __sanitizer_get_current_allocated_bytes();
            bool is_first = !idle_ns;
            idle_ns += 60 * NS_PER_SECOND;
            hotspot_begin_batch(fixture.view.hotspot, fixture.snapshot->time_ns + idle_ns);
            assert_true(!is_first || __sanitizer_get_current_allocated_bytes() < before);
        }
        tear_down(&fixture);
    }
}

static void walk_until_in_compiled_code(struct fixture *fixture)
{
    do {
        assert_true(next(fixture));
        walk(fixture);
    } while (!frame_kind_is_java(fixture->stack.frames.items[0].kind) ||
             fixture->stack.frames.items[0].kind == FRAME_INTERPRETED);
}

static void a_header_that_lingers_behind_a_later_method_is_not_taken_for_live_code(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(STUB_CAPTURES); i++) {
        struct fixture fixture;
        set_up(&fixture, STUB_CAPTURES[i].name);
        walk_until_in_compiled_code(&fixture);
        fixture.blocks_are_overrun = true;
        hotspot_begin_batch(fixture.view.hotspot, fixture.snapshot->time_ns + 6 * NS_PER_SECOND);
        assert_string_equal(walk(&fixture), "[code replaced];");
        tear_down(&fixture);
    }
}

static void new_code_is_refused_where_other_code_had_just_run_however_late_the_walk(void **state)
{
    (void)state;
    for (int had_just_run = 0; had_just_run <= 1; had_just_run++) {
        struct fixture fixture;
        set_up(&fixture, "stubs-17");
        walk_until_in_compiled_code(&fixture);
        char *whole = memory_copy_text(walk(&fixture));
        struct snapshot later = *fixture.snapshot;
        later.time_ns += had_just_run ? 50 * NS_PER_MS : 5 * NS_PER_SECOND;
        fixture.blocks_are_longer = true;
        hotspot_begin_batch(fixture.view.hotspot, fixture.snapshot->time_ns + 6 * NS_PER_SECOND);
        assert_string_equal(walk_with(&fixture, &fixture.view, &later, DEPTH),
                            had_just_run ? "[code replaced];" : whole);
        free(whole);
        tear_down(&fixture);
    }
}

static void after_an_exit_only_what_is_cached_serves(void **state)
{
    (void)state;
    for (int cached = 0; cached <= 1; cached++) {
        struct fixture fixture;
        set_up(&fixture, "stubs-25");
        assert_true(next(&fixture));
        char *before = memory_copy_text(cached ? walk(&fixture) : "[exited];*");
        fixture.exited = true;
        hotspot_begin_batch(fixture.view.hotspot, fixture.snapshot->time_ns + 20000000);
        assert_matches(before, walk(&fixture));
        free(before);
        tear_down(&fixture);
    }
}

static uint64_t find_nothing(void *context, const char *name)
{
    (void)context;
    (void)name;
    return 0;
}

static int read_zeros(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    (void)address;
    memset(out, 0, size);
    return 0;
}

static void an_unknown_jvm_is_refused_with_a_reason_and_a_young_one_waited_for(void **state)
{
    (void)state;
    struct fixture fixture;
    struct error error;
    struct hotspot *hotspot;
    set_up(&fixture, "stubs-17");
    fixture.misspelled = "_scopes_pcs_offset";
    assert_int_equal(open_walker(&fixture, &error), -ENOTSUP);
    assert_matches("*layout is unknown*nmethod::_scopes_pcs_offset*", error.message);

    fixture.misspelled = "_deopt_handler_begin";
    assert_int_equal(open_walker(&fixture, &error), -ENOTSUP);
    assert_matches("the JVM's layout is unknown*nmethod::_deoptimize_offset*", error.message);

    struct hotspot_target target = {fixture.jvm.memory, find_nothing};
    assert_int_equal(hotspot_open(&target, &hotspot, &error), -ENOTSUP);
    assert_matches("*does not export HotSpot's*", error.message);

    target = (struct hotspot_target){{read_zeros, &fixture}, find_symbol};
    assert_int_equal(hotspot_open(&target, &hotspot, &error), -EAGAIN);
    tear_down(&fixture);
}

/* Returns how many walks ended early. */
static size_t walk_through_garbage(const char *name, uint64_t seed)
{
    struct fixture fixture;
    struct hotspot_thread thread;
    struct hotspot_thread_capture capture;
    size_t broken = 0;
    set_up(&fixture, name);
    fixture.seed = seed;
    fixture.garbage_period = seed % 3 ? 0 : 400;
    bool opened = open_walker(&fixture, NULL) == 0;
    fixture.garbage_period = 2U << seed % 6;
    while (opened && next(&fixture)) {
        struct snapshot spoiled = *fixture.snapshot;
        uint8_t *bytes = memory_copy(spoiled.stack.bytes, spoiled.stack.size);
        spoiled.stack.bytes = bytes;
        for (int round = 0; round < 6; round++) {
            walk_with(&fixture, &fixture.view, &spoiled, DEPTH);
            assert_in_range(fixture.stack.frames.count, 0, DEPTH);
            hotspot_place(fixture.view.hotspot, &fixture.stack, spoiled.time_ns);
            broken += fixture.stack.incomplete != CAUSE_NONE;
            hotspot_find_thread(fixture.view.hotspot, &spoiled, 0, &thread);
            spoil(bytes, spoiled.stack.size < 512 ? spoiled.stack.size : 512, &fixture.seed);
            spoil((uint8_t *)spoiled.registers.value, sizeof(spoiled.registers.value),
                  &fixture.seed);
        }
        hotspot_thread_capture(fixture.view.hotspot, &capture);
        hotspot_class_name(fixture.view.hotspot, unit_random(&fixture.seed) % (1 << 24));
        free(bytes);
    }
    tear_down(&fixture);
    return broken;
}

static void garbage_in_the_jvm_or_its_stack_ends_walks_and_does_no_harm(void **state)
{
    (void)state;
    size_t broken = 0;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        for (size_t i = 0; i < ARRAY_COUNT(STUB_CAPTURES); i++)
            broken += walk_through_garbage(STUB_CAPTURES[i].name, seed);
        broken += walk_through_garbage("warm-17", seed) + walk_through_garbage("warm-25", seed);
        broken += walk_through_garbage("jni-17", seed) + walk_through_garbage("remounted-25", seed);
    }
    assert_true(broken >= 1000);
}

static void what_is_no_capture_is_refused(void **state)
{
    (void)state;
    struct replay *replay;
    struct error error;
    assert_int_equal(replay_open("main;run 1\n", 11, &replay, &error), -EINVAL);
    assert_matches("not a whole capture*", error.message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_jdk_leads_from_stubs_to_their_callers_and_to_main),
        cmocka_unit_test(every_jdk_tells_its_version_flags_and_thread_names),
        cmocka_unit_test(warm_code_is_placed_in_a_method_that_no_scope_names),
        cmocka_unit_test(jni_is_crossed_in_both_directions),
        cmocka_unit_test(native_frames_between_java_frames_are_skipped_if_they_cannot_be_walked),
        cmocka_unit_test(a_virtual_thread_gets_its_frozen_frames),
        cmocka_unit_test(a_stack_cut_short_never_passes_for_whole),
        cmocka_unit_test(a_second_walk_reads_no_more_than_two_counters),
        cmocka_unit_test(copies_of_idle_code_are_freed_and_read_again_for_the_same_stacks),
        cmocka_unit_test(a_header_that_lingers_behind_a_later_method_is_not_taken_for_live_code),
        cmocka_unit_test(new_code_is_refused_where_other_code_had_just_run_however_late_the_walk),
        cmocka_unit_test(after_an_exit_only_what_is_cached_serves),
        cmocka_unit_test(an_unknown_jvm_is_refused_with_a_reason_and_a_young_one_waited_for),
        cmocka_unit_test(garbage_in_the_jvm_or_its_stack_ends_walks_and_does_no_harm),
        cmocka_unit_test(what_is_no_capture_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
