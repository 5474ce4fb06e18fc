#include "symbolizer/hotspot/state/java_tags.h"

#include "symbolizer/hotspot/staleness/counts.h"

#include <sys/param.h>

#define HOLDER_CLASS "asprof/ThreadTags"

enum { MOST_SLOTS = 4096, MARK_FORWARDED = 3, CHECK_FACTOR = 0x61c88647 };

/* A thread's table of ThreadLocals. */
struct locals {
    uint64_t map, table, first_slot;
    size_t slot_count;
};

static struct locals find_locals(struct objects *objects, uint64_t thread)
{
    struct locals locals = {.map = objects_get(objects, thread, JAVA_THREAD_LOCALS)};
    locals.table = objects_get(objects, locals.map, JAVA_LOCALS_TABLE);
    if (locals.table)
        locals.first_slot = objects_references_in(objects, locals.table, &locals.slot_count);
    return locals;
}

static uint64_t entry_at(struct objects *objects, const struct locals *locals, size_t slot)
{
    uint64_t stored = 0;
    size_t size = objects_reference_bytes(objects);
    jvm_read(objects->jvm, locals->first_slot + slot * size, &stored, size);
    return objects_decode_reference(objects, stored);
}

/* Leaves `layout` as it is if a collection has moved one of the objects meanwhile. */
static void describe(struct objects *objects, uint64_t thread, const struct locals *locals,
                     uint64_t entry, uint64_t holder, struct java_tag_layout *layout)
{
    const struct jvm *jvm = objects->jvm;
    uint64_t tag = objects_get(objects, holder, JAVA_ATOMIC_VALUE), hash;
    const uint64_t path[TAG_CLASS_COUNT] = {locals->map, locals->table, entry, holder, tag};
    const struct hotspot_object_layout *heap = &objects->layout;
    struct java_tag_layout found = {
        .reference_mask = heap->compressed ? UINT32_MAX : UINT64_MAX,
        .heap_base = heap->compressed ? heap->heap_base : 0,
        .reference_bytes = objects_reference_bytes(objects),
        .reference_shift = heap->compressed ? heap->reference_shift : 0,
        .is_uncolored = !heap->colored,
        .forwarded_mask = heap->leaves_old_copies ? MARK_FORWARDED : 0,
        .is_always_wide = jvm->version == 8,
        .thread_offset = jvm_value(jvm, jvm_has(jvm, FIELD_THREAD_VIRTUAL) ? FIELD_THREAD_VIRTUAL
                                                                           : FIELD_THREAD_OBJECT),
        .java_id_offset = objects_field_offset(objects, thread, JAVA_THREAD_ID),
        .map_offset = objects->fields.offsets[JAVA_THREAD_LOCALS],
        .table_offset = objects->fields.offsets[JAVA_LOCALS_TABLE],
        .holder_offset = objects->fields.offsets[JAVA_LOCAL_VALUE],
        .top_offset = objects->fields.offsets[JAVA_ATOMIC_VALUE],
        .below_offset = objects_field_offset(objects, tag, JAVA_TAG_BELOW),
        .key_offset = objects_field_offset(objects, tag, JAVA_TAG_KEY),
        .value_offset = objects_field_offset(objects, tag, JAVA_TAG_VALUE),
        .check_offset = objects_field_offset(objects, tag, JAVA_TAG_CHECK),
        .coder_offset = objects->fields.offsets[JAVA_STRING_CODER],
        .length_offset = objects->array_length_offset,
        .references_offset = locals->first_slot - locals->table,
        .characters_offset = objects_elements_offset(objects),
    };
    for (size_t i = 0; i < TAG_CLASS_COUNT; i++)
        found.class_bits[i] = objects_class_bits(objects, path[i]);
    if (!found.java_id_offset || !found.below_offset || !found.key_offset || !found.value_offset ||
        !found.check_offset || (!found.is_always_wide && !found.coder_offset) ||
        !objects_read(objects, objects_get(objects, entry, JAVA_REFERENT), JAVA_LOCAL_HASH, &hash))
        return;
    found.hash = hash;
    struct locals again = find_locals(objects, thread);
    if (again.map == locals->map && again.table == locals->table &&
        objects_get(objects, entry, JAVA_LOCAL_VALUE) == holder &&
        objects_class_bits(objects, objects_get(objects, holder, JAVA_ATOMIC_VALUE)) ==
            found.class_bits[TAG_CLASS_TAG])
        *layout = found;
}

size_t java_tags_find_layout(struct objects *objects, uint64_t thread,
                             struct java_tag_layout *layout, bool *has_second_copy)
{
    struct locals locals = find_locals(objects, thread);
    size_t count = 1;
    for (size_t slot = 0; slot < MIN(locals.slot_count, MOST_SLOTS); slot++) {
        jvm_begin_nearby_reads(objects->jvm);
        uint64_t entry = entry_at(objects, &locals, slot);
        uint64_t value = objects_get(objects, entry, JAVA_LOCAL_VALUE);
        uint64_t class_bits = value ? objects_class_bits(objects, value) : 0;
        bool is_holder = value && objects_has_class(objects, value, HOLDER_CLASS);
        jvm_end_metadata_reads(objects->jvm);
        count++;
        if (is_holder && !layout->thread_offset)
            describe(objects, thread, &locals, entry, value, layout);
        else if (is_holder)
            *has_second_copy |= class_bits != layout->class_bits[TAG_CLASS_HOLDER];
    }
    return count;
}

static uint64_t find_holder(struct objects *objects, uint64_t thread,
                            const struct java_tag_layout *layout)
{
    struct locals locals = find_locals(objects, thread);
    for (uint32_t i = 0; locals.slot_count && i < JAVA_TAGS_MOST_PROBES; i++) {
        uint64_t entry = entry_at(objects, &locals, (layout->hash + i) & (locals.slot_count - 1));
        uint64_t value = objects_get(objects, entry, JAVA_LOCAL_VALUE);
        if (!entry || objects_class_bits(objects, value) == layout->class_bits[TAG_CLASS_HOLDER])
            return value;
    }
    return 0;
}

static bool add_string(struct objects *objects, uint64_t tag, enum java_field field,
                       struct buffer *list)
{
    bool is_read = objects_read_string(objects, objects_get(objects, tag, field), list);
    buffer_add_u8(list, 0);
    return is_read;
}

bool java_tags_read(struct objects *objects, uint64_t thread, const struct java_tag_layout *layout,
                    struct buffer *list)
{
    uint64_t holder = find_holder(objects, thread, layout);
    uint64_t tag = objects_get(objects, holder, JAVA_ATOMIC_VALUE), below;
    for (size_t count = 0; holder; count++, tag = below) {
        if (!objects_read(objects, tag, JAVA_TAG_BELOW, &below))
            return false;
        if (!below)
            break;
        size_t start = list->count;
        if (count == JAVA_TAGS_MOST || !add_string(objects, tag, JAVA_TAG_KEY, list) ||
            !add_string(objects, tag, JAVA_TAG_VALUE, list)) {
            list->count = start;
            return false;
        }
    }
    return true;
}

/* Appends the next text, and returns its String.hashCode(). */
static uint32_t decode_text(struct cursor *copy, struct java_tag_text *text, struct buffer *list)
{
    const uint8_t *header = cursor_bytes(copy, sizeof(*text));
    *text = (struct java_tag_text){0};
    if (header)
        memcpy(text, header, sizeof(*text));
    size_t unit_bytes = text->is_wide ? 2 : 1;
    struct cursor units = cursor_slice(copy, text->bytes), characters = units;
    cursor_bytes(copy, -text->bytes % 4);
    objects_add_characters(&characters, unit_bytes, list);
    buffer_add_u8(list, 0);
    uint32_t hash = 0;
    while (cursor_left(&units) >= unit_bytes)
        hash = 31 * hash + (uint32_t)cursor_little_endian(&units, unit_bytes);
    return hash;
}

bool hotspot_decode_tags(const struct memory_copy *copy, uint32_t java_id, struct buffer *list)
{
    struct cursor texts = cursor_over(copy->bytes, copy->size);
    size_t first = list->count;
    while (cursor_left(&texts)) {
        struct java_tag_text text;
        size_t start = list->count;
        uint32_t check = java_id * CHECK_FACTOR + decode_text(&texts, &text, list);
        /* The copy had no room for this key's value. */
        if (!texts.failed && !cursor_left(&texts)) {
            list->count = start;
            break;
        }
        check = check * CHECK_FACTOR + decode_text(&texts, &text, list);
        if (texts.failed || check != text.check) {
            list->count = first;
            return false;
        }
    }
    return true;
}

uint32_t hotspot_loaded_class_count(const struct snapshot *snapshot)
{
    return snapshot->jvm_counts.values[COUNT_LOADED];
}
