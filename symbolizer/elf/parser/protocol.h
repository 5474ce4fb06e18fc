/* What the collector asks a parser, and what it answers: one message each way on a SOCK_SEQPACKET
 * socket. The files come with each question as descriptors (see held_file.h), and are closed before
 * the answer. What a parser keeps of a file is only a cache, so any parser can answer any question.
 *
 * Both structures are sent without the zeros at their ends. */
#pragma once

#include "symbolizer/arch/frame_rule.h"
#include "symbolizer/elf/functions.h"

#include <elf.h>
#include <limits.h>
#include <stddef.h>

enum { ELF_BUILD_ID_MAX = 40, ELF_SEGMENTS_MAX = 256, PARSER_TEXT_BYTES = 17 * 1024 };

struct elf_build_id {
    /* 0 if the file has none. */
    uint8_t size;
    uint8_t bytes[ELF_BUILD_ID_MAX];
};

enum question_kind {
    /* `found` if it is an ELF file of this machine. Gives `headers`. */
    QUESTION_HEADERS,
    /* `found` if the debug file belongs to the file. */
    QUESTION_DEBUG_FILE,
    /* `found` if the file defines `symbol`. Gives `address` and `symbol_type`. */
    QUESTION_SYMBOL,
    /* Gives the `functions` that reports would name `symbol`. */
    QUESTION_FUNCTIONS,

    /* For the next six, the parser keeps the file's tables under `file_id`. */

    /* Gives `rule`. If `found`, it also answers QUESTION_NAME for the instruction that is running
     * or calling there, which saves a round trip. */
    QUESTION_RULE,
    /* Gives the function's name in `text`, or else its start in `address`. */
    QUESTION_NAME,
    /* Gives the source file in `text`, and `line`. */
    QUESTION_LINE,
    /* Gives the innermost inlined call there in `address`, as inlined_calls.h numbers them. `line`
     * is 1 if the file has calls that are beyond the limits. */
    QUESTION_INLINED_CALL,
    /* The `address` of these two is such a call. This gives the called function in `text`. */
    QUESTION_CALLED_NAME,
    /* Gives the source file in `text`, `line`, and in `address` the call that it lies in. */
    QUESTION_CALL_SITE,

    /* Frees the tables of `file_id`, and has no answer. */
    QUESTION_FORGET,
};

struct parser_question {
    uint64_t file_id;
    uint64_t address;
    enum question_kind kind;
    /* Which descriptors come along, in this order. */
    bool has_file;
    bool has_debug_file;
    bool is_vdso;
    /* `address` is the next instruction to run, not a return address. */
    bool interrupted;
    /* A debug file's checksum cannot stand in for its build id. */
    bool needs_build_id;
    char symbol[PATH_MAX];
};

struct parser_headers {
    struct elf_build_id build_id;
    /* The file name in .gnu_debuglink, or empty. */
    char debug_link[NAME_MAX + 1];
    /* It needs no debug file for its functions' names; for their lines. */
    uint8_t has_symbols;
    uint8_t has_lines;
    uint32_t segment_count;
    /* Those of type PT_LOAD. */
    Elf64_Phdr segments[ELF_SEGMENTS_MAX];
};

struct parser_answer {
    uint64_t address;
    uint32_t line;
    uint8_t found;
    uint8_t symbol_type;
    struct frame_rule rule;
    union {
        char text[PARSER_TEXT_BYTES];
        struct parser_headers headers;
        struct elf_functions functions;
    };
};

/* A new parser's first message, sent before it has seen any file. */
struct parser_greeting {
    /* 0 if there is no such process. */
    int pid;
    /* A negative errno if it cannot work. */
    int result;
};
