/* Answers questions about untrusted ELF files. Everything in this folder runs in a process of its
 * own, without privileges; only fuzzers and tests call it directly. Not thread-safe. */
#pragma once

#include "symbolizer/elf/parser/protocol.h"

struct parser;

struct parser *parser_new(void);
void parser_free(struct parser *parser);

/* The descriptors stay the caller's. -1 stands for a file that holds nothing. */
void parser_answer(struct parser *parser, const struct parser_question *question, int fd,
                   int debug_fd, struct parser_answer *answer);
