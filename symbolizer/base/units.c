#include "symbolizer/base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

struct unit {
    const char *suffix;
    uint64_t scale;
};

/* `units` ends with a NULL suffix. A unit of scale 0 is refused. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t *out)
{
    const char *end = text + strspn(text, DIGITS);
    if (end == text)
        return false;
    if (*end == '.')
        end += 1 + strspn(end + 1, DIGITS);
    for (; units->suffix; units++) {
        if (units->scale && strcasecmp(end, units->suffix) == 0) {
            long double value = strtold(text, NULL) * (long double)units->scale + 0.5L;
            if (value >= (long double)INT64_MAX / 2)
                return false;
            *out = (uint64_t)value;
            return true;
        }
    }
    return false;
}

int units_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns, struct error *error)
{
    const struct unit units[] = {
        {"", bare_unit_ns},
        {"ns", 1},
        {"us", NS_PER_US},
        {"ms", NS_PER_MS},
        {"s", NS_PER_SECOND},
        {"m", 60 * NS_PER_SECOND},
        {"h", 3600 * NS_PER_SECOND},
        {"d", 86400 * NS_PER_SECOND},
        {NULL, 0},
    };
    if (parse_scaled(text, units, ns))
        return 0;
    return error_set(
        error, -EINVAL,
        "'%s' is not a time; give a number and its unit, such as 500us, 10ms, 30s or 5m", text);
}

int units_parse_bytes(const char *text, uint64_t *bytes, struct error *error)
{
    static const struct unit units[] = {
        {"", 1},         {"b", 1},       {"k", 1 << 10},  {"kb", 1 << 10},   {"m", 1 << 20},
        {"mb", 1 << 20}, {"g", 1 << 30}, {"gb", 1 << 30}, {"t", 1ULL << 40}, {NULL, 0},
    };
    if (parse_scaled(text, units, bytes))
        return 0;
    return error_set(error, -EINVAL, "'%s' is not a size; give one such as 4096, 512k or 1g", text);
}

static bool take_number(const char **text, uint64_t most, uint64_t *out)
{
    size_t digits = strspn(*text, DIGITS);
    if (!digits || digits > 19)
        return false;
    *out = strtoull(*text, NULL, 10);
    *text += digits;
    return *out <= most;
}

int units_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                      struct error *error)
{
    const char *rest = text;
    if (take_number(&rest, most, count) && !*rest && *count >= least)
        return 0;
    return error_set(error, -EINVAL, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                     text, least, most);
}

int units_parse_ids(const char *text, id_ranges *ranges, struct error *error)
{
    for (const char *rest = text;; rest++) {
        uint64_t first;
        if (!take_number(&rest, UINT32_MAX, &first))
            break;
        uint64_t last = first;
        if (*rest == '-') {
            rest++;
            if (!take_number(&rest, UINT32_MAX, &last) || last < first)
                break;
        }
        vector_push(ranges, (struct id_range){(uint32_t)first, (uint32_t)last});
        if (!*rest)
            return 0;
        if (*rest != ',')
            break;
    }
    return error_set(error, -EINVAL, "'%s' is not a list of ids; give one such as 120-127,132",
                     text);
}

bool id_ranges_hold(const id_ranges *ranges, uint32_t id)
{
    for (size_t i = 0; i < ranges->count; i++) {
        if (id >= ranges->items[i].first && id <= ranges->items[i].last)
            return true;
    }
    return false;
}
