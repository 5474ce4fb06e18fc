#include "collector/kernel/bpf_sampler.h"

#include "collector/kernel/allocator_probes.h"
#include "collector/kernel/bpf_attach.h"
#include "collector/kernel/bpf_cpu_events.h"
#include "collector/kernel/bpf_iterator.h"
#include "collector/kernel/bpf_outlets.h"
#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/kprobes.h"
#include "collector/kernel/perf_event.h"
#include "collector/kernel/wall_iterator.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

struct bpf_sampler {
    const struct sampling_plan *plan;
    struct sampler_bpf *skeleton;
    struct bpf_outlets *outlets;
    struct wall_clock *wall_clock;
    struct allocator_probes *allocator_probes;
    /* Descriptors whose closing detaches a program. */
    VECTOR(int) links;
    VECTOR(struct bpf_link *) kprobes;
    struct bpf_cpu_events *cpu_events;
    int64_t clock_offset_ns;
};

int bpf_sampler_load(const struct sampling_plan *plan, struct bpf_sampler **out,
                     struct error *error)
{
    struct sampler_bpf *skeleton = NULL;
    int result = bpf_loader_load(plan, &skeleton, error);
    if (result)
        return result;
    struct bpf_sampler *sampler = memory_zeroed(1, sizeof(*sampler));
    sampler->plan = plan;
    sampler->skeleton = skeleton;
    sampler->clock_offset_ns = kernel_clock_offset_ns();
    result = bpf_outlets_open(skeleton, &sampler->outlets, error);
    if (result) {
        bpf_sampler_free(sampler);
        return result;
    }
    *out = sampler;
    return 0;
}

int bpf_sampler_follow_cpus(struct bpf_sampler *sampler, const id_ranges *online,
                            struct error *error)
{
    return bpf_cpu_events_follow(sampler->cpu_events, online, error);
}

/* Whether the program is loaded, and names its own tracepoint in a `tp_btf` section. */
static bool is_hook(const struct bpf_program *program)
{
    return bpf_program__autoload(program) &&
           bpf_program__expected_attach_type(program) == BPF_TRACE_RAW_TP;
}

static int attach_if_hook(struct bpf_sampler *sampler, const struct bpf_program *program,
                          struct error *error)
{
    if (!is_hook(program))
        return 0;
    int fd = bpf_raw_tracepoint_open(NULL, bpf_program__fd(program));
    if (fd < 0)
        return error_set(error, fd, "cannot attach to %s: %s; try --sampler perf",
                         bpf_program__section_name(program), strerror(-fd));
    vector_push(&sampler->links, fd);
    return 0;
}

static int attach_kprobe(struct bpf_sampler *sampler, const struct event *event,
                         const struct bpf_program *program, const char *const *functions,
                         struct error *error)
{
    for (const char *const *function = functions; *function; function++) {
        struct bpf_link *link = bpf_program__attach_kprobe(program, false, *function);
        if (link) {
            vector_push(&sampler->kprobes, link);
            return 0;
        }
    }
    return error_set(error, -ENOTSUP,
                     "event %s needs kprobes on this kernel, which refuses one: %m", event->name);
}

static int visit_threads(const struct bpf_program *program, const struct event *event,
                         struct error *error)
{
    int link_fd = bpf_iterator_link(bpf_program__fd(program), 0, 0);
    int fd = link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
    int result = fd < 0 ? error_set(error, fd, "event %s: cannot iterate over threads: %s",
                                    event->name, strerror(-fd))
                        : 0;
    /* The kernel answers EAGAIN after each million threads. */
    for (char nothing; !result && read(fd, &nothing, 1) < 0 && errno == EAGAIN;) {
    }
    file_close(&fd);
    file_close(&link_fd);
    return result;
}

/* The program runs on every CPU, whichever the perf event names. `place` is NULL for a tracepoint.
 */
static int attach_trigger(struct bpf_sampler *sampler, uint32_t index, uint32_t any_cpu,
                          const struct kprobe_place *place, struct error *error)
{
    const struct event *event = &sampler->plan->events.items[index];
    struct perf_event_attr attributes = event_attributes(event);
    if (place)
        kprobes_aim(place, &attributes);
    int fd =
        bpf_attach_to_event(sampler->skeleton->obj,
                            bpf_loader_program(sampler->skeleton, event->source.trigger_program),
                            &attributes, -1, (int)any_cpu, index, NULL);
    if (fd < 0)
        return place ? kprobes_explain(fd, place, error)
                     : perf_event_explain(fd, event->name, error);
    vector_push(&sampler->links, fd);
    return 0;
}

static int attach_to_function(struct bpf_sampler *sampler, uint32_t index, uint32_t any_cpu,
                              struct error *error)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return error_set(error, -errno, "kprobes need /proc/kallsyms: %m");
    kprobe_places places = {0};
    int result = kprobes_find(symbols, sampler->plan->events.items[index].source.kernel_function,
                              &places, error);
    fclose(symbols);
    for (size_t i = 0; !result && i < places.count; i++)
        result = attach_trigger(sampler, index, any_cpu, &places.items[i], error);
    vector_free(&places);
    return result;
}

static int attach_event(struct bpf_sampler *sampler, uint32_t index, uint32_t any_cpu,
                        struct error *error)
{
    const struct event *event = &sampler->plan->events.items[index];
    const struct event_source *source = &event->source;
    int result = 0;
    for (const struct event_program *each = source->programs; !result && each && each->name;
         each++) {
        const struct bpf_program *program = bpf_loader_program(sampler->skeleton, each->name);
        if (each->kernel_functions)
            result = attach_kprobe(sampler, event, program, each->kernel_functions, error);
        else if (each->visits_threads)
            result = visit_threads(program, event, error);
        else if (!each->is_attached_later)
            result = attach_if_hook(sampler, program, error);
    }
    if (result || source->trigger != TRIGGER_TRACE)
        return result;
    return source->kernel_function ? attach_to_function(sampler, index, any_cpu, error)
                                   : attach_trigger(sampler, index, any_cpu, NULL, error);
}

static int start_wall_clock(struct bpf_sampler *sampler, const struct event *event,
                            struct error *error)
{
    const struct sampling_plan *plan = sampler->plan;
    const struct sampler_bpf *skeleton = sampler->skeleton;
    const struct targets *targets = &plan->targets;
    struct wall_request request = {
        .iterator_fd = bpf_program__fd(skeleton->progs.sample_wall),
        .scanner_fd = bpf_program__fd(skeleton->progs.scan_wall),
        .interrupter_fd = bpf_program__fd(skeleton->progs.sample_running),
        .listener_fd = bpf_program__fd(skeleton->progs.note_wall_wakeup),
        .shared = &skeleton->bss->wall,
        .mirror = &skeleton->bss->mirror,
        .interval_ns = event->interval,
        .only_pid =
            targets->kind == TARGET_PIDS && targets->pids.count == 1 ? targets->pids.items[0] : 0,
        .chooses_by_name = plan->thread_patterns.count > 0};
    return wall_iterator_start(&request, &sampler->wall_clock, error);
}

int bpf_sampler_start(struct bpf_sampler *sampler, int epoll_fd, struct error *error)
{
    for (enum sampler_outlet outlet = 0; outlet < SAMPLER_OUTLET_COUNT; outlet++) {
        struct epoll_event readable = {.events = EPOLLIN | EPOLLET};
        int ring_fd = bpf_map__fd(bpf_loader_ring(sampler->skeleton, outlet));
        if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring_fd, &readable))
            return error_set(error, -errno, "cannot wait for the BPF ring: %m");
    }
    sampler->skeleton->bss->is_stopped = sampler->plan->starts_paused;
    id_ranges online = {0};
    perf_event_online_cpus(&online);
    const event_list *events = &sampler->plan->events;
    for (size_t i = 0; i < sampler->plan->targets.pids.count; i++)
        bpf_sampler_watch_exit(sampler, sampler->plan->targets.pids.items[i]);
    int result = attach_if_hook(sampler, sampler->skeleton->progs.note_new_task, error)
                     ?: attach_if_hook(sampler, sampler->skeleton->progs.note_exit, error)
                     ?: attach_if_hook(sampler, sampler->skeleton->progs.note_fork, error)
                     ?: attach_if_hook(sampler, sampler->skeleton->progs.note_exec, error);
    for (uint32_t i = 0; !result && i < events->count; i++)
        result = attach_event(sampler, i, online.items[0].first, error);
    if (!result)
        result = allocator_probes_start(sampler->plan, sampler->skeleton,
                                        &sampler->allocator_probes, error);
    if (!result)
        result = bpf_cpu_events_start(sampler->plan, sampler->skeleton, &online,
                                      &sampler->cpu_events, error);
    vector_free(&online);
    for (size_t i = 0; !result && i < events->count; i++) {
        if (events->items[i].source.uses_wall_clock)
            result = start_wall_clock(sampler, &events->items[i], error);
    }
    return result;
}

void bpf_sampler_resume(struct bpf_sampler *sampler)
{
    sampler->skeleton->bss->is_stopped = false;
}

void bpf_sampler_stop(struct bpf_sampler *sampler)
{
    /* Detaching takes the kernel a while, so the programs fall silent first. */
    if (sampler->wall_clock)
        wall_clock_stop(sampler->wall_clock);
    sampler->skeleton->bss->is_stopped = true;
}

void bpf_sampler_free(struct bpf_sampler *sampler)
{
    if (!sampler)
        return;
    bool is_unused = wall_clock_free(sampler->wall_clock);
    allocator_probes_free(sampler->allocator_probes);
    bpf_cpu_events_free(sampler->cpu_events);
    for (size_t i = 0; i < sampler->links.count; i++)
        close(sampler->links.items[i]);
    vector_free(&sampler->links);
    for (size_t i = 0; i < sampler->kprobes.count; i++)
        bpf_link__destroy(sampler->kprobes.items[i]);
    vector_free(&sampler->kprobes);
    bpf_outlets_free(sampler->outlets);
    if (is_unused)
        sampler_bpf__destroy(sampler->skeleton);
    free(sampler);
}

struct bpf_outlets *bpf_sampler_outlets(struct bpf_sampler *sampler)
{
    return sampler->outlets;
}

static uint64_t count_skips(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);
    if (bpf_program__autoload(program))
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}

static uint64_t count_event_skips(const struct sampler_bpf *skeleton,
                                  const struct event_source *source)
{
    uint64_t skips = 0;
    for (const struct event_program *each = source->programs; each && each->name; each++) {
        const struct bpf_program *program = bpf_loader_program(skeleton, each->name);
        skips += is_hook(program) ? count_skips(program) : 0;
    }
    return skips;
}

static void note_skips(note_list *notes, uint64_t skips, const char *hits, const char *effect)
{
    if (skips)
        vector_push(notes, memory_format("the kernel hid %" PRIu64 " of the host's %s while BPF "
                                         "was busy on their CPU, so %s",
                                         skips, hits, effect));
}

/* The kernel counts by program, so the first event that runs one speaks for all that do. */
static void note_trigger_skips(const struct bpf_sampler *sampler, size_t index, note_list *notes)
{
    const event_list *events = &sampler->plan->events;
    const char *program = events->items[index].source.trigger_program;
    struct buffer hits = {0};
    for (size_t i = 0; i < events->count; i++) {
        const struct event *event = &events->items[i];
        if (event->source.trigger != TRIGGER_TRACE ||
            strcmp(event->source.trigger_program, program) != 0)
            continue;
        if (i < index)
            return;
        buffer_format(&hits, "%s %s", hits.count ? " and" : "hits of", event->name);
    }
    note_skips(notes, count_skips(bpf_loader_program(sampler->skeleton, program)),
               buffer_text(&hits), "totals may be too low");
    buffer_free(&hits);
}

/* The kernel does not start a tracepoint's program on a CPU where one is under way, or where a
 * thread is in a system call on a BPF map. It only counts those hits, whoever made them. */
void bpf_sampler_complain(const struct bpf_sampler *sampler, note_list *notes)
{
    const struct sampler_bpf *skeleton = sampler->skeleton;
    note_skips(notes, count_skips(skeleton->progs.note_new_task), "new threads and processes",
               "a child or a reused pid may have gone unnoticed");
    for (size_t i = 0; i < sampler->plan->events.count; i++) {
        const struct event_source *source = &sampler->plan->events.items[i].source;
        if (source->trigger == TRIGGER_TRACE)
            note_trigger_skips(sampler, i, notes);
        else if (source->skipped_hits)
            note_skips(notes, count_event_skips(skeleton, source), source->skipped_hits,
                       source->skip_effect);
    }
    if (skeleton->bss->stall_threads_were_full)
        vector_push(notes, memory_format("stalls leaves out the threads beyond the first %d",
                                         SAMPLER_MOST_THREADS));
    if (skeleton->bss->mirror.refusal)
        vector_push(notes, memory_format("some waiting threads have no stacks: before Linux 5.18, "
                                         "wall must open their /proc/PID/mem: %s",
                                         strerror((int)skeleton->bss->mirror.refusal)));
    if (bpf_outlets_are_blocked(sampler->outlets))
        vector_push(notes,
                    memory_copy_text("the last samples are missing, as a thread that gets no "
                                     "CPU time blocks the kernel's buffer"));
}

struct wall_clock *bpf_sampler_wall_clock(struct bpf_sampler *sampler)
{
    return sampler->wall_clock;
}

struct allocator_probes *bpf_sampler_allocator_probes(struct bpf_sampler *sampler)
{
    return sampler->allocator_probes;
}

int bpf_sampler_describe_jvm(struct bpf_sampler *sampler, const struct sampler_image *image,
                             const struct sampler_jvm *jvm)
{
    int map_fd = bpf_map__fd(sampler->skeleton->maps.jvms);
    return jvm ? bpf_map_update_elem(map_fd, image, jvm, BPF_ANY)
               : bpf_map_delete_elem(map_fd, image);
}

int bpf_sampler_describe_tags(struct bpf_sampler *sampler, const struct sampler_image *image,
                              const struct sampler_tag_source *source)
{
    int map_fd = bpf_map__fd(sampler->skeleton->maps.tag_sources);
    return source ? bpf_map_update_elem(map_fd, image, source, BPF_ANY)
                  : bpf_map_delete_elem(map_fd, image);
}

bool bpf_sampler_watch_exit(struct bpf_sampler *sampler, pid_t pid)
{
    return !bpf_map_update_elem(bpf_map__fd(sampler->skeleton->maps.exits), &pid,
                                &(struct exit_record){0}, BPF_ANY);
}

bool bpf_sampler_take_exit(struct bpf_sampler *sampler, pid_t pid, struct exit_record *record)
{
    int map_fd = bpf_map__fd(sampler->skeleton->maps.exits);
    bool is_seen = bpf_map_lookup_elem(map_fd, &pid, record) == 0 && record->has_ended;
    bpf_map_delete_elem(map_fd, &pid);
    return is_seen;
}

void bpf_sampler_mute_thread(struct bpf_sampler *sampler, const struct observation *observation,
                             uint64_t duration_ns)
{
    struct sampler_mute mute = {.until_ns = observation->time_ns -
                                            (uint64_t)sampler->clock_offset_ns + duration_ns};
    memcpy(mute.name, observation->name, sizeof(mute.name));
    bpf_map_update_elem(bpf_map__fd(sampler->skeleton->maps.muted_threads), &observation->tid,
                        &mute, BPF_ANY);
}

void bpf_sampler_copy_thread_again(struct bpf_sampler *sampler, uint32_t tid)
{
    const struct sampler_wall_thread running = {.stack_wanted = 1};
    bpf_map_update_elem(bpf_map__fd(sampler->skeleton->maps.wall_threads), &tid, &running,
                        BPF_EXIST);
    __atomic_fetch_add(&sampler->skeleton->bss->wall.roster_serial, 1, __ATOMIC_RELEASE);
}

void bpf_sampler_ignore_blocker(struct bpf_sampler *sampler, const struct sampler_blocker *blocker)
{
    const uint8_t yes = 1;
    bpf_map_update_elem(bpf_map__fd(sampler->skeleton->maps.idle_blockers), blocker, &yes, BPF_ANY);
}

uint64_t bpf_sampler_futex_start_ns(struct bpf_sampler *sampler, uint32_t tid, uint64_t assumed_ns)
{
    int map_fd = bpf_map__fd(sampler->skeleton->maps.futex_starts);
    uint64_t offset_ns = (uint64_t)sampler->clock_offset_ns, start_ns = assumed_ns - offset_ns;
    if (bpf_map_update_elem(map_fd, &tid, &start_ns, BPF_NOEXIST) &&
        bpf_map_lookup_elem(map_fd, &tid, &start_ns))
        return 0;
    return start_ns ? start_ns + offset_ns : 0;
}

uint64_t bpf_sampler_sleep_start_ns(struct bpf_sampler *sampler, uint32_t tid, uint64_t assumed_ns)
{
    struct sampler_stall_thread thread;
    return bpf_map_lookup_elem(bpf_map__fd(sampler->skeleton->maps.stall_threads), &tid, &thread)
               ? assumed_ns
               : thread.since_ns + (uint64_t)sampler->clock_offset_ns;
}

int bpf_sampler_attach_uprobe(struct bpf_sampler *sampler, uint32_t event, pid_t pid, int file_fd,
                              uint64_t file_offset)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
    const struct event *probed = &sampler->plan->events.items[event];
    struct perf_event_attr attributes = event_attributes(probed);
    attributes.uprobe_path = (uintptr_t)path;
    attributes.probe_offset = file_offset;
    return bpf_attach_to_event(
        sampler->skeleton->obj,
        bpf_loader_program(sampler->skeleton, probed->source.trigger_program), &attributes, pid, -1,
        event, NULL);
}
