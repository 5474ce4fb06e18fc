/* The GNU build ids of the files that a process's native frames are in, as one text that only
 * grows: `LIBRARY/ID/` for each. LIBRARY is a function's owner, and ID is in hexadecimal. A later
 * entry replaces an earlier one, and an empty ID is none. */
#pragma once

#include "symbolizer/base/buffer.h"

/* A library that has had two ids gets none, since a frame does not say which file it is in. */
void build_ids_add(struct buffer *list, const char *library, const char *id);
void build_ids_merge(struct buffer *list, const struct buffer *other);

/* Empty if there is none. Release with free(). */
char *build_ids_find(const char *list, const char *library);
