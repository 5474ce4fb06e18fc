#include "symbolizer/hotspot/blobs.h"

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <sys/param.h>

enum {
    NAME_BYTES = 96,
    BLOB_BYTES_LIMIT = 64 << 20,
    FRAME_BYTES_LIMIT = 1 << 20,
    FREE_SEGMENT = 0xff,
    MAP_WINDOW_BYTES = 512,
    MAP_WINDOW_LIMIT = 512,
};
/* Adapters and native wrappers take the place of old code without being counted. */
static const uint64_t TRUSTED_FOR_NS = 5000000000;
static const uint64_t TIGHT_FOR_NS = 2000000000;
static const uint64_t A_MOMENT_NS = 100000000;
static const uint64_t IDLE_AFTER_NS = 10000000000;

static const struct known_blob {
    const char *name_pattern;
    enum blob_kind kind;
    const char *shown_as;
} KNOWN_BLOBS[] = {
    {"nmethod", BLOB_COMPILED, NULL},
    {"native nmethod", BLOB_NATIVE_WRAPPER, NULL},
    {"Interpreter", BLOB_INTERPRETER, NULL},
    {"StubRoutines*", BLOB_ROUTINES, "StubRoutines"},
    {"upcall_stub*", BLOB_STUB, "upcall_stub"},
    {"I2C/C2I adapters", BLOB_ADAPTER, "I2C/C2I adapter"},
    {"MethodHandles adapters", BLOB_ADAPTER, "method handle adapter"},
    {"vtable chunks", BLOB_DISPATCH, "vtable or itable stub"},
    {"InlineCacheBuffer", BLOB_DISPATCH, "inline cache stub"},
    {"SafepointBlob", BLOB_TRAP, NULL},
    {"DeoptimizationBlob", BLOB_TRAP, NULL},
    {"UncommonTrapBlob", BLOB_TRAP, NULL},
    {"*", BLOB_STUB, NULL},
};

static bool add_heap(struct blobs *blobs, uint64_t address)
{
    struct jvm *jvm = blobs->jvm;
    uint64_t memory = address + jvm_value(jvm, FIELD_CODE_HEAP_MEMORY);
    uint64_t map = address + jvm_value(jvm, FIELD_CODE_HEAP_MAP);
    struct code_heap heap = {
        .start = jvm_field(jvm, memory, FIELD_SPACE_START),
        .end = jvm_field(jvm, memory, FIELD_SPACE_END),
        .segment_map = jvm_field(jvm, map, FIELD_SPACE_START),
        .segment_shift = jvm_field(jvm, address, FIELD_CODE_HEAP_SHIFT),
    };
    if (blobs->heap_count == CODE_HEAP_LIMIT || !heap.start || heap.end <= heap.start ||
        heap.end - heap.start > UINT32_MAX || heap.segment_shift < 3 || heap.segment_shift > 12)
        return false;
    blobs->heaps[blobs->heap_count++] = heap;
    blobs->activity->sweeps.cache_bytes += heap.end - heap.start;
    return true;
}

bool blobs_init(struct blobs *blobs, struct activity *activity)
{
    struct jvm *jvm = activity->jvm;
    *blobs = (struct blobs){.jvm = jvm, .activity = activity};
    if (jvm_has(jvm, FIELD_CODE_HEAP))
        return add_heap(blobs, jvm_static(jvm, FIELD_CODE_HEAP));

    uint64_t list = jvm_static(jvm, FIELD_CODE_HEAPS);
    uint64_t count = jvm_field(jvm, list, FIELD_LIST_LENGTH);
    uint64_t items = jvm_field(jvm, list, FIELD_LIST_ITEMS);
    for (uint64_t i = 0; i < count; i++)
        if (!add_heap(blobs, jvm_word(jvm, items + i * sizeof(uint64_t))))
            return false;
    return count > 0;
}

void blobs_clear(struct blobs *blobs)
{
    for (size_t i = 0; i < blobs->all.count; i++) {
        nmethod_free(&blobs->all.items[i]->nmethod);
        free(blobs->all.items[i]->name);
        free(blobs->all.items[i]);
    }
    vector_free(&blobs->all);
    vector_free(&blobs->by_start);
    blobs->bytes = 0;
}

static void drop_copy(struct blobs *blobs, struct blob *blob)
{
    blobs->bytes -= blob->nmethod.bytes;
    nmethod_free(&blob->nmethod);
}

void blobs_drop_idle_copies(struct blobs *blobs)
{
    uint64_t now_ns = blobs->activity->now_ns;
    if (now_ns - blobs->dropped_ns < IDLE_AFTER_NS)
        return;
    blobs->dropped_ns = now_ns;
    for (size_t i = 0; i < blobs->all.count; i++) {
        struct blob *blob = blobs->all.items[i];
        if (now_ns - blob->used_ns >= IDLE_AFTER_NS)
            drop_copy(blobs, blob);
    }
}

static const struct code_heap *heap_of(const struct blobs *blobs, uint64_t address)
{
    for (const struct code_heap *heap = blobs->heaps; heap < blobs->heaps + blobs->heap_count;
         heap++)
        if (address >= heap->start && address < heap->end)
            return heap;
    return NULL;
}

bool blobs_contain(const struct blobs *blobs, uint64_t address)
{
    return heap_of(blobs, address) != NULL;
}

/* The map has a byte for each segment: how far to go back towards the first of its block. */
static uint64_t find_block(struct jvm *jvm, const struct code_heap *heap, uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_shift;
    for (size_t i = 0; i < MAP_WINDOW_LIMIT; i++) {
        uint8_t window[MAP_WINDOW_BYTES];
        uint64_t first = segment - MIN(segment, sizeof(window) - 1);
        if (!jvm_read(jvm, heap->segment_map + first, window, segment - first + 1))
            return 0;
        while (segment >= first) {
            uint8_t hop = window[segment - first];
            if (hop == 0)
                return heap->start + (segment << heap->segment_shift);
            if (hop == FREE_SEGMENT || hop > segment)
                return 0;
            segment -= hop;
        }
    }
    return 0;
}

/* Reads as much as an nmethod's header. Returns the length of the block that starts with it, or 0
 * if that is free. */
static uint64_t read_header(struct jvm *jvm, uint64_t start, struct jvm_record *header)
{
    size_t block_bytes = jvm_value(jvm, FIELD_BLOCK_BYTES);
    size_t size = block_bytes + jvm_value(jvm, FIELD_NMETHOD_BYTES);
    if (!jvm_read_record(jvm, start - block_bytes, size, header) ||
        !jvm_record_field(jvm, header, FIELD_BLOCK_USED))
        return 0;
    uint64_t block_length = jvm_record_field(jvm, header, FIELD_BLOCK_LENGTH);
    header->address = start;
    header->size -= block_bytes;
    memmove(header->bytes, header->bytes + block_bytes, header->size);
    return block_length;
}

static bool is_method(enum blob_kind kind)
{
    return kind == BLOB_COMPILED || kind == BLOB_NATIVE_WRAPPER;
}

/* Any other blob may be freed, or lie where a method was: a compiler's buffer, an adapter. */
static bool is_permanent(enum blob_kind kind)
{
    return kind == BLOB_INTERPRETER || kind == BLOB_ROUTINES || kind == BLOB_TRAP;
}

/* A freed header lingers, and the last bytes of a later method can make its block look used again.
 * But those cover the block's length first. */
static uint64_t identity_of(const struct jvm *jvm, const struct jvm_record *header,
                            uint64_t block_length, enum blob_kind kind)
{
    const uint64_t traits[] = {
        block_length,
        jvm_record_field(jvm, header, FIELD_BLOB_NAME),
        jvm_record_field(jvm, header, FIELD_BLOB_SIZE),
        is_method(kind) ? jvm_record_field(jvm, header, FIELD_NMETHOD_ID) : 0,
    };
    return hash_bytes(traits, sizeof(traits));
}

static bool read_same_header(struct jvm *jvm, const struct blob *blob, struct jvm_record *header)
{
    uint64_t block_length = read_header(jvm, blob->start, header);
    return block_length && identity_of(jvm, header, block_length, blob->kind) == blob->identity;
}

static void mark_checked(const struct activity *activity, struct blob *blob)
{
    blob->checked_ns = activity->now_ns;
    blob->compilation_epoch = activity->compilations.epoch;
    blob->unloading_epoch = activity->unloadings.epoch;
}

static bool read_blob(struct blobs *blobs, uint64_t start, struct blob *blob)
{
    struct jvm *jvm = blobs->jvm;
    struct jvm_record header;
    char name[NAME_BYTES];
    uint64_t block_length = read_header(jvm, start, &header);
    if (!block_length ||
        !jvm_read_text(jvm, jvm_record_field(jvm, &header, FIELD_BLOB_NAME), name, sizeof(name)))
        return false;
    const struct known_blob *known = KNOWN_BLOBS;
    while (!text_matches(known->name_pattern, name))
        known++;

    uint64_t frame_bytes = jvm_record_field(jvm, &header, FIELD_BLOB_FRAME_WORDS) * 8;
    *blob = (struct blob){
        .kind = known->kind,
        .start = start,
        .code_start = jvm_record_place(jvm, &header, FIELD_BLOB_CODE),
        .code_end = jvm_record_place(jvm, &header, FIELD_BLOB_DATA),
        .end = jvm_record_place(jvm, &header, FIELD_BLOB_SIZE),
        .frame_bytes = frame_bytes <= FRAME_BYTES_LIMIT ? frame_bytes : 0,
        .identity = identity_of(jvm, &header, block_length, known->kind),
        .first_seen_ns = activity_time_ns(blobs->activity),
    };
    blob->frame_complete =
        blob->code_start + jvm_record_field(jvm, &header, FIELD_BLOB_FRAME_COMPLETE);
    /* A blob that gave back its unused tail may still say that its code goes on. */
    blob->code_end = MIN(blob->code_end, blob->end);
    if (blob->code_start < start || blob->code_start >= blob->code_end ||
        blob->end - start > BLOB_BYTES_LIMIT)
        return false;
    if (is_method(blob->kind))
        return nmethod_read(jvm, &header, blob->code_start, blob->code_end, &blob->nmethod);

    struct buffer shown = {0};
    text_add_printable(&shown, known->shown_as ? known->shown_as : name);
    blob->name = memory_copy_text(buffer_text(&shown));
    buffer_free(&shown);
    return true;
}

/* The index of the first blob that ends after `address`. */
static size_t index_after(const struct blobs *blobs, uint64_t address)
{
    size_t low = 0, high = blobs->by_start.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (blobs->by_start.items[middle]->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void note_replacement(struct blobs *blobs)
{
    uint64_t *times = blobs->replacements_ns;
    if (times[0] == blobs->activity->now_ns)
        return;
    memmove(times + 1, times, sizeof(blobs->replacements_ns) - sizeof(*times));
    times[0] = blobs->activity->now_ns;
}

/* Puts `blob` in the place of all that it overlaps. */
static void insert(struct blobs *blobs, struct blob *blob)
{
    size_t first = index_after(blobs, blob->start), last = first;
    for (; last < blobs->by_start.count && blobs->by_start.items[last]->start < blob->end; last++) {
        struct blob *old = blobs->by_start.items[last];
        old->replaced = true;
        if (is_method(old->kind) && blobs->activity->now_ns - old->used_ns < A_MOMENT_NS)
            blob->follows_running_code = true;
    }
    if (blob->follows_running_code)
        note_replacement(blobs);
    size_t kept = blobs->by_start.count - last;
    vector_reserve(&blobs->by_start, first + 1 + kept);
    memmove(blobs->by_start.items + first + 1, blobs->by_start.items + last,
            kept * sizeof(struct blob *));
    blobs->by_start.items[first] = blob;
    blobs->by_start.count = first + 1 + kept;
    vector_push(&blobs->all, blob);
    blobs->bytes += sizeof(*blob) + blob->nmethod.bytes;
}

static bool is_there(struct blobs *blobs, struct blob *blob)
{
    const struct activity *activity = blobs->activity;
    bool recent = activity->now_ns - blob->checked_ns < TRUSTED_FOR_NS;
    bool same_code = blob->compilation_epoch == activity->compilations.epoch;
    bool same_classes = blob->unloading_epoch == activity->unloadings.epoch;
    if (recent && (is_permanent(blob->kind) || (same_code && same_classes)))
        return true;

    struct jvm_record header;
    if (read_same_header(blobs->jvm, blob, &header)) {
        mark_checked(activity, blob);
        return true;
    }
    return blobs->jvm->gone &&
           (is_permanent(blob->kind) || (same_classes && (recent || same_code)));
}

bool blobs_still_hold(struct blobs *blobs, struct blob *blob)
{
    blob->replaced = blob->replaced || !is_there(blobs, blob);
    if (!blob->replaced)
        blob->used_ns = blobs->activity->now_ns;
    return !blob->replaced;
}

static struct blob *load(struct blobs *blobs, uint64_t address)
{
    const struct code_heap *heap = heap_of(blobs, address);
    uint64_t block = heap ? find_block(blobs->jvm, heap, address) : 0;
    struct blob found;
    if (!block || !read_blob(blobs, block + jvm_value(blobs->jvm, FIELD_BLOCK_BYTES), &found))
        return NULL;
    struct blob *blob = memory_copy(&found, sizeof(found));
    insert(blobs, blob);
    mark_checked(blobs->activity, blob);
    blob->in_place_from_ns = activity_code_in_place_from_ns(blobs->activity);
    blob->used_ns = blobs->activity->now_ns;
    return blob;
}

/* Reads a method again whose copy was dropped. It may be freed meanwhile, hence the second look. */
static bool ensure_copy(struct blobs *blobs, struct blob *blob)
{
    struct jvm_record header;
    struct nmethod copy;
    if (!is_method(blob->kind) || blob->nmethod.code.bytes)
        return true;
    if (!read_same_header(blobs->jvm, blob, &header) ||
        !nmethod_read(blobs->jvm, &header, blob->code_start, blob->code_end, &copy))
        return false;
    if (!read_same_header(blobs->jvm, blob, &header)) {
        nmethod_free(&copy);
        return false;
    }
    blob->nmethod = copy;
    blobs->bytes += copy.bytes;
    return true;
}

struct blob *blobs_find(struct blobs *blobs, uint64_t address, uint64_t time_ns)
{
    size_t index = index_after(blobs, address);
    struct blob *blob = index < blobs->by_start.count ? blobs->by_start.items[index] : NULL;
    if (!blob || address < blob->start || !blobs_still_hold(blobs, blob))
        blob = load(blobs, address);
    if (!blob)
        return NULL;
    if (address >= blob->code_start && address < blob->code_end &&
        blobs_held_at(blobs, blob, time_ns))
        return ensure_copy(blobs, blob) ? blob : NULL;
    /* Nothing shows that it has run yet, and the JVM writes a method's header before the rest. */
    drop_copy(blobs, blob);
    return NULL;
}

bool blobs_note_misfit(struct blobs *blobs, const struct blob *blob, uint64_t time_ns)
{
    bool is_newer = is_method(blob->kind) && blob->first_seen_ns > time_ns &&
                    blobs->activity->compilations.changed_ns > time_ns;
    if (is_newer)
        note_replacement(blobs);
    return is_newer;
}

/* Code that a sample ran can be gone by the first read only if classes were unloaded, if the JVM
 * got round to freeing code, or if the code cache is so tight that it keeps replacing code just
 * after it ran. */
bool blobs_held_at(const struct blobs *blobs, const struct blob *blob, uint64_t time_ns)
{
    const struct activity *activity = blobs->activity;
    if (blob->first_seen_ns <= time_ns)
        return true;
    uint64_t oldest_ns = blobs->replacements_ns[ARRAY_COUNT(blobs->replacements_ns) - 1];
    bool is_tight = oldest_ns && activity->now_ns - oldest_ns < TIGHT_FOR_NS &&
                    activity->compilations.changed_ns > time_ns;
    return !blob->follows_running_code &&
           (is_permanent(blob->kind) || (!is_tight && blob->in_place_from_ns <= time_ns));
}
