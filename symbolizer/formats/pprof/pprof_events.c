#include "symbolizer/formats/pprof/pprof_events.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/formats/pprof/pprof_fields.h"
#include "symbolizer/formats/pprof/protobuf_fields.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/profile/stall_frames.h"

struct column {
    /* NULL if the file lacks it. */
    const char *type;
    enum weight_unit unit;
    uint64_t scale;
};

/* Any other is a count. */
static const struct column units[] = {
    {"nanoseconds", WEIGHT_NANOSECONDS, 1},
    {"microseconds", WEIGHT_NANOSECONDS, NS_PER_US},
    {"milliseconds", WEIGHT_NANOSECONDS, NS_PER_MS},
    {"seconds", WEIGHT_NANOSECONDS, NS_PER_SECOND},
    {"bytes", WEIGHT_BYTES, 1},
    {"kilobytes", WEIGHT_BYTES, 1 << 10},
    {"megabytes", WEIGHT_BYTES, 1 << 20},
};

static struct column read_column(const struct pprof_tables *tables, struct cursor message)
{
    struct protobuf_numbers numbers = protobuf_read_numbers(message);
    const char *unit = pprof_text(tables, numbers.of[VALUE_TYPE_UNIT]);
    struct column column = {.unit = WEIGHT_COUNT, .scale = 1};
    for (size_t i = 0; unit && i < ARRAY_COUNT(units); i++) {
        if (strcmp(unit, units[i].type) == 0)
            column = units[i];
    }
    column.type = unit ? pprof_text(tables, numbers.of[VALUE_TYPE_TYPE]) : NULL;
    return column;
}

static uint64_t times(uint64_t amount, uint64_t factor)
{
    uint64_t product;
    return __builtin_mul_overflow(amount, factor, &product) || product > INT64_MAX ? INT64_MAX
                                                                                   : product;
}

static bool counts_samples(const struct column *column)
{
    return column->unit == WEIGHT_COUNT && strcmp(column->type, "samples") == 0;
}

/* Pyroscope's names are Go's: `alloc_space` is `alloc`, and `delay` is `lock`. */
static const char *event_name(const char *type)
{
    for (const struct known_event *known = known_events; known->name; known++) {
        if (known->pyroscope.weight && strcmp(known->pyroscope.weight, type) == 0)
            return known->name;
    }
    /* A sample of `stalls` is one episode, and the file has only their sums. */
    if (strcmp(type, STALLS_EVENT) == 0)
        return "stall-time";
    return *type ? type : DEFAULT_EVENT;
}

/* A count and the amount that follows it are one event, as `alloc_objects` and `alloc_space`. */
static size_t pair_columns(const struct column *columns, size_t count, struct pprof_event *events)
{
    size_t event_count = 0;
    for (unsigned i = 0; i < count; i++) {
        struct pprof_event event = {.count_column = PPROF_NO_COLUMN, .weight_column = i};
        if (i + 1 < count && columns[i].unit == WEIGHT_COUNT &&
            (counts_samples(&columns[i]) || columns[i + 1].unit != WEIGHT_COUNT))
            event = (struct pprof_event){.count_column = i, .weight_column = i + 1};
        else if (counts_samples(&columns[i]))
            event = (struct pprof_event){.count_column = i, .weight_column = PPROF_NO_COLUMN};
        i += event.weight_column == i + 1;
        events[event_count++] = event;
    }
    return event_count;
}

static size_t find_default(const struct pprof_tables *tables, const struct column *columns,
                           const struct pprof_event *events, size_t count)
{
    const char *type = pprof_text(tables, tables->numbers[PROFILE_DEFAULT_SAMPLE_TYPE]);
    for (size_t i = 0; type && *type && i < count; i++) {
        const unsigned both[] = {events[i].count_column, events[i].weight_column};
        for (size_t j = 0; j < ARRAY_COUNT(both); j++) {
            if (both[j] != PPROF_NO_COLUMN && strcmp(columns[both[j]].type, type) == 0)
                return i;
        }
    }
    return count - 1;
}

static void add_event(const struct pprof_tables *tables, const struct column *columns,
                      struct pprof_event *event)
{
    struct column period = read_column(tables, tables->period_type);
    /* Bare samples are of whatever the period is of. */
    struct column weight = {DEFAULT_EVENT, WEIGHT_NANOSECONDS, 1};
    if (event->weight_column != PPROF_NO_COLUMN)
        weight = columns[event->weight_column];
    else if (period.type && *period.type)
        weight = period;
    if (period.type && *period.type && period.unit == weight.unit &&
        tables->numbers[PROFILE_PERIOD] <= INT64_MAX)
        event->period = times(tables->numbers[PROFILE_PERIOD], period.scale);
    event->scale = weight.scale;
    /* Counts must not be added to another input's nanoseconds. */
    const char *name = event_name(weight.type);
    const struct known_event *known = known_event_find(name);
    char *unlike = memory_format("%s-%s", name, weight_unit_name(weight.unit));
    event->id = profile_add_event(tables->profile,
                                  known->name && known->unit != weight.unit ? unlike : name,
                                  weight.unit, event->period);
    if (tables->profile->events.items[event->id].unit != weight.unit)
        event->id = profile_add_event(tables->profile, unlike, weight.unit, event->period);
    free(unlike);
}

size_t pprof_events_add(const struct pprof_tables *tables, struct pprof_event *events)
{
    struct column columns[PPROF_MOST_COLUMNS];
    for (size_t i = 0; i < tables->sample_types.count; i++) {
        columns[i] = read_column(tables, tables->sample_types.items[i]);
        if (!columns[i].type)
            return 0;
    }
    size_t count = pair_columns(columns, tables->sample_types.count, events);
    if (count)
        add_event(tables, columns, &events[find_default(tables, columns, events, count)]);
    for (size_t i = 0; i < count; i++)
        add_event(tables, columns, &events[i]);
    return count;
}

bool pprof_event_weigh(const struct pprof_event *event, const uint64_t *values,
                       struct profile_sample *sample)
{
    bool has_count = event->count_column != PPROF_NO_COLUMN;
    bool has_weight = event->weight_column != PPROF_NO_COLUMN;
    uint64_t count = values[has_count ? event->count_column : event->weight_column];
    uint64_t amount = has_weight ? values[event->weight_column] : count;
    sample->event = event->id;
    sample->weight = times(amount, has_weight ? event->scale : event->period);
    sample->count = (double)count;
    if (!has_count && event->period)
        sample->count = (double)sample->weight / (double)event->period;
    return count <= INT64_MAX && amount <= INT64_MAX;
}
