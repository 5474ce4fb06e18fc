/* Allocation that does not fail.
 *
 * Running out of memory aborts with a message: a recording is readable after a crash, and every
 * size that comes from untrusted bytes is checked against a limit before it gets here. */
#pragma once

#include <stddef.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* `count` zeroed items. Never NULL. Release with free(). */
void *memory_zeroed(size_t count, size_t item_size) __attribute__((returns_nonnull, malloc));
/* As reallocarray(); added bytes are not initialised. */
void *memory_resize(void *old, size_t count, size_t item_size) __attribute__((returns_nonnull));
void *memory_copy(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *memory_copy_text(const char *text) __attribute__((returns_nonnull));
char *memory_format(const char *format, ...) __attribute__((returns_nonnull, format(printf, 1, 2)));
/* For an allocation that failed in a library. */
_Noreturn void memory_run_out(void);
/* For work whose size the user chooses: running out then prints `message` and exits with status 1,
 * since it is no fault of the program. */
void memory_explain_running_out(const char *message);
