#include "collector/jvm/agent/agent_link.h"

#include "collector/jvm/agent/agent_channel.h"
#include "collector/jvm/agent/agent_entry.h"
#include "collector/jvm/agent/agent_reader.h"
#include "collector/jvm/agent/agent_settings.h"
#include "collector/jvm/agent/map_walk.h"
#include "collector/jvm/guard/attach_needs.h"
#include "collector/jvm/jvm_mappings.h"
#include "collector/process/memory_budget.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <signal.h>
#include <sys/param.h>

#define FINISH_LIMIT_NS (5 * NS_PER_SECOND)
#define FIRST_RETRY_PAUSE_NS (2 * NS_PER_SECOND)
#define LONGEST_RETRY_PAUSE_NS (60 * NS_PER_SECOND)

enum step { STEP_ENTERING, STEP_GREETING, STEP_READY, STEP_REFUSED };

struct agent_link {
    pid_t pid;
    struct agent_settings settings;
    enum step step;
    struct agent_entry *entry;
    /* The collector can do without the agent, so another may take its place. */
    bool yields;
    uint64_t memory_check_due_ns;
    struct error reason;
    bool is_warning;
    /* A JVM that was refused before its agent was ready, or evicted, is tried again. Until that
     * succeeds, the link counts as refused, for the first reason. `retry_ns` is 0 if no try is
     * planned. */
    bool was_refused;
    struct error first_refusal;
    uint64_t retry_ns;
    uint64_t retry_pause_ns;

    struct memory_budget *budget;
    uint64_t wanted_ring_bytes;
    /* The agent was let go for the budget's sake, and has not been ready since. */
    bool is_evicted;
    bool was_evicted;

    struct agent_channel channel;
    struct agent_ring ring;
    struct agent_reader *reader;
    struct agent_status status;
    /* The last drain read all that the agent had written when it sent `status`. */
    bool caught_up;
    uint64_t finish_deadline_ns;
    /* The last events are ready to be taken. */
    bool has_ended;
};

static const char *const problem_texts[AGENT_PROBLEM_COUNT] = {
    [AGENT_PROBLEM_NO_JVMTI] = "the JVM has no JVMTI",
    [AGENT_PROBLEM_NO_MEMORY] = "the JVM has no memory or descriptors left for the agent",
    [AGENT_PROBLEM_UNKNOWN_VM] = "the agent cannot take stacks in this kind of JVM",
    [AGENT_PROBLEM_NO_SIGNAL] =
        "the application uses the signals that the agent needs for stacks (SIGURG, SIGWINCH)",
    [AGENT_PROBLEM_SLOW_METHOD_IDS] =
        "this JVM is too slow at making method ids (JDK-8062116), so the agent knows only some",
    [AGENT_PROBLEM_UNSAFE_CODE_MAP] =
        "listing compiled methods can crash this JVM; update it to 8u382, 11.0.10 or 15",
    [AGENT_PROBLEM_NO_HEAP_SAMPLING] = AGENT_NO_HEAP_SAMPLING,
    [AGENT_PROBLEM_HEAP_SAMPLING_TAKEN] =
        "another agent holds JVMTI heap sampling, which alloc needs",
    [AGENT_PROBLEM_NO_MONITORS] = "the JVM gives no monitor events",
    [AGENT_PROBLEM_STRANDED_METHOD_IDS] =
        "this JVM unloads many classes and never frees their method ids; the agent makes no more",
    [AGENT_PROBLEM_MEMORY_BUDGET] =
        "the JVM has too little memory left for the agent to know all its classes",
};

struct agent_link *agent_link_new(const struct agent_request *request)
{
    struct agent_link *link = memory_zeroed(1, sizeof(*link));
    link->pid = request->pid;
    link->settings = agent_settings_for(request);
    link->entry = agent_entry_new(request, &link->settings);
    link->budget = request->budget;
    link->wanted_ring_bytes = link->settings.ring_bytes;
    link->yields = !request->may_load && !request->alloc_interval_bytes;
    if (request->may_load)
        error_format(&link->reason, "the JVM has not finished starting");
    return link;
}

static void free_reader(struct agent_link *link)
{
    if (link->reader)
        memory_budget_return_ring(link->budget, link->settings.ring_bytes);
    agent_reader_free(link->reader);
    link->reader = NULL;
    agent_ring_unmap(&link->ring);
}

void agent_link_free(struct agent_link *link)
{
    if (!link)
        return;
    agent_channel_close(&link->channel);
    agent_entry_free(link->entry);
    free_reader(link);
    free(link);
}

static void plan_retry(struct agent_link *link)
{
    if (!link->was_refused)
        link->first_refusal = link->reason;
    link->was_refused = true;
    link->retry_pause_ns =
        MIN(2 * link->retry_pause_ns ?: FIRST_RETRY_PAUSE_NS, LONGEST_RETRY_PAUSE_NS);
    link->retry_ns = clock_monotonic_ns() + link->retry_pause_ns;
}

static void retry_if_due(struct agent_link *link)
{
    if (!link->retry_ns || clock_monotonic_ns() < link->retry_ns)
        return;
    link->retry_ns = 0;
    link->step = STEP_ENTERING;
    link->status = (struct agent_status){0};
    agent_entry_restart(link->entry);
}

/* An empty reason means that no agent is wanted. */
static void refuse(struct agent_link *link, const char *reason)
{
    error_format(&link->reason, "%s", reason);
    if (link->step != STEP_READY) {
        free_reader(link);
        if (link->reason.message[0])
            plan_retry(link);
    }
    link->step = STEP_REFUSED;
    link->status.signal.number = 0;
    agent_channel_close(&link->channel);
    agent_entry_release(link->entry);
}

static void greet(struct agent_link *link)
{
    link->settings.ring_bytes = memory_budget_take_ring(link->budget, link->wanted_ring_bytes);
    if (!link->settings.ring_bytes) {
        refuse(link, "the collector's memory budget has no room for another agent");
        return;
    }
    link->settings.memory_budget_bytes = agent_entry_plan(link->entry)->memory_budget_bytes;
    if (agent_channel_open(link->pid, &link->settings, link->yields, &link->channel, &link->ring,
                           &link->reason)) {
        memory_budget_return_ring(link->budget, link->settings.ring_bytes);
        refuse(link, link->reason.message);
        return;
    }
    error_format(&link->reason, "the JVM's agent does not answer; the JVM may be stuck");
    link->reader = agent_reader_new(&link->ring, link->settings.max_depth);
    link->reader->pace.least_interval_ns = link->settings.monitor_interval_ns;
    link->step = STEP_GREETING;
}

static void explain_problems(struct agent_link *link)
{
    struct buffer text = {0};
    for (size_t i = 0; i < AGENT_PROBLEM_COUNT; i++) {
        if (link->status.problems >> i & 1)
            buffer_format(&text, "%s%s", text.count ? "; " : "", problem_texts[i]);
    }
    if (link->was_evicted && link->status.progress != AGENT_PROGRESS_REFUSED)
        buffer_format(&text,
                      "%sthe agent stopped for a while, as the collector's memory budget was spent",
                      text.count ? "; " : "");
    else if (link->retry_pause_ns && link->status.progress != AGENT_PROGRESS_REFUSED)
        buffer_format(&text, "%sthe agent came late (at first: %s)", text.count ? "; " : "",
                      link->first_refusal.message);
    const char *note = agent_entry_plan(link->entry)->note ?: "";
    error_format(&link->reason, "%s", text.count ? buffer_text(&text) : note);
    buffer_free(&text);
}

static void take_status(struct agent_link *link, const struct agent_status *status)
{
    link->status = *status;
    /* The collector is root, and sends no signal merely because the target names it. */
    if (status->signal.number != SIGURG && status->signal.number != SIGWINCH)
        link->status.signal.number = 0;
    if (!link->has_ended)
        explain_problems(link);
    if (status->progress == AGENT_PROGRESS_REFUSED) {
        refuse(link, link->reason.message);
    } else if (link->step == STEP_GREETING) {
        link->step = STEP_READY;
        link->was_refused = link->is_evicted = false;
        agent_entry_release(link->entry);
    }
}

static void add_reason(struct agent_link *link, const char *text)
{
    const char *before = link->reason.message;
    error_format(&link->reason, "%s%s%s", before, *before ? "; " : "", text);
}

/* A process that exits or calls exec loses its mappings before its descriptors. */
static void explain_departure(struct agent_link *link)
{
    struct jvm_mappings mappings;
    if (link->step == STEP_READY && !jvm_read_mappings(link->pid, &mappings) && mappings.has_agent)
        add_reason(link, "the agent has stopped, as the application closed the agent's descriptor");
}

static void read_status(struct agent_link *link)
{
    /* First, since what a JVM wrote before it exited can still be read. */
    bool is_gone = !agent_channel_is_alive(&link->channel);
    struct agent_status status;
    enum agent_channel_state state = agent_channel_read(&link->channel, &status);
    if (state == AGENT_CHANNEL_SERVED && status.progress != AGENT_PROGRESS_NONE &&
        (status.progress != link->status.progress || status.problems != link->status.problems))
        take_status(link, &status);
    if (state == AGENT_CHANNEL_YIELDED) {
        refuse(link, "the agent has gone over to another recording");
    } else if (is_gone && link->step == STEP_GREETING) {
        refuse(link, "the agent hung up before it was ready; the JVM may have exited");
    } else if (is_gone) {
        explain_departure(link);
        link->status.signal.number = 0;
        agent_channel_close(&link->channel);
    }
}

static void end(struct agent_link *link)
{
    link->has_ended = true;
    struct live_verdict live = agent_reader_release_live(link->reader);
    struct error note;
    if (link->settings.features & AGENT_LIVE_ONLY && !live.is_final)
        add_reason(link, "the JVM was killed or is stuck, so --live has the objects that had "
                         "survived a garbage collection shortly before");
    if (live.lacks_collection)
        add_reason(link,
                   "no garbage collection ran, so --live counts garbage too; record for longer");
    if (live.young_bytes) {
        error_format(&note,
                     "--live leaves out %.1f MiB allocated since the last garbage collection, "
                     "which may be garbage; run 'jcmd PID GC.run' before the end",
                     (double)live.young_bytes / (1 << 20));
        add_reason(link, note.message);
    }
    if (link->status.open_waits) {
        error_format(&note,
                     "lock leaves out the waits of %u thread(s) still blocked on a monitor at the "
                     "end, as their stacks need the walker; run with sudo",
                     (unsigned)link->status.open_waits);
        add_reason(link, note.message);
    }
}

static void end_if_due(struct agent_link *link)
{
    bool agent_has_more = link->settings.features & (AGENT_LIVE_ONLY | AGENT_MONITORS) &&
                          link->status.progress != AGENT_PROGRESS_FINISHED;
    bool is_asked = link->finish_deadline_ns != 0;
    if (link->has_ended || link->step != STEP_READY)
        return;
    if (link->caught_up && (!link->channel.control || (is_asked && !agent_has_more))) {
        end(link);
    } else if (is_asked && clock_monotonic_ns() > link->finish_deadline_ns) {
        add_reason(link, "the JVM did not hand over its last events in time");
        end(link);
    }
}

/* The application may grow towards its limit, and then needs what the agent holds. */
static void leave_if_memory_is_short(struct agent_link *link)
{
    uint64_t now_ns = clock_monotonic_ns(), pause_ns;
    if (!link->channel.control || link->finish_deadline_ns || now_ns < link->memory_check_due_ns)
        return;
    struct error cause;
    int result = attach_needs_check_again(link->pid, &pause_ns, &cause);
    link->memory_check_due_ns = now_ns + pause_ns;
    if (!result)
        return;
    error_format(&cause, "the agent has stopped, to spare the JVM's memory: %s", cause.message);
    agent_reader_release_live(link->reader);
    refuse(link, cause.message);
}

/* What the reader holds is freed at the next poll, when its last events have been taken. */
static void leave_if_budget_is_spent(struct agent_link *link)
{
    if (link->finish_deadline_ns || !memory_budget_claims_agent(link->budget))
        return;
    agent_reader_release_live(link->reader);
    refuse(link, "the agent has stopped, as the collector's memory budget is spent");
    link->is_evicted = link->was_evicted = true;
    plan_retry(link);
}

enum agent_state agent_link_poll(struct agent_link *link, struct hotspot *hotspot)
{
    if (link->is_evicted && link->step == STEP_REFUSED)
        free_reader(link);
    retry_if_due(link);
    link->is_warning = false;
    if (link->step == STEP_ENTERING) {
        enum agent_entry_state entry = agent_entry_poll(link->entry, hotspot, &link->reason);
        link->is_warning = entry == ENTRY_WARNS;
        if (link->is_warning)
            return AGENT_WARNS;
        if (entry == ENTRY_LOADED)
            greet(link);
        else if (entry != ENTRY_PENDING)
            refuse(link, entry == ENTRY_DECLINED ? link->reason.message : "");
    }
    if (link->channel.control)
        read_status(link);
    if (link->step == STEP_GREETING || link->step == STEP_READY) {
        int result = agent_reader_drain(link->reader);
        link->caught_up = result > 0;
        if (result < 0)
            refuse(link, "the JVM damaged the memory that it shares with the collector");
    }
    if (link->step == STEP_READY)
        leave_if_memory_is_short(link);
    if (link->step == STEP_READY)
        leave_if_budget_is_spent(link);
    end_if_due(link);
    if (link->step == STEP_REFUSED || link->was_refused)
        return AGENT_REFUSED;
    return link->step == STEP_READY ? AGENT_READY : AGENT_ATTACHING;
}

uint64_t agent_link_due_ns(const struct agent_link *link)
{
    if (link->step == STEP_REFUSED)
        return !link->is_evicted ? UINT64_MAX : link->reader ? 0 : link->retry_ns;
    /* Answers come only with samples, which bring a poll. */
    bool only_answers = link->step == STEP_READY && link->settings.features == AGENT_STACKS;
    return only_answers ? link->memory_check_due_ns : 0;
}

const char *agent_link_reason(const struct agent_link *link)
{
    if (link->was_refused && !link->is_warning)
        return link->first_refusal.message;
    return link->reason.message[0] ? link->reason.message : NULL;
}

struct agent_signal agent_link_signal(const struct agent_link *link)
{
    return link->status.signal;
}

uint32_t agent_link_features(const struct agent_link *link)
{
    uint32_t problems = link->status.problems;
    bool lacks_allocations =
        problems & (1U << AGENT_PROBLEM_NO_HEAP_SAMPLING | 1U << AGENT_PROBLEM_HEAP_SAMPLING_TAKEN);
    bool lacks_monitors = problems & 1U << AGENT_PROBLEM_NO_MONITORS;
    return link->settings.features & ~(lacks_allocations ? AGENT_ALLOCATIONS : 0) &
           ~(lacks_monitors ? AGENT_MONITORS : 0);
}

bool agent_link_came_at_gate(const struct agent_link *link)
{
    return agent_entry_plan(link->entry)->route == ATTACH_AT_GATE;
}

bool agent_link_follows_code(const struct agent_link *link)
{
    return agent_link_features(link) & AGENT_CODE_MAP &&
           !(link->status.problems >> AGENT_PROBLEM_STRANDED_METHOD_IDS & 1);
}

enum agent_answer agent_link_take_stack(struct agent_link *link, const struct snapshot *snapshot,
                                        uint32_t inner_tid, struct walked_stack *stack)
{
    return link->reader ? agent_reader_take_stack(link->reader, snapshot, inner_tid, stack)
                        : AGENT_NO_ANSWER;
}

bool agent_link_find_code(struct agent_link *link, uint64_t address, uint64_t time_ns,
                          struct walked_stack *stack)
{
    return link->reader && code_map_find(link->reader->code, address, time_ns, stack);
}

const struct code_map *agent_link_whole_code_map(const struct agent_link *link)
{
    bool listed = link->step == STEP_READY && link->caught_up &&
                  link->status.progress >= AGENT_PROGRESS_CODE_LISTED;
    return listed ? link->reader->code : NULL;
}

bool agent_link_supply_walker(const struct agent_link *link, struct map_walker *walker)
{
    walker->code = agent_link_whole_code_map(link);
    if (!walker->code || !(link->settings.features & AGENT_ALL_METHODS))
        return false;
    walker->methods = link->reader->methods;
    walker->jdk = link->status.jdk_version;
    return true;
}

bool agent_link_next_event(struct agent_link *link, struct agent_event *event)
{
    return link->reader && agent_reader_next_event(link->reader, event);
}

bool agent_link_finish(struct agent_link *link)
{
    if (link->step == STEP_READY && !link->finish_deadline_ns) {
        link->finish_deadline_ns = clock_monotonic_ns() + FINISH_LIMIT_NS;
        agent_channel_ask_for_last_events(&link->channel);
    }
    return link->step != STEP_READY || link->has_ended;
}
