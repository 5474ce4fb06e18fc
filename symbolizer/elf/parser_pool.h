/* The parsers of one cache: which of them gets a question, and what follows when one fails.
 *
 * One parser is enough until it keeps a question waiting; then another starts, if it can. A parser
 * that dies is replaced and the question is put again. If that fails too, or if the parser stalls,
 * the file is to blame and is not asked about for a while. Thread-safe. */
#pragma once

#include "symbolizer/elf/parser/protocol.h"

/* Tells versions of a file apart. Has no padding. */
struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified_ns;
};

/* A file that questions are asked about, by one thread at a time. */
struct parser_subject {
    struct file_identity identity;
    /* For notes. */
    char *path;
    bool is_vdso;

    /* The pool's own; zero at first. `home` is the id of the parser that has the file's tables. */
    uint64_t id;
    uint64_t home;
};

struct parser_pool;

/* Call this before any file of a target is open, from a thread that outlives the pool. */
struct parser_pool *parser_pool_new(void);
void parser_pool_free(struct parser_pool *pool);

/* The caller fills the question's `kind`, `address`, `interrupted` and `symbol`. Returns 0, or a
 * negative errno and in `*retry_ns` the monotonic time from which asking again may help. */
int parser_pool_ask(struct parser_pool *pool, struct parser_subject *subject,
                    struct parser_question *question, int fd, int debug_fd,
                    struct parser_answer *answer, uint64_t *retry_ns);
/* Lets the parser free the subject's tables. */
void parser_pool_forget(struct parser_pool *pool, struct parser_subject *subject);

/* Reaps the parsers that have died, and ends the extra ones that have long been idle. With `all` it
 * ends every parser: a busy one after its answer. */
void parser_pool_trim(struct parser_pool *pool, bool all);

/* The rest are explained in module.h. */
void parser_pool_start_one(struct parser_pool *pool);
void parser_pool_limit(struct parser_pool *pool, size_t memory_bytes);
char *parser_pool_take_note(struct parser_pool *pool);
size_t parser_pool_bytes(struct parser_pool *pool);
uint64_t parser_pool_cpu_ns(struct parser_pool *pool);
