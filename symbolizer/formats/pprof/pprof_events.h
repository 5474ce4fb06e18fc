/* Which events the columns of a pprof file's values are. */
#pragma once

#include "symbolizer/formats/pprof/pprof_tables.h"

enum { PPROF_MOST_COLUMNS = 64, PPROF_NO_COLUMN = PPROF_MOST_COLUMNS };

/* It has one column, or both. */
struct pprof_event {
    uint32_t id;
    unsigned count_column;
    unsigned weight_column;
    /* From the weight column's unit to the event's. */
    uint64_t scale;
    /* What one sample weighs, or 0 if the file does not say. */
    uint64_t period;
};

/* Adds them to the profile, with the one that pprof shows by default first. Returns how many it put
 * in `events`: none if a name is missing. There must be at most PPROF_MOST_COLUMNS columns. */
size_t pprof_events_add(const struct pprof_tables *tables, struct pprof_event *events);

/* Sets the sample's event, count and weight. Returns false if a value is negative. */
bool pprof_event_weigh(const struct pprof_event *event, const uint64_t *values,
                       struct profile_sample *sample);
