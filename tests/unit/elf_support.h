/* For the tests of symbols and unwinding: files that tests/symbols builds, and other readers. */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/elf/module.h"
#include "symbolizer/elf/parser/parser.h"

#define SUBJECT(name) BUILD_FOLDER "/symbols/" name

/* cmocka fixtures that keep a cache in the test's state. */
int set_up_cache(void **state);
int tear_down_cache(void **state);

/* Fails the test unless the file is a module. */
struct elf_module *open_module(struct elf_cache *cache, const char *path);
/* Asks a parser in this process, where the sanitizers report on it and count its memory. The
 * descriptor serves as the file's id. The answer holds until the next call. */
const struct parser_answer *ask_parser(struct parser *parser, int fd, enum question_kind kind,
                                       uint64_t file_address);
struct buffer read_whole_file(const char *path);
/* The header of a section of the ELF file in `bytes`, which must have it. */
Elf64_Shdr *find_section(const struct buffer *bytes, const char *name);
/* An anonymous file with these bytes. */
int file_holding(const void *bytes, size_t size);
/* The C library that this program runs with. */
const char *own_libc_path(void);

/* What a shell command prints; it must succeed. Release with free(). */
char *output_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* According to nm. */
uint64_t address_of_symbol(const char *path, const char *name);
