#include "symbolizer/views/viewer/markup.h"

#include "symbolizer/base/text.h"

#include <string.h>

void markup_add_text(struct buffer *out, const char *text)
{
    struct buffer printable = {0};
    text_add_printable(&printable, text);
    for (const char *at = buffer_text(&printable); *at; at++) {
        if (strchr("<>&\"'", *at))
            buffer_format(out, "&#%d;", *at);
        else
            buffer_add_u8(out, (uint8_t)*at);
    }
    buffer_free(&printable);
}
