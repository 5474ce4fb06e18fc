#include "symbolizer/hotspot/walk/blobs.h"

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/base/text.h"

#include <sys/param.h>

enum { NAME_BYTES = 96, BLOB_BYTES_LIMIT = 64 << 20, FRAME_BYTES_LIMIT = 1 << 20 };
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

/* With a copy of its end, so that a search touches no blob. */
struct placed_blob {
    uint64_t end;
    struct blob *blob;
};

void blobs_init(struct blobs *blobs, struct staleness *staleness)
{
    *blobs = (struct blobs){.jvm = staleness->jvm, .staleness = staleness};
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
    uint64_t now_ns = blobs->staleness->now_ns;
    if (now_ns - blobs->dropped_ns < IDLE_AFTER_NS)
        return;
    blobs->dropped_ns = now_ns;
    for (size_t i = 0; i < blobs->all.count; i++) {
        struct blob *blob = blobs->all.items[i];
        if (now_ns - blob->used_ns >= IDLE_AFTER_NS)
            drop_copy(blobs, blob);
    }
}

bool blobs_contain(const struct blobs *blobs, uint64_t address)
{
    return code_cache_contains(blobs->staleness->code_cache, address);
}

/* Reads as much as an nmethod's header. Returns the length of its HeapBlock, or 0 if that is free.
 */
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

/* A freed CodeBlob's header lingers, and the last bytes of a later nmethod can make its HeapBlock
 * look used again. But those overwrite the block's length first. */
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
        .compile_id = is_method(known->kind) ? jvm_record_field(jvm, &header, FIELD_NMETHOD_ID) : 0,
        .used_ns = blobs->staleness->now_ns,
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
    return search_first(i, blobs->by_start.count, blobs->by_start.items[i].end > address);
}

/* Puts `blob` in the place of all that it overlaps. A moment is measured up to the sample, as its
 * batch may come much later. */
static void insert(struct blobs *blobs, struct blob *blob)
{
    size_t first = index_after(blobs, blob->start), last = first;
    for (; last < blobs->by_start.count && blobs->by_start.items[last].blob->start < blob->end;
         last++) {
        struct blob *old = blobs->by_start.items[last].blob;
        old->replaced = true;
        if (is_method(old->kind) && blobs->staleness->sample_ns < old->used_ns + A_MOMENT_NS)
            blob->follows_running_code = true;
    }
    size_t kept = blobs->by_start.count - last;
    vector_reserve(&blobs->by_start, first + 1 + kept);
    memmove(blobs->by_start.items + first + 1, blobs->by_start.items + last,
            kept * sizeof(struct placed_blob));
    blobs->by_start.items[first] = (struct placed_blob){blob->end, blob};
    blobs->by_start.count = first + 1 + kept;
    vector_push(&blobs->all, blob);
    blobs->bytes += sizeof(*blob) + blob->nmethod.bytes;
}

bool blobs_check(struct blobs *blobs, struct blob *blob, uint64_t time_ns)
{
    if (is_permanent(blob->kind))
        return true;
    struct staleness *staleness = blobs->staleness;
    if (blob->replaced || (blob->follows_running_code && time_ns < blob->sighting.since_ns))
        return false;
    enum presence presence =
        staleness_was_code_there(staleness, &blob->sighting, blob->compile_id, time_ns);
    if (presence == PRESENCE_UNCHECKED) {
        struct jvm_record header;
        if (read_same_header(blobs->jvm, blob, &header))
            staleness_note_code(staleness, &blob->sighting);
        else
            blob->replaced = !blobs->jvm->gone;
        presence = staleness_was_code_there(staleness, &blob->sighting, blob->compile_id, time_ns);
    }
    if (!blob->replaced)
        blob->used_ns = staleness->now_ns;
    return presence == PRESENCE_CERTAIN;
}

static struct blob *load(struct blobs *blobs, uint64_t address)
{
    uint64_t start = code_cache_find_blob(blobs->staleness->code_cache, address);
    struct blob found;
    if (!start || !read_blob(blobs, start, &found))
        return NULL;
    struct blob *blob = memory_copy(&found, sizeof(found));
    insert(blobs, blob);
    staleness_note_code(blobs->staleness, &blob->sighting);
    return blob;
}

/* Reads an nmethod again whose copy was dropped. It may be freed meanwhile, hence the second look.
 */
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

static struct blob *find_cached(const struct blobs *blobs, uint64_t address)
{
    size_t index = index_after(blobs, address);
    struct blob *blob = index < blobs->by_start.count ? blobs->by_start.items[index].blob : NULL;
    return blob && address >= blob->start ? blob : NULL;
}

struct blob *blobs_find(struct blobs *blobs, uint64_t address, uint64_t time_ns)
{
    struct blob *blob = find_cached(blobs, address);
    bool is_held = blob && blobs_held_at(blobs, blob, time_ns);
    if (!blob || blob->replaced) {
        blob = load(blobs, address);
        if (!blob)
            return NULL;
        is_held = blobs_held_at(blobs, blob, time_ns);
    }
    if (is_held && address >= blob->code_start && address < blob->code_end) {
        blobs->last_compile_id = MAX(blobs->last_compile_id, blob->compile_id);
        return ensure_copy(blobs, blob) ? blob : NULL;
    }
    /* Nothing shows that it has run yet, and the JVM writes an nmethod's header before the rest. */
    drop_copy(blobs, blob);
    return NULL;
}

bool blobs_is_trap(struct blobs *blobs, uint64_t address)
{
    struct blob *blob = find_cached(blobs, address);
    if (!blob && (blob = load(blobs, address)))
        drop_copy(blobs, blob);
    return blob && blob->kind == BLOB_TRAP;
}

uint32_t blobs_last_compile_id(const struct blobs *blobs)
{
    return MAX(blobs->last_compile_id, staleness_last_compile_id(blobs->staleness));
}

bool blobs_may_be_newer(struct blobs *blobs, const struct blob *blob, uint64_t time_ns)
{
    return is_method(blob->kind) &&
           staleness_may_be_newer_code(blobs->staleness, &blob->sighting, time_ns);
}
