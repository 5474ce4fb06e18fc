/* A thread that calls a function again and again, after pauses that the function chooses. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdint.h>

/* Returns the pause until the next call. */
typedef uint64_t (*repeater_step)(void *context);

struct repeater;

/* The first call comes at once. */
int repeater_start(const char *name, repeater_step step, void *context, struct repeater **out,
                   struct error *error);
/* No call runs after this. */
void repeater_free(struct repeater *repeater);

/* No call runs between these two, which accept NULL. */
void repeater_hold(struct repeater *repeater);
void repeater_release(struct repeater *repeater);
