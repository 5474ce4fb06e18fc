/* Which questions are not to be asked for now because they have failed, and the notes that say so.
 * No failure is final: the pause grows each time. Not thread-safe. */
#pragma once

#include "symbolizer/elf/parser_pool.h"

struct parser_failures;

struct parser_failures *parser_failures_new(void);
void parser_failures_free(struct parser_failures *failures);

/* Both take the negative errno of a failure, and return the monotonic time at which the pause
 * ends. The first is for one file; the second for all, when no parser can be had. */
uint64_t parser_failures_blame(struct parser_failures *failures,
                               const struct parser_subject *subject, enum question_kind kind,
                               int code);
uint64_t parser_failures_pause(struct parser_failures *failures, int code);

/* 0 if the question may be asked. Else the errno that began the pause, and its end. */
int parser_failures_check(const struct parser_failures *failures,
                          const struct parser_subject *subject, enum question_kind kind,
                          uint64_t *retry_ns);

/* NULL if there is none. Release with free(). */
char *parser_failures_take_note(struct parser_failures *failures);
