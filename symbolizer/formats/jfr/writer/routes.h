/* Which JFR type each event of a profile is written as: one that other tools know wherever
 * one is free. */
#pragma once

#include "symbolizer/formats/jfr/writer/schema.h"

struct jfr_routes {
    /* By event; 0 for an event that is not written. */
    uint32_t *types;
    /* By type: the event that it is read back as, or NULL. */
    const char *held[JFR_TYPE_FIRST_OWN];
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
/* The event that a type in use is read back as. */
const char *jfr_route_name(const struct jfr_routes *routes, uint32_t type);
