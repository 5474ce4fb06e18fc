/* Where `--push` sends, in which form, and with which of the user's labels. */
#pragma once

#include "symbolizer/base/error.h"
#include "symbolizer/base/vector.h"

/* Of a label, by Pyroscope's defaults. */
enum { PUSH_NAME_LIMIT_BYTES = 1024 };

enum push_format { PUSH_PYROSCOPE, PUSH_OTLP };

struct push_target {
    enum push_format format;
    /* The server's URL with the format's path. */
    char *endpoint;
    /* Each `name=value`. */
    VECTOR(char *) labels;
};

/* `url` is the server's, with or without that path. Free the target either way. */
int push_target_init(struct push_target *target, enum push_format format, const char *url,
                     const char *const *labels, size_t label_count, struct error *error);
void push_target_free(struct push_target *target);

/* The value that the user gave the label whose name is these `length` bytes, or NULL. */
const char *push_target_label(const struct push_target *target, const char *name, size_t length);
