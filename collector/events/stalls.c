/* `stalls`: each episode in which a thread, or a whole JVM, could not go on, and who is to blame.
 *
 * bpf/stalls.bpf.h finds them, and sends the stacks that may explain one before the episode itself.
 * profile/stall_frames.h has the form of the samples. */
#include "collector/events/events.h"
#include "collector/events/java_trimming.h"
#include "collector/events/parks.h"
#include "collector/events/stall_evidence.h"
#include "collector/events/stall_waits.h"
#include "collector/kernel/sampler_probe.h"
#include "collector/procfs/proc_files.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/hotspot/thread_state.h"
#include "symbolizer/profile/stall_frames.h"

/* A JVM is checked for what it lacks once it has had this long to start. */
#define CHECK_AFTER_NS (500 * NS_PER_MS)

struct stalls {
    struct image_stages *stages;
    struct stall_waits *waits;
    struct stall_evidence evidence;
    /* The name of what the VM thread was last seen to do in a pause, and when. */
    struct buffer operation;
    uint64_t operation_ns;
    struct buffer lock_class;
    uint64_t check_ns;
};

/* The compiler may have given the function a suffix. */
static const char *const SWITCH_ENDS[] = {"finish_task_switch.isra.0", "finish_task_switch", NULL};

#define PROGRAMS(...)                                                                       \
    {                                                                                       \
        {.name = "end_stall_thread"}, {.name = "note_waking"}, {__VA_ARGS__},               \
            {.name = "note_switch"}, {.name = "meet_resting_jvms", .visits_threads = true}, \
        {                                                                                   \
            0                                                                               \
        }                                                                                   \
    }
static const struct event_program programs[] = PROGRAMS(.name = "sample_resumed");
static const struct event_program probing_programs[] =
    PROGRAMS(.name = "probe_resumed", .kernel_functions = SWITCH_ENDS);

static const struct event_map maps[] = {
    {"stall_threads", SAMPLER_MOST_THREADS},
    {"stall_images", SAMPLER_MOST_THREADS / 4},
    {"stall_cpus", 2048},
    {"idle_blockers", SAMPLER_MOST_THREADS / 4},
    {0},
};

/* The way from the scheduler to the sampler is not the target's doing. */
static const char *const machinery[] = {"bpf_",    "__bpf_",  "__traceiter_",       "__trace_",
                                        "kprobe_", "ftrace_", "finish_task_switch", NULL};

static int probe(struct event *event, struct error *error)
{
    (void)error;
    if (!sampler_probe_hook("sched_exit_tp"))
        event->source.programs = probing_programs;
    return 0;
}

static void configure(struct sampler_settings *settings, uint32_t index)
{
    settings->stall_event = index;
}

static void describe(struct hotspot *hotspot, struct sampler_jvm *jvm)
{
    if (!jvm->park_blocker_offset || jvm->stalls.pending_monitor)
        return;
    struct hotspot_stall_places found;
    hotspot_find_stall_places(hotspot, &found);
    jvm->stalls = (struct sampler_stall_places){.pause_count = found.pause_count,
                                                .pause_ns = found.pause_ns,
                                                .sync_ns = found.sync_ns,
                                                .counts_sync_apart = found.counts_sync_apart,
                                                .pending_monitor = found.pending_monitor,
                                                .monitor_object = found.monitor_object,
                                                .monitor_owner = found.monitor_owner,
                                                .monitor_has_handle = found.monitor_has_handle};
    _Static_assert(sizeof(jvm->stalls.collection_starts) == sizeof(found.collection_starts),
                   "both have the same collectors");
    memcpy(jvm->stalls.collection_starts, found.collection_starts, sizeof(found.collection_starts));
}

static void *begin(struct image_stages *stages, uint32_t index)
{
    struct stalls *stalls = memory_zeroed(1, sizeof(*stalls));
    stalls->stages = stages;
    stalls->waits = stall_waits_new(stages, index);
    stalls->check_ns = clock_monotonic_ns() + CHECK_AFTER_NS;
    return stalls;
}

static void finish(void *state, const struct image_end *end)
{
    (void)end;
    struct stalls *stalls = state;
    stall_waits_free(stalls->waits);
    stall_evidence_free(&stalls->evidence);
    buffer_free(&stalls->operation);
    buffer_free(&stalls->lock_class);
    free(stalls);
}

static void rename_stacks(void *state, const struct frame_namer *earlier)
{
    struct stalls *stalls = state;
    stall_evidence_rename(&stalls->evidence, stalls->stages->namer, earlier);
    stall_waits_rename(stalls->waits, earlier);
}

static uint64_t end_batch(void *state, uint64_t wall_ticks_done)
{
    (void)wall_ticks_done;
    return stall_waits_settle(((struct stalls *)state)->waits, clock_monotonic_ns());
}

/* True as well if the process has gone. */
static bool has_vm_thread(const struct image_stages *stages)
{
    pid_list tids = {0};
    proc_list_threads(stages->image->pid, &tids);
    bool has = tids.count <= 1;
    for (size_t i = 0; !has && i < tids.count; i++) {
        const struct thread_facts *facts =
            thread_table_find(stages->threads, (uint32_t)tids.items[i], stages->batch_start_ns);
        has = strcmp(facts->name, SAMPLER_VM_THREAD) == 0;
    }
    vector_free(&tids);
    return has;
}

/* NULL if it gives all of its stalls. */
static const char *find_lack(const struct image_stages *stages)
{
    struct hotspot *hotspot = stages->java->hotspot;
    struct hotspot_stall_places places;
    if (!hotspot)
        return "its pauses and locks, which need the walker";
    hotspot_find_stall_places(hotspot, &places);
    if (!places.pause_count)
        return "its pauses; start it without -XX:-UsePerfData";
    return has_vm_thread(stages) ? NULL : "its pauses, as this JDK does not name its threads";
}

static uint64_t look_due_ns(void *state)
{
    const struct stalls *stalls = state;
    return stalls->stages->image->is_forked ? UINT64_MAX : stalls->check_ns;
}

static void look(void *state, bool is_last)
{
    struct stalls *stalls = state;
    const struct image_stages *stages = stalls->stages;
    const struct image *image = stages->image;
    if (image->is_forked)
        return;
    struct hotspot *hotspot = stages->java->hotspot;
    const char *lack = !is_last ? find_lack(stages)
                       : hotspot && hotspot_has_virtual_threads(hotspot)
                           ? "the waits of virtual threads that have no carrier; see -e lock"
                           : NULL;
    if (lack)
        recorder_note(stages->shared->recorder, true, "%s (pid %d): stalls leaves out %s",
                      image->name, image->pid, lack);
    stalls->check_ns = UINT64_MAX;
    if (is_last && hotspot && stages->shared->end_ns)
        stall_waits_add_unended(stalls->waits);
}

static bool take_pause(void *state, struct sample_draft *draft)
{
    struct stalls *stalls = state;
    const struct observed_sample *sample = &draft->observation->sample;
    if (sample->reason != SAMPLER_STALL_COLLECTION && sample->reason != SAMPLER_STALL_SAFEPOINT)
        return false;
    struct frame_namer *namer = stalls->stages->namer;
    uint64_t end_ns = draft->observation->time_ns, sync_ns = sample->object_header[0];
    uint64_t start_ns = end_ns > sample->observed ? end_ns - sample->observed : 0;
    bool is_late = 2 * sync_ns > sample->observed;
    stall_add_frame(namer, STALL_CAUSE_PREFIX,
                    is_late                                      ? STALL_TO_SAFEPOINT
                    : sample->reason == SAMPLER_STALL_COLLECTION ? STALL_GC
                                                                 : STALL_SAFEPOINT,
                    &draft->stack);
    if (stalls->operation.count && stalls->operation_ns > start_ns)
        stall_add_frame(namer, STALL_DETAIL_PREFIX, buffer_text(&stalls->operation), &draft->stack);
    const named_stack *blame =
        is_late ? stall_evidence_find_latecomer(&stalls->evidence, start_ns, start_ns + sync_ns)
                : stall_evidence_find_asker(&stalls->evidence, sample->waker_tid, start_ns);
    if (blame)
        named_stack_append(&draft->stack, blame);
    const struct stall stall = {.thread.name = STALL_ALL_THREADS,
                                .start_ns = start_ns,
                                .end_ns = end_ns,
                                .count = 1,
                                .state = THREAD_SLEEPING,
                                .stack = draft->stack};
    stall_waits_add(stalls->waits, &stall, false);
    return true;
}

static bool is_lock_wait(enum sampler_stall_reason reason)
{
    return reason == SAMPLER_STALL_MONITOR || reason == SAMPLER_STALL_UNWON_MONITOR ||
           reason == SAMPLER_STALL_PARK;
}

static bool trim_lock_wait(struct stalls *stalls, struct sample_draft *draft)
{
    const struct observed_sample *sample = &draft->observation->sample;
    uint64_t class_bits = 0;
    const char *class_name =
        java_process_find_class(draft->stages->java, sample->object_header, &class_bits);
    stalls->lock_class.count = 0;
    buffer_add_text(&stalls->lock_class, class_name ?: JAVA_UNKNOWN_CLASS);
    if (sample->reason != SAMPLER_STALL_PARK) {
        java_trim_to_java(&draft->walk);
        return class_name || draft->thread.is_java;
    }
    if (parks_ignore_if_idle(draft, class_name, class_bits))
        return false;
    return java_trim_park(&draft->walk) && (class_name || java_confirm_lock(&draft->walk));
}

static bool trim(void *state, struct sample_draft *draft)
{
    enum sampler_stall_reason reason = draft->observation->sample.reason;
    const struct walked_stack *walk = &draft->walk;
    if (reason == SAMPLER_EVIDENCE_RELEASE)
        java_trim_unlock(&draft->walk);
    if (reason == SAMPLER_EVIDENCE_REQUEST && draft->thread.is_java)
        java_trim_to_java(&draft->walk);
    /* No safepoint waits for a thread in a native method, or for one that has stopped for it. */
    if (reason == SAMPLER_EVIDENCE_LATE)
        return walk->frames.count && walk->frames.items[0].kind != FRAME_NATIVE &&
               walk->frames.items[0].kind != FRAME_JAVA_NATIVE;
    return !is_lock_wait(reason) || trim_lock_wait(state, draft);
}

/* The VM thread's stack has a frame such as `VM_ThreadDump::doit`, unless libjvm is stripped. */
static void note_operation(struct stalls *stalls, const struct sample_draft *draft)
{
    const struct profile *names = frame_namer_dictionary(stalls->stages->namer);
    stalls->operation.count = 0;
    stalls->operation_ns = draft->observation->time_ns;
    for (size_t i = 0; !stalls->operation.count && i < draft->stack.count; i++) {
        uint32_t function = names->frames.items[draft->stack.items[i]].function;
        const char *name = profile_text(names, names->functions.items[function].name);
        if (text_matches("VM_*::doit()", name))
            buffer_add(&stalls->operation, name + strlen("VM_"),
                       strcspn(name, ":") - strlen("VM_"));
    }
}

static void blame_holder(struct stalls *stalls, struct sample_draft *draft, struct evidence *wait)
{
    struct frame_namer *namer = stalls->stages->namer;
    const named_stack *blame = stall_evidence_find_holder(&stalls->evidence, namer, wait,
                                                          draft->observation->sample.waker_tid);
    stall_add_lock_frames(namer, buffer_text(&stalls->lock_class), &draft->stack);
    if (blame) {
        named_stack_append(&draft->stack, blame);
        named_stack_append(&wait->passed_on, blame);
    }
}

static void blame_rival(struct sample_draft *draft)
{
    const struct observed_sample *sample = &draft->observation->sample;
    struct frame_namer *namer = draft->stages->namer;
    char name[SAMPLER_NAME_BYTES + 1] = "";
    memcpy(name, sample->object_header, SAMPLER_NAME_BYTES);
    char *detail = sample->rival_pid == SAMPLER_UNSEEN_RIVAL
                       ? memory_copy_text("a process outside this PID namespace")
                   : sample->rival_pid == draft->observation->pid
                       ? memory_copy_text(STALL_SAME_PROCESS)
                       : memory_format("pid %u", sample->rival_pid);
    stall_add_frame(namer, STALL_DETAIL_PREFIX, detail, &draft->stack);
    if (*name)
        stall_add_frame(namer, STALL_BLAMED_PREFIX, name, &draft->stack);
    free(detail);
}

static void add_cause(struct stalls *stalls, struct sample_draft *draft, struct evidence *own)
{
    static const char *const causes[SAMPLER_FIRST_EVIDENCE] = {
        [SAMPLER_STALL_IO] = STALL_IO,
        [SAMPLER_STALL_FAULT] = STALL_FAULT,
        [SAMPLER_STALL_KERNEL] = STALL_KERNEL,
        [SAMPLER_STALL_CPU] = STALL_CPU,
        [SAMPLER_STALL_THROTTLED] = STALL_THROTTLED,
    };
    const struct observed_sample *sample = &draft->observation->sample;
    if (is_lock_wait(sample->reason)) {
        blame_holder(stalls, draft, own);
        return;
    }
    /* A stack's suspects come last. */
    const struct walked_stack *walk = &draft->walk;
    draft->stack.count -= walk->suspect_count ?: walk->is_approximate;
    stall_add_frame(draft->stages->namer, STALL_CAUSE_PREFIX, causes[sample->reason],
                    &draft->stack);
    if (sample->reason == SAMPLER_STALL_CPU && sample->rival_pid)
        blame_rival(draft);
    frame_namer_add_suspects(draft->stages->namer, walk, &draft->stack);
}

static void keep(void *state, struct sample_draft *draft)
{
    struct stalls *stalls = state;
    const struct observed_sample *sample = &draft->observation->sample;
    if (sample->reason == SAMPLER_EVIDENCE_OPERATION) {
        note_operation(stalls, draft);
        return;
    }
    uint64_t end_ns = draft->observation->time_ns - sample->lag_us * NS_PER_US;
    struct evidence *own =
        stall_evidence_add(&stalls->evidence, draft, end_ns - sample->observed, end_ns);
    if (sample->reason >= SAMPLER_FIRST_EVIDENCE)
        return;
    add_cause(stalls, draft, own);
    const struct stall stall = {.thread = draft->thread,
                                .start_ns = own->start_ns,
                                .end_ns = end_ns,
                                .count = sample->count,
                                .state = sample->state,
                                .stack = draft->stack,
                                .blamed_ns = own->passed_on.count ? end_ns : 0};
    stall_waits_add(stalls->waits, &stall, sample->reason == SAMPLER_STALL_UNWON_MONITOR);
}

const struct event_kind stalls_kinds[] = {
    {
        .name = STALLS_EVENT,
        .description = "Pauses, and waits for locks, CPUs and disks, each with who is to blame",
        .default_interval = 10 * NS_PER_MS,
        .least_interval = NS_PER_MS,
        .option_help = "Add stalls, of this length or more",
        .advice_if_empty = "Nothing was held up for that long; try --stalls 1ms.",
        .source = {.trigger = TRIGGER_CLOCK,
                   .perf_type = PERF_TYPE_SOFTWARE,
                   .perf_config = PERF_COUNT_SW_CPU_CLOCK,
                   .trigger_program = "sample_suspect",
                   .programs = programs,
                   .maps = maps,
                   .configure = configure,
                   .follows_switches = true,
                   .needs_bpf = true,
                   .skipped_hits = "context switches",
                   .skip_effect = "event stalls may have missed some"},
        .probe = probe,
        .java = {.describe = describe, .is_described = parks_are_described},
        .hooks = {.begin = begin,
                  .end = finish,
                  .intercept = take_pause,
                  .trim = trim,
                  .kernel_machinery = machinery,
                  .keep = keep,
                  .look_due_ns = look_due_ns,
                  .look = look,
                  .end_batch = end_batch,
                  .rename = rename_stacks},
    },
    {0},
};
