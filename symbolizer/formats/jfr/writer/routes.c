#include "symbolizer/formats/jfr/writer/routes.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/known_events.h"

#include <string.h>

static const char *event_name(const struct profile *profile, size_t event)
{
    return profile_text(profile, profile->events.items[event].name);
}

static bool is_free(const struct jfr_routes *routes, enum jfr_type_id type,
                    const struct known_event *known)
{
    /* A file declares only one of the two forms of jdk.ExecutionSample. */
    if (type == JFR_TYPE_EXECUTION_SAMPLE && routes->held[JFR_TYPE_CPU_SAMPLE])
        return false;
    /* `lock` and its parts are one event, so they can share. */
    bool is_shared = type == JFR_TYPE_MONITOR_ENTER;
    return (is_shared || !routes->held[type]) &&
           !routes->held[jfr_schema_find(known->jfr_rivals[0])] &&
           !routes->held[jfr_schema_find(known->jfr_rivals[1])];
}

static void offer_type(struct jfr_routes *routes, const struct profile *profile,
                       const double *counts, const struct known_event *known, enum jfr_type_id type)
{
    for (size_t event = 0; event < profile->events.count; event++) {
        if (counts[event] > 0 && !routes->types[event] &&
            strcmp(event_name(profile, event), known->name) == 0 && is_free(routes, type, known)) {
            routes->types[event] = type;
            routes->held[type] = known->name;
        }
    }
}

void jfr_routes_init(struct jfr_routes *routes, const struct profile *profile, const double *counts)
{
    *routes = (struct jfr_routes){.types = memory_zeroed(profile->events.count, sizeof(uint32_t))};
    for (const struct known_event *known = known_events; known->name; known++) {
        for (size_t i = 0; i < ARRAY_COUNT(known->jfr_types) && known->jfr_types[i]; i++)
            offer_type(routes, profile, counts, known, jfr_schema_find(known->jfr_types[i]));
    }
    if (routes->held[JFR_TYPE_MONITOR_ENTER]) {
        routes->held[JFR_TYPE_MONITOR_ENTER] = "monitor-blocked";
        routes->held[JFR_TYPE_THREAD_PARK] = "lock-park";
    }
    for (size_t event = 0; event < profile->events.count; event++) {
        if (counts[event] > 0 && !routes->types[event]) {
            routes->types[event] = JFR_TYPE_FIRST_OWN + (uint32_t)routes->own_events.count;
            vector_push(&routes->own_events, event_name(profile, event));
        }
    }
}

const char *jfr_route_name(const struct jfr_routes *routes, uint32_t type)
{
    return type < JFR_TYPE_FIRST_OWN ? routes->held[type]
                                     : routes->own_events.items[type - JFR_TYPE_FIRST_OWN];
}

void jfr_routes_free(struct jfr_routes *routes)
{
    free(routes->types);
    vector_free(&routes->own_events);
}

/* Whether the innermost Java frame is Unsafe.park. */
static bool is_parked(const struct profile *profile, uint32_t stack)
{
    for (; stack != PROFILE_EMPTY_STACK; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];
        const struct profile_function *function = &profile->functions.items[frame->function];
        if (frame_kind_is_java(frame->kind))
            return strcmp(profile_text(profile, function->name), "park") == 0 &&
                   text_ends_with(profile_text(profile, function->owner), "/Unsafe");
    }
    return false;
}

uint32_t jfr_route(const struct jfr_routes *routes, const struct profile *profile,
                   const struct profile_sample *sample)
{
    uint32_t type = routes->types[sample->event];
    return type == JFR_TYPE_MONITOR_ENTER && is_parked(profile, sample->stack)
               ? JFR_TYPE_THREAD_PARK
               : type;
}
