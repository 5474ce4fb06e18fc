/* A walk by an agent's method map. The input is a `struct scene`: code, its map, and a thread. */
#include "tests/fuzz/fuzz.h"

#include "collector/jvm/agent/map_walk.h"
#include "symbolizer/base/memory.h"
#include "tests/unit/copied_memory.h"

#include <assert.h>
#include <sys/param.h>

enum {
    CODE_ADDRESS = 0x10000,
    STACK_ADDRESS = 0x90000,
    PIECE_COUNT = 4,
    PIECE_BYTES = 256,
    POINT_COUNT = 4,
    STACK_WORDS = 64,
    MOST_FRAME_WORDS = 8,
    MAX_DEPTH = 16,
    TIME_NS = 1000,
};
/* The ids of the two methods that have names. */
enum { JAVA_METHOD = 8, NATIVE_METHOD = 16 };

/* Random words would never point anywhere. */
struct word {
    uint16_t region : 2;
    uint16_t offset : 10;
};

struct piece {
    uint8_t kind;
    /* 0 to have it read from the code, whose random bytes seldom build a frame. */
    uint8_t frame_words;
    struct {
        uint8_t offset, depth;
    } points[POINT_COUNT];
};

struct scene {
    uint8_t jdk;
    uint8_t is_interrupted;
    struct piece pieces[PIECE_COUNT];
    struct word registers[REGISTER_COUNT];
    struct word stack[STACK_WORDS];
    uint8_t code[PIECE_COUNT * PIECE_BYTES];
};

static uint64_t value_of(struct word word)
{
    const uint64_t values[] = {word.offset, CODE_ADDRESS + word.offset,
                               STACK_ADDRESS + (word.offset & ~7U), -(uint64_t)word.offset};
    return values[word.region];
}

/* In place of method_ids.c, which needs a JVM: a Method's address is its id. */
struct identified_method method_ids_find(struct method_ids *ids, uint64_t address, uint64_t time_ns)
{
    (void)ids;
    (void)time_ns;
    return (struct identified_method){.id = address, .code = 1, .code_bytes = PIECE_BYTES};
}

static void add_method(struct agent_methods *methods, uint64_t id, uint64_t modifiers)
{
    static const char texts[] = "Lshop/Cart;\0add\0(I)V\0Cart.java";
    struct buffer record = {0};
    buffer_add(&record, &(struct agent_method_record){id, modifiers, 1},
               sizeof(struct agent_method_record));
    buffer_add(&record, texts, sizeof(texts));
    agent_methods_add(methods, cursor_over(record.items, record.count));
    buffer_free(&record);
}

/* Its kind is one of these stubs, or else a method. */
static void add_piece(struct code_map *map, const struct piece *piece, uint64_t address)
{
    static const char *const stubs[] = {"Interpreter", "call_stub",     "I2C/C2I adapters",
                                        "vtable stub", "SafepointBlob", "UncommonTrapBlob",
                                        "Cont thaw",   "arraycopy"};
    size_t kind = piece->kind % (2 * ARRAY_COUNT(stubs));
    uint64_t method = kind < ARRAY_COUNT(stubs)    ? 0
                      : kind == ARRAY_COUNT(stubs) ? NATIVE_METHOD
                                                   : JAVA_METHOD;
    const struct agent_code_record head = {1, address, PIECE_BYTES, method};
    struct buffer record = {0};
    buffer_add(&record, &head, sizeof(head));
    for (size_t i = 0; method && i < POINT_COUNT; i++) {
        const struct agent_scope scope = {method, piece->points[i].offset, 0,
                                          piece->points[i].depth % POINT_COUNT};
        buffer_add(&record, &scope, sizeof(scope));
    }
    if (method) {
        code_map_add_compiled(map, cursor_over(record.items, record.count));
    } else {
        buffer_add(&record, stubs[kind], strlen(stubs[kind]) + 1);
        code_map_add_stub(map, cursor_over(record.items, record.count));
    }
    code_map_present_since(map, address, TIME_NS)->frame_bytes =
        piece->frame_words % MOST_FRAME_WORDS * sizeof(uint64_t);
    buffer_free(&record);
}

static void walk_thread(const struct scene *scene, struct map_walker *walker)
{
    uint64_t words[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        words[i] = value_of(scene->stack[i]);
    struct snapshot snapshot = {.time_ns = TIME_NS,
                                .registers.known = REGISTERS_ALL_KNOWN,
                                .stack = {STACK_ADDRESS, (const uint8_t *)words, sizeof(words)}};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        snapshot.registers.value[i] = value_of(scene->registers[i]);
    struct walked_stack stack = {0};
    struct hotspot_walk walk = {.snapshot = &snapshot,
                                .stack = &stack,
                                .position = {snapshot.registers, scene->is_interrupted & 1}};
    bool reached_native = map_walk(walker, &walk, MAX_DEPTH);
    /* This process has no native code, so no walk may pass for whole. */
    assert(!reached_native && (stack.incomplete || stack.frames.count > MAX_DEPTH));
    fuzz_check_walked_stack(&stack);
    vector_free(&stack.frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const unsigned jdks[] = {8, 11, 17, 21, 25};
    enum { PUBLIC = 0x1, NATIVE = 0x100 };
    struct scene scene = {0};
    memcpy(&scene, bytes, MIN(size, sizeof(scene)));
    struct agent_methods *methods = agent_methods_new();
    add_method(methods, JAVA_METHOD, PUBLIC);
    add_method(methods, NATIVE_METHOD, NATIVE);
    struct code_map *map = code_map_new(methods);
    for (size_t i = 0; i < PIECE_COUNT; i++)
        add_piece(map, &scene.pieces[i], CODE_ADDRESS + i * PIECE_BYTES);

    struct memory_copy code = {CODE_ADDRESS, scene.code, sizeof(scene.code)};
    struct map_walker walker = {.code = map,
                                .methods = methods,
                                .jdk = jdks[scene.jdk % ARRAY_COUNT(jdks)],
                                .memory = {read_copied_memory, &code},
                                .space = address_space_new()};
    walk_thread(&scene, &walker);
    address_space_free(walker.space);
    code_map_free(map);
    agent_methods_free(methods);
    return 0;
}
