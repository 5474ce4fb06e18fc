/* Text for HTML and XML. */
#pragma once

#include "symbolizer/base/buffer.h"

/* Adds `text` so that it stays text, in an element or in a quoted attribute. */
void markup_add_text(struct buffer *out, const char *text);
