/* `exceptions`: the creation of Java exceptions, with the class as the leaf. */
#include "collector/events/events.h"
#include "collector/events/java_trimming.h"
#include "collector/events/probes.h"

/* Every Throwable that gets a stack trace passes here, with itself as the second argument. */
static void *begin(struct image_stages *stages, uint32_t index)
{
    return probes_new(stages, index, "libjvm", "JVM_FillInStackTrace");
}

static bool trim(void *state, struct sample_draft *draft)
{
    (void)state;
    uint64_t class_bits;
    const char *class_name = java_process_find_class(
        draft->stages->java, draft->observation->sample.object_header, &class_bits);
    if (class_name && !java_confirm_exception(&draft->walk, class_name))
        class_name = NULL;
    draft->leaf = class_name ?: JAVA_UNKNOWN_CLASS;
    return java_trim_exception(&draft->walk, class_name);
}

const struct event_kind exceptions_kinds[] = {
    {
        .name = "exceptions",
        .description = "Creation of Java exceptions",
        .source = {.trigger = TRIGGER_BREAKPOINT,
                   .trigger_program = "sample_uprobe",
                   .role = SAMPLER_ROLE_EXCEPTION,
                   .needs_bpf = true},
        .probe = event_probe_uprobes,
        .java.needs_jvm = true,
        .hooks = {.begin = begin, .trim = trim, PROBES_HOOKS},
    },
    {0},
};
