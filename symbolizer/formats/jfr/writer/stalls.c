#include "symbolizer/formats/jfr/writer/stalls.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/lock_class.h"
#include "symbolizer/profile/stall_frames.h"

#include <string.h>

/* The stacks that end in each dividing frame, or 0. */
struct dividers {
    uint32_t cause;
    uint32_t detail;
    uint32_t blamed;
};

static const char *leaf_name(const struct profile *profile, uint32_t stack)
{
    const struct profile_frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
    return profile_text(profile, profile->functions.items[frame->function].name);
}

/* Whether the stack ends in `PREFIX TEXT]`, with some text. */
static bool ends_in(const struct profile *profile, uint32_t stack, const char *prefix)
{
    const char *name = stack ? leaf_name(profile, stack) : "";
    return text_starts_with(name, prefix) && text_ends_with(name, "]") &&
           strlen(name) > strlen(prefix) + 1;
}

/* All zeros for a stack of another form, such as that of lost stalls. */
static struct dividers find_dividers(const struct profile *profile, uint32_t leaf)
{
    const struct profile_stack *stacks = profile->stacks.items;
    struct dividers found = {.blamed = leaf};
    while (found.blamed && !ends_in(profile, found.blamed, STALL_BLAMED_PREFIX))
        found.blamed = stacks[found.blamed].parent;
    found.cause = found.blamed ? stacks[found.blamed].parent : leaf;
    if (ends_in(profile, found.cause, STALL_DETAIL_PREFIX)) {
        found.detail = found.cause;
        found.cause = stacks[found.detail].parent;
    }
    return ends_in(profile, found.cause, STALL_CAUSE_PREFIX) ? found : (struct dividers){0};
}

/* For the caller to free; empty if `divider` is 0. */
static char *text_of(const struct profile *profile, uint32_t divider, const char *prefix)
{
    const char *rest = divider ? leaf_name(profile, divider) + strlen(prefix) : "]";
    return memory_format("%.*s", (int)strlen(rest) - 1, rest);
}

static enum jfr_type_id describe_lock(struct jfr_constants *constants, char *class_name,
                                      uint64_t *contents)
{
    for (char *dot = class_name; (dot = strchr(dot, '.'));)
        *dot = '/';
    contents[JFR_HOLDS_CLASS] = *class_name ? jfr_named_class_key(constants, class_name) : 0;
    return lock_class_is_lock(class_name) ? JFR_TYPE_THREAD_PARK : JFR_TYPE_MONITOR_ENTER;
}

void jfr_stall_describe(struct jfr_constants *constants, const struct profile *profile,
                        const struct profile_sample *sample, uint64_t *contents,
                        enum jfr_type_id copies[JFR_MOST_STALL_COPIES])
{
    struct dividers dividers = find_dividers(profile, sample->stack);
    char *cause = text_of(profile, dividers.cause, STALL_CAUSE_PREFIX);
    char *detail = text_of(profile, dividers.detail, STALL_DETAIL_PREFIX);
    char *blamed = text_of(profile, dividers.blamed, STALL_BLAMED_PREFIX);
    contents[JFR_HOLDS_STACK] = jfr_stack_key(
        constants, dividers.cause ? profile->stacks.items[dividers.cause].parent : sample->stack);
    contents[JFR_HOLDS_CAUSE] = jfr_text_key(constants, cause);
    contents[JFR_HOLDS_DETAIL] = jfr_text_key(constants, detail);
    if (dividers.blamed) {
        bool is_stranger = strcmp(cause, STALL_CPU) == 0 && strcmp(detail, STALL_SAME_PROCESS) != 0;
        contents[JFR_HOLDS_BLAMED_THREAD] = jfr_named_thread_key(
            constants,
            is_stranger ? PROFILE_NO_PROCESS : profile->threads.items[sample->thread].process,
            blamed);
        contents[JFR_HOLDS_BLAMED_STACK] =
            jfr_stack_part_key(constants, sample->stack, dividers.blamed);
    }

    if (strcmp(cause, STALL_GC) == 0) {
        copies[0] = JFR_TYPE_VM_OPERATION;
        copies[1] = JFR_TYPE_GC_PAUSE;
    } else if (strcmp(cause, STALL_SAFEPOINT) == 0) {
        copies[0] = JFR_TYPE_VM_OPERATION;
    } else if (strcmp(cause, STALL_TO_SAFEPOINT) == 0) {
        copies[0] = JFR_TYPE_SAFEPOINT_SYNCHRONIZATION;
    } else if (strcmp(cause, STALL_LOCK) == 0) {
        copies[0] = describe_lock(constants, detail, contents);
    }
    free(cause);
    free(detail);
    free(blamed);
}

bool jfr_stall_may_copy(const struct jfr_routes *routes, enum jfr_type_id type)
{
    if (!routes->held[JFR_TYPE_STALL])
        return false;
    if (type == JFR_TYPE_MONITOR_ENTER || type == JFR_TYPE_THREAD_PARK)
        return !routes->held[JFR_TYPE_MONITOR_ENTER] && !routes->held[JFR_TYPE_THREAD_PARK];
    return type == JFR_TYPE_GC_PAUSE || type == JFR_TYPE_VM_OPERATION ||
           type == JFR_TYPE_SAFEPOINT_SYNCHRONIZATION;
}
