#include "collector/jvm/agent_link.h"

#include "collector/jvm/agent_reader.h"
#include "collector/jvm/agent_settings.h"
#include "collector/jvm/attach.h"
#include "collector/jvm/attach_guard.h"
#include "collector/jvm/descriptor_message.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STATUS_LIMIT_PER_POLL = 16 };

#define FINISH_LIMIT_NS (5 * NS_PER_SECOND)
#define LONGEST_LOOK_PAUSE_NS (500 * NS_PER_MS)
/* How long a JVM's flags may take to become readable from outside. */
#define FLAGS_WAIT_NS NS_PER_SECOND

enum step { STEP_LOOKING, STEP_LOADING, STEP_CONNECTING, STEP_GREETING, STEP_READY, STEP_REFUSED };

struct agent_link {
    pid_t pid;
    struct agent_settings settings;
    enum step step;
    int pid_fd;
    uint64_t start_ns;
    uint64_t next_look_ns;
    uint64_t unsure_since_ns;
    struct attach *attach;
    /* Why the attach used no signal, or NULL. */
    const char *attach_note;
    struct error reason;

    int connection;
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
    [AGENT_PROBLEM_BUSY] = "the agent is serving another recording",
    [AGENT_PROBLEM_NO_JVMTI] = "the JVM has no JVMTI",
    [AGENT_PROBLEM_NO_MEMORY] = "the JVM has no memory or descriptors left for the agent",
    [AGENT_PROBLEM_UNKNOWN_VM] = "the agent cannot take stacks in this kind of JVM",
    [AGENT_PROBLEM_NO_SIGNAL] =
        "the application uses the signals that the agent needs for stacks (SIGURG, SIGWINCH)",
    [AGENT_PROBLEM_SLOW_METHOD_IDS] =
        "this JVM is too slow at making method ids (JDK-8062116), so the agent knows only some",
    [AGENT_PROBLEM_UNSAFE_CODE_MAP] =
        "listing compiled methods can crash this JVM; update it to 8u382, 11.0.10 or 15",
    [AGENT_PROBLEM_NO_HEAP_SAMPLING] =
        "the JVM lacks JVMTI heap sampling, which alloc needs; use JDK 11 or later",
    [AGENT_PROBLEM_HEAP_SAMPLING_TAKEN] =
        "another agent holds JVMTI heap sampling, which alloc needs",
    [AGENT_PROBLEM_NO_COLLECTION] =
        "no garbage collection ran, so --live counts garbage too; record for longer",
    [AGENT_PROBLEM_NO_MONITORS] = "the JVM gives no monitor events",
    [AGENT_PROBLEM_STRANDED_METHOD_IDS] =
        "this JVM unloads many classes and never frees their method ids; the agent makes no more",
};

struct agent_link *agent_link_new(const struct agent_request *request)
{
    struct agent_link *link = memory_zeroed(1, sizeof(*link));
    link->pid = request->pid;
    link->settings = agent_settings_for(request);
    link->pid_fd = (int)syscall(SYS_pidfd_open, request->pid, 0);
    link->connection = -1;
    link->start_ns = clock_monotonic_ns();
    error_format(&link->reason, "the attach has not finished");
    return link;
}

void agent_link_free(struct agent_link *link)
{
    if (!link)
        return;
    file_close(&link->connection);
    attach_free(link->attach);
    agent_reader_free(link->reader);
    agent_ring_unmap(&link->ring);
    file_close(&link->pid_fd);
    free(link);
}

static void refuse(struct agent_link *link, const char *reason)
{
    error_format(&link->reason, "%s", reason);
    link->step = STEP_REFUSED;
    link->status.signal = 0;
    file_close(&link->connection);
}

static bool has_exited(const struct agent_link *link)
{
    struct pollfd exited = {link->pid_fd, POLLIN, 0};
    return poll(&exited, 1, 0) > 0;
}

/* False, with the link refused, if there are none to read. */
static bool read_mappings(struct agent_link *link, struct target_mappings *mappings)
{
    int result = target_read_mappings(link->pid, mappings);
    if (result == -EACCES || result == -EPERM)
        refuse(link, "the JVM belongs to another user; run as root");
    else if (result < 0 || has_exited(link))
        refuse(link, "the JVM exited before the agent was ready");
    return link->step != STEP_REFUSED;
}

static void start_job(struct agent_link *link, const char *agent_address, bool may_signal)
{
    struct attach_job job = {link->pid, link->pid_fd, agent_address, may_signal};
    link->step = agent_address ? STEP_CONNECTING : STEP_LOADING;
    error_format(&link->reason, "the JVM has not answered the attach; it may be stuck");
    if (attach_start(&job, &link->attach, &link->reason) < 0)
        link->step = STEP_REFUSED;
}

static void look(struct agent_link *link, struct hotspot *hotspot)
{
    uint64_t now_ns = clock_monotonic_ns();
    struct target_mappings mappings;
    if (now_ns < link->next_look_ns || !read_mappings(link, &mappings))
        return;
    uint64_t pause_ns = (now_ns - link->start_ns) / 16;
    link->next_look_ns =
        now_ns + (pause_ns < LONGEST_LOOK_PAUSE_NS ? pause_ns : LONGEST_LOOK_PAUSE_NS);
    if (mappings.agent_address[0]) {
        start_job(link, mappings.agent_address, false);
        return;
    }
    const char *reason;
    enum attach_verdict verdict = attach_guard_check(link->pid, &mappings, hotspot, &reason);
    if (verdict == ATTACH_WITHOUT_SIGNAL && !hotspot) {
        link->unsure_since_ns = link->unsure_since_ns ?: now_ns;
        if (now_ns - link->unsure_since_ns < FLAGS_WAIT_NS)
            verdict = ATTACH_NOT_YET;
    }
    if (verdict == ATTACH_NOT_YET) {
        error_format(&link->reason, "%s", reason);
    } else if (verdict == ATTACH_NEVER) {
        refuse(link, reason);
    } else {
        link->attach_note = reason;
        start_job(link, NULL, verdict == ATTACH_ALLOWED);
    }
}

static void greet(struct agent_link *link)
{
    int memory_fd = agent_ring_create(link->settings.ring_bytes, &link->ring);
    if (memory_fd < 0) {
        error_format(&link->reason, "cannot make memory to share: %s", strerror(-memory_fd));
        refuse(link, link->reason.message);
        return;
    }
    link->reader = agent_reader_new(&link->ring, link->settings.max_depth);
    link->step = STEP_GREETING;
    /* This fails if the agent has already said that it is busy, which is still there to read. */
    descriptor_message_send(link->connection, &link->settings, sizeof(link->settings), memory_fd);
    close(memory_fd);
}

static void follow_job(struct agent_link *link)
{
    struct error outcome;
    int result = attach_poll(link->attach, &link->connection, &outcome);
    if (result == -EAGAIN)
        return;
    attach_free(link->attach);
    link->attach = NULL;
    struct target_mappings mappings;
    if (result == 0 && link->step == STEP_CONNECTING) {
        greet(link);
    } else if (!read_mappings(link, &mappings)) {
        return;
    } else if (link->step == STEP_LOADING && mappings.agent_address[0]) {
        start_job(link, mappings.agent_address, false);
    } else {
        if (result == 0)
            error_format(&outcome, "the JVM did not load the agent, and answered: %s",
                         outcome.message);
        if (link->attach_note)
            error_format(&outcome, "%s, and %s", link->attach_note, outcome.message);
        refuse(link, outcome.message);
    }
}

static void explain_problems(struct agent_link *link)
{
    struct buffer text = {0};
    for (size_t i = 0; i < AGENT_PROBLEM_COUNT; i++) {
        if (link->status.problems >> i & 1)
            buffer_format(&text, "%s%s", text.count ? "; " : "", problem_texts[i]);
    }
    const char *note = link->attach_note ?: "";
    error_format(&link->reason, "%s", text.count ? buffer_text(&text) : note);
    buffer_free(&text);
}

static void take_status(struct agent_link *link, const struct agent_status *status)
{
    link->status = *status;
    /* The collector is root, and sends no signal merely because the target names it. */
    if (status->signal != SIGURG && status->signal != SIGWINCH)
        link->status.signal = 0;
    if (!link->has_ended)
        explain_problems(link);
    if (status->progress == AGENT_PROGRESS_REFUSED)
        refuse(link, link->reason.message);
    else
        link->step = STEP_READY;
}

static void receive_statuses(struct agent_link *link)
{
    for (int i = 0; i < STATUS_LIMIT_PER_POLL && link->connection >= 0; i++) {
        struct agent_status status;
        ssize_t got = recv(link->connection, &status, sizeof(status), MSG_DONTWAIT);
        if (got == sizeof(status)) {
            take_status(link, &status);
        } else if (got < 0 && errno == EAGAIN) {
            return;
        } else if (got < 0 && errno == ECONNRESET) {
            /* Reported once, ahead of what the agent said before it closed. */
            continue;
        } else if (link->step == STEP_GREETING) {
            refuse(link, "the agent hung up before it was ready; the JVM may have exited");
        } else {
            /* What a JVM wrote before it exited can still be read. */
            link->status.signal = 0;
            file_close(&link->connection);
        }
    }
}

static void add_reason(struct agent_link *link, const char *text)
{
    const char *before = link->reason.message;
    error_format(&link->reason, "%s%s%s", before, *before ? "; " : "", text);
}

static void end(struct agent_link *link)
{
    link->has_ended = true;
    agent_reader_release_live(link->reader);
    const struct agent_census_record *census = &link->reader->live.census;
    struct error note;
    if (link->settings.features & AGENT_LIVE_ONLY && !census->is_last)
        add_reason(link, "the JVM was killed or is stuck, so --live has the objects that had "
                         "survived a garbage collection shortly before");
    if (census->young_bytes) {
        error_format(&note,
                     "--live leaves out %.1f MiB allocated since the last garbage collection, "
                     "which may be garbage; run 'jcmd PID GC.run' before the end",
                     (double)census->young_bytes / (1 << 20));
        add_reason(link, note.message);
    }
    if (link->status.open_waits) {
        error_format(&note,
                     "lock leaves out the waits of %u thread(s) still blocked on a monitor at the "
                     "end; -e wall shows them",
                     link->status.open_waits);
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
    if (link->caught_up && (link->connection < 0 || (is_asked && !agent_has_more))) {
        end(link);
    } else if (is_asked && clock_monotonic_ns() > link->finish_deadline_ns) {
        add_reason(link, "the JVM did not hand over its last events in time");
        end(link);
    }
}

enum agent_state agent_link_poll(struct agent_link *link, struct hotspot *hotspot)
{
    if (link->step == STEP_LOOKING)
        look(link, hotspot);
    else if (link->step == STEP_LOADING || link->step == STEP_CONNECTING)
        follow_job(link);
    if (link->step == STEP_GREETING || link->step == STEP_READY)
        receive_statuses(link);
    if (link->step == STEP_GREETING || link->step == STEP_READY) {
        int result = agent_reader_drain(link->reader);
        link->caught_up = result > 0;
        if (result < 0)
            refuse(link, "the JVM damaged the memory that it shares with the collector");
    }
    end_if_due(link);
    if (link->step == STEP_REFUSED)
        return AGENT_REFUSED;
    return link->step == STEP_READY ? AGENT_READY : AGENT_ATTACHING;
}

const char *agent_link_reason(const struct agent_link *link)
{
    return link->reason.message[0] ? link->reason.message : NULL;
}

int agent_link_signal(const struct agent_link *link)
{
    return (int)link->status.signal;
}

bool agent_link_follows_code(const struct agent_link *link)
{
    return !(link->status.problems >> AGENT_PROBLEM_STRANDED_METHOD_IDS & 1);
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

const char *agent_link_thread_name(struct agent_link *link, uint32_t inner_tid)
{
    return link->reader ? agent_threads_name(link->reader->threads, inner_tid) : NULL;
}

bool agent_link_next_event(struct agent_link *link, struct agent_event *event)
{
    return link->reader && agent_reader_next_event(link->reader, event);
}

bool agent_link_finish(struct agent_link *link)
{
    if (link->step == STEP_READY && !link->finish_deadline_ns) {
        link->finish_deadline_ns = clock_monotonic_ns() + FINISH_LIMIT_NS;
        descriptor_message_send(link->connection, "", 1, -1);
    }
    return link->step != STEP_READY || link->has_ended;
}

bool agent_slows_for_good(unsigned feature_version)
{
    return feature_version >= 21;
}
