#include "symbolizer/base/near_names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_TYPING_ERRORS = 3, BYTES_PER_TYPING_ERROR = 4 };

/* How many letters must be added, dropped or changed. Both are shorter than NEAR_NAME_BYTES. */
static size_t edit_distance(const char *one, size_t one_length, const char *other, size_t length)
{
    size_t row[NEAR_NAME_BYTES];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < one_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            size_t changed = diagonal + (tolower((uint8_t)one[i]) != tolower((uint8_t)other[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(changed, 1 + MIN(row[j], row[j + 1]));
        }
    }
    return row[length];
}

/* SIZE_MAX if it is not near. */
static size_t distance_to(const char *wanted, const char *name, size_t length)
{
    size_t wanted_length = strlen(wanted);
    const char *part = strcasestr(name, wanted);
    if (part && part + wanted_length <= name + length)
        return length - wanted_length;
    size_t allowed = MIN(wanted_length / BYTES_PER_TYPING_ERROR, MOST_TYPING_ERRORS);
    size_t longer = MAX(length, wanted_length);
    if (longer >= NEAR_NAME_BYTES || longer - MIN(length, wanted_length) > allowed)
        return SIZE_MAX;
    size_t distance = edit_distance(wanted, wanted_length, name, length);
    return distance <= allowed ? distance : SIZE_MAX;
}

void near_names_offer(struct near_names *near, const char *name, size_t length)
{
    struct near_name offered = {.distance = distance_to(near->wanted, name, length)};
    if (offered.distance == SIZE_MAX)
        return;
    if (snprintf(offered.text, NEAR_NAME_BYTES, "%s", name) >= NEAR_NAME_BYTES)
        memcpy(offered.text + NEAR_NAME_BYTES - sizeof("..."), "...", sizeof("..."));
    size_t place = 0;
    for (; place < near->count && near->best[place].distance <= offered.distance; place++) {
        if (strcmp(near->best[place].text, offered.text) == 0)
            return;
    }
    if (place == NEAR_NAMES_KEPT)
        return;
    near->count = MIN(near->count + 1, NEAR_NAMES_KEPT);
    memmove(near->best + place + 1, near->best + place,
            (near->count - 1 - place) * sizeof(offered));
    near->best[place] = offered;
}

void near_names_list(const struct near_names *near, struct buffer *out)
{
    for (size_t i = 0; i < near->count; i++) {
        const char *separator = i + 1 < near->count ? ", " : " or ";
        buffer_format(out, "%s'%s'", i ? separator : "", near->best[i].text);
    }
}
