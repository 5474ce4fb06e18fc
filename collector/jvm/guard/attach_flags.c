#include "collector/jvm/guard/attach_flags.h"

#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <stdlib.h>

static const struct {
    const char *name;
    size_t offset;
} flag_table[] = {
    {"DisableAttachMechanism", offsetof(struct attach_flags, attach_disabled)},
    {"ReduceSignalUsage", offsetof(struct attach_flags, signals_reduced)},
    {"EnableDynamicAgentLoading", offsetof(struct attach_flags, loading_allowed)},
};

static bool *flag_field(struct attach_flags *flags, size_t row)
{
    return (bool *)((char *)flags + flag_table[row].offset);
}

static void apply_option(const char *option, struct attach_flags *flags)
{
    flags->signals_reduced |= strcmp(option, "-Xrs") == 0;
    flags->uses_file |= option[0] == '@' || text_starts_with(option, "-XX:Flags=") ||
                        text_starts_with(option, "-XX:VMOptionsFile=");
    /* A flags file leaves out the prefix. */
    if (text_starts_with(option, "-XX:"))
        option += strlen("-XX:");
    for (size_t row = 0; row < ARRAY_COUNT(flag_table); row++) {
        if ((option[0] == '+' || option[0] == '-') && strcmp(option + 1, flag_table[row].name) == 0)
            *flag_field(flags, row) = option[0] == '+';
    }
}

void attach_flags_parse(const char *options, size_t size, struct attach_flags *flags)
{
    struct buffer option = {0};
    for (size_t i = 0; i <= size; i++) {
        if (i < size && !strchr(" \t\r\n", options[i])) {
            if (options[i] != '"' && options[i] != '\'')
                buffer_add_u8(&option, (uint8_t)options[i]);
        } else if (option.count) {
            apply_option(buffer_text(&option), flags);
            option.count = 0;
        }
    }
    buffer_free(&option);
}

static void apply_variable(const struct buffer *environment, const char *prefix,
                           struct attach_flags *flags)
{
    struct cursor variables = cursor_over(environment->items, environment->count);
    for (const char *variable; (variable = cursor_text(&variables));) {
        if (text_starts_with(variable, prefix))
            attach_flags_parse(variable + strlen(prefix), strlen(variable + strlen(prefix)), flags);
    }
}

/* Returns whether these are all the flags. */
static bool read_flags_as_launched(pid_t pid, struct attach_flags *flags)
{
    struct buffer environment = {0};
    struct buffer arguments = {0};
    bool readable =
        proc_read(pid, "environ", &environment) == 0 && proc_read(pid, "cmdline", &arguments) == 0;
    apply_variable(&environment, "JAVA_TOOL_OPTIONS=", flags);
    apply_variable(&environment, "JDK_JAVA_OPTIONS=", flags);
    bool is_launcher = strcmp(text_base_name(buffer_text(&arguments)), "java") == 0;
    attach_flags_parse((const char *)arguments.items, arguments.count, flags);
    apply_variable(&environment, "_JAVA_OPTIONS=", flags);
    buffer_free(&environment);
    buffer_free(&arguments);
    return readable && is_launcher && !flags->uses_file;
}

static bool read_flags_from_counters(pid_t pid, const struct jvm_mappings *mappings,
                                     struct attach_flags *flags)
{
    static const char *const counters[] = {"java.rt.vmFlags", "java.rt.vmArgs"};
    for (size_t i = 0; i < ARRAY_COUNT(counters); i++) {
        char *options = jvm_perf_text(pid, mappings, counters[i]);
        if (options)
            attach_flags_parse(options, strlen(options), flags);
        free(options);
    }
    /* The lists above are cut at 1024 bytes, but this is the JVM's own word. */
    char *capabilities = jvm_perf_text(pid, mappings, "sun.rt.jvmCapabilities");
    bool known = capabilities && capabilities[0];
    if (known)
        flags->attach_disabled = capabilities[0] != '1';
    free(capabilities);
    return known;
}

bool attach_flags_read(pid_t pid, const struct jvm_mappings *mappings, struct hotspot *hotspot,
                       struct attach_flags *flags)
{
    *flags = (struct attach_flags){.loading_allowed = true};
    if (hotspot && hotspot_flag(hotspot, flag_table[0].name, flag_field(flags, 0))) {
        for (size_t row = 1; row < ARRAY_COUNT(flag_table); row++) {
            bool value;
            if (hotspot_flag(hotspot, flag_table[row].name, &value))
                *flag_field(flags, row) = value;
        }
        return true;
    }
    bool known = read_flags_as_launched(pid, flags);
    return read_flags_from_counters(pid, mappings, flags) || known;
}
