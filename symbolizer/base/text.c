#include "symbolizer/base/text.h"

#include <string.h>

/* One UTF-8 sequence, with surrogates and the two-byte NUL let through. */
static uint32_t next_sequence(const char **text, const char *end)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    int extra = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || end - *text < extra)
        return TEXT_REPLACEMENT_CHARACTER;
    uint32_t character = bytes[0] & (0x3fU >> extra);
    for (int i = 1; i <= extra; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return TEXT_REPLACEMENT_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    bool java_nul = extra == 1 && character == 0;
    if ((character < smallest[extra] && !java_nul) || character > 0x10ffff)
        return TEXT_REPLACEMENT_CHARACTER;
    *text += extra;
    return character;
}

uint32_t text_next_character(const char **text, const char *end)
{
    uint32_t high = next_sequence(text, end);
    if (high < 0xd800 || high > 0xdfff)
        return high;
    const char *after = *text;
    uint32_t low = high < 0xdc00 && after < end ? next_sequence(&after, end) : 0;
    if (low < 0xdc00 || low > 0xdfff)
        return TEXT_REPLACEMENT_CHARACTER;
    *text = after;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (const char *end = text + strlen(text); text < end; width++)
        text_next_character(&text, end);
    return width;
}

void text_add_character(struct buffer *out, uint32_t character)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    int extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_add_u8(out, (uint8_t)(lead[extra] | character >> (6 * extra)));
    while (extra-- > 0)
        buffer_add_u8(out, (uint8_t)(0x80 | ((character >> (6 * extra)) & 0x3f)));
}

/* Whether a terminal or a page would act on the character instead of showing it. */
static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0xfffe ||
           character == 0xffff;
}

void text_add_printable(struct buffer *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character = text_next_character(&text, end);
        if (!is_control(character))
            text_add_character(out, character);
        else if (character == '\n' || character == '\r' || character == '\t')
            buffer_add_text(out, character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t");
        else if (character < 0x100)
            buffer_format(out, "\\x%02x", character);
        else
            buffer_format(out, "\\u%04x", character);
    }
}

void text_add_json(struct buffer *out, const char *text)
{
    buffer_add_u8(out, '"');
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character = text_next_character(&text, end);
        if (character == '"' || character == '\\')
            buffer_format(out, "\\%c", (char)character);
        else if (is_control(character) || character == '<')
            buffer_format(out, "\\u%04x", character);
        else
            text_add_character(out, character);
    }
    buffer_add_u8(out, '"');
}

void text_add_json_or_null(struct buffer *out, const char *text)
{
    if (*text)
        text_add_json(out, text);
    else
        buffer_add_text(out, "null");
}

bool text_matches(const char *pattern, const char *text)
{
    /* Only the latest star ever needs to take more text. */
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
