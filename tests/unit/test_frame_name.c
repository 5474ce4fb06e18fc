#include "symbolizer/base/memory.h"
#include "symbolizer/profile/frame_name.h"
#include "tests/unit/unit.h"

#include <string.h>

struct example {
    const char *given;
    const char *expected;
};

static void assert_shown(const struct example *examples, size_t count, enum frame_kind kind)
{
    struct profile *profile = profile_new();
    struct buffer name = {0};
    for (size_t i = 0; i < count; i++) {
        name.count = 0;
        frame_name_add(&name, profile, profile_add_named_frame(profile, examples[i].given, kind),
                       &(struct naming_options){0});
        assert_string_equal(buffer_text(&name),
                            examples[i].expected ? examples[i].expected : examples[i].given);
    }
    buffer_free(&name);
    profile_free(profile);
}

static void hidden_classes_lose_what_differs_between_runs(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"a/Foo$$Lambda$12/1234567", "a/Foo$$Lambda"},
        {"a/Foo$$Lambda$12.1234567", "a/Foo$$Lambda"},
        {"a/Foo$$Lambda$12+0x0000000800c0a208.123456", "a/Foo$$Lambda"},
        {"a/Foo$$Lambda$12/0x0000000800c0a208.123", "a/Foo$$Lambda"},
        {"a/Foo$$Lambda/0x00007f5c3c001000", "a/Foo$$Lambda"},
        {"a/Foo$$Lambda.0x00007f5c3c001000[][]", "a/Foo$$Lambda[][]"},
        {"java/lang/invoke/LambdaForm$MH+0x0000000800c01400", "java/lang/invoke/LambdaForm$MH"},
        {"a/Foo$1", NULL},
        {"a/Base64", NULL},
        {"a/b/Face", NULL},
        {"a/Op0x12", NULL},
    };
    assert_shown(examples, ARRAY_COUNT(examples), FRAME_CLASS);
}

static void native_names_lose_their_arguments_only(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"ns::f(int, void (*)(char))", "ns::f"},
        {"A::get() const &&", "A::get"},
        {"A::operator()(int) const", "A::operator()"},
        {"A::operator<<(int)", "A::operator<<"},
        {"operator new(unsigned long)", "operator new"},
        {"(anonymous namespace)::f(int) [clone .isra.0] [clone .cold]", "(anonymous namespace)::f"},
        {"f(int)::{lambda(char)#1}::operator()(char) const",
         "f(int)::{lambda(char)#1}::operator()"},
        {"void T<void (int)>::run<3>(T<void (int)>*)", "void T<void (int)>::run<3>"},
        {"A::operator()", NULL},
        {"(anonymous namespace)::f", NULL},
        {"main.(*Server).Serve", NULL},
        {"libold.so (deleted)", NULL},
        {"core::ptr::drop_in_place<(u8, u8)>", NULL},
        {"unbalanced))", NULL},
        {"", "[unknown]"},
    };
    assert_shown(examples, ARRAY_COUNT(examples), FRAME_NATIVE);
}

static void names_of_unknown_kind_stay_but_for_lambdas(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"a.Foo$$Lambda$7/0x0000000800c01400.apply", "a.Foo$$Lambda.apply"},
        {"a/Foo$$Lambda$7.123456.apply(La/B;)V", "a/Foo$$Lambda.apply(La/B;)V"},
        {"a.Foo$$Lambda$7.0x0000000800c01400", "a.Foo$$Lambda"},
        {"run(main.py:12)", NULL},
        {"libc.so.6", NULL},
        {"kworker/0", NULL},
    };
    assert_shown(examples, ARRAY_COUNT(examples), FRAME_UNKNOWN);
}

/* Under ASan, this finds any read before or behind a name. */
static void no_spelling_is_longer_than_a_random_name(void **state)
{
    (void)state;
    static const char *const pieces[] = {"$$Lambda", "$", "0x", "1",  "f",      "/",        ".",
                                         "+",        "(", ")",  "[]", " const", " [clone ", " "};
    uint64_t seed = 1;
    struct buffer text = {0};
    struct buffer stable = {0};
    struct profile *profile = profile_new();
    for (int round = 0; round < 50000; round++) {
        text.count = stable.count = 0;
        for (uint64_t left = unit_random(&seed) % 7; left > 0; left--)
            buffer_add_text(&text, pieces[unit_random(&seed) % ARRAY_COUNT(pieces)]);
        char *name = memory_copy_text(buffer_text(&text));
        frame_name_add(&stable, profile, profile_add_named_frame(profile, name, FRAME_CLASS),
                       &(struct naming_options){0});
        assert_true(stable.count <= strlen(name) || strcmp(buffer_text(&stable), "[unknown]") == 0);
        assert_in_range(frame_name_length_without_arguments(name), *name ? 1 : 0, strlen(name));
        free(name);
    }
    buffer_free(&text);
    buffer_free(&stable);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hidden_classes_lose_what_differs_between_runs),
        cmocka_unit_test(native_names_lose_their_arguments_only),
        cmocka_unit_test(names_of_unknown_kind_stay_but_for_lambdas),
        cmocka_unit_test(no_spelling_is_longer_than_a_random_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
