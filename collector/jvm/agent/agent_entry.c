#include "collector/jvm/agent/agent_entry.h"

#include "collector/jvm/attach/attach.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_LOOK_PAUSE_NS (500 * NS_PER_MS)
/* How long an obstacle may take to pass. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
/* A JVM may wait for a debugger first, and never comes if its environment lost the gate's name. */
#define GATE_WAIT_NS (10 * NS_PER_SECOND)

/* Each may signal the JVM, and have it print a warning. */
enum { MOST_LOADS = 3 };

enum step { STEP_LOOKING, STEP_LOADING_AT_GATE, STEP_ATTACHING };

struct agent_entry {
    pid_t pid;
    int pid_fd;
    const struct agent_settings *settings;
    bool may_load;
    struct launch_gate *gate;
    /* What the gate knows the JVM by, or 0. */
    uint64_t ticket;

    atomic_uint *attach_count;
    /* 0 unless it is counted there. */
    uint64_t turn_since_ns;

    enum step step;
    uint64_t start_ns;
    uint64_t next_look_ns;
    uint64_t hindered_since_ns;
    bool has_warned;
    unsigned load_count;
    struct attach_plan plan;
    struct attach *attach;
};

struct agent_entry *agent_entry_new(const struct agent_request *request,
                                    const struct agent_settings *settings)
{
    struct agent_entry entry = {.pid = request->pid,
                                .pid_fd = -1,
                                .settings = settings,
                                .may_load = request->may_load,
                                .gate = request->gate,
                                .attach_count = request->attach_count,
                                .start_ns = clock_monotonic_ns()};
    return memory_copy(&entry, sizeof(entry));
}

/* JVMs may share a cgroup or a user, and the guard cannot see threads that are yet to start. */
static bool take_turn(struct agent_entry *entry, uint64_t now_ns)
{
    if (!entry->attach_count)
        return true;
    if ((*entry->attach_count)++ >= ATTACH_MOST_AT_ONCE) {
        --*entry->attach_count;
        return false;
    }
    entry->turn_since_ns = now_ns;
    return true;
}

static void end_turn(struct agent_entry *entry)
{
    if (entry->turn_since_ns)
        --*entry->attach_count;
    entry->turn_since_ns = 0;
}

void agent_entry_free(struct agent_entry *entry)
{
    if (!entry)
        return;
    if (entry->ticket)
        launch_gate_answer(entry->gate, entry->ticket, LAUNCH_NO_ANSWER);
    end_turn(entry);
    attach_free(entry->attach);
    file_close(&entry->pid_fd);
    free(entry);
}

void agent_entry_restart(struct agent_entry *entry)
{
    entry->step = STEP_LOOKING;
    entry->next_look_ns = 0;
}

const struct attach_plan *agent_entry_plan(const struct agent_entry *entry)
{
    return &entry->plan;
}

void agent_entry_release(struct agent_entry *entry)
{
    if (entry->ticket)
        launch_gate_answer(entry->gate, entry->ticket, LAUNCH_GO_ON);
}

static int read_mappings(struct agent_entry *entry, struct jvm_mappings *mappings,
                         struct error *reason)
{
    int result = jvm_read_mappings(entry->pid, mappings);
    if (!result && entry->pid_fd < 0) {
        entry->pid_fd = (int)syscall(SYS_pidfd_open, entry->pid, 0);
        result = entry->pid_fd < 0 && file_is_shortage(-errno) ? -errno : 0;
    }
    if (file_is_shortage(result))
        return error_set(reason, result, "the collector cannot look at the JVM: %s",
                         strerror(-result));
    if (result == -EACCES || result == -EPERM)
        return error_set(reason, result, "the JVM belongs to another user; run as root");
    if (result < 0 || poll(&(struct pollfd){entry->pid_fd, POLLIN, 0}, 1, 0) > 0)
        return error_set(reason, -ESRCH, "the JVM exited before the agent was ready");
    return 0;
}

static enum agent_entry_state start_job(struct agent_entry *entry,
                                        const struct jvm_mappings *mappings, struct error *reason)
{
    if (mappings->has_agent)
        return ENTRY_LOADED;
    struct attach_job job = {.task = ATTACH_TASK_LOAD,
                             .pid = entry->pid,
                             .pid_fd = entry->pid_fd,
                             .signal_tid = entry->plan.signal_tid};
    entry->step = STEP_ATTACHING;
    error_format(reason, "the JVM has not answered the attach; it may be stuck");
    if (attach_start(&job, &entry->attach, reason) < 0)
        return ENTRY_DECLINED;
    entry->load_count++;
    return ENTRY_PENDING;
}

static enum agent_entry_state ask_guard(struct agent_entry *entry,
                                        const struct attach_subject *subject, uint64_t now_ns,
                                        struct error *reason)
{
    enum attach_verdict verdict = attach_guard_check(subject, &entry->plan, reason);
    entry->hindered_since_ns = verdict == ATTACH_NOT_NOW ? entry->hindered_since_ns ?: now_ns : 0;
    if (verdict == ATTACH_NEVER ||
        (verdict == ATTACH_NOT_NOW && now_ns - entry->hindered_since_ns > PATIENCE_NS))
        return ENTRY_DECLINED;
    if (verdict != ATTACH_ALLOWED)
        return ENTRY_PENDING;

    const char *warning = entry->has_warned ? NULL : attach_guard_warning(subject, &entry->plan);
    if (warning) {
        entry->has_warned = true;
        error_format(reason, "%s", warning);
        return ENTRY_WARNS;
    }
    if (entry->plan.route != ATTACH_AT_GATE) {
        /* An agent from -agentpath answers only once the JVM has finished starting. */
        agent_entry_release(entry);
        return start_job(entry, subject->mappings, reason);
    }
    launch_gate_answer(entry->gate, entry->ticket, LAUNCH_LOAD);
    entry->step = STEP_LOADING_AT_GATE;
    error_format(reason, "the JVM has not finished starting");
    return ENTRY_PENDING;
}

static void explain_decline(const struct jvm_mappings *mappings, struct error *reason)
{
    const char *outcome =
        mappings->has_agent ? "the agent is not used"
        : mappings->has_any_agent
            ? "the JVM's agent is of another release, and this release's is not loaded"
            : "the agent is not loaded";
    error_format(reason, "%s: %s", outcome, reason->message);
}

static enum agent_entry_state look(struct agent_entry *entry, struct hotspot *hotspot,
                                   struct error *reason)
{
    uint64_t now_ns = clock_monotonic_ns(), age_ns = now_ns - entry->start_ns;
    if (now_ns < entry->next_look_ns)
        return ENTRY_PENDING;
    entry->next_look_ns = now_ns + MIN(age_ns / 16, LONGEST_LOOK_PAUSE_NS);
    struct jvm_mappings mappings;
    int result = read_mappings(entry, &mappings, reason);
    if (file_is_shortage(result))
        return ENTRY_PENDING;
    if (result)
        return entry->may_load ? ENTRY_DECLINED : ENTRY_NOT_WANTED;
    /* The map of its code alone is no reason to wake an agent. */
    bool can_use = entry->settings->features & ~AGENT_CODE_MAP;
    uint64_t ticket = entry->gate ? launch_gate_find(entry->gate, &mappings) : 0;
    entry->ticket = entry->ticket ?: ticket;
    if (entry->gate && mappings.has_launcher && !entry->ticket) {
        if (entry->may_load && age_ns < GATE_WAIT_NS)
            return ENTRY_PENDING;
        /* It is not to be held, whenever it comes. */
        entry->ticket = launch_gate_ticket(0, (uint32_t)mappings.inner_pid);
        agent_entry_release(entry);
    }
    if (!entry->may_load && !(can_use && mappings.has_agent))
        return ENTRY_NOT_WANTED;
    if (entry->load_count >= MOST_LOADS && !mappings.has_agent) {
        error_format(reason, "the JVM did not load the agent");
        return ENTRY_DECLINED;
    }

    struct attach_subject subject = {entry->pid, &mappings, hotspot, entry->settings,
                                     ticket && ticket == entry->ticket};
    if (!subject.is_at_gate && !mappings.has_agent && !take_turn(entry, now_ns)) {
        error_format(reason, "other JVMs were being attached to first");
        return ENTRY_PENDING;
    }
    enum agent_entry_state state = ask_guard(entry, &subject, now_ns, reason);
    if (state == ENTRY_DECLINED)
        explain_decline(&mappings, reason);
    return state;
}

static enum agent_entry_state follow_gate(struct agent_entry *entry, struct error *reason)
{
    struct jvm_mappings mappings;
    if (read_mappings(entry, &mappings, reason))
        return ENTRY_DECLINED;
    if (mappings.has_agent)
        return ENTRY_LOADED;
    if (launch_gate_find(entry->gate, &mappings))
        return ENTRY_PENDING;
    error_format(reason, "the JVM could not load the agent at its start");
    return ENTRY_DECLINED;
}

static enum agent_entry_state follow_job(struct agent_entry *entry, struct error *reason)
{
    struct error outcome;
    int result = attach_poll(entry->attach, &outcome);
    if (result == -EAGAIN)
        return ENTRY_PENDING;
    attach_free(entry->attach);
    entry->attach = NULL;
    struct jvm_mappings mappings;
    if (read_mappings(entry, &mappings, reason))
        return ENTRY_DECLINED;
    if (mappings.has_agent)
        return ENTRY_LOADED;
    /* It would give the same answer again. */
    if (!result)
        entry->load_count = MOST_LOADS;
    error_format(reason, "%s%s",
                 result ? "" : "the JVM did not load the agent, and answered: ", outcome.message);
    return ENTRY_DECLINED;
}

enum agent_entry_state agent_entry_poll(struct agent_entry *entry, struct hotspot *hotspot,
                                        struct error *reason)
{
    enum agent_entry_state state = entry->step == STEP_LOOKING ? look(entry, hotspot, reason)
                                   : entry->step == STEP_LOADING_AT_GATE
                                       ? follow_gate(entry, reason)
                                       : follow_job(entry, reason);
    /* A JVM that is stuck must not hold up the others. */
    if (state != ENTRY_PENDING || entry->step != STEP_ATTACHING ||
        clock_monotonic_ns() - entry->turn_since_ns > PATIENCE_NS)
        end_turn(entry);
    /* Most JVMs of a host end here, and must not cost a descriptor each. */
    if (state == ENTRY_NOT_WANTED)
        file_close(&entry->pid_fd);
    return state;
}

static int rehearse_load(pid_t pid, const struct attach_plan *plan, struct error *reason)
{
    struct attach *attach;
    struct attach_job job = {
        .task = ATTACH_TASK_REHEARSE, .pid = pid, .pid_fd = -1, .signal_tid = plan->signal_tid};
    int result = attach_start(&job, &attach, reason);
    if (result)
        return result;
    while ((result = attach_poll(attach, reason)) == -EAGAIN)
        poll(NULL, 0, 1);
    attach_free(attach);
    return result;
}

int agent_entry_rehearse(pid_t pid, const struct agent_settings *settings, struct hotspot *hotspot,
                         struct error *text)
{
    enum { PAUSE_MS = 20 };
    struct jvm_mappings mappings;
    jvm_read_mappings(pid, &mappings);
    struct attach_subject subject = {pid, &mappings, hotspot, settings, false};
    struct attach_plan plan;
    enum attach_verdict verdict;
    uint64_t end_ns = clock_monotonic_ns() + PATIENCE_NS;
    while ((verdict = attach_guard_check(&subject, &plan, text)) == ATTACH_NOT_NOW &&
           clock_monotonic_ns() < end_ns)
        poll(NULL, 0, PAUSE_MS);
    if (verdict != ATTACH_ALLOWED) {
        explain_decline(&mappings, text);
        return -EPERM;
    }
    bool is_loaded = plan.route == ATTACH_CONNECT;
    int result = is_loaded ? 0 : rehearse_load(pid, &plan, text);
    const char *warning = attach_guard_warning(&subject, &plan);
    if (!result)
        error_format(text, "%s%s%s",
                     is_loaded ? "it is loaded already, and safe to use" : "it is safe to load",
                     warning ? ", but " : "", warning ?: "");
    return result;
}
