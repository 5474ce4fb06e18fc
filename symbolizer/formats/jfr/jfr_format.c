#include "symbolizer/formats/jfr/jfr_format.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <string.h>

enum { KIND_SHIFT = 16, KIND_MARK = 0x5a00 };

static const char *const frame_type_names[JFR_FRAME_TYPE_COUNT] = {
    [JFR_FRAME_INTERPRETED] = "Interpreted",
    [JFR_FRAME_COMPILED] = "JIT compiled",
    [JFR_FRAME_INLINED] = "Inlined",
    [JFR_FRAME_NATIVE] = "Native",
    [JFR_FRAME_CPP] = "C++",
    [JFR_FRAME_KERNEL] = "Kernel",
    [JFR_FRAME_C1] = "C1 compiled",
};

static const enum frame_kind frame_kinds[JFR_FRAME_TYPE_COUNT] = {
    [JFR_FRAME_INTERPRETED] = FRAME_INTERPRETED,
    [JFR_FRAME_COMPILED] = FRAME_COMPILED,
    [JFR_FRAME_INLINED] = FRAME_INLINED,
    [JFR_FRAME_NATIVE] = FRAME_NATIVE,
    [JFR_FRAME_CPP] = FRAME_NATIVE,
    [JFR_FRAME_KERNEL] = FRAME_KERNEL,
    [JFR_FRAME_C1] = FRAME_C1,
};

/* To the JDK a thread is runnable whether or not it has a CPU. */
static const char *const states[THREAD_STATE_COUNT] = {
    [THREAD_STATE_UNKNOWN] = "STATE_UNKNOWN",
    [THREAD_RUNNING] = "STATE_RUNNABLE",
    [THREAD_RUNNABLE] = "STATE_WAITING_FOR_CPU",
    [THREAD_SLEEPING] = "STATE_SLEEPING",
};

static const struct {
    const char *name;
    char code;
} primitives[] = {
    {"boolean", 'Z'}, {"byte", 'B'}, {"char", 'C'},  {"short", 'S'},
    {"int", 'I'},     {"long", 'J'}, {"float", 'F'}, {"double", 'D'},
};

/* The index of `name` in `names`, or else `otherwise`. */
static unsigned find(const char *const *names, unsigned count, const char *name, unsigned otherwise)
{
    while (count-- > 0) {
        if (strcmp(names[count], name) == 0)
            return count;
    }
    return otherwise;
}

enum jfr_frame_type jfr_frame_type_of(enum frame_kind kind)
{
    for (enum jfr_frame_type type = 0; type < JFR_FRAME_TYPE_COUNT; type++) {
        if (frame_kinds[type] == kind)
            return type;
    }
    /* jfrconv shows a `Native` frame without its class. */
    return frame_kind_is_java(kind) || kind == FRAME_FOREIGN_JIT ? JFR_FRAME_COMPILED
                                                                 : JFR_FRAME_NATIVE;
}

const char *jfr_frame_type_name(enum jfr_frame_type type)
{
    return frame_type_names[type];
}

uint32_t jfr_kind_modifiers(enum frame_kind kind)
{
    return frame_kinds[jfr_frame_type_of(kind)] == kind ? 0 : (KIND_MARK + kind) << KIND_SHIFT;
}

enum frame_kind jfr_frame_kind(const char *type_name, uint64_t modifiers, bool has_descriptor)
{
    uint64_t true_kind = (modifiers >> KIND_SHIFT) - KIND_MARK;
    if (true_kind < FRAME_KIND_COUNT)
        return (enum frame_kind)true_kind;
    unsigned type = find(frame_type_names, JFR_FRAME_TYPE_COUNT, type_name, JFR_FRAME_TYPE_COUNT);
    if (type == JFR_FRAME_NATIVE && has_descriptor)
        return FRAME_JAVA_NATIVE;
    return type < JFR_FRAME_TYPE_COUNT ? frame_kinds[type] : FRAME_JAVA;
}

int32_t jfr_line_of_address(const char *signature)
{
    uint64_t address = text_starts_with(signature, "0x") ? strtoull(signature, NULL, 16) : 0;
    return address <= INT32_MAX ? -1 - (int32_t)address : -1;
}

uint32_t jfr_address_of_line(int32_t line)
{
    return line < 0 ? (uint32_t)(-1 - line) : 0;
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
    if (!*name || strcmp(name, "UNKNOWN") == 0 || strcmp(name, JFR_CPU_STATE) == 0)
        return THREAD_STATE_UNKNOWN;
    return find(states, THREAD_STATE_COUNT, name, THREAD_SLEEPING);
}

enum weight_unit jfr_unit(const char *name)
{
    enum weight_unit unit = WEIGHT_BYTES;
    while (unit > WEIGHT_COUNT && strcmp(weight_unit_name(unit), name) != 0)
        unit--;
    return unit;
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
