/* The types in our JFR files, and the metadata record that declares them.
 *
 * Some readers assume the JDK's layout of a type instead of reading the metadata. So the JDK's
 * and async-profiler's types keep the order of their fields, and their events get no field of ours.
 */
#pragma once

#include "symbolizer/base/buffer.h"
#include "symbolizer/profile/profile.h"

/* These are the ids in the file. */
enum jfr_type_id {
    JFR_TYPE_BOOLEAN = 4,
    /* Only declared: grafana/jfr-parser refuses a file without these two. */
    JFR_TYPE_SHORT,
    JFR_TYPE_FLOAT,
    JFR_TYPE_INT,
    JFR_TYPE_LONG,
    JFR_TYPE_STRING,
    JFR_TYPE_CONTENT_TYPE,
    JFR_TYPE_LABEL,
    JFR_TYPE_CATEGORY,
    JFR_TYPE_TIMESTAMP,
    JFR_TYPE_TIMESPAN,
    JFR_TYPE_DATA_AMOUNT,
    JFR_TYPE_CLASS_LOADER,
    JFR_TYPE_STACK_FRAME,

    /* Constants. */
    JFR_TYPE_FRAME_TYPE,
    JFR_TYPE_THREAD_STATE,
    JFR_TYPE_CPU_STATE,
    JFR_TYPE_PROCESS,
    JFR_TYPE_THREAD_GROUP,
    JFR_TYPE_THREAD,
    JFR_TYPE_STACK_TRACE,
    JFR_TYPE_METHOD,
    JFR_TYPE_CLASS,
    JFR_TYPE_PACKAGE,
    JFR_TYPE_SYMBOL,

    /* Events. */
    JFR_TYPE_ACTIVE_SETTING,
    JFR_TYPE_TAG,
    /* Both are jdk.ExecutionSample, and a file declares only one. See JFR_CPU_STATE_KEY. */
    JFR_TYPE_CPU_SAMPLE,
    JFR_TYPE_EXECUTION_SAMPLE,
    JFR_TYPE_CPU_TIME_SAMPLE,
    JFR_TYPE_WALL_CLOCK_SAMPLE,
    JFR_TYPE_NATIVE_METHOD_SAMPLE,
    JFR_TYPE_ALLOCATION_SAMPLE,
    JFR_TYPE_ALLOCATION_IN_TLAB,
    JFR_TYPE_ALLOCATION_OUTSIDE_TLAB,
    JFR_TYPE_MONITOR_ENTER,
    JFR_TYPE_THREAD_PARK,
    JFR_TYPE_EXCEPTION_THROW,
    JFR_TYPE_ERROR_THROW,
    JFR_TYPE_FILE_READ,
    JFR_TYPE_FILE_WRITE,
    JFR_TYPE_SOCKET_READ,
    JFR_TYPE_SOCKET_WRITE,
    JFR_TYPE_METHOD_TRACE,
    JFR_TYPE_LIVE_OBJECT,
    JFR_TYPE_MALLOC,
    JFR_TYPE_NATIVE_LOCK,
    JFR_TYPE_STALL,
    JFR_TYPE_GC_PAUSE,
    JFR_TYPE_VM_OPERATION,
    JFR_TYPE_SAFEPOINT_SYNCHRONIZATION,
    /* From here on, one type of ours for each event that the JDK and async-profiler have none for.
     */
    JFR_TYPE_FIRST_OWN,
};

/* What an event's field holds. */
enum jfr_content {
    /* Null, or 0. */
    JFR_HOLDS_NOTHING,
    /* The JDK's way to say that a time or an amount is not known. */
    JFR_HOLDS_NO_NUMBER,
    JFR_HOLDS_ONE,
    JFR_HOLDS_TIME,
    JFR_HOLDS_THREAD,
    JFR_HOLDS_STACK,
    JFR_HOLDS_STATE,
    JFR_HOLDS_CPU_STATE,
    JFR_HOLDS_CLASS,
    JFR_HOLDS_WEIGHT,
    JFR_HOLDS_OBSERVED,
    JFR_HOLDS_COUNT,
    JFR_HOLDS_SPAN,
    /* Of a stall. Its number counts the file's stalls, from 1. */
    JFR_HOLDS_STALL_NUMBER,
    JFR_HOLDS_CAUSE,
    JFR_HOLDS_DETAIL,
    JFR_HOLDS_BLAMED_THREAD,
    JFR_HOLDS_BLAMED_STACK,
    JFR_CONTENT_COUNT,
};

enum jfr_field_form {
    JFR_FORM_PLAIN,
    JFR_FORM_CONSTANT,
    JFR_FORM_ARRAY,
    /* Two in ticks. */
    JFR_FORM_TIME,
    JFR_FORM_SPAN,
    JFR_FORM_DATE,
    JFR_FORM_NANOSECONDS,
    JFR_FORM_BYTES,
};

struct jfr_schema_field {
    const char *name;
    const char *label;
    enum jfr_type_id type;
    enum jfr_field_form form;
    enum jfr_content content;
};

/* The type of a name from known_events.h. 0 for NULL, or if there is none. */
enum jfr_type_id jfr_schema_find(const char *name);
/* Ends with a field without a name. */
const struct jfr_schema_field *jfr_schema_fields(uint32_t type);
bool jfr_schema_holds(uint32_t type, enum jfr_content content);

/* Adds the metadata record, with all types but `left_out`. `own_events` names those from
 * JFR_TYPE_FIRST_OWN on. */
void jfr_schema_add_metadata(struct buffer *out, enum jfr_type_id left_out,
                             const char *const *own_events, size_t own_count);
