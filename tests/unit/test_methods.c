/* One place in a made-up JVM, which the methods of two classes take in turn. */
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/walk/methods.h"
#include "tests/unit/made_layout.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>

enum { BASE = 0x10000, PAGE_BYTES = 4096, BOOT_LOADER = 0x20000 };

struct made_symbol {
    uint16_t length;
    char text[38];
};

struct made_class {
    uint64_t name, super, loader, instance_bytes;
};

struct made_pool {
    uint64_t holder, cache;
    uint32_t length, version;
};

struct made_const_method {
    uint64_t pool;
    uint16_t name, signature;
};

struct made_loader {
    uint64_t mark, class, references[14], loader_data;
};

struct memory {
    /* The Method. */
    uint64_t const_method_address;
    struct made_const_method const_method;
    struct made_pool pool;
    uint64_t constants[3];
    struct made_class class, object;
    struct made_symbol class_name, object_name, name, signature;
    /* OTHER_LOADER's ClassLoaderData, and the object that it names. */
    uint64_t loader_object_address;
    struct made_loader loader_object;
    struct made_class loader_class;
    struct made_symbol loader_name;
    uint32_t counts[COUNT_KINDS];
};

#define ADDRESS(member) (BASE + offsetof(struct memory, member))
#define OTHER_LOADER ADDRESS(loader_object_address)

struct fixture {
    union {
        struct memory memory;
        uint8_t page[PAGE_BYTES];
    };
    struct jvm jvm;
    struct objects objects;
    struct code_cache code_cache;
    struct staleness staleness;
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
        {FIELD_METHOD_CONST_METHOD, 8, 0},
        {FIELD_CONST_METHOD_BYTES, 0, sizeof(struct made_const_method)},
        {FIELD_CONST_METHOD_POOL, 8, offsetof(struct made_const_method, pool)},
        {FIELD_CONST_METHOD_NAME, 2, offsetof(struct made_const_method, name)},
        {FIELD_CONST_METHOD_SIGNATURE, 2, offsetof(struct made_const_method, signature)},
        {FIELD_POOL_BYTES, 0, sizeof(struct made_pool)},
        {FIELD_POOL_CLASS, 8, offsetof(struct made_pool, holder)},
        {FIELD_POOL_CACHE, 8, offsetof(struct made_pool, cache)},
        {FIELD_POOL_LENGTH, 4, offsetof(struct made_pool, length)},
        {FIELD_CLASS_NAME, 8, offsetof(struct made_class, name)},
        {FIELD_CLASS_SUPER, 8, offsetof(struct made_class, super)},
        {FIELD_CLASS_LOADER, 8, offsetof(struct made_class, loader)},
        {FIELD_CLASS_SHAPE, 4, offsetof(struct made_class, instance_bytes)},
        {FIELD_LOADER_OBJECT, 8, 0},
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

static uint64_t find_no_symbol(void *context, const char *name)
{
    (void)context, (void)name;
    return 0;
}

/* Returns the time of a sample that the new batch holds. */
static uint64_t next_batch(struct fixture *fixture)
{
    staleness_begin_batch(&fixture->staleness, fixture->staleness.now_ns + 20 * NS_PER_MS);
    return fixture->staleness.now_ns - NS_PER_MS;
}

/* NULL if the method is refused. */
static const char *class_at(struct fixture *fixture, uint64_t sample_ns)
{
    const struct method *method = methods_find(&fixture->methods, BASE, sample_ns, false);
    return method ? method->names.class_name : NULL;
}

/* For a sample in the middle of two changes, both between two looks. */
static const char *class_between(struct fixture *fixture, void (*change)(struct memory *memory))
{
    struct jvm_counts_copy copy = {.copied = (1U << SNAPSHOT_JVM_COUNTS) - 1};
    change(&fixture->memory);
    memcpy(copy.values, fixture->memory.counts, sizeof(copy.values));
    change(&fixture->memory);
    uint64_t sample_ns = next_batch(fixture);
    staleness_begin_sample(&fixture->staleness, sample_ns, &copy);
    return class_at(fixture, sample_ns);
}

static void reload(struct memory *memory)
{
    memory->counts[COUNT_UNLOADED]++;
    memory->counts[COUNT_LOADED]++;
}

static void redefine_some_class(struct memory *memory)
{
    memory->counts[COUNT_REDEFINED] = 1;
    memory->counts[COUNT_SAFEPOINTS]++;
    memory->counts[COUNT_LOADED]++;
}

/* With Left.run in the cache. */
static void set_up(struct fixture *fixture, uint64_t loader)
{
    *fixture = (struct fixture){
        .memory =
            {
                .const_method_address = ADDRESS(const_method),
                .const_method = {ADDRESS(pool), .name = 1, .signature = 2},
                .pool = {ADDRESS(class), .cache = BASE, .length = 3},
                .constants = {0, ADDRESS(name), ADDRESS(signature)},
                .class = {ADDRESS(class_name), ADDRESS(object), .loader = loader},
                .object = {ADDRESS(object_name), .loader = BOOT_LOADER},
                .class_name = make_symbol("Left"),
                .object_name = make_symbol("java/lang/Object"),
                .name = make_symbol("run"),
                .signature = make_symbol("()V"),
                .loader_object_address = ADDRESS(loader_object),
                .loader_object.class = ADDRESS(loader_class),
                .loader_class = {ADDRESS(loader_name),
                                 .instance_bytes = sizeof(struct made_loader)},
                .loader_name = make_symbol("sun/misc/Launcher$AppClassLoader"),
            },
        .jvm = {.memory = {read_memory, fixture}, .version = 21},
        .objects = {.jvm = &fixture->jvm, .layout = {.class_offset = 8, .class_mask = UINT64_MAX}},
    };
    describe_layout(&fixture->jvm.layout);
    struct staleness *staleness = &fixture->staleness;
    staleness_init(staleness, &fixture->objects, &fixture->code_cache,
                   &(struct hotspot_target){fixture->jvm.memory, find_no_symbol});
    staleness_ignore_clock(staleness);
    staleness->counters.has_perf_data = true;
    for (size_t i = 0; i < COUNT_KINDS; i++)
        staleness->counters.addresses[i] = ADDRESS(counts) + i * sizeof(uint32_t);
    methods_init(&fixture->methods, staleness);
    assert_string_equal(class_at(fixture, next_batch(fixture)), "Left");
}

static void a_new_class_in_its_place_names_only_the_samples_after_the_unloading(void **state)
{
    (void)state;
    struct fixture fixture;
    set_up(&fixture, OTHER_LOADER);
    reload(&fixture.memory);
    fixture.memory.class_name = make_symbol("Right");
    assert_null(class_at(&fixture, next_batch(&fixture)));
    assert_string_equal(class_at(&fixture, next_batch(&fixture)), "Right");
    methods_free(&fixture.methods);
}

static void a_method_that_lingers_after_its_unloading_is_read_again_after_any_load(void **state)
{
    (void)state;
    struct fixture fixture;
    set_up(&fixture, OTHER_LOADER);
    fixture.memory.counts[COUNT_UNLOADED]++;
    for (int batch = 0; batch < 200; batch++)
        assert_string_equal(class_at(&fixture, next_batch(&fixture)), "Left");
    fixture.memory.counts[COUNT_LOADED]++;
    fixture.memory.class_name = make_symbol("Right");
    assert_string_equal(class_at(&fixture, next_batch(&fixture)), "Right");
    methods_free(&fixture.methods);
}

static void between_two_unloadings_only_a_built_in_loaders_class_is_known_to_stay(void **state)
{
    (void)state;
    enum { BOOT, APPLICATION, ANONYMOUS };
    for (int kind = BOOT; kind <= ANONYMOUS; kind++) {
        struct fixture fixture;
        set_up(&fixture, kind == BOOT ? BOOT_LOADER : OTHER_LOADER);
        fixture.memory.loader_object.loader_data = OTHER_LOADER + (kind == ANONYMOUS ? 64 : 0);
        assert_int_equal(class_between(&fixture, reload) != NULL, kind != ANONYMOUS);
        assert_string_equal(class_at(&fixture, next_batch(&fixture)), "Left");
        methods_free(&fixture.methods);
    }
}

static void between_two_redefinitions_only_an_equal_pool_version_shows_that_it_stayed(void **state)
{
    (void)state;
    enum { UNTOUCHED, NEW_VERSION, JDK_8 };
    for (int fate = UNTOUCHED; fate <= JDK_8; fate++) {
        struct fixture fixture;
        set_up(&fixture, BOOT_LOADER);
        fixture.jvm.version = fate == JDK_8 ? 8 : 21;
        fixture.memory.pool.version += fate == NEW_VERSION;
        assert_int_equal(class_between(&fixture, redefine_some_class) != NULL, fate == UNTOUCHED);
        methods_free(&fixture.methods);
    }
}

static void an_entry_into_a_class_that_is_not_linked_is_blamed_on_a_replacement(void **state)
{
    (void)state;
    struct fixture fixture;
    set_up(&fixture, BOOT_LOADER);
    uint64_t sample_ns = next_batch(&fixture);
    assert_non_null(methods_find_entered(&fixture.methods, BASE, sample_ns));
    assert_false(staleness_may_have_freed_methods(&fixture.staleness, sample_ns));

    fixture.memory.counts[COUNT_REDEFINED] = fixture.memory.counts[COUNT_SAFEPOINTS] = 1;
    fixture.memory.const_method.name = 2;
    fixture.memory.pool.cache = 0;
    sample_ns = next_batch(&fixture);
    assert_null(methods_find_entered(&fixture.methods, BASE, sample_ns));
    assert_true(staleness_may_have_freed_methods(&fixture.staleness, sample_ns));
    methods_free(&fixture.methods);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_class_in_its_place_names_only_the_samples_after_the_unloading),
        cmocka_unit_test(a_method_that_lingers_after_its_unloading_is_read_again_after_any_load),
        cmocka_unit_test(between_two_unloadings_only_a_built_in_loaders_class_is_known_to_stay),
        cmocka_unit_test(between_two_redefinitions_only_an_equal_pool_version_shows_that_it_stayed),
        cmocka_unit_test(an_entry_into_a_class_that_is_not_linked_is_blamed_on_a_replacement),
    };
    return cmocka_run_group_tests_name("methods", tests, NULL, NULL);
}
