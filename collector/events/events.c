#include "collector/events/events.h"

#include "collector/kernel/sampler_probe.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/known_events.h"

#include <errno.h>
#include <sys/param.h>

#define KINDS_OF(file) file##_kinds,

const struct event_kind *events_kind(size_t index)
{
    static const struct event_kind *const files[] = {EVENT_FILES(KINDS_OF)};
    for (size_t i = 0; i < ARRAY_COUNT(files); i++) {
        for (const struct event_kind *kind = files[i]; kind->name; kind++) {
            if (!index--)
                return kind;
        }
    }
    return NULL;
}

static bool is_named(const struct event_kind *kind, const char *name)
{
    bool is_alias = false;
    for (size_t i = 0; i < ARRAY_COUNT(kind->aliases) && kind->aliases[i]; i++)
        is_alias |= strcmp(name, kind->aliases[i]) == 0;
    return !kind->prefix && (is_alias || strcmp(name, kind->name) == 0);
}

/* The kind of that name, or else the family whose prefix fits best. The tracepoints' is empty. */
static const struct event_kind *find_kind(const char *name)
{
    const struct event_kind *kind, *family = NULL;
    for (size_t i = 0; (kind = events_kind(i)); i++) {
        if (is_named(kind, name))
            return kind;
        if (kind->prefix && text_starts_with(name, kind->prefix) &&
            (!family || strlen(kind->prefix) > strlen(family->prefix)))
            family = kind;
    }
    return family;
}

static struct event make_event(const struct event_kind *kind, const char *name, uint64_t interval)
{
    const struct known_event *known = known_event_find(name);
    return (struct event){.name = name,
                          .unit = known->unit,
                          .interval = interval,
                          .source = kind->source,
                          .leaf = known->leaf,
                          .kind = kind};
}

size_t events_name_length(const char *list)
{
    const char *at = list;
    for (size_t depth = 0; *at && (*at != ',' || depth); at++) {
        /* The angles of `operator<<`, `operator>` and `->` are no brackets. */
        if (text_starts_with(at, "operator"))
            at += strlen("operator") - 1 + strspn(at + strlen("operator"), "<=>");
        else if (text_starts_with(at, "->"))
            at++;
        else if (strchr("<([", *at))
            depth++;
        else if (strchr(">)]", *at) && depth)
            depth--;
    }
    return (size_t)(at - list);
}

int events_parse(const char *name, struct event *event, struct error *error)
{
    const struct event_kind *kind = find_kind(name);
    *event = make_event(kind, kind->prefix ? name : kind->name, kind->default_interval ?: 1);
    return kind->parse ? kind->parse(event, error) : 0;
}

int events_set_interval(struct event *event, const char *text, struct error *error)
{
    uint64_t least = event->kind->least_interval;
    if (event->unit == WEIGHT_COUNT)
        return units_parse_count(text, MAX(least, 1), UINT32_MAX, &event->interval, error);
    if (event->unit == WEIGHT_BYTES) {
        int result = units_parse_bytes(text, &event->interval, error);
        if (!result && (!event->interval || event->interval > INT32_MAX))
            return error_set(error, -EINVAL, "'%s' is out of range; give from 1 byte to 1g", text);
        return result;
    }
    /* Zero needs no unit. */
    int result = units_parse_time(text, strcmp(text, "0") == 0, &event->interval, error);
    if (!result && event->interval < least)
        return error_set(error, -EINVAL, "'%s' is too short for %s; the shortest interval is %dus",
                         text, event->name, (int)(least / NS_PER_US));
    return result;
}

bool events_keep_live(event_list *events)
{
    bool has_any = false;
    for (size_t i = 0; i < events->count; i++) {
        const struct event_kind *live = events->items[i].kind->when_live;
        if (live)
            events->items[i] = make_event(live, live->name, events->items[i].interval);
        has_any |= live != NULL;
    }
    return has_any;
}

bool events_add_companions(event_list *events)
{
    for (size_t i = 0; i < events->count; i++) {
        const struct event_kind *kind = events->items[i].kind->companions;
        for (; kind && kind->name; kind++)
            vector_push(events, make_event(kind, kind->name, events->items[i].interval));
    }
    return events->count <= SAMPLER_MAX_EVENTS;
}

int events_probe(struct event *event, struct error *error)
{
    return event->kind->probe ? event->kind->probe(event, error) : 0;
}

int events_try_bpf(const char *name, struct error *cause)
{
    struct event event;
    return events_parse(name, &event, cause) ?: sampler_probe_bpf(&event, cause);
}

int events_try(const char *name, struct error *error)
{
    struct event event;
    int result = events_parse(name, &event, error) ?: events_probe(&event, error);
    if (result || !event.source.needs_bpf)
        return result;
    struct error cause;
    result = sampler_probe_bpf(&event, &cause);
    return result ? error_set(error, result, "cannot use BPF: %s", cause.message) : 0;
}
