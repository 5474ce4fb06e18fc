#include "collector/pipeline/java_status.h"

#include "collector/pipeline/event_kind.h"
#include "collector/pipeline/java_mode.h"
#include "symbolizer/hotspot/thread_state.h"
#include "symbolizer/profile/jdk_versions.h"

static const char *agent_reason(const struct java_process *java)
{
    return java->agent && java->agent_state != AGENT_WARNS ? agent_link_reason(java->agent) : NULL;
}

static void begin_clause(struct buffer *reason, const char *text)
{
    buffer_format(reason, "%s%s", reason->count ? "; " : "", text);
}

static void explain_missing_agent(const struct java_process *java, struct buffer *reason)
{
    const struct session_settings *settings = java->shared->settings;
    bool has_parts = false;
    for (size_t i = 0; i < settings->plan.events.count; i++) {
        const struct event_java *needs = &settings->plan.events.items[i].kind->java;
        if (!needs->agent_feature || java->lacks[i])
            continue;
        if (has_parts)
            buffer_add_text(reason, " and ");
        else
            begin_clause(reason, "left out of ");
        buffer_add_text(reason,
                        java->hotspot ? needs->part_from_agent : needs->part_from_agent_unwalked);
        has_parts = true;
    }
    if (has_parts)
        buffer_format(reason, " for want of the agent%s",
                      java_mode_loads_agent(settings) ? "" : ", which --java agent loads");
}

static void explain_new_jdk(struct hotspot *hotspot, struct buffer *reason)
{
    if (hotspot_feature_version(hotspot) <= JDK_NEWEST_TESTED)
        return;
    begin_clause(reason, "");
    jdk_add_caveat(reason, hotspot_feature_version(hotspot));
    const char *fault = hotspot_object_fault(hotspot);
    if (fault) {
        begin_clause(reason, "no Java thread names, lock classes, tags or frozen frames: ");
        buffer_add_text(reason, fault);
    }
}

static void explain(const struct java_process *java, struct buffer *reason)
{
    buffer_add_text(reason, agent_reason(java) ?: "");
    for (size_t i = 0; i < java->shared->settings->plan.events.count; i++) {
        if (java->lacks[i])
            begin_clause(reason, java->lacks[i]);
    }
    if (!java->agent_was_ready)
        explain_missing_agent(java, reason);
    if (!java->hotspot && *java->view.error.message) {
        begin_clause(reason, "no walker: ");
        buffer_add_text(reason, java->view.error.message);
        if (java->view.state == JAVA_VIEW_UNKNOWN_LAYOUT && java->agent_was_ready)
            begin_clause(reason, "the agent gives its Java frames");
        else if (java->view.state == JAVA_VIEW_UNKNOWN_LAYOUT &&
                 java->shared->settings->java == JAVA_OUTSIDE)
            begin_clause(reason, "without '--java outside' the agent would give its Java frames");
        else if (java->view.state == JAVA_VIEW_UNKNOWN_LAYOUT &&
                 !java_mode_seeks_jvms(java->shared->settings))
            begin_clause(reason,
                         "with '-p' or '--java agent' the agent would give its Java frames");
    }
    if (java->view.hotspot)
        explain_new_jdk(java->view.hotspot, reason);
}

/* An agent that listens for compiled code makes inlining exact too. */
static const char *describe_inlining(const struct java_process *java, const struct java_bpf *told)
{
    static const char *const words[] = {[INLINING_APPROXIMATE] = "approximate",
                                        [INLINING_EXACT_FOR_NEW_CODE] = "exact for new code",
                                        [INLINING_EXACT] = "exact"};
    if (java->inlining.state == INLINING_APPROXIMATE && told->has_signalled &&
        agent_link_follows_code(java->agent))
        return words[INLINING_EXACT_FOR_NEW_CODE];
    return java->hotspot || told->has_signalled ? words[java->inlining.state] : NULL;
}

static void tell_supply(const struct java_process *java, bool is_settled, const char *reason)
{
    const event_list *events = &java->shared->settings->plan.events;
    uint32_t features = java->agent_was_ready ? agent_link_features(java->agent) : 0;
    bool is_seen_from_outside = java->hotspot && java->shared->bpf;
    for (size_t i = 0; i < events->count && !java->image->is_forked; i++) {
        const struct event_java *needs = &events->items[i].kind->java;
        if (!needs->needs_jvm || events->items[i].kind->hooks.file_mapped || java->lacks[i])
            continue;
        if (features & needs->agent_feature || (is_seen_from_outside && !needs->needs_agent))
            event_supply_grant(java->shared->supply, i);
        else if (is_settled)
            event_supply_deny(java->shared->supply, i, java->image, agent_reason(java) ?: reason);
    }
}

static void tell(const struct java_process *java, const struct java_bpf *told,
                 struct sample_writer *writer, bool is_settled, bool is_news)
{
    struct buffer reason = {0};
    explain(java, &reason);
    struct java_description description = {
        .mode = java->agent_was_ready ? "agent"
                : java->hotspot       ? "outside"
                                      : "off",
        .reason = buffer_text(&reason),
        .version = java->view.hotspot ? hotspot_version(java->view.hotspot) : NULL,
        .inlining = describe_inlining(java, told)};
    sample_writer_describe_java(writer, &description);
    if (is_settled && is_news && reason.count && !java->image->is_forked)
        java_process_note(java, description.reason);
    tell_supply(java, is_settled, description.reason);
    buffer_free(&reason);
}

void java_status_update(struct java_status *status, const struct java_process *java,
                        const struct java_bpf *told, struct sample_writer *writer)
{
    bool is_news = !status->is_settled || status->agent_state != java->agent_state;
    *status = (struct java_status){java_process_is_settled(java), java->agent_state};
    tell(java, told, writer, status->is_settled, is_news);
}

void java_status_finish(const struct java_process *java, const struct java_bpf *told,
                        struct sample_writer *writer)
{
    tell(java, told, writer, true, true);
}
