/* What the reader and the writer of JFR files must agree on.
 *
 * A file is a series of chunks, each complete in itself:
 *
 *     | header | record | record | … |          record: | size | type id | fields … |
 *
 * One record is the metadata, which describes every type. Checkpoint records hold the constants
 * (threads, stacks, methods, names) to which fields refer by key. All others are events. The
 * header's numbers are big-endian; the others are varints. */
#pragma once

#include "symbolizer/profile/profile.h"

#define JFR_MAGIC "FLR"

enum {
    JFR_HEADER_BYTES = 68,
    JFR_METADATA_ID = 0,
    JFR_CHECKPOINT_ID = 1,
    /* A varint's ninth byte, its last, has eight bits of the number. */
    JFR_VARINT_BYTES = 9,
};

/* The first byte of a string. */
enum jfr_string_form {
    JFR_STRING_NULL,
    JFR_STRING_EMPTY,
    JFR_STRING_CONSTANT,
    JFR_STRING_UTF8,
    JFR_STRING_UTF16,
    JFR_STRING_LATIN1,
};

/* A method must have a descriptor. By async-profiler's convention, this one stands for none. */
#define JFR_NO_DESCRIPTOR "()L;"
/* By async-profiler's convention, the state of every CPU sample and of no wall sample. */
#define JFR_CPU_STATE "STATE_DEFAULT"
/* Our type for an event that the JDK has no type for starts with this. */
#define JFR_OWN_EVENT_PREFIX "asprof."
/* Our setting for a type whose events only repeat those of another type, for other tools. */
#define JFR_COPY_SETTING "copyOf"

/* Other readers know only the JDK's frame types and async-profiler's, some of them by these keys.
 * A frame of another kind takes the nearest type, and its method's modifiers have the true kind in
 * bits that Java does not use. */
enum jfr_frame_type {
    JFR_FRAME_INTERPRETED,
    JFR_FRAME_COMPILED,
    JFR_FRAME_INLINED,
    JFR_FRAME_NATIVE,
    JFR_FRAME_CPP,
    JFR_FRAME_KERNEL,
    JFR_FRAME_C1,
    JFR_FRAME_TYPE_COUNT,
};
enum jfr_frame_type jfr_frame_type_of(enum frame_kind kind);
const char *jfr_frame_type_name(enum jfr_frame_type type);
/* What to add to the modifiers; 0 if the frame type says it all. */
uint32_t jfr_kind_modifiers(enum frame_kind kind);
/* FRAME_JAVA for a frame type that is not known. */
enum frame_kind jfr_frame_kind(const char *type_name, uint64_t modifiers, bool has_descriptor);

/* A frame without a symbol has no line, and its own address must not split its method. Readers take
 * any negative line number for none, so those below -1 hold the address. */
/* -1 unless `signature` is such an address, and fits. */
int32_t jfr_line_of_address(const char *signature);
/* 0 if the line number holds none. */
uint32_t jfr_address_of_line(int32_t line);

const char *jfr_state_name(enum thread_state state);
enum thread_state jfr_state(const char *name);

/* Our setting `unit` holds a `weight_unit_name`. Any other text is a count. */
enum weight_unit jfr_unit(const char *name);

/* Between `int` and the `I` of an array class's name. 0 or NULL for anything else. */
char jfr_primitive_code(const char *name, size_t length);
const char *jfr_primitive_name(char code);

/* Our event that gives a thread's tag a value, or none if that is empty. It holds for the thread's
 * samples that follow it in the chunk. */
#define JFR_TAG_EVENT JFR_OWN_EVENT_PREFIX "Tag"
