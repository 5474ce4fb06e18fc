/* One place in a made-up JVM, which the methods of two classes take in turn. */
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/methods.h"
#include "tests/unit/made_layout.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>

enum { BASE = 0x10000, PAGE_BYTES = 4096, BOOT_LOADER = 0x20000, OTHER_LOADER = 0x30000 };

struct made_symbol {
    uint16_t length;
    char text[22];
};

struct made_class {
    uint64_t name, super, loader;
};

struct made_pool {
    uint64_t holder, cache;
    uint32_t length, edition;
};

struct made_body {
    uint64_t pool;
    uint16_t name, signature;
};

struct memory {
    /* The Method. */
    uint64_t body_address;
    struct made_body body;
    struct made_pool pool;
    uint64_t constants[3];
    struct made_class class, object;
    struct made_symbol class_name, object_name, name, signature;
    uint64_t unloaded;
};

#define ADDRESS(member) (BASE + offsetof(struct memory, member))

struct fixture {
    union {
        struct memory memory;
        uint8_t page[PAGE_BYTES];
    };
    struct jvm jvm;
    struct activity activity;
    struct objects objects;
    struct loaders loaders;
    struct methods methods;
};

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct fixture *fixture = context;
    const struct memory_copy copy = {BASE, fixture->page, sizeof(fixture->page)};
    return memory_copy_read(&copy, address, out, size) ? 0 : -EFAULT;
}

static void describe_layout(struct layout *layout)
{
    const struct made_field rows[] = {
        {FIELD_METHOD_BYTES, 0, sizeof(uint64_t)},
        {FIELD_METHOD_BODY, 8, 0},
        {FIELD_BODY_BYTES, 0, sizeof(struct made_body)},
        {FIELD_BODY_POOL, 8, offsetof(struct made_body, pool)},
        {FIELD_BODY_NAME, 2, offsetof(struct made_body, name)},
        {FIELD_BODY_SIGNATURE, 2, offsetof(struct made_body, signature)},
        {FIELD_POOL_BYTES, 0, sizeof(struct made_pool)},
        {FIELD_POOL_CLASS, 8, offsetof(struct made_pool, holder)},
        {FIELD_POOL_CACHE, 8, offsetof(struct made_pool, cache)},
        {FIELD_POOL_LENGTH, 4, offsetof(struct made_pool, length)},
        {FIELD_CLASS_NAME, 8, offsetof(struct made_class, name)},
        {FIELD_CLASS_SUPER, 8, offsetof(struct made_class, super)},
        {FIELD_CLASS_LOADER, 8, offsetof(struct made_class, loader)},
        {FIELD_SYMBOL_LENGTH, 2, offsetof(struct made_symbol, length)},
        {FIELD_SYMBOL_TEXT, 0, offsetof(struct made_symbol, text)},
    };
    made_layout_fill(layout, rows, ARRAY_COUNT(rows));
}

static struct made_symbol make_symbol(const char *text)
{
    struct made_symbol symbol = {0};
    symbol.length = (uint16_t)snprintf(symbol.text, sizeof(symbol.text), "%s", text);
    return symbol;
}

/* Returns the time of a sample that the new batch holds. */
static uint64_t next_batch(struct fixture *fixture)
{
    activity_begin_batch(&fixture->activity, fixture->activity.now_ns + 10 * NS_PER_SECOND);
    activity_refresh(&fixture->activity);
    return fixture->activity.now_ns - NS_PER_MS;
}

/* NULL if the method is refused. */
static const char *class_at(struct fixture *fixture, uint64_t sample_ns)
{
    const struct method *method = methods_find(&fixture->methods, BASE, sample_ns, false);
    return method ? method->names.class_name : NULL;
}

/* With Left.run in the cache. */
static void set_up(struct fixture *fixture, uint64_t loader)
{
    *fixture = (struct fixture){
        .memory =
            {
                .body_address = ADDRESS(body),
                .body = {ADDRESS(pool), .name = 1, .signature = 2},
                .pool = {ADDRESS(class), .cache = BASE, .length = 3},
                .constants = {0, ADDRESS(name), ADDRESS(signature)},
                .class = {ADDRESS(class_name), ADDRESS(object), loader},
                .object = {ADDRESS(object_name), 0, BOOT_LOADER},
                .class_name = make_symbol("Left"),
                .object_name = make_symbol("java/lang/Object"),
                .name = make_symbol("run"),
                .signature = make_symbol("()V"),
            },
        .jvm = {.memory = {read_memory, fixture}, .version = 21},
        .objects.jvm = &fixture->jvm,
        .loaders.objects = &fixture->objects,
    };
    describe_layout(&fixture->jvm.layout);
    activity_init(&fixture->activity, &fixture->jvm);
    activity_ignore_clock(&fixture->activity);
    fixture->activity.unloadings.address = ADDRESS(unloaded);
    methods_init(&fixture->methods, &fixture->activity, &fixture->loaders);
    assert_string_equal(class_at(fixture, next_batch(fixture)), "Left");
}

static void a_successor_names_only_the_samples_after_the_unloading(void **state)
{
    (void)state;
    struct fixture fixture;
    set_up(&fixture, OTHER_LOADER);
    fixture.memory.unloaded++;
    fixture.memory.class_name = make_symbol("Right");
    assert_null(class_at(&fixture, next_batch(&fixture)));
    assert_string_equal(class_at(&fixture, next_batch(&fixture)), "Right");
    methods_free(&fixture.methods);
}

static void after_two_unloadings_only_a_built_in_loaders_class_is_known_to_have_stayed(void **state)
{
    (void)state;
    for (int is_built_in = 0; is_built_in <= 1; is_built_in++) {
        struct fixture fixture;
        set_up(&fixture, is_built_in ? BOOT_LOADER : OTHER_LOADER);
        fixture.memory.unloaded++;
        next_batch(&fixture);
        fixture.memory.unloaded++;
        assert_int_equal(class_at(&fixture, next_batch(&fixture)) != NULL, is_built_in);
        assert_string_equal(class_at(&fixture, next_batch(&fixture)), "Left");
        methods_free(&fixture.methods);
    }
}

static void a_redefined_class_is_doubted_if_its_edition_has_changed_or_says_nothing(void **state)
{
    (void)state;
    enum { UNTOUCHED, NEW_EDITION, MAY_BE_BACK };
    for (int fate = UNTOUCHED; fate <= MAY_BE_BACK; fate++) {
        struct fixture fixture;
        set_up(&fixture, BOOT_LOADER);
        fixture.activity.redefinitions.are_likely = true;
        fixture.memory.pool.edition += fate == NEW_EDITION;
        uint64_t sample_ns = next_batch(&fixture);
        activity_note_succession(&fixture.activity);
        if (fate == MAY_BE_BACK)
            fixture.activity.succeeded_twice_ns = sample_ns;
        assert_int_equal(class_at(&fixture, sample_ns) != NULL, fate == UNTOUCHED);
        methods_free(&fixture.methods);
    }
}

static void an_entry_into_a_class_that_is_not_linked_is_blamed_on_a_replacement(void **state)
{
    (void)state;
    struct fixture fixture;
    set_up(&fixture, BOOT_LOADER);
    uint64_t sample_ns = next_batch(&fixture);
    assert_non_null(methods_find_unconfirmed(&fixture.methods, BASE, sample_ns));
    assert_false(activity_freed_methods_since(&fixture.activity, sample_ns));

    fixture.memory.body.name = 2;
    fixture.memory.pool.cache = 0;
    sample_ns = next_batch(&fixture);
    assert_null(methods_find_unconfirmed(&fixture.methods, BASE, sample_ns));
    assert_true(activity_freed_methods_since(&fixture.activity, sample_ns));
    methods_free(&fixture.methods);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_successor_names_only_the_samples_after_the_unloading),
        cmocka_unit_test(
            after_two_unloadings_only_a_built_in_loaders_class_is_known_to_have_stayed),
        cmocka_unit_test(a_redefined_class_is_doubted_if_its_edition_has_changed_or_says_nothing),
        cmocka_unit_test(an_entry_into_a_class_that_is_not_linked_is_blamed_on_a_replacement),
    };
    return cmocka_run_group_tests_name("methods", tests, NULL, NULL);
}
