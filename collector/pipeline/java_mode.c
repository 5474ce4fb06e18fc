#include "collector/pipeline/java_mode.h"

#include "collector/jvm/attach/launch_gate.h"
#include "collector/jvm/discovery.h"
#include "collector/jvm/guard/attach_guard.h"
#include "collector/pipeline/event_kind.h"
#include "collector/user/message.h"
#include "symbolizer/base/text.h"

#include <errno.h>

static bool may_touch_jvms(const struct session_settings *settings)
{
    return settings->java == JAVA_AUTO || settings->java == JAVA_AGENT;
}

/* With -p, or as a command. */
static bool names_targets(const struct session_settings *settings)
{
    return settings->plan.targets.pids.count || settings->plan.targets.kind == TARGET_COMMAND;
}

static bool has_agent_event(const struct session_settings *settings)
{
    for (size_t i = 0; i < settings->plan.events.count; i++) {
        if (settings->plan.events.items[i].kind->java.agent_feature)
            return true;
    }
    return false;
}

bool java_mode_loads_agent(const struct session_settings *settings)
{
    return settings->java == JAVA_AGENT ||
           (settings->java == JAVA_AUTO && names_targets(settings) &&
            (has_agent_event(settings) || settings->no_walker));
}

bool java_mode_seeks_jvms(const struct session_settings *settings)
{
    return settings->java == JAVA_AGENT ||
           (settings->java == JAVA_AUTO && (names_targets(settings) || has_agent_event(settings)));
}

bool java_mode_sets_inlining(const struct session_settings *settings)
{
    return may_touch_jvms(settings) && names_targets(settings);
}

/* Whether one of the present targets has the agent, or `will_get_it`; and, with `only_slowed`, is a
 * JVM that it slows. */
static bool finds_agent(const struct session_settings *settings, bool will_get_it, bool only_slowed)
{
    pid_list pids = {0};
    targets_list(&settings->plan.targets, &pids);
    bool found = false;
    for (size_t i = 0; i < pids.count && !found; i++) {
        struct jvm_mappings mappings;
        jvm_read_mappings(pids.items[i], &mappings);
        found = (will_get_it || mappings.has_agent) &&
                (!only_slowed || attach_guard_slows(jvm_feature_version(pids.items[i])));
    }
    vector_free(&pids);
    return found;
}

bool java_mode_may_slow_jvms(const struct session_settings *settings)
{
    bool loads = java_mode_loads_agent(settings);
    return (loads && settings->plan.targets.kind != TARGET_PIDS) ||
           (may_touch_jvms(settings) && finds_agent(settings, loads, true));
}

int java_mode_check(const struct session_settings *settings, struct error *error)
{
    for (size_t i = 0; i < settings->plan.events.count; i++) {
        const struct event *event = &settings->plan.events.items[i];
        if (event->kind->java.needs_agent && !java_mode_loads_agent(settings) &&
            !finds_agent(settings, false, false))
            return error_set(
                error, -ENODATA,
                "event %s cannot be recorded for any target: none has the agent; name a "
                "JVM with -p, or load it into every JVM with --java agent",
                event->name);
    }
    return 0;
}

/* Only the agent is worth a preloaded library in every program that a command runs. For exact
 * inlining, `java` itself gets it, and keeps it from its children. */
void java_mode_open_gate(const char *program, struct session_settings *settings)
{
    bool loads_agent = java_mode_loads_agent(settings);
    bool is_java = strcmp(text_base_name(program), "java") == 0;
    struct error cause;
    if ((loads_agent || (is_java && java_mode_sets_inlining(settings))) &&
        launch_gate_new(!loads_agent, &settings->gate, &cause) && loads_agent)
        message_print("%s; so the command's JVMs get the agent only by an attach, a moment after "
                      "they start",
                      cause.message);
}

bool java_mode_request_agent(const struct session_settings *settings,
                             const struct java_traits *traits, struct agent_request *request)
{
    *request = (struct agent_request){
        .gate = settings->gate,
        .max_depth = settings->max_depth,
        .want_code_map = !traits->is_walked,
        .thread_ids = &settings->plan.thread_ids,
        .thread_patterns = settings->plan.thread_patterns.items,
        .thread_pattern_count = settings->plan.thread_patterns.count,
    };
    bool needs_reports = false, has_snapshots = false;
    for (size_t i = 0; i < settings->plan.events.count; i++) {
        const struct event *event = &settings->plan.events.items[i];
        has_snapshots |= !event->kind->java.needs_jvm;
        if (traits->lacks[i] || !event->kind->java.ask_agent)
            continue;
        event->kind->java.ask_agent(event, request);
        needs_reports |= event->kind->java.agent_feature != 0;
    }
    if (!traits->can_signal)
        request->signal_interval_ns = 0;
    request->want_all_methods = has_snapshots && !traits->is_walked && traits->is_readable;
    bool needs_stacks = has_snapshots && (traits->has_unknown_layout || settings->no_walker);
    request->may_load = settings->java == JAVA_AGENT ||
                        (names_targets(settings) && (needs_reports || needs_stacks));
    return may_touch_jvms(settings);
}
