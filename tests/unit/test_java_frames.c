/* Merging the agent's stacks with walks, and trimming the walks of exceptions and parks.
 *
 * A stack is written leaf first: `Class.method` is a Java frame, `native` a native one. */
#include "tests/unit/unit.h"

#include "collector/events/java_trimming.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/lock_class.h"
#include "symbolizer/unwind/merge.h"

#include <stdio.h>
#include <string.h>

enum { MOST_FRAMES = 16, TID = 7 };

struct written_stack {
    struct walked_stack walk;
    char text[512];
    struct java_method methods[MOST_FRAMES];
};

static void parse(struct written_stack *stack, const char *text, enum cause incomplete)
{
    *stack = (struct written_stack){.walk.incomplete = incomplete};
    snprintf(stack->text, sizeof(stack->text), "%s", text);
    for (char *rest = stack->text, *word; (word = strtok_r(rest, " ", &rest));) {
        char *dot = strrchr(word, '.');
        struct java_method *method = &stack->methods[stack->walk.frames.count];
        if (dot) {
            *dot++ = '\0';
            *method = (struct java_method){
                .class_name = word,
                .name = dot,
                .signature = strcmp(dot, "main") == 0 ? "([Ljava/lang/String;)V" : "()V"};
        }
        vector_push(
            &stack->walk.frames,
            (struct walked_frame){.kind = dot ? FRAME_JAVA : FRAME_NATIVE, .method = method});
    }
}

static void assert_frames(const struct walked_stack *walk, const char *expected)
{
    struct buffer text = {0};
    for (size_t i = 0; i < walk->frames.count; i++) {
        const struct walked_frame *frame = &walk->frames.items[i];
        buffer_add_text(&text, i ? " " : "");
        if (frame->kind == FRAME_NATIVE)
            buffer_add_text(&text, "native");
        else
            buffer_format(&text, "%s.%s", frame->method->class_name, frame->method->name);
    }
    if (walk->incomplete || walk->truncated)
        buffer_format(&text, " [%s]",
                      walk->incomplete ? cause_words(walk->incomplete) : "truncated");
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
}

struct merge_case {
    const char *walk;
    enum cause incomplete;
    bool ends_in_generated_code;
    const char *agent;
    enum merge_outcome outcome;
    const char *merged;
};

static void check_merges(const struct merge_case *cases, size_t max_depth)
{
    struct known_roots roots = KNOWN_ROOTS_EMPTY;
    for (const struct merge_case *each = cases; each->walk; each++) {
        struct written_stack walked, agent;
        parse(&walked, each->walk, each->incomplete);
        parse(&agent, each->agent, CAUSE_NONE);
        assert_int_equal(merge_stacks(&walked.walk, each->ends_in_generated_code, &agent.walk,
                                      max_depth, &(struct snapshot){.tid = TID}, &roots),
                         each->outcome);
        assert_frames(&walked.walk, each->merged);
        vector_free(&walked.walk.frames);
        vector_free(&agent.walk.frames);
    }
    thread_map_free(&roots.by_thread);
}

static void a_whole_walk_is_kept_whatever_the_agent_says(void **state)
{
    (void)state;
    const char *walk = "native A.leaf native B.call C.main";
    check_merges(
        (const struct merge_case[]){
            {walk, CAUSE_NONE, false, "A.leaf B.call C.main", MERGE_AGREED, walk},
            {walk, CAUSE_NONE, false, "A.leaf B.call", MERGE_AGENT_STOPPED_SHORT, walk},
            {walk, CAUSE_NONE, false, "A.leaf C.main", MERGE_DIFFERED, walk},
            {walk, CAUSE_NONE, false, "A.leaf B1.call C.main", MERGE_DIFFERED, walk},
            {"A$$Lambda$1.run", CAUSE_NONE, false, "A$$Lambda$1/0x0800.run", MERGE_AGREED,
             "A$$Lambda$1.run"},
            {0}},
        MOST_FRAMES);
}

static void the_agent_continues_a_broken_walk_only_without_a_gap(void **state)
{
    (void)state;
    check_merges(
        (const struct merge_case[]){{"native A.leaf", CAUSE_STUB_FRAME, false, "A.leaf C.main",
                                     MERGE_CONTINUED, "native A.leaf C.main"},
                                    {"native native", CAUSE_STUB_FRAME, true, "A.leaf C.main",
                                     MERGE_CONTINUED, "native A.leaf C.main"},
                                    {"native", CAUSE_STUB_FRAME, false, "A.leaf C.main",
                                     MERGE_UNJOINABLE, "native [stub frame]"},
                                    {"B.other", CAUSE_STUB_FRAME, false, "A.leaf C.main",
                                     MERGE_UNJOINABLE, "B.other [stub frame]"},
                                    {0}},
        MOST_FRAMES);
    check_merges((const struct merge_case[]){{"", CAUSE_STUB_FRAME, false, "A.leaf B.call C.main",
                                              MERGE_CONTINUED, "A.leaf B.call [truncated]"},
                                             {0}},
                 2);
}

static void the_agents_last_frame_is_a_root_only_if_it_is_known_to_be(void **state)
{
    (void)state;
    check_merges(
        (const struct merge_case[]){
            {"", CAUSE_STUB_FRAME, false, "A.leaf Job.run", MERGE_CONTINUED,
             "A.leaf Job.run [unverified root]"},
            {"Job.run", CAUSE_NONE, false, "Job.run", MERGE_AGREED, "Job.run"},
            {"", CAUSE_STUB_FRAME, false, "A.leaf Job.run", MERGE_CONTINUED, "A.leaf Job.run"},
            {"", CAUSE_STUB_FRAME, false, "A.leaf C.main", MERGE_CONTINUED,
             "A.leaf C.main [unverified root]"},
            {0}},
        MOST_FRAMES);
}

static void the_agent_is_not_followed_over_a_virtual_threads_frozen_frames(void **state)
{
    (void)state;
#define CONTINUATION " jdk/internal/vm/Continuation."
#define WHOLE "A.leaf" CONTINUATION "enter" CONTINUATION "enterSpecial CarrierThread.run"
    const char *gapped = "A.leaf" CONTINUATION "enterSpecial CarrierThread.run";
    check_merges(
        (const struct merge_case[]){
            {"", CAUSE_STUB_FRAME, false, WHOLE, MERGE_CONTINUED, WHOLE},
            {"", CAUSE_STUB_FRAME, false, gapped, MERGE_CONTINUED, "A.leaf [frozen frames]"},
            {"A.leaf", CAUSE_FROZEN_FRAMES, false, gapped, MERGE_UNJOINABLE,
             "A.leaf [frozen frames]"},
            {0}},
        MOST_FRAMES);
}

/* `expected` is NULL if the sample is to be dropped. */
static void check_exception(const char *walk, const char *class_name, const char *expected)
{
    struct written_stack stack;
    parse(&stack, walk, CAUSE_NONE);
    assert_int_equal(java_trim_exception(&stack.walk, class_name), expected != NULL);
    if (expected)
        assert_frames(&stack.walk, expected);
    vector_free(&stack.walk.frames);
}

static void an_exception_is_cut_back_to_its_creation_site(void **state)
{
    (void)state;
    const char *walk = "native T.fillInStackTrace T.<init> E.<init> E.<init> Site.<init> C.main";
    check_exception(walk, "E", "Site.<init> C.main");
    check_exception(walk, "T", "E.<init> E.<init> Site.<init> C.main");
    check_exception(walk, NULL, "T.<init> E.<init> E.<init> Site.<init> C.main");
    check_exception("T.fillInStackTrace T.<init> E.<init> native C.main", "E", "C.main");
    check_exception("native T.fillInStackTrace C.main", "E", NULL);
}

static void an_exceptions_class_needs_its_constructor_unless_it_is_the_jdks(void **state)
{
    (void)state;
    struct written_stack stack;
    parse(&stack, "native T.fillInStackTrace T.<init> E.<init> Site.make C.main", CAUSE_NONE);
    assert_true(java_confirm_exception(&stack.walk, "E"));
    assert_true(java_confirm_exception(&stack.walk, "java/io/IOException"));
    assert_false(java_confirm_exception(&stack.walk, "Site"));
    assert_false(java_confirm_exception(&stack.walk, "java/lang/invoke/LambdaForm$MH"));
    vector_free(&stack.walk.frames);
}

static void only_locks_and_semaphores_count_as_locks(void **state)
{
    (void)state;
    assert_true(lock_class_is_lock("java/util/concurrent/locks/ReentrantLock$FairSync"));
    assert_true(lock_class_is_lock("java/util/concurrent/locks/StampedLock"));
    assert_true(lock_class_is_lock("java/util/concurrent/Semaphore$NonfairSync"));
    assert_false(lock_class_is_lock(
        "java/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionObject"));
    assert_false(lock_class_is_lock("java/util/concurrent/ForkJoinPool"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_walk_is_kept_whatever_the_agent_says),
        cmocka_unit_test(the_agent_continues_a_broken_walk_only_without_a_gap),
        cmocka_unit_test(the_agents_last_frame_is_a_root_only_if_it_is_known_to_be),
        cmocka_unit_test(the_agent_is_not_followed_over_a_virtual_threads_frozen_frames),
        cmocka_unit_test(an_exception_is_cut_back_to_its_creation_site),
        cmocka_unit_test(an_exceptions_class_needs_its_constructor_unless_it_is_the_jdks),
        cmocka_unit_test(only_locks_and_semaphores_count_as_locks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
