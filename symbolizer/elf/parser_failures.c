#include "symbolizer/elf/parser_failures.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define NO_PARSER_PAUSE_NS NS_PER_SECOND
#define FIRST_PAUSE_NS (30 * NS_PER_SECOND)
#define LONGEST_PAUSE_NS (3600 * NS_PER_SECOND)

enum { PAUSE_GROWTH = 4, MAX_FILES = 4096, MAX_NOTES = 16 };

struct failure {
    int code;
    uint64_t pause_ns;
    uint64_t retry_ns;
};

/* By kind of question, so that a file whose symbols kill the parser can still be unwound. */
struct file_failures {
    struct failure of_kind[QUESTION_FORGET];
};

struct parser_failures {
    struct failure no_parser;
    /* From struct file_identity to struct file_failures. Outlasts the file's modules. */
    struct hash_map files;
    VECTOR(char *) notes;
};

static const char *const sought[QUESTION_FORGET] = {
    [QUESTION_HEADERS] = "headers",
    [QUESTION_DEBUG_FILE] = "debug file",
    [QUESTION_SYMBOL] = "symbols",
    [QUESTION_RULE] = "unwind information",
    [QUESTION_NAME] = "names",
    [QUESTION_LINE] = "source lines",
    [QUESTION_FUNCTIONS] = "functions",
    [QUESTION_INLINED_CALL] = "inlined calls",
    [QUESTION_CALLED_NAME] = "inlined functions",
    [QUESTION_CALL_SITE] = "lines of inlined calls",
};

struct parser_failures *parser_failures_new(void)
{
    struct parser_failures *failures = memory_zeroed(1, sizeof(*failures));
    failures->files = HASH_MAP_OF(struct file_identity, struct file_failures);
    return failures;
}

void parser_failures_free(struct parser_failures *failures)
{
    for (size_t i = 0; i < failures->notes.count; i++)
        free(failures->notes.items[i]);
    vector_free(&failures->notes);
    hash_map_free(&failures->files);
    free(failures);
}

static void add_note(struct parser_failures *failures, char *note)
{
    if (failures->notes.count < MAX_NOTES)
        vector_push(&failures->notes, note);
    else
        free(note);
}

char *parser_failures_take_note(struct parser_failures *failures)
{
    return failures->notes.count ? failures->notes.items[--failures->notes.count] : NULL;
}

uint64_t parser_failures_blame(struct parser_failures *failures,
                               const struct parser_subject *subject, enum question_kind kind,
                               int code)
{
    if (failures->files.count >= MAX_FILES)
        hash_map_free(&failures->files);
    struct file_failures *file = hash_map_put(&failures->files, &subject->identity, NULL);
    struct failure *failure = &file->of_kind[kind];
    failure->code = code;
    failure->pause_ns = MIN(PAUSE_GROWTH * failure->pause_ns ?: FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
    failure->retry_ns = clock_monotonic_ns() + failure->pause_ns;
    /* A file system that blocks would stall every other question too. */
    bool blocks = code == -ETIMEDOUT && kind != QUESTION_DEBUG_FILE;
    for (size_t i = 0; blocks && i < ARRAY_COUNT(file->of_kind); i++)
        file->of_kind[i] = *failure;
    add_note(failures, memory_format("cannot read the %s of %s: %s", sought[kind], subject->path,
                                     code == -ETIMEDOUT
                                         ? "the parser stalled, as when a file system hangs"
                                         : "the parser crashed, or ran out of memory or CPU time"));
    return failure->retry_ns;
}

uint64_t parser_failures_pause(struct parser_failures *failures, int code)
{
    failures->no_parser =
        (struct failure){.code = code, .retry_ns = clock_monotonic_ns() + NO_PARSER_PAUSE_NS};
    add_note(failures,
             memory_format("cannot start a process to parse ELF files (%s), so stacks lack names%s",
                           strerror(-code),
                           code == -EAGAIN ? "; raise pids.max or ulimit -u" : ""));
    return failures->no_parser.retry_ns;
}

int parser_failures_check(const struct parser_failures *failures,
                          const struct parser_subject *subject, enum question_kind kind,
                          uint64_t *retry_ns)
{
    uint64_t now_ns = clock_monotonic_ns();
    const struct file_failures *file = hash_map_find(&failures->files, &subject->identity);
    const struct failure *failure =
        file && now_ns < file->of_kind[kind].retry_ns ? &file->of_kind[kind] : &failures->no_parser;
    *retry_ns = failure->retry_ns;
    return now_ns < failure->retry_ns ? failure->code : 0;
}
