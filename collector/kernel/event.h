/* One event of a recording, as far as the kernel is concerned. collector/events makes these. */
#pragma once

#include "bpf/sampler.h"
#include "symbolizer/base/error.h"
#include "symbolizer/profile/profile.h"

#include <linux/perf_event.h>

/* The perf event whose hits are an event's samples. */
enum event_trigger {
    /* There is none: the samples come from `programs`, or not from the kernel at all. */
    TRIGGER_NONE,
    /* A timer on each CPU. */
    TRIGGER_CLOCK,
    /* A software or hardware counter on each CPU. */
    TRIGGER_COUNTER,
    /* A place in the kernel's code, opened once for all CPUs. */
    TRIGGER_TRACE,
    /* Uprobes, which bpf_sampler_attach_uprobe() sets in one process at a time. */
    TRIGGER_BREAKPOINT,
};

/* Programs and maps go by their names in bpf/. Their lists end with a row that has no name. */
struct event_program {
    const char *name;
    bool is_only_for_cgroups;
    /* It only saves time, and the kernels of the basic build would refuse it. */
    bool is_not_basic;
    /* It is loaded, but left for its user to attach. */
    bool is_attached_later;
    /* It is an iterator, and passes over all threads once, at the start. */
    bool visits_threads;
    /* For a kprobe: it goes on the first of these that the kernel has. NULL ends the list. */
    const char *const *kernel_functions;
};

struct event_map {
    const char *name;
    uint32_t entries;
};

/* How the kernel gives an event's samples. All zeros if it gives none. */
struct event_source {
    enum event_trigger trigger;
    uint32_t perf_type;
    uint64_t perf_config;
    /* For a trigger that is a kprobe: its function, as kprobes_find() takes it. */
    const char *kernel_function;
    /* The BPF program that each hit of the trigger runs, and what it is to do. */
    const char *trigger_program;
    enum sampler_event_role role;
    enum sampler_outlet outlet;
    /* Further programs to load. Kprobes and those in a `tp_btf` section are also attached, in this
     * order. */
    const struct event_program *programs;
    /* Maps that are declared without a size. They have one entry unless an event asks for more. */
    const struct event_map *maps;
    /* Tells those programs what they need, such as the event's index. May be NULL. */
    void (*configure)(struct sampler_settings *settings, uint32_t index);
    /* wall_clock.h passes over all threads once in each interval. The trigger then only gives
     * stacks to those that were running. Without BPF, wall_poller.h does both. */
    bool uses_wall_clock;

    /* Its programs run at each context switch. Perf events on the targets' threads would triple
     * what a switch then costs them, so those are opened on the CPUs. */
    bool follows_switches;

    /* Plain perf events cannot stand in. */
    bool needs_bpf;
    /* A note for the user, if the event is recorded without BPF but with less. */
    const char *note_without_bpf;
    /* For a note when the kernel has skipped its `programs`: "the kernel hid N of the host's
     * `skipped_hits`, so `skip_effect`". NULL if it skips none. */
    const char *skipped_hits;
    const char *skip_effect;
};

/* The texts are borrowed. */
struct event {
    const char *name;
    enum weight_unit unit;
    /* In `unit`. */
    uint64_t interval;
    struct event_source source;
    /* For the stages after the kernel: see profile/known_events.h and pipeline/event_kind.h. */
    enum frame_kind leaf;
    const struct event_kind *kind;
};
typedef VECTOR(struct event) event_list;

/* Of the event's trigger. */
struct perf_event_attr event_attributes(const struct event *event);
bool event_has_bpf_programs(const struct event *event);
/* Whether each sample stands for one interval of a CPU's time. */
bool event_samples_by_clock(const struct event *event);
/* Only the samples of clocks can wait in the rings. For other events, the collector must soon tell
 * BPF what it has learned from them. */
bool event_list_has_only_clocks(const event_list *events);
/* Whether BPF sees every hit, and picks one at random from each interval's worth. Every Nth could
 * fall on the same place of a loop each time. */
bool event_is_counted_by_bpf(const struct event *event);

/* These ask the kernel whether it has the event's trigger. Those of probes complete `perf_type`. */
int event_probe_counter(struct event *event, struct error *error);
int event_probe_uprobes(struct event *event, struct error *error);
int event_probe_kprobes(struct event *event, struct error *error);
