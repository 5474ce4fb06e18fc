#include "symbolizer/output/viewer/markup.h"

#include "symbolizer/base/text.h"

#include <string.h>

void markup_add_text(struct buffer *out, const char *text)
{
    struct buffer printable = {0};
    text_add_printable(&printable, text);
    const char *at = buffer_text(&printable);
    for (const char *end = at + printable.count; at < end;) {
        uint32_t character = text_next_character(&at, end);
        if (character < 0x80 && strchr("<>&\"'", (int)character))
            buffer_format(out, "&#%u;", character);
        else if (character == 0xfffe || character == 0xffff) /* XML has no way to write these. */
            text_add_character(out, TEXT_REPLACEMENT_CHARACTER);
        else
            text_add_character(out, character);
    }
    buffer_free(&printable);
}
