#include "symbolizer/formats/jfr/writer/schema.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/formats/jfr/jfr_format.h"
#include "symbolizer/formats/jfr/writer/encoding.h"
#include "symbolizer/profile/known_events.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum type_form { VALUE, WRAPPER, ANNOTATION, CONTENT_TYPE, EVENT };

struct type {
    const char *name;
    enum type_form form;
    const char *label;
    struct jfr_schema_field fields[14];
};

/* clang-format off */
#define FIELD(name, label, type, form, content) \
    {name, label, JFR_TYPE_##type, JFR_FORM_##form, JFR_HOLDS_##content}
#define PLAIN(name, label, type) FIELD(name, label, type, PLAIN, NOTHING)
#define CONSTANT(name, label, type) FIELD(name, label, type, CONSTANT, NOTHING)
#define START FIELD("startTime", "Start Time", LONG, TIME, TIME)
#define STACK FIELD("stackTrace", "Stack Trace", STACK_TRACE, CONSTANT, STACK)
#define STATE FIELD("state", "Thread State", THREAD_STATE, CONSTANT, STATE)
#define THREAD(name) FIELD(name, "Thread", THREAD, CONSTANT, THREAD)
#define CLASS(name) FIELD(name, "Class", CLASS, CONSTANT, CLASS)
#define BYTES(name, label, content) FIELD(name, label, LONG, BYTES, content)
#define INSTANT START, THREAD("eventThread"), STACK
#define WAIT START, FIELD("duration", "Duration", LONG, SPAN, WEIGHT), THREAD("eventThread"), STACK
#define SAMPLE START, THREAD("sampledThread"), STACK, STATE
#define THROW INSTANT, PLAIN("message", "Message", STRING), CLASS("thrownClass")
#define EPISODE START, FIELD("duration", "Duration", LONG, SPAN, OBSERVED), THREAD("eventThread")
#define DETAIL(name, label) FIELD(name, label, SYMBOL, CONSTANT, DETAIL)
#define BLAMED(name, label) FIELD(name, label, THREAD, CONSTANT, BLAMED_THREAD)
#define SAFEPOINT_ID FIELD("safepointId", "Safepoint Id", LONG, PLAIN, STALL_NUMBER)
#define TEXT_VALUE PLAIN("value", NULL, STRING)

static const struct type types[] = {
    [JFR_TYPE_BOOLEAN] = {.name = "boolean"},
    [JFR_TYPE_SHORT] = {.name = "short"},
    [JFR_TYPE_FLOAT] = {.name = "float"},
    [JFR_TYPE_INT] = {.name = "int"},
    [JFR_TYPE_LONG] = {.name = "long"},
    [JFR_TYPE_STRING] = {.name = "java.lang.String"},
    [JFR_TYPE_CONTENT_TYPE] = {.name = "jdk.jfr.ContentType", .form = ANNOTATION},
    [JFR_TYPE_LABEL] = {"jdk.jfr.Label", ANNOTATION, NULL, {TEXT_VALUE}},
    [JFR_TYPE_CATEGORY] = {"jdk.jfr.Category", ANNOTATION, NULL, {
        FIELD("value", NULL, STRING, ARRAY, NOTHING)}},
    [JFR_TYPE_TIMESTAMP] = {"jdk.jfr.Timestamp", CONTENT_TYPE, NULL, {TEXT_VALUE}},
    [JFR_TYPE_TIMESPAN] = {"jdk.jfr.Timespan", CONTENT_TYPE, NULL, {TEXT_VALUE}},
    [JFR_TYPE_DATA_AMOUNT] = {"jdk.jfr.DataAmount", CONTENT_TYPE, NULL, {TEXT_VALUE}},
    [JFR_TYPE_CLASS_LOADER] = {"jdk.types.ClassLoader", VALUE, "Class Loader", {
        CONSTANT("type", "Type", CLASS), CONSTANT("name", "Name", SYMBOL)}},
    [JFR_TYPE_STACK_FRAME] = {"jdk.types.StackFrame", VALUE, "Frame", {
        CONSTANT("method", "Method", METHOD), PLAIN("lineNumber", "Line", INT),
        PLAIN("bytecodeIndex", "Bytecode Index", INT), CONSTANT("type", "Type", FRAME_TYPE)}},

    [JFR_TYPE_FRAME_TYPE] = {"jdk.types.FrameType", WRAPPER, "Frame Type", {
        PLAIN("description", "Description", STRING)}},
    [JFR_TYPE_THREAD_STATE] = {"jdk.types.ThreadState", WRAPPER, "Thread State", {
        PLAIN("name", "Name", STRING)}},
    [JFR_TYPE_CPU_STATE] = {"asprof.types.CpuState", WRAPPER, "Thread State", {
        PLAIN("name", "Name", STRING)}},
    [JFR_TYPE_PROCESS] = {"asprof.types.Process", VALUE, "Process", {
        PLAIN("pid", "Process Id", LONG), PLAIN("identity", "Identity", LONG),
        CONSTANT("name", "Name", SYMBOL), CONSTANT("host", "Host", SYMBOL),
        CONSTANT("cgroup", "Cgroup", SYMBOL), CONSTANT("container", "Container", SYMBOL)}},
    [JFR_TYPE_THREAD_GROUP] = {"jdk.types.ThreadGroup", VALUE, "Thread Group", {
        CONSTANT("parent", "Parent", THREAD_GROUP), PLAIN("name", "Name", STRING)}},
    [JFR_TYPE_THREAD] = {"java.lang.Thread", VALUE, "Thread", {
        PLAIN("osName", "OS Name", STRING), PLAIN("osThreadId", "OS Thread Id", LONG),
        PLAIN("javaName", "Java Name", STRING), PLAIN("javaThreadId", "Java Thread Id", LONG),
        CONSTANT("group", "Group", THREAD_GROUP), CONSTANT("process", "Process", PROCESS)}},
    [JFR_TYPE_STACK_TRACE] = {"jdk.types.StackTrace", VALUE, "Stack Trace", {
        PLAIN("truncated", "Truncated", BOOLEAN),
        FIELD("frames", "Frames", STACK_FRAME, ARRAY, NOTHING)}},
    [JFR_TYPE_METHOD] = {"jdk.types.Method", VALUE, "Method", {
        CONSTANT("type", "Type", CLASS), CONSTANT("name", "Name", SYMBOL),
        CONSTANT("descriptor", "Descriptor", SYMBOL), PLAIN("modifiers", "Modifiers", INT),
        PLAIN("hidden", "Hidden", BOOLEAN)}},
    [JFR_TYPE_CLASS] = {"java.lang.Class", VALUE, "Class", {
        CONSTANT("classLoader", "Class Loader", CLASS_LOADER), CONSTANT("name", "Name", SYMBOL),
        CONSTANT("package", "Package", PACKAGE), PLAIN("modifiers", "Modifiers", INT)}},
    [JFR_TYPE_PACKAGE] = {"jdk.types.Package", VALUE, "Package", {
        CONSTANT("name", "Name", SYMBOL)}},
    [JFR_TYPE_SYMBOL] = {"jdk.types.Symbol", WRAPPER, "Symbol", {
        PLAIN("string", "String", STRING)}},

    [JFR_TYPE_ACTIVE_SETTING] = {"jdk.ActiveSetting", EVENT, "Setting", {
        START, PLAIN("id", "Event Id", LONG), PLAIN("name", "Name", STRING),
        PLAIN("value", "Value", STRING)}},
    [JFR_TYPE_TAG] = {JFR_TAG_EVENT, EVENT, "Tag", {
        START, THREAD("eventThread"), PLAIN("name", "Key", STRING), PLAIN("value", "Value", STRING)}},
    [JFR_TYPE_CPU_SAMPLE] = {"jdk.ExecutionSample", EVENT, "Execution Sample", {
        START, THREAD("sampledThread"), STACK,
        FIELD("state", "Thread State", CPU_STATE, CONSTANT, CPU_STATE)}},
    [JFR_TYPE_EXECUTION_SAMPLE] = {"jdk.ExecutionSample", EVENT, "Execution Sample", {SAMPLE}},
    [JFR_TYPE_CPU_TIME_SAMPLE] = {"jdk.CPUTimeSample", EVENT, "CPU Time Sample", {
        START, STACK, THREAD("eventThread"), PLAIN("failed", "Failed", BOOLEAN),
        FIELD("samplingPeriod", "Period", LONG, SPAN, WEIGHT), PLAIN("biased", "Biased", BOOLEAN)}},
    /* Never a batch: grafana/jfr-parser applies its size to the events that follow it too. */
    [JFR_TYPE_WALL_CLOCK_SAMPLE] = {"profiler.WallClockSample", EVENT, "Wall Clock Sample", {
        SAMPLE, FIELD("samples", "Samples", INT, PLAIN, ONE)}},
    [JFR_TYPE_NATIVE_METHOD_SAMPLE] = {"jdk.NativeMethodSample", EVENT, "Native Sample", {SAMPLE}},
    [JFR_TYPE_ALLOCATION_SAMPLE] = {"jdk.ObjectAllocationSample", EVENT, "Allocation Sample", {
        INSTANT, CLASS("objectClass"), BYTES("weight", "Weight", WEIGHT)}},
    [JFR_TYPE_ALLOCATION_IN_TLAB] = {"jdk.ObjectAllocationInNewTLAB", EVENT, "New TLAB", {
        INSTANT, CLASS("objectClass"), BYTES("allocationSize", "Size", OBSERVED),
        BYTES("tlabSize", "TLAB Size", WEIGHT)}},
    [JFR_TYPE_ALLOCATION_OUTSIDE_TLAB] = {"jdk.ObjectAllocationOutsideTLAB", EVENT, "Outside TLAB", {
        INSTANT, CLASS("objectClass"), BYTES("allocationSize", "Size", WEIGHT)}},
    [JFR_TYPE_MONITOR_ENTER] = {"jdk.JavaMonitorEnter", EVENT, "Monitor Blocked", {
        WAIT, CLASS("monitorClass"), BLAMED("previousOwner", "Previous Owner"),
        PLAIN("address", "Address", LONG)}},
    [JFR_TYPE_THREAD_PARK] = {"jdk.ThreadPark", EVENT, "Thread Park", {
        WAIT, CLASS("parkedClass"), FIELD("timeout", "Timeout", LONG, NANOSECONDS, NO_NUMBER),
        FIELD("until", "Until", LONG, DATE, NO_NUMBER), PLAIN("address", "Address", LONG)}},
    [JFR_TYPE_EXCEPTION_THROW] = {"jdk.JavaExceptionThrow", EVENT, "Exception", {THROW}},
    [JFR_TYPE_ERROR_THROW] = {"jdk.JavaErrorThrow", EVENT, "Error", {THROW}},
    [JFR_TYPE_FILE_READ] = {"jdk.FileRead", EVENT, "File Read", {WAIT}},
    [JFR_TYPE_FILE_WRITE] = {"jdk.FileWrite", EVENT, "File Write", {WAIT}},
    [JFR_TYPE_SOCKET_READ] = {"jdk.SocketRead", EVENT, "Socket Read", {WAIT}},
    [JFR_TYPE_SOCKET_WRITE] = {"jdk.SocketWrite", EVENT, "Socket Write", {WAIT}},
    [JFR_TYPE_METHOD_TRACE] = {"jdk.MethodTrace", EVENT, "Method Trace", {
        WAIT, CONSTANT("method", "Method", METHOD)}},
    [JFR_TYPE_LIVE_OBJECT] = {"profiler.LiveObject", EVENT, "Live Object", {
        INSTANT, CLASS("objectClass"), BYTES("allocationSize", "Size", WEIGHT),
        FIELD("allocationTime", "Allocation Time", LONG, TIME, TIME)}},
    [JFR_TYPE_MALLOC] = {"profiler.Malloc", EVENT, "Native Allocation", {
        INSTANT, PLAIN("address", "Address", LONG), BYTES("size", "Size", WEIGHT)}},
    [JFR_TYPE_NATIVE_LOCK] = {"profiler.NativeLock", EVENT, "Native Lock", {
        WAIT, PLAIN("address", "Address", LONG)}},
    [JFR_TYPE_STALL] = {"asprof.Stall", EVENT, "Stall", {
        EPISODE, STACK, STATE, FIELD("cause", "Cause", SYMBOL, CONSTANT, CAUSE),
        DETAIL("detail", "Detail"), BLAMED("blamedThread", "Blamed Thread"),
        FIELD("blamedStackTrace", "Blamed Stack Trace", STACK_TRACE, CONSTANT, BLAMED_STACK),
        FIELD("samples", "Samples", LONG, PLAIN, COUNT),
        FIELD("weight", "Weight", LONG, NANOSECONDS, WEIGHT)}},
    [JFR_TYPE_GC_PAUSE] = {"jdk.GCPhasePause", EVENT, "GC Phase Pause", {
        EPISODE, FIELD("gcId", "GC Id", INT, PLAIN, STALL_NUMBER), DETAIL("name", "Name")}},
    [JFR_TYPE_VM_OPERATION] = {"jdk.ExecuteVMOperation", EVENT, "VM Operation", {
        EPISODE, DETAIL("operation", "Operation"),
        FIELD("safepoint", "At Safepoint", BOOLEAN, PLAIN, ONE),
        FIELD("blocking", "Caller Blocked", BOOLEAN, PLAIN, ONE), BLAMED("caller", "Caller"),
        SAFEPOINT_ID}},
    [JFR_TYPE_SAFEPOINT_SYNCHRONIZATION] = {
        "jdk.SafepointStateSynchronization", EVENT, "Safepoint Synchronization", {
        EPISODE, SAFEPOINT_ID}},
    [JFR_TYPE_FIRST_OWN] = {NULL, EVENT, NULL, {
        INSTANT, STATE, FIELD("samples", "Samples", LONG, PLAIN, COUNT),
        FIELD("timeSpan", "Time Span", LONG, SPAN, SPAN),
        FIELD("weight", "Weight", LONG, PLAIN, WEIGHT)}},
};
/* clang-format on */

static const struct {
    enum jfr_type_id annotation;
    const char *value;
} units[] = {
    [JFR_FORM_TIME] = {JFR_TYPE_TIMESTAMP, "TICKS"},
    [JFR_FORM_SPAN] = {JFR_TYPE_TIMESPAN, "TICKS"},
    [JFR_FORM_DATE] = {JFR_TYPE_TIMESTAMP, "MILLISECONDS_SINCE_EPOCH"},
    [JFR_FORM_NANOSECONDS] = {JFR_TYPE_TIMESPAN, "NANOSECONDS"},
    [JFR_FORM_BYTES] = {JFR_TYPE_DATA_AMOUNT, "BYTES"},
};

enum jfr_type_id jfr_schema_find(const char *name)
{
    if (name && strcmp(name, JFR_SAMPLE_OF_ANY_THREAD) == 0)
        return JFR_TYPE_EXECUTION_SAMPLE;
    for (enum jfr_type_id type = JFR_TYPE_CPU_SAMPLE; name && type < JFR_TYPE_FIRST_OWN; type++) {
        if (strcmp(types[type].name, name) == 0)
            return type;
    }
    return 0;
}

const struct jfr_schema_field *jfr_schema_fields(uint32_t type)
{
    return types[type < JFR_TYPE_FIRST_OWN ? type : JFR_TYPE_FIRST_OWN].fields;
}

bool jfr_schema_holds(uint32_t type, enum jfr_content content)
{
    const struct jfr_schema_field *field = jfr_schema_fields(type);
    while (field->name && field->content != content)
        field++;
    return field->name != NULL;
}

/* The metadata's elements, with their text as indexes into `strings`. */
struct tree {
    struct buffer elements;
    struct string_table *strings;
};

struct attribute {
    const char *key;
    /* NULL leaves the attribute out. */
    const char *value;
};

/* The element's children must follow. */
static void add_element(struct tree *tree, const char *name, const struct attribute *attributes,
                        size_t attribute_count, size_t child_count)
{
    size_t present = 0;
    for (size_t i = 0; i < attribute_count; i++)
        present += attributes[i].value != NULL;
    jfr_add_varint(&tree->elements, string_table_add(tree->strings, name));
    jfr_add_varint(&tree->elements, present);
    for (size_t i = 0; i < attribute_count; i++) {
        if (!attributes[i].value)
            continue;
        jfr_add_varint(&tree->elements, string_table_add(tree->strings, attributes[i].key));
        jfr_add_varint(&tree->elements, string_table_add(tree->strings, attributes[i].value));
    }
    jfr_add_varint(&tree->elements, child_count);
}

static const char *id_text(struct tree *tree, uint32_t id)
{
    char text[16];
    snprintf(text, sizeof(text), "%u", id);
    return string_table_text(tree->strings, string_table_add(tree->strings, text));
}

static void add_annotation(struct tree *tree, enum jfr_type_id type, const char *value)
{
    const struct attribute attributes[] = {
        {"class", id_text(tree, type)},
        {type == JFR_TYPE_CATEGORY ? "value-0" : "value", value},
    };
    add_element(tree, "annotation", attributes, ARRAY_COUNT(attributes), 0);
}

static void add_field(struct tree *tree, const struct jfr_schema_field *field)
{
    const struct attribute attributes[] = {
        {"name", field->name},
        {"class", id_text(tree, field->type)},
        {"constantPool", field->form == JFR_FORM_CONSTANT ? "true" : NULL},
        {"dimension", field->form == JFR_FORM_ARRAY ? "1" : NULL},
    };
    const char *unit = units[field->form].value;
    add_element(tree, "field", attributes, ARRAY_COUNT(attributes), !!field->label + !!unit);
    if (field->label)
        add_annotation(tree, JFR_TYPE_LABEL, field->label);
    if (unit)
        add_annotation(tree, units[field->form].annotation, unit);
}

static void add_type(struct tree *tree, uint32_t id, const struct type *type)
{
    bool is_annotation = type->form == ANNOTATION || type->form == CONTENT_TYPE;
    const struct attribute attributes[] = {
        {"name", type->name},
        {"id", id_text(tree, id)},
        {"superType", is_annotation ? "java.lang.annotation.Annotation" : NULL},
        {"superType", type->form == EVENT ? "jdk.jfr.Event" : NULL},
        {"simpleType", type->form == WRAPPER ? "true" : NULL},
    };
    size_t field_count = 0;
    while (type->fields[field_count].name)
        field_count++;
    add_element(tree, "class", attributes, ARRAY_COUNT(attributes),
                field_count + !!type->label + (type->form == EVENT || type->form == CONTENT_TYPE));
    for (size_t i = 0; i < field_count; i++)
        add_field(tree, &type->fields[i]);
    if (type->label)
        add_annotation(tree, JFR_TYPE_LABEL, type->label);
    if (type->form == EVENT)
        add_annotation(tree, JFR_TYPE_CATEGORY, "Profiler");
    if (type->form == CONTENT_TYPE)
        add_annotation(tree, JFR_TYPE_CONTENT_TYPE, NULL);
}

/* A type's name must be a Java name: `page-faults` becomes `asprof.page_faults`. */
static void add_own_type(struct tree *tree, uint32_t id, const char *event)
{
    struct buffer name = {0};
    buffer_add_text(&name, JFR_OWN_EVENT_PREFIX);
    if (!isalpha((unsigned char)*event))
        buffer_add_u8(&name, '_');
    for (const char *letter = event; *letter; letter++)
        buffer_add_u8(&name, isalnum((unsigned char)*letter) ? (uint8_t)*letter : '_');
    uint32_t known = string_table_count(tree->strings);
    if (string_table_add(tree->strings, buffer_text(&name)) < known)
        buffer_format(&name, "$%u", id);

    struct type type = types[JFR_TYPE_FIRST_OWN];
    type.name = buffer_text(&name);
    type.label = event;
    add_type(tree, id, &type);
    buffer_free(&name);
}

void jfr_schema_add_metadata(struct buffer *out, enum jfr_type_id left_out,
                             const char *const *own_events, size_t own_count)
{
    struct tree tree = {.strings = string_table_new()};
    add_element(&tree, "root", NULL, 0, 2);
    add_element(&tree, "metadata", NULL, 0, JFR_TYPE_FIRST_OWN - JFR_TYPE_BOOLEAN - 1 + own_count);
    for (uint32_t id = JFR_TYPE_BOOLEAN; id < JFR_TYPE_FIRST_OWN; id++) {
        if (id != left_out)
            add_type(&tree, id, &types[id]);
    }
    for (uint32_t i = 0; i < own_count; i++)
        add_own_type(&tree, JFR_TYPE_FIRST_OWN + i, own_events[i]);
    const struct attribute region[] = {{"locale", "en_US"}, {"gmtOffset", "0"}};
    add_element(&tree, "region", region, ARRAY_COUNT(region), 0);

    struct buffer record = {0};
    jfr_add_varint(&record, JFR_METADATA_ID);
    /* Its time and duration, then a number by which the JDK's reader knows that it has it. */
    jfr_add_varint(&record, 0);
    jfr_add_varint(&record, 0);
    jfr_add_varint(&record, hash_bytes(tree.elements.items, tree.elements.count) >> 33);
    jfr_add_varint(&record, string_table_count(tree.strings));
    for (uint32_t id = 0; id < string_table_count(tree.strings); id++)
        jfr_add_string(&record, string_table_text(tree.strings, id));
    buffer_add(&record, tree.elements.items, tree.elements.count);
    jfr_move_record(out, &record);
    buffer_free(&record);
    buffer_free(&tree.elements);
    string_table_free(tree.strings);
}
