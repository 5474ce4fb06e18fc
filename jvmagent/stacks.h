/* The signal handler, which answers with the interrupted thread's Java stack. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False, with a problem reported, if this JVM cannot give stacks. */
bool stacks_prepare(void);
/* Takes a signal that has no owner. */
void stacks_start(void);
/* Gives it up if the application has since taken it. */
void stacks_check_signal(void);
void stacks_stop(void);

enum code_kind { CODE_COMPILED, CODE_INTERPRETER, CODE_STUB };
/* Tells the handler what the JVM has generated at an address. */
void stacks_note_code(const void *address, size_t size, enum code_kind kind);
