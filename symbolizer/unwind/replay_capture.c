#include "symbolizer/unwind/replay_capture.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/unwind/replay_format.h"

#include <ctype.h>
#include <errno.h>
#include <zstd.h>

enum { DEPTH_LIMIT = 8192, COMPRESSION_LEVEL = 15, SHORTEST_PATH = 6 };

struct replay_capture {
    struct hotspot_target target;
    struct native_stepper stepper;
    struct process_view view;
    struct sparse_memory memory;
    /* From the start of each mapping that was written to its end. */
    struct hash_map mappings;
    struct buffer file;
    struct buffer record;
    struct buffer stack;
    struct walked_stack walked;
};

static void end_record(struct replay_capture *capture, enum replay_tag tag)
{
    buffer_add_varint(&capture->file, tag);
    buffer_add_varint(&capture->file, capture->record.count);
    buffer_add(&capture->file, capture->record.items, capture->record.count);
    capture->record.count = 0;
}

static void add_name(struct buffer *record, const char *name)
{
    buffer_add(record, name, strlen(name) + 1);
}

static void add_registers(struct buffer *record, const struct registers *registers)
{
    buffer_add_varint(record, registers->known);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        buffer_add_varint(record, registers->known >> i & 1 ? registers->value[i] : 0);
}

static bool is_path_character(uint8_t byte)
{
    return byte < 0x80 && (isalnum(byte) || (byte && strchr("/._-+", byte)));
}

/* Zeroes each word that starts with a slash and has another. A class's name does not. */
static void blank_paths(uint8_t *bytes, size_t size)
{
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && is_path_character(bytes[end]);)
            end++;
        if (end - start >= SHORTEST_PATH && bytes[start] == '/' &&
            memchr(bytes + start + 1, '/', end - start - 1))
            memset(bytes + start, 0, end - start);
    }
}

static int read_and_keep(void *context, uint64_t address, void *out, size_t size)
{
    struct replay_capture *capture = context;
    int result = capture->target.memory.read(capture->target.memory.context, address, out, size);
    if (result == -ESRCH)
        end_record(capture, REPLAY_EXITED);
    if (result)
        return result;
    blank_paths(out, size);
    if (sparse_memory_write(&capture->memory, address, out, size)) {
        buffer_add_varint(&capture->record, address);
        buffer_add(&capture->record, out, size);
        end_record(capture, REPLAY_MEMORY);
    }
    return 0;
}

static uint64_t find_and_keep(void *context, const char *name)
{
    struct replay_capture *capture = context;
    uint64_t address = capture->target.find_symbol(capture->target.memory.context, name);
    buffer_add_varint(&capture->record, address);
    add_name(&capture->record, name);
    end_record(capture, REPLAY_SYMBOL);
    return address;
}

static void keep_mapping(struct replay_capture *capture, uint64_t address)
{
    const struct mapping *mapping = address_space_find(capture->view.space, address);
    uint64_t *end = mapping ? hash_map_put(&capture->mappings, &mapping->start, NULL) : NULL;
    if (!end || *end == mapping->end)
        return;
    *end = mapping->end;
    buffer_add_varint(&capture->record, mapping->start);
    buffer_add_varint(&capture->record, mapping->end);
    buffer_add_varint(&capture->record, mapping->file_offset);
    add_name(&capture->record, text_base_name(mapping->path));
    end_record(capture, REPLAY_MAPPING);
}

static enum native_step_result step_and_keep(void *context, const struct snapshot *snapshot,
                                             struct walk_position *position, enum cause *cause)
{
    struct replay_capture *capture = context;
    struct buffer *record = &capture->record;
    keep_mapping(capture, position->registers.value[REGISTER_PC]);
    buffer_add_varint(record, position->registers.value[REGISTER_PC]);
    buffer_add_varint(record, position->registers.value[REGISTER_SP]);
    enum native_step_result result = native_step(capture->view.space, snapshot, position, cause);
    buffer_add_varint(record, result);
    buffer_add_varint(record, position->interrupted);
    add_registers(record, &position->registers);
    add_name(record, cause_words(result == NATIVE_FAILED ? *cause : CAUSE_NONE));
    end_record(capture, REPLAY_NATIVE_STEP);
    return result;
}

int replay_capture_new(const struct hotspot_target *target, struct address_space *space,
                       struct replay_capture **out, struct error *error)
{
    struct replay_capture *capture = memory_zeroed(1, sizeof(*capture));
    *capture = (struct replay_capture){
        .target = *target,
        .stepper = {step_and_keep, capture},
        .view = {.space = space, .stepper = &capture->stepper},
        .memory = sparse_memory_empty(),
        .mappings = HASH_MAP_OF(uint64_t, uint64_t),
    };
    buffer_add_text(&capture->file, REPLAY_MAGIC);
    const struct hotspot_target watched = {{read_and_keep, capture}, find_and_keep};
    int result = hotspot_open(&watched, &capture->view.hotspot, error);
    if (result) {
        replay_capture_free(capture);
        return result;
    }
    /* The sampler's copies of thread names can be decoded only after this. */
    struct hotspot_object_layout layout;
    hotspot_object_layout(capture->view.hotspot, &layout);
    end_record(capture, REPLAY_OPENED);
    *out = capture;
    return 0;
}

void replay_capture_free(struct replay_capture *capture)
{
    if (!capture)
        return;
    hotspot_free(capture->view.hotspot);
    sparse_memory_free(&capture->memory);
    hash_map_free(&capture->mappings);
    buffer_free(&capture->file);
    buffer_free(&capture->record);
    buffer_free(&capture->stack);
    vector_free(&capture->walked.frames);
    free(capture);
}

/* With room for one more walk. */
static bool is_full(const struct replay_capture *capture)
{
    return capture->file.count > REPLAY_BYTES_LIMIT - REPLAY_BYTES_LIMIT / 8;
}

void replay_capture_begin_batch(struct replay_capture *capture, uint64_t now_ns)
{
    if (is_full(capture))
        return;
    buffer_add_varint(&capture->record, now_ns);
    end_record(capture, REPLAY_BATCH);
    hotspot_begin_batch(capture->view.hotspot, now_ns);
}

static void add_copy(struct buffer *record, const struct memory_copy *copy)
{
    buffer_add_varint(record, copy->address);
    buffer_add_varint(record, copy->size);
    buffer_add(record, copy->bytes, copy->size);
}

bool replay_capture_add(struct replay_capture *capture, const struct snapshot *snapshot)
{
    if (is_full(capture))
        return false;
    struct snapshot blanked = *snapshot;
    capture->stack.count = 0;
    buffer_add(&capture->stack, snapshot->stack.bytes, snapshot->stack.size);
    blank_paths(capture->stack.items, capture->stack.count);
    blanked.stack.bytes = capture->stack.items;
    blanked.frozen_count = 0;

    struct hotspot_thread thread;
    unwind(&capture->view, &blanked, DEPTH_LIMIT, &capture->walked);
    hotspot_place(capture->view.hotspot, &capture->walked, blanked.time_ns);
    hotspot_find_thread(capture->view.hotspot, &blanked, 0, &thread);

    struct buffer *record = &capture->record;
    buffer_add_varint(record, blanked.time_ns);
    buffer_add_varint(record, blanked.tid);
    buffer_add_varint(record, blanked.thread_pointer);
    buffer_add_varint(record, blanked.stack_cut);
    add_registers(record, &blanked.registers);
    add_copy(record, &blanked.stack);
    add_copy(record, &blanked.java_thread);
    add_copy(record, &blanked.name_string);
    add_copy(record, &blanked.name_array);
    buffer_add_varint(record, blanked.jvm_counts.copied);
    for (size_t i = 0; i < SNAPSHOT_JVM_COUNTS; i++)
        buffer_add_varint(record, blanked.jvm_counts.values[i]);
    end_record(capture, REPLAY_SNAPSHOT);
    return true;
}

int replay_capture_write(const struct replay_capture *capture, int fd)
{
    size_t capacity = ZSTD_compressBound(capture->file.count);
    void *packed = memory_resize(NULL, capacity, 1);
    size_t size = ZSTD_compress(packed, capacity, capture->file.items, capture->file.count,
                                COMPRESSION_LEVEL);
    int result = ZSTD_isError(size) ? -ENOMEM : file_write_all(fd, packed, size);
    free(packed);
    return result;
}
