/* Which JFR type each event of a profile is written as: the JDK's own wherever one is free. */
#pragma once

#include "symbolizer/output/jfr/schema.h"

struct jfr_routes {
    /* By event; 0 for an event that is not written. */
    uint32_t *types;
    /* The names of the events that get a type of ours, from JFR_TYPE_FIRST_OWN on. */
    VECTOR(const char *) own_events;
};

/* `counts` has the number of samples to be written of each event. */
void jfr_routes_init(struct jfr_routes *routes, const struct profile *profile,
                     const double *counts);
void jfr_routes_free(struct jfr_routes *routes);

/* `lock` is two types, so the stack decides too. */
uint32_t jfr_route(const struct jfr_routes *routes, const struct profile *profile,
                   const struct profile_sample *sample);
/* Whether the type alone leaves open which event it holds, so that a setting must say. */
bool jfr_route_needs_name(uint32_t type);
