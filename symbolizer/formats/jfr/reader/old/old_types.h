/* The types of a 0.9 chunk, under the names that later formats give them. */
#pragma once

#include "symbolizer/formats/jfr/reader/metadata.h"
#include "symbolizer/formats/jfr/reader/old/old_metadata.h"

/* The ids of the new types. An event starts with its time, duration, thread and stack. */
enum {
    JFR_OLD_NUMBER_TYPE = 2,
    JFR_OLD_TEXT_TYPE,
    /* Only `id`, `name` and `value`. */
    JFR_OLD_SETTING_TYPE,
    /* Only `amount`. */
    JFR_OLD_LOSS_TYPE,
    /* These three are added to four times an old id. */
    JFR_OLD_EVENT_TYPES,
    JFR_OLD_POOL_TYPES,
    JFR_OLD_STRUCTURE_TYPES,
};

static inline uint64_t jfr_old_type_id(unsigned kind, uint64_t old_id)
{
    return kind + 4 * old_id;
}

/* NULL for an event that we have no use for, and that gets no type. */
const char *jfr_old_event_name(const struct jfr_old_event *event);

/* A thread has `osName`, `osThreadId`, `javaName` and `javaThreadId`. Other constants keep their
 * fields. Returns NULL if there are too many. */
struct jfr_metadata *jfr_old_types_new(const struct jfr_old_metadata *old);
