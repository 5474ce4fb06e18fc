/* All that makes one event differ from another. Each file of collector/events fills this in, and
 * no other code knows an event by its name. Any field but `name` and `description` may be zero. */
#pragma once

#include "collector/jvm/agent/agent_link.h"
#include "collector/pipeline/sample_path.h"

/* What an event needs of a JVM and of the agent. */
struct event_java {
    /* Only a JVM has the event. */
    bool needs_jvm;
    /* Without the agent there is nothing of it. */
    bool needs_agent;
    /* Adds what the event wants to a request for the agent. */
    void (*ask_agent)(const struct event *event, struct agent_request *request);
    /* The `enum agent_feature` by which the agent reports the event, which is a reason to load it;
     * the kind of those reports; and what the thread is doing in one. */
    uint32_t agent_feature;
    enum agent_event_kind report_kind;
    enum thread_state report_state;
    /* Completes "left out of ... for want of the agent", for a JVM with and without the walker. */
    const char *part_from_agent;
    const char *part_from_agent_unwalked;
    /* Why that JVM cannot give the event even with the agent, or NULL. */
    const char *(*find_lack)(struct image *image, struct hotspot *hotspot);
    /* Adds what only this event's programs need to know of a JVM. */
    void (*describe)(struct hotspot *hotspot, struct sampler_jvm *jvm);
    /* Whether BPF has been told enough of a JVM to send samples. Until then the JVM is polled. */
    bool (*is_described)(const struct sampler_jvm *jvm);
};

/* How an image ends. */
struct image_end {
    /* When an exec replaced it, or 0. */
    uint64_t replaced_ns;
    /* When its first thread exited, or 0. */
    uint64_t exit_ns;
    /* Unless it was replaced: as in wall_clock_ticks_done(). */
    uint64_t wall_ticks_done;
};

/* An event's part in the work on one image. `state` is what `begin` returned for that image. */
struct event_hooks {
    /* `stages` outlives the state. `index` is the event's in the plan. */
    void *(*begin)(struct image_stages *stages, uint32_t index);
    /* Writes what is left, and frees the state. */
    void (*end)(void *state, const struct image_end *end);

    /* For each of the event's own samples, in this order: see sample_path_take(). */
    /* Before the walk. True if the sample has been dealt with. */
    bool (*intercept)(void *state, struct sample_draft *draft);
    /* After the walk: may cut it, and set the leaf. False drops the sample. */
    bool (*trim)(void *state, struct sample_draft *draft);
    /* Kernel frames with these beginnings are dropped from the leaf's end. NULL ends the list. */
    const char *const *kernel_machinery;
    /* Takes the named stack, which is then not written. */
    void (*keep)(void *state, struct sample_draft *draft);

    /* As `intercept`, for a report of the agent that has a stack. */
    bool (*intercept_report)(void *state, const struct agent_event *report, uint32_t tid);
    /* A JVM's reports so far have all been taken. */
    void (*after_reports)(void *state, bool is_last);

    /* Takes OBSERVED_WALL_GONE. */
    void (*thread_gone)(void *state, const struct observation *observation);
    /* A sample of any event has shown that the user does not want its thread. */
    void (*thread_unwanted)(void *state, const struct observation *observation);
    /* As in `struct image_listener`. With this hook, processes are followed before they are
     * sampled, and the event must tell event_supply.h which of them give it. */
    void (*file_mapped)(void *state, const struct mapping *mapping, int fd);

    /* For looking at a JVM from outside: `look` runs at the time that `look_due_ns` gives, and at
     * the end, each time just after the JVM has been polled and its reports taken. */
    uint64_t (*look_due_ns)(void *state);
    void (*look)(void *state, bool is_last);
    /* Returns when the next batch is needed at the latest: 0 for soon, or UINT64_MAX. */
    uint64_t (*end_batch)(void *state, uint64_t wall_ticks_done);
    /* The image has a new namer. Stacks that are kept must go through frame_namer_adopt(). */
    void (*rename)(void *state, const struct frame_namer *earlier);
};

struct event_kind {
    /* As `-e` takes it. symbolizer/profile/known_events.h has the unit and the leaf by this name.
     */
    const char *name;
    const char *aliases[2];
    /* For `list`. */
    const char *description;
    /* For a family of events, whose `name` is a pattern such as `GROUP:NAME`: how their names
     * begin, one of them, and what checks a name and completes the event. */
    const char *prefix;
    const char *example;
    int (*parse)(struct event *event, struct error *error);

    uint64_t default_interval;
    uint64_t least_interval;
    /* The help of an option `--NAME INTERVAL` that adds the event to those of `-e`. */
    const char *option_help;
    /* The event that `--live` turns it into. */
    const struct event_kind *when_live;
    /* Further events that its hooks write, up to a row without a name. A recording has them last.
     */
    const struct event_kind *companions;
    /* What `record` says if this is its first event and there are no samples. */
    const char *advice_if_empty;

    struct event_source source;
    /* Asks the kernel whether it has the event, and may complete `event->source`. */
    int (*probe)(struct event *event, struct error *error);
    struct event_java java;
    struct event_hooks hooks;
};

static inline bool event_list_watches_files(const event_list *events)
{
    for (size_t i = 0; i < events->count; i++) {
        if (events->items[i].kind->hooks.file_mapped)
            return true;
    }
    return false;
}
