#include "tests/replay/replay.h"

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/unwind/replay_format.h"

#include <errno.h>
#include <zstd.h>

struct step_start {
    uint64_t pc;
    uint64_t sp;
};

struct step_outcome {
    enum native_step_result result;
    struct walk_position position;
    enum cause cause;
};

struct replay {
    struct buffer file;
    struct cursor records;
    struct native_stepper stepper;
    struct process_view view;
    struct sparse_memory memory;
    bool exited;
    /* Addresses, by the hash of a name. */
    struct hash_map symbols;
    /* Of the current snapshot. */
    struct hash_map steps;
    struct snapshot snapshot;
};

static int read_kept(void *context, uint64_t address, void *out, size_t size)
{
    const struct replay *replay = context;
    if (replay->exited)
        return -ESRCH;
    return sparse_memory_read(&replay->memory, address, out, size) ? 0 : -EFAULT;
}

static uint64_t find_kept(void *context, const char *name)
{
    const struct replay *replay = context;
    uint64_t key = hash_bytes(name, strlen(name));
    const uint64_t *address = hash_map_find(&replay->symbols, &key);
    return address ? *address : 0;
}

static enum native_step_result step_as_kept(void *context, const struct snapshot *snapshot,
                                            struct walk_position *position, enum cause *cause)
{
    (void)snapshot;
    const struct replay *replay = context;
    const uint64_t *registers = position->registers.value;
    const struct step_outcome *outcome = hash_map_find(
        &replay->steps, &(struct step_start){registers[REGISTER_PC], registers[REGISTER_SP]});
    *cause = outcome ? outcome->cause : CAUSE_NOT_CAPTURED;
    if (!outcome)
        return NATIVE_FAILED;
    *position = outcome->position;
    return outcome->result;
}

static const char *take_name(struct cursor *record)
{
    const char *name = cursor_text(record);
    return name ? name : "";
}

static void take_registers(struct cursor *record, struct registers *registers)
{
    registers->known = cursor_varint(record);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers->value[i] = cursor_varint(record);
}

static void take_copy(struct cursor *record, struct memory_copy *copy)
{
    copy->address = cursor_varint(record);
    struct cursor bytes = cursor_slice(record, cursor_varint(record));
    copy->bytes = bytes.start;
    copy->size = bytes.size;
}

static void take_symbol(struct replay *replay, struct cursor *record)
{
    uint64_t address = cursor_varint(record);
    const char *name = take_name(record);
    uint64_t key = hash_bytes(name, strlen(name));
    *(uint64_t *)hash_map_put(&replay->symbols, &key, NULL) = address;
}

static void take_memory(struct replay *replay, struct cursor *record)
{
    uint64_t address = cursor_varint(record);
    struct cursor bytes = cursor_slice(record, cursor_left(record));
    sparse_memory_write(&replay->memory, address, bytes.start, bytes.size);
}

static void take_exit(struct replay *replay, struct cursor *record)
{
    (void)record;
    replay->exited = true;
}

static void take_batch(struct replay *replay, struct cursor *record)
{
    if (replay->view.hotspot)
        hotspot_begin_batch(replay->view.hotspot, cursor_varint(record));
}

static void take_mapping(struct replay *replay, struct cursor *record)
{
    struct mapping mapping = {0};
    mapping.start = cursor_varint(record);
    mapping.end = cursor_varint(record);
    mapping.file_offset = cursor_varint(record);
    mapping.path = take_name(record);
    if (mapping.start < mapping.end)
        address_space_map(replay->view.space, &mapping);
}

/* CAUSE_NONE if no cause has these words. */
static enum cause cause_from_words(const char *text)
{
    for (enum cause cause = CAUSE_NONE; cause < CAUSE_COUNT; cause++) {
        if (strcmp(cause_words(cause), text) == 0)
            return cause;
    }
    return CAUSE_NONE;
}

static void take_step(struct replay *replay, struct cursor *record)
{
    struct step_start start;
    start.pc = cursor_varint(record);
    start.sp = cursor_varint(record);
    struct step_outcome *outcome = hash_map_put(&replay->steps, &start, NULL);
    outcome->result = cursor_varint(record) % (NATIVE_FAILED + 1);
    outcome->position.interrupted = cursor_varint(record);
    take_registers(record, &outcome->position.registers);
    outcome->cause = cause_from_words(take_name(record));
}

static void take_snapshot(struct replay *replay, struct cursor *record)
{
    struct snapshot *snapshot = &replay->snapshot;
    snapshot->time_ns = cursor_varint(record);
    snapshot->tid = cursor_varint(record);
    snapshot->thread_pointer = cursor_varint(record);
    snapshot->stack_cut = cursor_varint(record);
    take_registers(record, &snapshot->registers);
    take_copy(record, &snapshot->stack);
    take_copy(record, &snapshot->java_thread);
    take_copy(record, &snapshot->name_string);
    take_copy(record, &snapshot->name_array);
    snapshot->jvm_counts.copied = cursor_left(record) ? cursor_varint(record) : 0;
    for (size_t i = 0; snapshot->jvm_counts.copied && i < SNAPSHOT_JVM_COUNTS; i++)
        snapshot->jvm_counts.values[i] = cursor_varint(record);
}

static void (*const TAKERS[])(struct replay *replay, struct cursor *record) = {
    [REPLAY_SYMBOL] = take_symbol,     [REPLAY_MEMORY] = take_memory,
    [REPLAY_EXITED] = take_exit,       [REPLAY_BATCH] = take_batch,
    [REPLAY_MAPPING] = take_mapping,   [REPLAY_NATIVE_STEP] = take_step,
    [REPLAY_SNAPSHOT] = take_snapshot,
};

/* Takes in records up to and with the next one that has `last` as its tag. */
static bool advance(struct replay *replay, enum replay_tag last)
{
    while (cursor_left(&replay->records)) {
        uint64_t tag = cursor_varint(&replay->records);
        struct cursor record = cursor_slice(&replay->records, cursor_varint(&replay->records));
        if (record.failed)
            return false;
        if (tag < ARRAY_COUNT(TAKERS) && TAKERS[tag])
            TAKERS[tag](replay, &record);
        if (tag == last)
            return true;
    }
    return false;
}

static bool unpack(const void *bytes, size_t size, struct buffer *out)
{
    unsigned long long unpacked = ZSTD_getFrameContentSize(bytes, size);
    if (unpacked == ZSTD_CONTENTSIZE_ERROR) {
        buffer_add(out, bytes, size);
        return true;
    }
    return unpacked <= REPLAY_BYTES_LIMIT &&
           ZSTD_decompress(buffer_extend(out, unpacked), unpacked, bytes, size) == unpacked;
}

static int start(struct replay *replay, const void *bytes, size_t size, struct error *error)
{
    if (unpack(bytes, size, &replay->file))
        replay->records = cursor_over(replay->file.items, replay->file.count);
    const uint8_t *magic = cursor_bytes(&replay->records, strlen(REPLAY_MAGIC));
    if (!magic || memcmp(magic, REPLAY_MAGIC, strlen(REPLAY_MAGIC)) != 0 ||
        !advance(replay, REPLAY_OPENED))
        return error_set(error, -EINVAL, "not a whole capture of this version; capture it again");
    const struct hotspot_target target = replay_target(replay);
    int result = hotspot_open(&target, &replay->view.hotspot, error);
    if (result)
        return result;
    struct hotspot_object_layout layout;
    hotspot_ignore_clock(replay->view.hotspot);
    hotspot_object_layout(replay->view.hotspot, &layout);
    return 0;
}

int replay_open(const void *bytes, size_t size, struct replay **out, struct error *error)
{
    struct replay *replay = memory_zeroed(1, sizeof(*replay));
    *replay = (struct replay){
        .stepper = {step_as_kept, replay},
        .view = {.space = address_space_new(), .stepper = &replay->stepper},
        .memory = sparse_memory_empty(),
        .symbols = HASH_MAP_OF(uint64_t, uint64_t),
        .steps = HASH_MAP_OF(struct step_start, struct step_outcome),
    };
    int result = start(replay, bytes, size, error);
    if (result)
        replay_free(replay);
    else
        *out = replay;
    return result;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    hotspot_free(replay->view.hotspot);
    address_space_free(replay->view.space);
    sparse_memory_free(&replay->memory);
    hash_map_free(&replay->symbols);
    hash_map_free(&replay->steps);
    buffer_free(&replay->file);
    free(replay);
}

const struct snapshot *replay_next(struct replay *replay)
{
    hash_map_free(&replay->steps);
    return advance(replay, REPLAY_SNAPSHOT) ? &replay->snapshot : NULL;
}

const struct process_view *replay_view(const struct replay *replay)
{
    return &replay->view;
}

struct hotspot_target replay_target(struct replay *replay)
{
    return (struct hotspot_target){{read_kept, replay}, find_kept};
}
