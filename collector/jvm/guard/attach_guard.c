#include "collector/jvm/guard/attach_guard.h"

#include "collector/jvm/discovery.h"
#include "collector/jvm/guard/attach_flags.h"
#include "collector/jvm/guard/attach_listener.h"
#include "collector/jvm/guard/attach_needs.h"
#include "collector/jvm/guard/attach_signal.h"
#include "collector/jvm/guard/heap_room.h"
#include "collector/jvm/guard/seccomp_check.h"

#include <errno.h>
#include <signal.h>

static const unsigned steps_of_route[] = {
    [ATTACH_CONNECT] = 0,
    [ATTACH_AT_GATE] = AGENT_STEP_LOAD,
    [ATTACH_BY_LISTENER] = AGENT_STEP_ANSWER_ATTACH | AGENT_STEP_LOAD,
    [ATTACH_BY_SIGNAL] = AGENT_STEP_START_LISTENER | AGENT_STEP_ANSWER_ATTACH | AGENT_STEP_LOAD,
};

static enum attach_verdict decline(enum attach_verdict verdict, const char *text,
                                   struct error *reason)
{
    error_format(reason, "%s", text);
    return verdict;
}

/* SIGQUIT ends a process that does not catch it, and makes a JVM print all its threads unless it
 * starts the listener. */
static enum attach_verdict plan_signal(const struct attach_subject *subject,
                                       const struct proc_status *status, struct attach_plan *plan,
                                       struct error *reason)
{
    if (!proc_catches(status, SIGQUIT))
        return decline(ATTACH_NOT_NOW,
                       "the JVM does not catch SIGQUIT, which an attach begins with", reason);
    plan->route = ATTACH_BY_SIGNAL;
    return attach_signal_check(subject, &plan->signal_tid, reason) ? ATTACH_NEVER : ATTACH_ALLOWED;
}

static enum attach_verdict plan_attach(const struct attach_subject *subject,
                                       const struct proc_status *status, struct attach_plan *plan,
                                       struct error *reason)
{
    struct attach_flags flags;
    bool flags_known = attach_flags_read(subject->pid, subject->mappings, subject->hotspot, &flags);
    if (flags.attach_disabled)
        return decline(ATTACH_NEVER,
                       "the JVM runs with -XX:+DisableAttachMechanism; start it with -agentpath",
                       reason);
    if (!flags.loading_allowed)
        return decline(ATTACH_NEVER,
                       "the JVM runs with -XX:-EnableDynamicAgentLoading; start it with -agentpath",
                       reason);
    if (flags.signals_reduced)
        plan->note =
            "the JVM runs with -Xrs (-XX:+ReduceSignalUsage), so the attach used no signal";

    enum attach_listener listener;
    if (attach_listener_find(subject->pid, status->inner_pid, &listener, reason))
        return ATTACH_NEVER;
    plan->route = ATTACH_BY_LISTENER;
    if (listener == LISTENER_RUNNING)
        return ATTACH_ALLOWED;
    /* A listener that is just starting has no file yet either. */
    if (listener == LISTENER_WITHOUT_FILE &&
        (flags.signals_reduced || !attach_listener_restarts(subject)))
        return decline(ATTACH_NOT_NOW,
                       "the JVM's attach socket in /tmp was deleted, and this JVM may answer a "
                       "signal with a thread dump; start it with -agentpath",
                       reason);
    if (flags.signals_reduced)
        return decline(ATTACH_NOT_NOW,
                       "the JVM runs with -Xrs (-XX:+ReduceSignalUsage) and has no attach "
                       "listener; start it with -agentpath",
                       reason);
    if (!flags_known)
        return decline(ATTACH_NOT_NOW,
                       "the JVM's flags cannot be read, and may forbid attaching; start it with "
                       "-agentpath",
                       reason);
    return plan_signal(subject, status, plan, reason);
}

static enum attach_verdict plan_route(const struct attach_subject *subject,
                                      struct attach_plan *plan, struct error *reason)
{
    const struct jvm_mappings *mappings = subject->mappings;
    struct proc_status status;
    if (!mappings->libjvm[0])
        return decline(ATTACH_NOT_YET, "the process runs no JVM", reason);
    if (mappings->openj9)
        return decline(ATTACH_NEVER, "the JVM is OpenJ9, and the agent needs HotSpot", reason);
    if (mappings->musl)
        return decline(ATTACH_NEVER, "the JVM runs on musl, and the agent needs glibc", reason);
    if (proc_read_status(subject->pid, &status) < 0 ||
        !(subject->is_at_gate || jvm_has_started(subject->pid, mappings)))
        return decline(ATTACH_NOT_YET, "the JVM has not finished starting", reason);
    plan->route = mappings->has_agent ? ATTACH_CONNECT : ATTACH_AT_GATE;
    if (mappings->has_agent || subject->is_at_gate)
        return ATTACH_ALLOWED;
    if (status.state == 'T' || status.state == 't')
        return decline(ATTACH_NOT_YET, "the JVM is stopped; let it go on (kill -CONT)", reason);
    return plan_attach(subject, &status, plan, reason);
}

enum attach_verdict attach_guard_check(const struct attach_subject *subject,
                                       struct attach_plan *plan, struct error *reason)
{
    *plan = (struct attach_plan){0};
    enum attach_verdict verdict = plan_route(subject, plan, reason);
    if (verdict != ATTACH_ALLOWED)
        return verdict;
    unsigned steps = steps_of_route[plan->route] | AGENT_STEP_SESSION |
                     (subject->settings->features & AGENT_STACKS ? AGENT_STEP_SIGNALS : 0);
    if (attach_needs_check(subject, steps, &plan->memory_budget_bytes, reason) ||
        seccomp_check(subject->pid, steps, reason))
        return ATTACH_NEVER;
    /* Last, since the heap changes fastest. */
    return heap_room_check(subject->pid, subject->mappings, subject->hotspot, reason)
               ? ATTACH_NOT_NOW
               : ATTACH_ALLOWED;
}

const char *attach_guard_warning(const struct attach_subject *subject,
                                 const struct attach_plan *plan)
{
    unsigned version = subject->hotspot ? hotspot_feature_version(subject->hotspot)
                                        : jvm_feature_version(subject->pid);
    if (!attach_guard_slows(version))
        return NULL;
    bool is_default = true;
    if (subject->hotspot)
        hotspot_flag_address(subject->hotspot, "EnableDynamicAgentLoading", &is_default);
    bool is_late = steps_of_route[plan->route] & AGENT_STEP_ANSWER_ATTACH;
    return !version                ? ATTACH_MAY_SLOW
           : is_late && is_default ? ATTACH_SLOWS ", and the JVM prints a warning as it loads it"
                                   : ATTACH_SLOWS;
}
