#include "symbolizer/profile/time_bound.h"

#include "symbolizer/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <time.h>

/* The last year whose nanoseconds fit in 63 bits. */
enum { LAST_YEAR = 2261 };

/* Takes a date, and as much of a time of day as follows it. Returns what is left, or NULL. */
static const char *take_date(const char *text, struct tm *fields)
{
    text = strptime(text, "%Y-%m-%d", fields);
    if (text && *text && strchr("Tt ", *text))
        text = strptime(text + 1, "%H:%M", fields);
    if (text && *text == ':')
        text = strptime(text + 1, "%S", fields);
    return text;
}

static const char *take_fraction(const char *text, uint64_t *ns)
{
    *ns = 0;
    if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
        return text;
    for (uint64_t scale = NS_PER_SECOND / 10; isdigit((unsigned char)*++text); scale /= 10)
        *ns += scale * (uint64_t)(*text - '0');
    return text;
}

static bool parse_iso_8601(const char *text, uint64_t *unix_ns)
{
    struct tm fields = {.tm_isdst = -1};
    struct tm zone = {0};
    uint64_t fraction_ns;
    text = take_date(text, &fields);
    if (!text || fields.tm_year + 1900 > LAST_YEAR)
        return false;
    text = take_fraction(text, &fraction_ns);
    bool has_zone = *text;
    if (has_zone && (!(text = strptime(text, "%z", &zone)) || *text))
        return false;
    int day = fields.tm_mday;
    time_t seconds = has_zone ? timegm(&fields) - zone.tm_gmtoff : mktime(&fields);
    *unix_ns = (uint64_t)seconds * NS_PER_SECOND + fraction_ns;
    /* Both functions would take 30 February for a day in March. */
    return seconds >= 0 && fields.tm_mday == day;
}

int time_bound_parse(const char *text, struct time_bound *bound, struct error *error)
{
    bool from_end = text[0] == '-';
    if (units_parse_time(text + from_end, NS_PER_SECOND, &bound->ns, NULL) == 0)
        bound->kind = from_end ? TIME_BOUND_BEFORE_END : TIME_BOUND_AFTER_START;
    else if (parse_iso_8601(text, &bound->ns))
        bound->kind = TIME_BOUND_UNIX;
    else
        return error_set(error, -EINVAL,
                         "'%s' is not a time; give 10s from the start, -10s from the end, or a "
                         "date such as 2026-03-01T12:00:00Z",
                         text);
    return 0;
}

uint64_t time_bound_resolve(struct time_bound bound, uint64_t start_ns, uint64_t end_ns)
{
    if (bound.kind == TIME_BOUND_AFTER_START)
        return start_ns > UINT64_MAX - bound.ns ? UINT64_MAX : start_ns + bound.ns;
    if (bound.kind == TIME_BOUND_BEFORE_END)
        return end_ns > bound.ns ? end_ns - bound.ns : 0;
    return bound.ns;
}
