#include "symbolizer/output/jfr/routes.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <string.h>

/* An event takes the first of its rows whose type is free. So wall samples are execution samples,
 * unless they would mix with CPU samples. */
static const struct {
    const char *event;
    enum jfr_type_id type;
} preferences[] = {
    {"cpu", JFR_TYPE_EXECUTION_SAMPLE},
    {"wall", JFR_TYPE_EXECUTION_SAMPLE},
    {"wall", JFR_TYPE_NATIVE_METHOD_SAMPLE},
    {"cpu-time", JFR_TYPE_EXECUTION_SAMPLE},
    {"native", JFR_TYPE_NATIVE_METHOD_SAMPLE},
    {"alloc", JFR_TYPE_ALLOCATION_SAMPLE},
    {"allocation-sample", JFR_TYPE_ALLOCATION_SAMPLE},
    {"allocation-tlab", JFR_TYPE_ALLOCATION_IN_TLAB},
    {"allocation-outside-tlab", JFR_TYPE_ALLOCATION_OUTSIDE_TLAB},
    {"lock", JFR_TYPE_MONITOR_ENTER},
    {"monitor-blocked", JFR_TYPE_MONITOR_ENTER},
    {"park", JFR_TYPE_THREAD_PARK},
    {"exceptions", JFR_TYPE_EXCEPTION_THROW},
    {"errors", JFR_TYPE_ERROR_THROW},
    {"file-read", JFR_TYPE_FILE_READ},
    {"file-write", JFR_TYPE_FILE_WRITE},
    {"socket-read", JFR_TYPE_SOCKET_READ},
    {"socket-write", JFR_TYPE_SOCKET_WRITE},
};

static const char *event_name(const struct profile *profile, size_t event)
{
    return profile_text(profile, profile->events.items[event].name);
}

bool jfr_route_needs_name(uint32_t type)
{
    return type != JFR_TYPE_MONITOR_ENTER && type != JFR_TYPE_THREAD_PARK;
}

void jfr_routes_init(struct jfr_routes *routes, const struct profile *profile, const double *counts)
{
    *routes = (struct jfr_routes){.types = memory_zeroed(profile->events.count, sizeof(uint32_t))};
    bool is_taken[JFR_TYPE_FIRST_OWN] = {0};
    for (size_t row = 0; row < ARRAY_COUNT(preferences); row++) {
        enum jfr_type_id type = preferences[row].type;
        for (size_t event = 0; event < profile->events.count && !is_taken[type]; event++) {
            if (counts[event] > 0 && !routes->types[event] &&
                strcmp(event_name(profile, event), preferences[row].event) == 0) {
                routes->types[event] = type;
                is_taken[type] = jfr_route_needs_name(type);
            }
        }
    }
    for (size_t event = 0; event < profile->events.count; event++) {
        if (counts[event] > 0 && !routes->types[event]) {
            routes->types[event] = JFR_TYPE_FIRST_OWN + (uint32_t)routes->own_events.count;
            vector_push(&routes->own_events, event_name(profile, event));
        }
    }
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
