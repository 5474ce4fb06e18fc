#include "collector/procfs/kernel_number.h"

#include "symbolizer/base/file.h"
#include "symbolizer/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE_BYTES = 1 << 20 };

bool kernel_number_find(const char *text, const char *key, uint64_t *value)
{
    size_t length = strlen(key);
    while (length && !(text_starts_with(text, key) && isblank((unsigned char)text[length]))) {
        if (!(text = strchr(text, '\n')))
            return false;
        text++;
    }
    text += length + strspn(text + length, " \t");
    if (text_starts_with(text, "max") || text_starts_with(text, "unlimited")) {
        *value = UINT64_MAX;
        return true;
    }
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    *value = strtoull(text, &end, 10);
    if (text_starts_with(end, " kB"))
        *value <<= 10;
    return true;
}

int kernel_number_read(int folder_fd, const char *path, const char *key, uint64_t *value)
{
    struct buffer text = {0};
    int result = file_read_at(folder_fd, path, LARGEST_FILE_BYTES, &text);
    if (!result && !kernel_number_find(buffer_text(&text), key, value))
        result = -ENODATA;
    buffer_free(&text);
    return result;
}
