#include "symbolizer/hotspot/layout/jvm.h"

#include "symbolizer/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    PAGE_BYTES = CPU_SMALLEST_PAGE_BYTES,
    MARGIN_BYTES = 512,
    TEXT_PIECE_BYTES = 40,
    SYMBOL_BYTES_LIMIT = 4096,
};

void jvm_begin_metadata_reads(struct jvm *jvm, uint64_t batch)
{
    if (jvm->excerpts.batch != batch)
        jvm->excerpts.taken = 0;
    jvm->excerpts.batch = batch;
    jvm->excerpts.in_use = true;
}

void jvm_begin_nearby_reads(struct jvm *jvm)
{
    jvm_begin_metadata_reads(jvm, UINT64_MAX);
    jvm->excerpts.taken = 0;
}

void jvm_end_metadata_reads(struct jvm *jvm)
{
    jvm->excerpts.in_use = false;
}

static bool read_exactly(struct jvm *jvm, uint64_t address, void *out, size_t size)
{
    int result = size && !jvm->gone ? jvm->memory.read(jvm->memory.context, address, out, size) : 0;
    jvm->gone |= result == -ESRCH;
    return result == 0 && !jvm->gone;
}

static bool read_through_excerpt(struct jvm *jvm, uint64_t address, void *out, size_t size)
{
    struct jvm_excerpts *excerpts = &jvm->excerpts;
    for (size_t i = 0; i < MIN(excerpts->taken, JVM_EXCERPT_COUNT); i++) {
        if (memory_copy_read(&excerpts->copies[i], address, out, size))
            return true;
    }
    if (size > JVM_EXCERPT_BYTES - 2 * MARGIN_BYTES)
        return false;
    /* The pages around may be absent. */
    uint64_t before = MIN(MARGIN_BYTES, address % PAGE_BYTES);
    uint64_t after = MIN(MARGIN_BYTES, (0 - (address + size)) % PAGE_BYTES);
    size_t index = excerpts->taken++ % JVM_EXCERPT_COUNT;
    struct memory_copy *copy = &excerpts->copies[index];
    *copy = (struct memory_copy){address - before, excerpts->bytes[index], before + size + after};
    if (!read_exactly(jvm, copy->address, excerpts->bytes[index], copy->size))
        copy->size = 0;
    return memory_copy_read(copy, address, out, size);
}

bool jvm_read(struct jvm *jvm, uint64_t address, void *out, size_t size)
{
    if (jvm->gone || address < PAGE_BYTES || address + size < address)
        return false;
    return (jvm->excerpts.in_use && read_through_excerpt(jvm, address, out, size)) ||
           read_exactly(jvm, address, out, size);
}

uint64_t jvm_word(struct jvm *jvm, uint64_t address)
{
    uint64_t word = 0;
    return jvm_read(jvm, address, &word, sizeof(word)) ? word : 0;
}

uint64_t jvm_field(struct jvm *jvm, uint64_t address, enum field field)
{
    const struct layout_entry *entry = &jvm->layout.entries[field];
    uint64_t value = 0;
    return entry->present && jvm_read(jvm, address + entry->value, &value, entry->width) ? value
                                                                                         : 0;
}

uint64_t jvm_static(struct jvm *jvm, enum field field)
{
    return jvm_field(jvm, 0, field);
}

bool jvm_read_record(struct jvm *jvm, uint64_t address, size_t size, struct jvm_record *record)
{
    record->address = address;
    record->size = size;
    if (size <= sizeof(record->bytes) && jvm_read(jvm, address, record->bytes, size))
        return true;
    record->size = 0;
    return false;
}

uint64_t jvm_record_field(const struct jvm *jvm, const struct jvm_record *record, enum field field)
{
    const struct layout_entry *entry = &jvm->layout.entries[field];
    struct cursor cursor = cursor_over(record->bytes, record->size);
    cursor_seek(&cursor, entry->value);
    return cursor_little_endian(&cursor, entry->width);
}

uint64_t jvm_record_place(const struct jvm *jvm, const struct jvm_record *record, enum field field)
{
    bool is_pointer = jvm->layout.entries[field].width == sizeof(uint64_t);
    return jvm_record_field(jvm, record, field) + (is_pointer ? 0 : record->address);
}

bool jvm_read_text(struct jvm *jvm, uint64_t address, char *out, size_t size)
{
    size_t length = 0;
    while (length < size - 1) {
        /* The page behind the text may be absent. */
        size_t piece = MIN(TEXT_PIECE_BYTES, PAGE_BYTES - (address + length) % PAGE_BYTES);
        piece = MIN(piece, size - 1 - length);
        if (!jvm_read(jvm, address + length, out + length, piece)) {
            out[0] = '\0';
            return false;
        }
        if (memchr(out + length, '\0', piece))
            return true;
        length += piece;
    }
    out[length] = '\0';
    return true;
}

bool jvm_read_symbol(struct jvm *jvm, uint64_t symbol, struct buffer *out)
{
    char text[SYMBOL_BYTES_LIMIT];
    size_t length = jvm_field(jvm, symbol, FIELD_SYMBOL_LENGTH);
    length = MIN(length, sizeof(text));
    if (!length || !jvm_read(jvm, symbol + jvm_value(jvm, FIELD_SYMBOL_TEXT), text, length) ||
        memchr(text, '\0', length))
        return false;
    for (const char *next = text; next < text + length;) {
        uint32_t character = text_next_character(&next, text + length);
        text_add_character(out, character ? character : TEXT_REPLACEMENT_CHARACTER);
    }
    return true;
}

bool jvm_symbol_is(struct jvm *jvm, uint64_t symbol, const char *expected)
{
    struct buffer text = {0};
    bool same = jvm_field(jvm, symbol, FIELD_SYMBOL_LENGTH) == strlen(expected) &&
                jvm_read_symbol(jvm, symbol, &text) && strcmp(buffer_text(&text), expected) == 0;
    buffer_free(&text);
    return same;
}

bool jvm_read_pool_symbol(struct jvm *jvm, uint64_t pool, uint32_t index, struct buffer *out)
{
    uint64_t slot = pool + jvm_value(jvm, FIELD_POOL_BYTES) + index * sizeof(uint64_t);
    return index && jvm_read_symbol(jvm, jvm_word(jvm, slot), out);
}

/* Up to five bytes, each worth 64 times the one before; a byte below 192 is the last. From JDK 20
 * on, every byte is stored plus one. */
uint32_t jvm_next_number(const struct jvm *jvm, struct cursor *stream)
{
    uint32_t bias = jvm->version >= 20;
    uint32_t number = 0;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
        uint32_t byte = cursor_u8(stream);
        if (byte < bias)
            cursor_fail(stream);
        number += (byte - bias) << shift;
        if (byte < 192)
            break;
    }
    return stream->failed ? 0 : number;
}
