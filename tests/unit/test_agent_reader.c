/* The agent's own ring writer against the collector's reader, and the reader against garbage. */
#include "collector/jvm/agent/agent_reader.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "tests/unit/unit.h"

#include "jvmagent/ring.c" // NOLINT(bugprone-suspicious-include)

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RING_BYTES = 8192, MAX_DEPTH = 3, TID = 77, PC = 0x7000, SP = 0x9000, CODE = 0x10000 };
enum { MAIN = 0x100, WORK = 0x108, LEAF = 0x110, UNNAMED = 0x118 };

#define SOME_TIME_NS (100 * NS_PER_SECOND)

struct fixture {
    int memory_fd;
    struct agent_ring ring;
    struct agent_reader *reader;
    struct walked_stack stack;
    struct buffer text;
};

static void write_method(uint64_t id, const char *class_signature, const char *name)
{
    const struct agent_method_record record = {id, 0, SOME_TIME_NS};
    const struct agent_line lines[] = {{10, 21, 0}, {0, 20, 0}, {30, 25, 0}};
    assert_true(RING_WRITE(AGENT_RECORD_METHOD, {&record, sizeof(record)},
                           ring_text(class_signature), ring_text(name), ring_text("()V"),
                           ring_text("App.java"), {lines, sizeof(lines)}));
}

static int set_up(void **state)
{
    struct fixture *fixture = memory_zeroed(1, sizeof(*fixture));
    struct agent_settings settings = {.ring_bytes = RING_BYTES};
    fixture->memory_fd = memfd_create("ring", MFD_CLOEXEC);
    assert_int_equal(agent_ring_create(fixture->memory_fd, &settings, &fixture->ring), 0);
    ring_start(fixture->ring.shared, RING_BYTES);
    fixture->reader = agent_reader_new(&fixture->ring, MAX_DEPTH);
    write_method(MAIN, "La/App;", "main");
    write_method(WORK, "La/App;", "work");
    write_method(LEAF, "La/App$$Lambda.0x12;", "leaf");
    *state = fixture;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    agent_reader_free(fixture->reader);
    agent_ring_unmap(&fixture->ring);
    close(fixture->memory_fd);
    vector_free(&fixture->stack.frames);
    buffer_free(&fixture->text);
    free(fixture);
    return 0;
}

static void drain(struct fixture *fixture)
{
    int result;
    while ((result = agent_reader_drain(fixture->reader)) == 0)
        continue;
    assert_int_equal(result, 1);
}

static void write_answer(uint64_t time_ns, int result, const struct agent_frame *frames,
                         size_t count)
{
    const struct agent_stack_record record = {time_ns, PC, SP, TID, result};
    assert_true(RING_WRITE(AGENT_RECORD_STACK, {&record, sizeof(record)},
                           {frames, count * sizeof(*frames)}));
}

static enum agent_answer take(struct fixture *fixture, uint64_t time_ns, uint64_t pc, uint64_t sp)
{
    struct snapshot snapshot = {.time_ns = time_ns};
    snapshot.registers.value[REGISTER_PC] = pc;
    snapshot.registers.value[REGISTER_SP] = sp;
    return agent_reader_take_stack(fixture->reader, &snapshot, TID, &fixture->stack);
}

static const char *describe(struct fixture *fixture, const struct walked_stack *stack)
{
    fixture->text.count = 0;
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct walked_frame *frame = &stack->frames.items[i];
        if (frame->kind == FRAME_STUB)
            buffer_format(&fixture->text, "%s ", frame->stub_name);
        else
            buffer_format(&fixture->text, "%s.%s:%u%s ", frame->method->class_name,
                          frame->method->name, frame->line,
                          frame->kind == FRAME_INLINED ? "i" : "");
    }
    return buffer_text(&fixture->text);
}

static void an_answer_joins_one_sample_with_its_registers_and_time(void **state)
{
    struct fixture *fixture = *state;
    const struct agent_frame frames[] = {{LEAF, 9}, {WORK, 10}, {MAIN, 99}};
    write_answer(SOME_TIME_NS, 0, frames, 3);
    drain(fixture);
    assert_int_equal(take(fixture, SOME_TIME_NS + 1, PC, SP), AGENT_NO_ANSWER);
    assert_int_equal(take(fixture, SOME_TIME_NS - NS_PER_SECOND, PC, SP), AGENT_NO_ANSWER);
    assert_int_equal(take(fixture, SOME_TIME_NS - 5, PC + 1, SP), AGENT_NO_ANSWER);
    assert_int_equal(take(fixture, SOME_TIME_NS - 5, PC, SP + 8), AGENT_NO_ANSWER);
    assert_int_equal(take(fixture, SOME_TIME_NS - 5, PC, SP), AGENT_ANSWERED);
    assert_string_equal(describe(fixture, &fixture->stack),
                        "a/App$$Lambda+0x12.leaf:20 a/App.work:21 a/App.main:25 ");
    assert_false(fixture->stack.truncated);
    assert_int_equal(take(fixture, SOME_TIME_NS - 5, PC, SP), AGENT_NO_ANSWER);
}

static void failed_unnamed_and_deep_stacks_say_so(void **state)
{
    struct fixture *fixture = *state;
    const struct agent_frame frames[] = {{UNNAMED, 0}, {WORK, 0}, {WORK, 0}, {WORK, 0}, {MAIN, 0}};
    write_answer(SOME_TIME_NS, -5, NULL, 0);
    write_answer(SOME_TIME_NS + 10, 0, frames, 2);
    write_answer(SOME_TIME_NS + 20, 0, frames + 1, 4);
    drain(fixture);
    assert_int_equal(take(fixture, SOME_TIME_NS, PC, SP), AGENT_FAILED);
    assert_string_equal(cause_words(fixture->stack.incomplete), "unknown Java frame");
    assert_int_equal(take(fixture, SOME_TIME_NS + 10, PC, SP), AGENT_FAILED);
    assert_string_equal(cause_words(fixture->stack.incomplete), "unnamed method");
    assert_int_equal(take(fixture, SOME_TIME_NS + 20, PC, SP), AGENT_ANSWERED);
    assert_true(fixture->stack.truncated);
    assert_int_equal(fixture->stack.frames.count, MAX_DEPTH);
}

static void a_frame_has_no_line_of_another_version_of_its_class(void **state)
{
    struct fixture *fixture = *state;
    const uint64_t old = WORK | UINT64_C(1) << AGENT_METHOD_ID_BITS;
    const uint64_t new = WORK | UINT64_C(2) << AGENT_METHOD_ID_BITS;
    write_method(old, "La/App;", "work");
    const struct agent_method_record record = {new, 0, SOME_TIME_NS};
    const struct agent_line line = {0, 90, 0};
    RING_WRITE(AGENT_RECORD_METHOD, {&record, sizeof(record)}, ring_text("La/App;"),
               ring_text("work"), ring_text("()V"), ring_text("App.java"), {&line, sizeof(line)});
    const struct agent_frame frames[] = {{old, 10}, {new, 10}, {WORK, 10}};
    write_answer(SOME_TIME_NS, 0, frames, 3);
    drain(fixture);
    assert_int_equal(take(fixture, SOME_TIME_NS, PC, SP), AGENT_ANSWERED);
    assert_string_equal(describe(fixture, &fixture->stack),
                        "a/App.work:0 a/App.work:90 a/App.work:90 ");
}

static void write_watched(uint32_t slot, uint8_t tag, uint64_t time_ns, uint64_t weight,
                          const char *thread_name)
{
    const struct agent_event_record record = {time_ns, 24, weight,
                                              TID,     0,  (uint64_t)tag * AGENT_LIVE_SLOTS + slot};
    const struct agent_frame frame = {WORK, 0};
    ring_shared->live_tags[slot] = tag;
    assert_true(RING_WRITE(AGENT_RECORD_ALLOCATION, {&record, sizeof(record)}, ring_text("[I"),
                           ring_text(thread_name), {&frame, sizeof(frame)}));
}

static uint64_t weigh_events(struct fixture *fixture)
{
    uint64_t weight = 0;
    for (struct agent_event event; agent_reader_next_event(fixture->reader, &event);) {
        assert_string_equal(describe(fixture, event.stack), "a/App.work:20 ");
        weight += event.weight;
    }
    return weight;
}

static void live_objects_are_those_still_watched_that_outlived_a_collection(void **state)
{
    struct fixture *fixture = *state;
    enum { SURVIVOR = 1, DEAD = 10, REPLACED = 100, YOUNG = 1000, THINNING = 2 };
    write_watched(0, 1, SOME_TIME_NS, SURVIVOR, "main");
    write_watched(1, 2, SOME_TIME_NS, DEAD, "main");
    write_watched(2, 3, SOME_TIME_NS, REPLACED, "main");
    write_watched(3, 4, SOME_TIME_NS + 2, YOUNG, "main");
    ring_write(AGENT_RECORD_METHODS_FORGOTTEN, NULL, 0);
    ring_write(AGENT_RECORD_METHODS_FORGOTTEN, NULL, 0);
    drain(fixture);
    assert_int_equal(weigh_events(fixture), 0);
    ring_shared->live_tags[1] = 0;
    /* By an object whose record found no room. */
    ring_shared->live_tags[2] = 5;
    ring_shared->census = (struct agent_census){SOME_TIME_NS + 1, THINNING, false};
    struct live_verdict verdict = agent_reader_release_live(fixture->reader);
    assert_false(verdict.is_final || verdict.lacks_collection);
    assert_int_equal(verdict.young_bytes, YOUNG * THINNING);
    assert_int_equal(weigh_events(fixture), SURVIVOR * THINNING);
}

static void too_many_live_objects_are_thinned_and_keep_their_weight(void **state)
{
    struct fixture *fixture = *state;
    enum { COUNT = 20000, NAME_BYTES = 4000 };
    char name[NAME_BYTES + 1] = "";
    memset(name, 'x', NAME_BYTES);
    for (uint32_t slot = 0; slot < COUNT; slot++) {
        write_watched(slot, 1, SOME_TIME_NS + slot, 1, name);
        drain(fixture);
        assert_in_range(fixture->reader->live.bytes, 0, 34 << 20);
    }
    ring_shared->census = (struct agent_census){2 * SOME_TIME_NS, 1, true};
    agent_reader_release_live(fixture->reader);
    assert_in_range(weigh_events(fixture), COUNT * 95 / 100, COUNT * 105 / 100);
}

static void a_method_counts_as_known_only_from_its_record_on_and_in_its_version(void **state)
{
    struct fixture *fixture = *state;
    const uint64_t ADDRESS = 0x7f0000001000;
    write_method(WORK | agent_method_version(ADDRESS), "La/App;", "work");
    drain(fixture);
    const struct agent_methods *methods = fixture->reader->methods;
    assert_true(agent_methods_knew(methods, WORK, ADDRESS, SOME_TIME_NS));
    assert_false(agent_methods_knew(methods, WORK, ADDRESS, SOME_TIME_NS - 1));
    assert_false(agent_methods_knew(methods, WORK, ADDRESS + 8, SOME_TIME_NS));
    assert_false(agent_methods_knew(methods, UNNAMED, ADDRESS, SOME_TIME_NS));
}

static void write_code(enum agent_record_kind kind, uint64_t seconds, uint64_t size,
                       uint64_t method, struct ring_part rest)
{
    const struct agent_code_record record = {seconds * NS_PER_SECOND, CODE, size, method};
    assert_true(RING_WRITE(kind, {&record, sizeof(record)}, rest));
}

static const char *code_at(struct fixture *fixture, uint64_t offset, uint64_t time_ms)
{
    drain(fixture);
    walked_stack_clear(&fixture->stack);
    code_map_find(fixture->reader->code, CODE + offset, time_ms * NS_PER_MS, &fixture->stack);
    return describe(fixture, &fixture->stack);
}

static void compiled_code_names_what_is_inlined_at_each_address(void **state)
{
    struct fixture *fixture = *state;
    /* Up to 16: main at 30. Up to 32: work at 10, inlined there. */
    const struct agent_scope points[] = {{MAIN, 16, 30, 0}, {WORK, 32, 10, 1}};
    write_code(AGENT_RECORD_COMPILED, 10, 64, MAIN, (struct ring_part){points, sizeof(points)});
    assert_string_equal(code_at(fixture, 15, 11000), "a/App.main:25 ");
    assert_string_equal(code_at(fixture, 16, 11000), "a/App.work:21i a/App.main:25 ");
    assert_string_equal(code_at(fixture, 32, 11000), "a/App.work:21i a/App.main:25 ");
    assert_string_equal(code_at(fixture, 33, 11000), "a/App.main:20 ");
    assert_string_equal(code_at(fixture, 63, 11000), "a/App.main:20 ");
    assert_string_equal(code_at(fixture, 64, 11000), "");
}

static void reused_code_has_the_name_of_the_time_or_none(void **state)
{
    struct fixture *fixture = *state;
    write_code(AGENT_RECORD_COMPILED, 10, 64, MAIN, (struct ring_part){0});
    write_code(AGENT_RECORD_UNLOADED, 20, 0, MAIN, (struct ring_part){0});
    write_code(AGENT_RECORD_COMPILED, 30, 32, WORK, (struct ring_part){0});
    write_code(AGENT_RECORD_STUB, 40, 16, 0, ring_text("vtable stub"));
    assert_string_equal(code_at(fixture, 8, 5000), "");
    assert_string_equal(code_at(fixture, 8, 15000), "a/App.main:20 ");
    assert_string_equal(code_at(fixture, 8, 25000), "");
    assert_string_equal(code_at(fixture, 8, 29990), "a/App.work:20 ");
    assert_string_equal(code_at(fixture, 40, 35000), "");
    assert_string_equal(code_at(fixture, 8, 39990), "");
    assert_string_equal(code_at(fixture, 8, 41000), "vtable stub ");
}

static void a_lost_code_record_voids_the_methods(void **state)
{
    struct fixture *fixture = *state;
    write_code(AGENT_RECORD_COMPILED, 10, 64, MAIN, (struct ring_part){0});
    assert_string_equal(code_at(fixture, 8, 15000), "a/App.main:20 ");
    ring_count_loss(AGENT_LOSS_CODE, 0);
    assert_string_equal(code_at(fixture, 8, 15000), "");
}

static void forgotten_methods_go_unless_code_mentions_them(void **state)
{
    struct fixture *fixture = *state;
    write_code(AGENT_RECORD_COMPILED, 10, 64, MAIN, (struct ring_part){0});
    ring_write(AGENT_RECORD_METHODS_FORGOTTEN, NULL, 0);
    write_method(WORK, "La/App;", "work");
    ring_write(AGENT_RECORD_METHODS_FORGOTTEN, NULL, 0);
    drain(fixture);
    const struct agent_methods *methods = fixture->reader->methods;
    assert_true(agent_methods_add_frame(methods, MAIN, 0, FRAME_JAVA, &fixture->stack));
    assert_true(agent_methods_add_frame(methods, WORK, 0, FRAME_JAVA, &fixture->stack));
    assert_false(agent_methods_add_frame(methods, LEAF, 0, FRAME_JAVA, &fixture->stack));
}

enum { WRITERS = 3, EVENTS_PER_WRITER = 20000, EVENT_WEIGHT = 7 };

static void *write_events(void *unused)
{
    const struct agent_event_record record = {0, 24, EVENT_WEIGHT, TID, 0, 0};
    const struct agent_frame frames[] = {{WORK, 0}, {MAIN, 0}};
    for (int i = 0; i < EVENTS_PER_WRITER; i++) {
        if (!RING_WRITE(AGENT_RECORD_ALLOCATION, {&record, sizeof(record)}, ring_text("[[I"),
                        ring_text("main"), {frames, sizeof(frames)}))
            ring_count_loss(AGENT_LOSS_ALLOCATION, EVENT_WEIGHT);
        if (i % 1000 == 0)
            sched_yield();
    }
    return unused;
}

static void every_event_of_racing_writers_arrives_whole_or_is_counted_lost(void **state)
{
    struct fixture *fixture = *state;
    pthread_t writers[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&writers[i], NULL, write_events, NULL);
    uint64_t count = 0;
    uint64_t weight = 0;
    uint64_t deadline_ns = clock_monotonic_ns() + 30 * NS_PER_SECOND;
    while (count < WRITERS * EVENTS_PER_WRITER && clock_monotonic_ns() < deadline_ns) {
        assert_true(agent_reader_drain(fixture->reader) >= 0);
        for (struct agent_event event; agent_reader_next_event(fixture->reader, &event);) {
            count += event.stack ? 1 : event.lost_count;
            weight += event.weight;
            if (!event.stack)
                continue;
            assert_string_equal(event.class_name, "int[][]");
            assert_string_equal(describe(fixture, event.stack), "a/App.work:20 a/App.main:20 ");
        }
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    assert_int_equal(count, WRITERS * EVENTS_PER_WRITER);
    assert_int_equal(weight, count * EVENT_WEIGHT);
}

/* Mostly words that a parser would take for real, so that the garbage gets far. */
static uint64_t plausible_word(uint64_t *random)
{
    const uint64_t words[] = {0,    1,    8,    64,   TID,          PC,         SP,
                              CODE, MAIN, WORK, LEAF, SOME_TIME_NS, UINT64_MAX, 0x0102800100100000};
    uint64_t choice = unit_random(random) % (ARRAY_COUNT(words) + 3);
    return choice < ARRAY_COUNT(words) ? words[choice] : unit_random(random);
}

static void use_everything(struct fixture *fixture, uint64_t *random)
{
    take(fixture, plausible_word(random), PC, SP);
    describe(fixture, &fixture->stack);
    code_map_find(fixture->reader->code, plausible_word(random), plausible_word(random),
                  &fixture->stack);
    describe(fixture, &fixture->stack);
    for (struct agent_event event; agent_reader_next_event(fixture->reader, &event);) {
        assert_in_range(event.time_ns, fixture->reader->start_ns, clock_monotonic_ns());
        if (event.stack)
            assert_in_range(event.stack->frames.count, 0, MAX_DEPTH);
    }
}

static void garbage_in_well_framed_records_does_no_harm(void **state)
{
    struct fixture *fixture = *state;
    uint64_t random = 1;
    for (int round = 0; round < 50000; round++) {
        uint64_t words[16];
        for (size_t i = 0; i < ARRAY_COUNT(words); i++)
            words[i] = plausible_word(&random);
        enum agent_record_kind kind = 1 + unit_random(&random) % (AGENT_RECORD_KIND_COUNT - 1);
        assert_true(RING_WRITE(kind, {words, unit_random(&random) % sizeof(words)}));
        drain(fixture);
        use_everything(fixture, &random);
    }
    agent_reader_release_live(fixture->reader);
    use_everything(fixture, &random);
    code_map_write_perf(fixture->reader->code, &fixture->text);
}

static void garbage_all_over_the_shared_memory_is_noticed(void **state)
{
    struct fixture *fixture = *state;
    uint64_t random = 2;
    int damaged = 0;
    for (int round = 0; round < 500; round++) {
        uint64_t *words = (uint64_t *)fixture->ring.shared;
        for (size_t i = 0; i < (AGENT_RING_OFFSET + RING_BYTES) / sizeof(*words); i++) {
            uint64_t header = unit_random(&random) % 12 << 32 | unit_random(&random) % 9000;
            words[i] = unit_random(&random) % 4 ? header : plausible_word(&random);
        }
        damaged += agent_reader_drain(fixture->reader) == -EBADMSG;
        use_everything(fixture, &random);
    }
    assert_true(damaged > 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_answer_joins_one_sample_with_its_registers_and_time),
        TEST(failed_unnamed_and_deep_stacks_say_so),
        TEST(a_frame_has_no_line_of_another_version_of_its_class),
        TEST(a_method_counts_as_known_only_from_its_record_on_and_in_its_version),
        TEST(live_objects_are_those_still_watched_that_outlived_a_collection),
        TEST(too_many_live_objects_are_thinned_and_keep_their_weight),
        TEST(compiled_code_names_what_is_inlined_at_each_address),
        TEST(reused_code_has_the_name_of_the_time_or_none),
        TEST(a_lost_code_record_voids_the_methods),
        TEST(forgotten_methods_go_unless_code_mentions_them),
        TEST(every_event_of_racing_writers_arrives_whole_or_is_counted_lost),
        TEST(garbage_in_well_framed_records_does_no_harm),
        TEST(garbage_all_over_the_shared_memory_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
