#include "symbolizer/input/jfr/format.h"

#include "symbolizer/base/memory.h"

#include <string.h>

/* The JDK has `Interpreted`, `JIT compiled`, `Inlined` and `Native`. async-profiler adds `C1
 * compiled`, `Kernel` and `C++`. */
static const char *const frame_types[FRAME_KIND_COUNT] = {
    [FRAME_UNKNOWN] = "Unknown",
    [FRAME_NATIVE] = "Native",
    [FRAME_KERNEL] = "Kernel",
    [FRAME_STUB] = "Stub",
    [FRAME_JAVA] = "Java",
    [FRAME_INTERPRETED] = "Interpreted",
    [FRAME_C1] = "C1 compiled",
    [FRAME_COMPILED] = "JIT compiled",
    [FRAME_INLINED] = "Inlined",
    [FRAME_JAVA_NATIVE] = "Native",
    [FRAME_CLASS] = "Class",
    [FRAME_MARKER] = "Marker",
    [FRAME_FOREIGN_JIT] = "Foreign JIT",
};

/* To the JDK a thread is runnable whether or not it has a CPU. */
static const char *const states[THREAD_STATE_COUNT] = {
    [THREAD_STATE_UNKNOWN] = "STATE_DEFAULT",
    [THREAD_RUNNING] = "STATE_RUNNABLE",
    [THREAD_RUNNABLE] = "STATE_WAITING_FOR_CPU",
    [THREAD_SLEEPING] = "STATE_SLEEPING",
};

static const char *const units[] = {
    [WEIGHT_COUNT] = "count",
    [WEIGHT_NANOSECONDS] = "ns",
    [WEIGHT_BYTES] = "bytes",
};

static const struct {
    const char *name;
    char code;
} primitives[] = {
    {"boolean", 'Z'}, {"byte", 'B'}, {"char", 'C'},  {"short", 'S'},
    {"int", 'I'},     {"long", 'J'}, {"float", 'F'}, {"double", 'D'},
};

/* The index of the last of `names` that is `name`, or else `otherwise`. */
static unsigned find(const char *const *names, unsigned count, const char *name, unsigned otherwise)
{
    while (count-- > 0) {
        if (strcmp(names[count], name) == 0)
            return count;
    }
    return otherwise;
}

const char *jfr_frame_type_name(enum frame_kind kind)
{
    return frame_types[kind];
}

enum frame_kind jfr_frame_kind(const char *description)
{
    if (strcmp(description, "C++") == 0)
        return FRAME_NATIVE;
    return find(frame_types, FRAME_KIND_COUNT, description, FRAME_JAVA);
}

const char *jfr_state_name(enum thread_state state)
{
    return states[state];
}

enum thread_state jfr_state(const char *name)
{
    /* Datadog leaves out the prefix. */
    if (strcmp(name, "RUNNABLE") == 0)
        return THREAD_RUNNING;
    if (!*name || strcmp(name, "UNKNOWN") == 0)
        return THREAD_STATE_UNKNOWN;
    return find(states, THREAD_STATE_COUNT, name, THREAD_SLEEPING);
}

const char *jfr_unit_name(enum weight_unit unit)
{
    return units[unit];
}

enum weight_unit jfr_unit(const char *name)
{
    return find(units, ARRAY_COUNT(units), name, WEIGHT_COUNT);
}

char jfr_primitive_code(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_COUNT(primitives); i++) {
        if (strlen(primitives[i].name) == length && memcmp(primitives[i].name, name, length) == 0)
            return primitives[i].code;
    }
    return 0;
}

const char *jfr_primitive_name(char code)
{
    for (size_t i = 0; i < ARRAY_COUNT(primitives); i++) {
        if (primitives[i].code == code)
            return primitives[i].name;
    }
    return NULL;
}
