/* Bounded reads of a JVM's memory, by its layout. A read that fails gives false or 0. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/hotspot/layout/layout.h"

enum { JVM_EXCERPT_COUNT = 16, JVM_EXCERPT_BYTES = 1536 };

/* Recent reads of class metadata, each with its surroundings. A read is a system call, and the
 * parts of a method lie close together. */
struct jvm_excerpts {
    struct memory_copy copies[JVM_EXCERPT_COUNT];
    uint8_t bytes[JVM_EXCERPT_COUNT][JVM_EXCERPT_BYTES];
    uint64_t batch;
    size_t taken;
    bool in_use;
};

struct jvm {
    struct memory_reader memory;
    struct layout layout;
    /* 8, 11, 17… */
    unsigned version;
    /* A read found that the process has exited. */
    bool gone;
    struct jvm_excerpts excerpts;
};

/* The first bytes of a structure, fetched in one read. */
struct jvm_record {
    uint64_t address;
    size_t size;
    uint8_t bytes[512];
};

static inline bool jvm_has(const struct jvm *jvm, enum field field)
{
    return jvm->layout.entries[field].present;
}

/* An offset, a size or a constant. */
static inline uint64_t jvm_value(const struct jvm *jvm, enum field field)
{
    return jvm->layout.entries[field].value;
}

/* Between these two, a read may give bytes from earlier in `batch`. That is still later than any
 * sample of the batch, so it suits what a sample points to and the JVM never changes. */
void jvm_begin_metadata_reads(struct jvm *jvm, uint64_t batch);
void jvm_end_metadata_reads(struct jvm *jvm);
/* The same for a few neighbouring objects: a read may give bytes from as early as this call. */
void jvm_begin_nearby_reads(struct jvm *jvm);

bool jvm_read(struct jvm *jvm, uint64_t address, void *out, size_t size);
uint64_t jvm_word(struct jvm *jvm, uint64_t address);
/* A member of the structure at `address`. */
uint64_t jvm_field(struct jvm *jvm, uint64_t address, enum field field);
uint64_t jvm_static(struct jvm *jvm, enum field field);

bool jvm_read_record(struct jvm *jvm, uint64_t address, size_t size, struct jvm_record *record);
uint64_t jvm_record_field(const struct jvm *jvm, const struct jvm_record *record, enum field field);
/* The address that a member gives, be it a pointer or an offset from the structure's start. */
uint64_t jvm_record_place(const struct jvm *jvm, const struct jvm_record *record, enum field field);

/* A C string, cut to fit `size`. */
bool jvm_read_text(struct jvm *jvm, uint64_t address, char *out, size_t size);
/* Appends the text of a Symbol as valid UTF-8. */
bool jvm_read_symbol(struct jvm *jvm, uint64_t symbol, struct buffer *out);
/* The same for the Symbol at `index` in a constant pool. */
bool jvm_read_pool_symbol(struct jvm *jvm, uint64_t pool, uint32_t index, struct buffer *out);
bool jvm_symbol_is(struct jvm *jvm, uint64_t symbol, const char *expected);

/* The next number of a stream that HotSpot compressed: debug information, lines, fields. */
uint32_t jvm_next_number(const struct jvm *jvm, struct cursor *stream);
