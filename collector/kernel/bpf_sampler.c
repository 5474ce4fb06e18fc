#include "collector/kernel/bpf_sampler.h"

#include "collector/kernel/bpf_loader.h"
#include "collector/kernel/bpf_records.h"
#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/perf_event.h"
#include "symbolizer/base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

/* A thread that the wall clock finds running gives its stack within this much time on a CPU. */
#define LONGEST_WALL_STACK_PERIOD_NS (10 * NS_PER_MS)

/* A drain returns after this many bytes, so that a flood cannot keep it for ever. */
enum { MOST_DRAINED_BYTES = 32 << 20 };

struct cpu_link {
    uint32_t cpu;
    int fd;
};

struct bpf_sampler {
    const struct sampling_plan *plan;
    struct sampler_bpf *skeleton;
    struct ring_buffer *ring;
    struct wall_clock *wall_clock;
    /* Descriptors whose closing detaches a program. */
    VECTOR(int) links;
    VECTOR(struct cpu_link) cpu_links;
    int64_t clock_offset_ns;
    uint64_t seen_loss_serial;
    observation_list *out;
    size_t drained_bytes;
};

static int take_record(void *context, void *record, size_t size)
{
    struct bpf_sampler *sampler = context;
    vector_push(sampler->out, bpf_records_parse(record));
    sampler->drained_bytes += size;
    return sampler->drained_bytes > MOST_DRAINED_BYTES ? -EAGAIN : 0;
}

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
    sampler->ring = ring_buffer__new(bpf_map__fd(skeleton->maps.ring), take_record, sampler, NULL);
    if (!sampler->ring) {
        result = error_set(error, -errno, "its ring cannot be mapped: %m");
        bpf_sampler_free(sampler);
        return result;
    }
    *out = sampler;
    return 0;
}

/* Returns the link, which keeps the perf event alive. */
static int attach(const struct bpf_program *program, struct perf_event_attr *attributes, pid_t pid,
                  int cpu, uint32_t event)
{
    int perf_fd = perf_event_open(attributes, pid, cpu, 0);
    if (perf_fd < 0)
        return perf_fd;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = event);
    int link_fd = bpf_link_create(bpf_program__fd(program), perf_fd, BPF_PERF_EVENT, &options);
    close(perf_fd);
    return link_fd;
}

static int attach_cpu(struct bpf_sampler *sampler, uint32_t cpu, struct error *error)
{
    for (uint32_t i = 0; i < sampler->plan->events.count; i++) {
        const struct event *event = &sampler->plan->events.items[i];
        if (event->source != EVENT_CPU && event->source != EVENT_WALL &&
            event->source != EVENT_PERF)
            continue;
        struct perf_event_attr attributes =
            perf_event_attributes(event->perf_type, event->perf_config);
        attributes.sample_period = event_period(event);
        attributes.exclude_idle = event->source != EVENT_PERF;
        /* Out of step with the ticks, and often enough to keep up with them. */
        if (event->source == EVENT_WALL)
            attributes.sample_period = event->interval * 3 / 7 < LONGEST_WALL_STACK_PERIOD_NS
                                           ? event->interval * 3 / 7
                                           : LONGEST_WALL_STACK_PERIOD_NS - 1021;
        int fd = attach(sampler->skeleton->progs.sample_perf_event, &attributes, -1, (int)cpu, i);
        if (fd < 0)
            return fd == -ENODEV ? 0 : perf_event_explain(fd, event->name, error);
        vector_push(&sampler->cpu_links, (struct cpu_link){cpu, fd});
    }
    return 0;
}

static int attach_online_cpus(struct bpf_sampler *sampler, const id_ranges *online,
                              struct error *error)
{
    size_t kept = 0;
    id_ranges attached = {0};
    for (size_t i = 0; i < sampler->cpu_links.count; i++) {
        struct cpu_link link = sampler->cpu_links.items[i];
        if (id_ranges_hold(online, link.cpu)) {
            sampler->cpu_links.items[kept++] = link;
            vector_push(&attached, (struct id_range){link.cpu, link.cpu});
        } else {
            close(link.fd);
        }
    }
    sampler->cpu_links.count = kept;

    int result = 0;
    for (size_t i = 0; i < online->count; i++) {
        for (uint32_t cpu = online->items[i].first; !result && cpu <= online->items[i].last; cpu++)
            result = id_ranges_hold(&attached, cpu) ? 0 : attach_cpu(sampler, cpu, error);
    }
    vector_free(&attached);
    return result;
}

void bpf_sampler_follow_cpus(struct bpf_sampler *sampler, const id_ranges *online)
{
    attach_online_cpus(sampler, online, NULL);
}

static int attach_hooks(struct bpf_sampler *sampler, uint32_t any_cpu, struct error *error)
{
    const struct sampler_bpf *skeleton = sampler->skeleton;
    const struct bpf_program *hooks[] = {
        skeleton->progs.note_new_task,    skeleton->progs.begin_wall_thread,
        skeleton->progs.move_wall_thread, skeleton->progs.end_wall_thread,
        skeleton->progs.note_futex,       skeleton->progs.sample_park};
    for (size_t i = 0; i < ARRAY_COUNT(hooks); i++) {
        if (!bpf_program__autoload(hooks[i]))
            continue;
        int fd = bpf_raw_tracepoint_open(NULL, bpf_program__fd(hooks[i]));
        if (fd < 0)
            return error_set(error, fd, "cannot attach to %s: %s; try --sampler perf",
                             bpf_program__section_name(hooks[i]), strerror(-fd));
        vector_push(&sampler->links, fd);
    }
    for (uint32_t i = 0; i < sampler->plan->events.count; i++) {
        const struct event *event = &sampler->plan->events.items[i];
        if (event->source != EVENT_TRACEPOINT)
            continue;
        /* A tracepoint's program runs on every CPU, whichever the event names. */
        struct perf_event_attr attributes =
            perf_event_attributes(event->perf_type, event->perf_config);
        int fd = attach(skeleton->progs.sample_tracepoint, &attributes, -1, (int)any_cpu, i);
        if (fd < 0)
            return perf_event_explain(fd, event->name, error);
        vector_push(&sampler->links, fd);
    }
    return 0;
}

static int start_wall_clock(struct bpf_sampler *sampler, struct error *error)
{
    const struct sampling_plan *plan = sampler->plan;
    int event = event_list_find(&plan->events, EVENT_WALL);
    if (event < 0)
        return 0;
    const struct sampler_bpf *skeleton = sampler->skeleton;
    const struct targets *targets = &plan->targets;
    struct wall_request request = {
        .iterator_fd = bpf_program__fd(skeleton->progs.sample_wall),
        .scanner_fd = bpf_program__fd(skeleton->progs.scan_wall),
        .shared = &skeleton->bss->wall,
        .interval_ns = plan->events.items[event].interval,
        .only_pid =
            targets->kind == TARGET_PIDS && targets->pids.count == 1 ? targets->pids.items[0] : 0,
        .chooses_by_name = plan->thread_patterns.count > 0};
    return wall_clock_start(&request, &sampler->wall_clock, error);
}

int bpf_sampler_start(struct bpf_sampler *sampler, int epoll_fd, struct error *error)
{
    struct epoll_event readable = {.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, bpf_map__fd(sampler->skeleton->maps.ring), &readable))
        return error_set(error, -errno, "cannot wait for the BPF ring: %m");
    id_ranges online = {0};
    perf_event_online_cpus(&online);
    int result = attach_hooks(sampler, online.items[0].first, error);
    if (!result)
        result = attach_online_cpus(sampler, &online, error);
    vector_free(&online);
    return result ? result : start_wall_clock(sampler, error);
}

void bpf_sampler_stop(struct bpf_sampler *sampler)
{
    /* Detaching takes the kernel a while, so the programs fall silent first. */
    if (sampler->wall_clock)
        wall_clock_stop(sampler->wall_clock);
    sampler->skeleton->bss->collector_namespace = 0;
}

void bpf_sampler_free(struct bpf_sampler *sampler)
{
    if (!sampler)
        return;
    bool is_unused = wall_clock_free(sampler->wall_clock);
    for (size_t i = 0; i < sampler->cpu_links.count; i++)
        close(sampler->cpu_links.items[i].fd);
    for (size_t i = 0; i < sampler->links.count; i++)
        close(sampler->links.items[i]);
    vector_free(&sampler->cpu_links);
    vector_free(&sampler->links);
    ring_buffer__free(sampler->ring);
    if (is_unused)
        sampler_bpf__destroy(sampler->skeleton);
    free(sampler);
}

static void add_loss(observation_list *out, const struct sampler_loss_key *key,
                     const struct sampler_loss *loss)
{
    if (key->event & SAMPLER_LOST_GONE) {
        struct sampler_header gone = {.kind = SAMPLER_WALL_GONE,
                                      .event = key->event & ~SAMPLER_LOST_GONE,
                                      .image.pid = key->pid,
                                      .tid = key->tid,
                                      .tick = loss->weight};
        vector_push(out, bpf_records_parse(&gone));
    }
    if (!loss->count)
        return;
    struct observation *observation = observation_new_loss(0, key->pid, key->tid, key->event,
                                                           loss->count, loss->weight, "ring full");
    memcpy(observation->name, loss->name, sizeof(observation->name));
    vector_push(out, observation);
}

static void drain_losses(struct bpf_sampler *sampler, observation_list *out)
{
    int map_fd = bpf_map__fd(sampler->skeleton->maps.losses);
    struct sampler_loss_key key;
    struct sampler_loss loss;
    for (uint32_t left = bpf_map__max_entries(sampler->skeleton->maps.losses);
         left && bpf_map_get_next_key(map_fd, NULL, &key) == 0; left--) {
        if (bpf_map_lookup_and_delete_elem(map_fd, &key, &loss) == 0)
            add_loss(out, &key, &loss);
    }
    for (uint32_t event = 0; event < sampler->plan->events.count; event++) {
        struct sampler_loss *unplaced = &sampler->skeleton->bss->unplaced_losses[event];
        loss = (struct sampler_loss){
            .count = __atomic_exchange_n(&unplaced->count, 0, __ATOMIC_RELAXED)};
        if (loss.count)
            loss.weight = __atomic_exchange_n(&unplaced->weight, 0, __ATOMIC_RELAXED);
        add_loss(out, &(struct sampler_loss_key){.event = event}, &loss);
    }
}

bool bpf_sampler_drain(struct bpf_sampler *sampler, observation_list *out)
{
    sampler->out = out;
    sampler->drained_bytes = 0;
    bool emptied = ring_buffer__consume(sampler->ring) >= 0;
    uint64_t serial = __atomic_load_n(&sampler->skeleton->bss->loss_serial, __ATOMIC_ACQUIRE);
    if (serial != sampler->seen_loss_serial)
        drain_losses(sampler, out);
    sampler->seen_loss_serial = serial;
    return emptied;
}

struct wall_clock *bpf_sampler_wall_clock(struct bpf_sampler *sampler)
{
    return sampler->wall_clock;
}

void bpf_sampler_describe_jvm(struct bpf_sampler *sampler, const struct sampler_image *image,
                              const struct sampler_jvm *jvm)
{
    int map_fd = bpf_map__fd(sampler->skeleton->maps.jvms);
    if (jvm)
        bpf_map_update_elem(map_fd, image, jvm, BPF_ANY);
    else
        bpf_map_delete_elem(map_fd, image);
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

int bpf_sampler_attach_uprobe(struct bpf_sampler *sampler, uint32_t event, pid_t pid, int file_fd,
                              uint64_t file_offset)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
    struct perf_event_attr attributes =
        perf_event_attributes(sampler->plan->events.items[event].perf_type, 0);
    attributes.uprobe_path = (uintptr_t)path;
    attributes.probe_offset = file_offset;
    return attach(sampler->skeleton->progs.sample_uprobe, &attributes, pid, -1, event);
}
