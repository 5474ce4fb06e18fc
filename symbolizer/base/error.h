/* Why something failed, in words for the user: the thing, the cause and the remedy, in one line.
 *
 * A function that can fail returns 0 or a negative errno, and fills its `struct error`. */
#pragma once

struct error {
    char message[768];
};

/* Replaces the message, which the arguments may quote. `error` may be NULL. */
void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For `return error_set(error, -ENOENT, "…")`. `code` is evaluated first, so it may be -errno. */
#define error_set(error, code, ...)       \
    ({                                    \
        int error_code_ = (code);         \
        error_format(error, __VA_ARGS__); \
        error_code_;                      \
    })
