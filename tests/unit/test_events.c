/* The tables of events. They name BPF programs, maps and JFR types as text, which no compiler
 * checks. */
#include "collector/events/events.h"
#include "collector/kernel/bpf_loader.h"
#include "symbolizer/formats/jfr/reader/event_rules.h"
#include "symbolizer/formats/jfr/writer/schema.h"
#include "symbolizer/profile/known_events.h"
#include "tests/unit/unit.h"

static struct event parse(const char *name)
{
    struct event event;
    struct error error;
    if (events_parse(name, &event, &error))
        fail_msg("%s", error.message);
    return event;
}

static void check_source(const struct sampler_bpf *skeleton, const struct event_source *source)
{
    assert_int_equal(source->trigger != TRIGGER_NONE, source->trigger_program != NULL);
    if (source->trigger_program)
        assert_non_null(bpf_loader_program(skeleton, source->trigger_program));
    for (const struct event_program *each = source->programs; each && each->name; each++)
        assert_non_null(bpf_loader_program(skeleton, each->name));
    for (const struct event_map *each = source->maps; each && each->name; each++)
        assert_non_null(bpf_object__find_map_by_name(skeleton->obj, each->name));
    assert_int_equal(!source->skipped_hits, !source->skip_effect);
}

static void each_event_is_found_by_its_name_and_has_its_bpf_parts(void **state)
{
    (void)state;
    struct sampler_bpf *skeleton = sampler_bpf__open();
    assert_non_null(skeleton);
    size_t option_count = 0;
    const struct event_kind *kind;
    for (size_t i = 0; (kind = events_kind(i)); i++) {
        struct event event = parse(kind->example ?: kind->name);
        assert_ptr_equal(event.kind, kind);
        assert_true(event.interval >= kind->least_interval);
        check_source(skeleton, &event.source);
        assert_int_equal(!kind->hooks.look, !kind->hooks.look_due_ns);
        assert_int_equal(!kind->java.agent_feature, !kind->java.part_from_agent_unwalked);
        assert_int_equal(!kind->java.agent_feature, !kind->java.part_from_agent);
        option_count += kind->option_help != NULL;
    }
    assert_in_range(option_count, 1, SAMPLER_MAX_EVENTS);
    struct event system_call = parse("syscalls:sys_enter_read");
    check_source(skeleton, &system_call.source);
    sampler_bpf__destroy(skeleton);
}

/* bpf/sampler.h says why a wrong outlet can stall a CPU. */
static void only_what_can_strike_in_an_nmi_uses_that_outlet(void **state)
{
    (void)state;
    assert_int_equal(parse("cycles").source.outlet, SAMPLER_OUTLET_NMI);
    assert_int_equal(parse("sched:sched_switch").source.outlet, SAMPLER_OUTLET_NMI);
    assert_int_equal(parse("kprobe:vfs_read").source.outlet, SAMPLER_OUTLET_NMI);
    assert_int_equal(parse("syscalls:sys_enter_read").source.outlet, SAMPLER_OUTLET_MAIN);
    assert_int_equal(parse("page-faults").source.outlet, SAMPLER_OUTLET_MAIN);
}

static void an_alias_gives_the_usual_name_and_a_wrong_name_an_error(void **state)
{
    (void)state;
    assert_string_equal(parse("task-clock").name, "cpu");
    assert_string_equal(parse("cs").name, "context-switches");
    static const char *const wrong[] = {"", "cpus", "live", "uprobe:libc", "uprobe::f", "a/b:c"};
    for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++) {
        struct event event;
        assert_true(events_parse(wrong[i], &event, NULL) < 0);
    }
}

static void a_comma_in_a_functions_name_separates_no_events(void **state)
{
    (void)state;
    static const char *const names[] = {"cpu",
                                        "uprobe:a:f(int, long)",
                                        "uprobe:a:Map<I,F>::next",
                                        "uprobe:a:A::operator<<",
                                        "uprobe:a:A::operator->",
                                        "uprobe:a:call<fn(u8) -> u8,u8>",
                                        "kprobe:vfs_read_[k]"};
    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
        char list[128];
        snprintf(list, sizeof(list), "%s,wall,lock", names[i]);
        assert_int_equal(events_name_length(list), strlen(names[i]));
    }
}

static void live_keeps_the_interval_of_alloc(void **state)
{
    (void)state;
    struct event items[] = {parse("cpu"), parse("alloc")};
    assert_false(events_keep_live(&(event_list){items, 1, 1}));
    assert_int_equal(events_set_interval(&items[1], "2k", NULL), 0);
    assert_true(events_keep_live(&(event_list){items, 2, 2}));
    assert_string_equal(items[1].name, "live");
    struct agent_request request = {0};
    items[1].kind->java.ask_agent(&items[1], &request);
    assert_true(request.alloc_live);
    assert_int_equal(request.alloc_interval_bytes, 2048);
}

static void each_jfr_type_is_written_and_is_read_back_in_the_same_unit(void **state)
{
    (void)state;
    for (const struct known_event *event = known_events; event->name; event++) {
        assert_ptr_equal(known_event_find(event->name), event);
        for (size_t i = 0; i < 2; i++) {
            const char *name = event->jfr_types[i];
            assert_int_equal(jfr_schema_find(name) != 0, name != NULL);
            assert_int_equal(jfr_schema_find(event->jfr_rivals[i]) != 0,
                             event->jfr_rivals[i] != NULL);
            if (!name || strcmp(name, JFR_SAMPLE_OF_ANY_THREAD) == 0)
                continue;
            const struct jfr_event_rule *rule =
                jfr_event_rule_find(&(struct jfr_type){.name = (char *)name});
            assert_non_null(rule);
            assert_non_null(known_event_find(rule->event)->name);
            assert_int_equal(known_event_find(rule->event)->unit, event->unit);
        }
    }
}

static void each_cause_has_words_of_its_own(void **state)
{
    (void)state;
    for (enum cause cause = CAUSE_NONE; cause < CAUSE_COUNT; cause++) {
        for (enum cause other = CAUSE_NONE; other < cause; other++)
            assert_string_not_equal(cause_words(other), cause_words(cause));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_event_is_found_by_its_name_and_has_its_bpf_parts),
        cmocka_unit_test(only_what_can_strike_in_an_nmi_uses_that_outlet),
        cmocka_unit_test(an_alias_gives_the_usual_name_and_a_wrong_name_an_error),
        cmocka_unit_test(a_comma_in_a_functions_name_separates_no_events),
        cmocka_unit_test(live_keeps_the_interval_of_alloc),
        cmocka_unit_test(each_jfr_type_is_written_and_is_read_back_in_the_same_unit),
        cmocka_unit_test(each_cause_has_words_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
