/* The field numbers of pprof's profile.proto, by message, and the labels that we give a meaning. */
#pragma once

#include <string.h>

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_DROP_FRAMES = 7,
    PROFILE_TIME_NANOS = 9,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_STR = 2, LABEL_NUM = 3 };
enum {
    MAPPING_ID = 1,
    MAPPING_MEMORY_START = 2,
    MAPPING_FILE_OFFSET = 4,
    MAPPING_FILENAME = 5,
    MAPPING_HAS_FUNCTIONS = 7,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION_ID = 1, LINE_LINE = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_SYSTEM_NAME = 3, FUNCTION_FILENAME = 4 };

enum pprof_label {
    PPROF_PID,
    PPROF_PROCESS,
    PPROF_HOST,
    PPROF_CONTAINER,
    PPROF_TID,
    PPROF_THREAD,
    PPROF_INLINING,
    /* Any other is a tag. */
    PPROF_TAG,
};

/* A tag whose key is that of one of these labels gets this before it. */
#define PPROF_TAG_PREFIX "tag."

static inline enum pprof_label pprof_label_of(const char *key)
{
    static const char *const keys[PPROF_TAG] = {"pid", "process", "host",    "container",
                                                "tid", "thread",  "inlining"};
    enum pprof_label label = 0;
    while (label < PPROF_TAG && strcmp(key, keys[label]) != 0)
        label++;
    return label;
}
