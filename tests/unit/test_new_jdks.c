/* Made-up JVMs with what JDK 26 and 27 have changed, and with layouts that we would get wrong. */
#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/layout/objects.h"
#include "symbolizer/hotspot/walk/nmethod.h"
#include "symbolizer/profile/jdk_versions.h"
#include "tests/unit/made_layout.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>

enum { BASE = 0x10000, MARK_CLASS_SHIFT = 42, CLASS_SHIFT = 3, FIELD_LIMIT = 3 };
enum { THREAD, STRING, BYTES, CHUNK, CLASS_COUNT };

struct made_symbol {
    uint16_t length;
    char text[38];
};

struct made_class {
    uint64_t name, super, shape, pool, fields;
    uint64_t constants[FIELD_LIMIT];
    struct made_symbol own_name, field_names[FIELD_LIMIT];
    uint32_t stream_bytes;
    uint8_t stream[2 + 5 * FIELD_LIMIT];
};

struct memory {
    /* The JavaThread. */
    uint64_t thread_object;
    uint64_t class_base, class_shift, flags, flag_count;
    struct {
        uint64_t name, value;
    } flag;
    char flag_name[64];
    uint64_t is_compact;
    struct made_class classes[CLASS_COUNT];
    uint64_t thread[4], string[4], array[4];
    uint8_t code[16];
    uint8_t margin[64];
};

#define ADDRESS(member) (BASE + offsetof(struct memory, member))

struct fixture {
    struct memory memory;
    struct jvm jvm;
    struct objects objects;
};

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct memory_copy copy = {BASE, context, sizeof(struct memory)};
    return memory_copy_read(&copy, address, out, size) ? 0 : -EFAULT;
}

static uint64_t address_of(const struct memory *memory, const void *member)
{
    return BASE + ((const uint8_t *)member - (const uint8_t *)memory);
}

static uint64_t make_symbol(struct memory *memory, struct made_symbol *symbol, const char *text)
{
    symbol->length = snprintf(symbol->text, sizeof(symbol->text), "%s", text);
    return address_of(memory, symbol);
}

/* Two fields, at 16 and 24. Each number of the stream is stored plus one. */
static void make_class(struct memory *memory, size_t index, const char *name, const char *first,
                       const char *second)
{
    struct made_class *class = &memory->classes[index];
    const uint8_t stream[] = {3, 1, 1, 1, 17, 1, 1, 2, 1, 25, 1, 1};
    class->name = make_symbol(memory, &class->own_name, name);
    class->constants[0] = make_symbol(memory, &class->field_names[0], first);
    class->constants[1] = make_symbol(memory, &class->field_names[1], second);
    class->pool = address_of(memory, class->constants);
    class->fields = address_of(memory, &class->stream_bytes);
    class->stream_bytes = sizeof(stream);
    memcpy(class->stream, stream, sizeof(stream));
}

static uint64_t bits_of(const struct memory *memory, size_t class)
{
    return (address_of(memory, &memory->classes[class]) - BASE) >> CLASS_SHIFT;
}

/* Behind a class pointer of 32 bits come other things. */
static void make_header(struct memory *memory, uint64_t *object, size_t class)
{
    object[0] = memory->is_compact ? bits_of(memory, class) << MARK_CLASS_SHIFT | 1 : 1;
    object[1] = memory->is_compact ? 0 : bits_of(memory, class) | 7ULL << 32;
}

static void describe_layout(struct layout *layout)
{
    const struct made_field rows[] = {
        {FIELD_THREAD_OBJECT, 8, 0},
        {FIELD_CLASS_BASE, 8, ADDRESS(class_base)},
        {FIELD_CLASS_SHIFT, 4, ADDRESS(class_shift)},
        {FIELD_MARK_CLASS_SHIFT, 0, MARK_CLASS_SHIFT},
        {FIELD_FLAGS, 8, ADDRESS(flags)},
        {FIELD_FLAG_COUNT, 8, ADDRESS(flag_count)},
        {FIELD_FLAG_BYTES, 0, 16},
        {FIELD_FLAG_NAME, 8, 0},
        {FIELD_FLAG_ADDRESS, 8, 8},
        {FIELD_SYMBOL_LENGTH, 2, offsetof(struct made_symbol, length)},
        {FIELD_SYMBOL_TEXT, 1, offsetof(struct made_symbol, text)},
        {FIELD_VM_SYMBOLS, 8, ADDRESS(classes[CHUNK].constants)},
        {FIELD_CLASS_NAME, 8, offsetof(struct made_class, name)},
        {FIELD_CLASS_SUPER, 8, offsetof(struct made_class, super)},
        {FIELD_CLASS_SHAPE, 4, offsetof(struct made_class, shape)},
        {FIELD_CLASS_POOL, 8, offsetof(struct made_class, pool)},
        {FIELD_CLASS_FIELD_STREAM, 8, offsetof(struct made_class, fields)},
    };
    made_layout_fill(layout, rows, ARRAY_COUNT(rows));
}

/* A JDK 27 with the thread `main`, and no UseCompressedClassPointers. */
static void make_jvm(struct fixture *fixture, bool is_compact)
{
    struct memory *memory = &fixture->memory;
    *fixture = (struct fixture){
        .memory = {ADDRESS(thread), BASE, CLASS_SHIFT, ADDRESS(flag), 1,
                   .flag = {ADDRESS(flag_name), ADDRESS(is_compact)},
                   .flag_name = "UseCompactObjectHeaders", .is_compact = is_compact},
        .jvm = {.memory = {read_memory, memory}, .version = 27},
    };
    describe_layout(&fixture->jvm.layout);
    make_class(memory, THREAD, "java/lang/Thread", "eetop", "name");
    make_class(memory, STRING, "java/lang/String", "value", "coder");
    make_class(memory, BYTES, "[B", "", "");
    make_header(memory, memory->thread, THREAD);
    make_header(memory, memory->string, STRING);
    make_header(memory, memory->array, BYTES);
    memory->thread[2] = BASE;
    memory->thread[3] = ADDRESS(string);
    memory->string[2] = ADDRESS(array);
    uint32_t elements = is_compact ? 12 : 16;
    memory->classes[BYTES].shape = 0xc0000800 | elements << 16;
    memcpy((char *)memory->array + elements - 4, "\4\0\0\0main", 8);
}

static void open_objects(struct fixture *fixture)
{
    struct flags flags;
    flags_init(&flags, &fixture->jvm);
    objects_init(&fixture->objects, &flags);
    flags_free(&flags);
}

static void assert_main_is_read(struct objects *objects)
{
    struct buffer name = {0};
    assert_null(objects->fault);
    assert_true(objects_read_string(
        objects, objects_get(objects, ADDRESS(thread), JAVA_THREAD_NAME), &name));
    assert_string_equal(buffer_text(&name), "main");
    buffer_free(&name);
}

static void both_headers_of_jdk_27_are_read_but_only_after_the_proof(void **state)
{
    (void)state;
    for (int is_compact = 0; is_compact <= 1; is_compact++) {
        struct fixture fixture;
        make_jvm(&fixture, is_compact);
        open_objects(&fixture);
        assert_int_equal(objects_class_bits(&fixture.objects, ADDRESS(thread)), 0);
        objects_prove(&fixture.objects, BASE);
        assert_main_is_read(&fixture.objects);
    }
}

static void assert_refused(struct fixture *fixture, const char *words)
{
    open_objects(fixture);
    objects_prove(&fixture->objects, BASE);
    assert_non_null(fixture->objects.fault);
    assert_non_null(strstr(fixture->objects.fault, words));
    assert_int_equal(objects_class_bits(&fixture->objects, ADDRESS(string)), 0);
    assert_int_equal(objects_get(&fixture->objects, ADDRESS(thread), JAVA_THREAD_NAME), 0);
}

static void a_wrong_layout_is_refused_with_its_reason(void **state)
{
    (void)state;
    struct fixture fixture;
    make_jvm(&fixture, true);
    fixture.memory.is_compact = false;
    assert_refused(&fixture, "header does not lead to java.lang.Thread");

    make_jvm(&fixture, true);
    fixture.jvm.layout.entries[FIELD_MARK_CLASS_SHIFT].value--;
    assert_refused(&fixture, "header does not lead to java.lang.Thread");

    make_jvm(&fixture, false);
    fixture.memory.thread[2] += 8;
    assert_refused(&fixture, "does not point back");

    make_jvm(&fixture, false);
    make_class(&fixture.memory, BYTES, "[C", "", "");
    assert_refused(&fixture, "a String's bytes");

    make_jvm(&fixture, true);
    fixture.memory.classes[BYTES].shape = 0xc0080800;
    assert_refused(&fixture, "an array's header");
}

static void a_thread_that_is_being_made_or_moved_only_delays_the_proof(void **state)
{
    (void)state;
    struct fixture fixture;
    make_jvm(&fixture, true);
    const struct memory whole = fixture.memory;
    open_objects(&fixture);
    fixture.memory.thread[3] = 0;
    objects_prove(&fixture.objects, BASE);
    assert_true(fixture.objects.is_unproven && !fixture.objects.fault);
    fixture.memory.thread[0] = ADDRESS(margin) | 3;
    objects_prove(&fixture.objects, BASE);
    assert_true(fixture.objects.is_unproven && fixture.objects.fault);
    fixture.memory = whole;
    objects_prove(&fixture.objects, BASE);
    assert_main_is_read(&fixture.objects);
}

static uint32_t find_lock_count(const char *first, const char *second)
{
    struct fixture fixture;
    make_jvm(&fixture, true);
    make_class(&fixture.memory, CHUNK, "jdk/internal/vm/StackChunk", first, second);
    /* None is declared, and HotSpot has added both. */
    memcpy(fixture.memory.classes[CHUNK].stream, "\1\3", 2);
    open_objects(&fixture);
    return java_fields_offset(&fixture.objects.fields, ADDRESS(classes[CHUNK]),
                              JAVA_CHUNK_LOCK_COUNT);
}

static void a_field_that_hotspot_adds_is_found_by_its_name_and_not_its_place(void **state)
{
    (void)state;
    assert_int_equal(find_lock_count("pc", "lockStackSize"), 24);
    assert_int_equal(find_lock_count("lockStackSize", "pc"), 16);
    assert_int_equal(find_lock_count("pc", "flags"), 0);
}

static void a_frame_is_deoptimised_at_the_handlers_entry_and_at_the_call_before(void **state)
{
    (void)state;
    enum { ENTRY = 9 };
    for (int has_call = 0; has_call <= 1; has_call++) {
        struct fixture fixture;
        struct nmethod nmethod;
        make_jvm(&fixture, true);
        const struct made_field rows[] = {{FIELD_NMETHOD_DEOPT_ENTRY, 4, 0}};
        made_layout_fill(&fixture.jvm.layout, rows, ARRAY_COUNT(rows));
        /* `call`, or a `nop` of its size, and a jump back to it. */
        memcpy(fixture.memory.code + ENTRY - 5,
               has_call ? "\xe8\0\0\0\0\xeb\xf9" : "\x0f\x1f\x44\0\0\xeb\xf9", 7);
        uint64_t code = ADDRESS(code);
        const struct jvm_record header = {code, sizeof(uint32_t), {ENTRY}};
        fixture.jvm.layout.entries[FIELD_NMETHOD_IMMUTABLE].present = true;
        fixture.jvm.layout.entries[FIELD_BLOB_MUTABLE].present = true;
        assert_true(nmethod_read(&fixture.jvm, &header, code, code + sizeof(fixture.memory.code),
                                 &nmethod));
        assert_int_equal(nmethod.deopt_handlers[0], code + ENTRY);
        assert_int_equal(nmethod.deopt_handlers[1], code + ENTRY - (has_call ? 5 : 0));
        nmethod_free(&nmethod);
    }
}

static void the_caveat_is_found_again_among_other_reasons(void **state)
{
    (void)state;
    static const struct {
        unsigned version;
        const char *words;
    } cases[] = {
        {25, ""},
        {26, "JDK 26 is known to asprof-sys only from its source, and untested"},
        {27, "JDK 27 is known to asprof-sys only from its source, and untested"},
        {28, "JDK 28 is newer than any that asprof-sys knows"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct buffer reason = {0}, found = {0};
        buffer_add_text(&reason, "on JDK 21 and later it is slow; no walker: ");
        jdk_add_caveat(&reason, cases[i].version);
        buffer_add_text(&reason, ", and so on; JDK ");
        assert_int_equal(jdk_copy_caveat(&found, buffer_text(&reason)),
                         *cases[i].words ? cases[i].version : 0);
        assert_string_equal(buffer_text(&found), cases[i].words);
        buffer_free(&reason);
        buffer_free(&found);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_headers_of_jdk_27_are_read_but_only_after_the_proof),
        cmocka_unit_test(a_wrong_layout_is_refused_with_its_reason),
        cmocka_unit_test(a_thread_that_is_being_made_or_moved_only_delays_the_proof),
        cmocka_unit_test(a_field_that_hotspot_adds_is_found_by_its_name_and_not_its_place),
        cmocka_unit_test(a_frame_is_deoptimised_at_the_handlers_entry_and_at_the_call_before),
        cmocka_unit_test(the_caveat_is_found_again_among_other_reasons),
    };
    return cmocka_run_group_tests_name("new JDKs", tests, NULL, NULL);
}
