#include "collector/kernel/perf_sampler.h"

#include "collector/kernel/perf_snapshot.h"
#include "collector/process/memory_budget.h"
#include "symbolizer/base/memory.h"

#include <sys/param.h>

/* A record's size has 16 bits, and the kernel shortens the stack to fit. */
enum { STACK_BYTES = 65528, MOST_REMEMBERED_SOURCES = 1 << 18, FEWEST_TELLING_SAMPLES = 20 };
enum { SMALLEST_RING_BYTES = 256 << 10 };

/* Until a thread's events take turns, a round period would meet round periods of its work, and the
 * scheduler's, always at the same points. So the CPU clock's period is shorter than the interval by
 * this share, and the same share of its hits is passed over at random. That makes 101.618 hits in
 * 100 intervals: the golden ratio, which no small fraction comes close to. */
enum { SPARE_SHARE = 15923, WHOLE_SHARE = 1000000 };

/* A thread that ends leaves part of a period unsampled in each event that it has used. So only one
 * with this many samples makes the twins take turns. */
enum { SAMPLES_BEFORE_TURNS = 8 };
#define COUNTED_EVENT_TURN_NS NS_PER_MS

struct thread_on_cpu {
    uint32_t tid;
    uint32_t cpu;
};

struct source {
    uint64_t event_id;
    uint64_t time_ns;
    uint64_t sample_count;
};

struct perf_sampler {
    const struct sampling_plan *plan;
    uint32_t event;
    struct perf_rings *rings;
    /* NULL if every hit is sampled. */
    struct perf_twins *twins;
    /* The one event whose samples count, for a thread that has it twice. */
    struct hash_map sources;
    /* Before any filter. */
    uint64_t record_count;
    uint64_t reported_lost;
    uint64_t throttles;
    /* The event counts what it does not sample: idle time, or time in the kernel. */
    bool counts_more;
    observation_list *out;
};

static uint64_t less_spare_share(const struct event *event, uint64_t amount)
{
    double share = (double)SPARE_SHARE / WHOLE_SHARE;
    return amount - (event_samples_by_clock(event) ? (uint64_t)((double)amount * share) : 0);
}

static uint64_t event_period(const struct event *event)
{
    return less_spare_share(event, event->interval);
}

bool perf_sampler_supports(const struct event *event)
{
    return event->source.trigger != TRIGGER_NONE && !event->source.needs_bpf &&
           !event->source.uses_wall_clock;
}

bool perf_sampler_sees_kernel(void)
{
    struct perf_event_attr attributes =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    return perf_event_try(&attributes, 0, -1) == 0;
}

int perf_sampler_open(const struct sampling_plan *plan, uint32_t event,
                      const struct perf_rings_request *where, struct perf_sampler **out,
                      struct error *error)
{
    const struct event *wanted = &plan->events.items[event];
    struct perf_rings_request request = *where;
    struct perf_event_attr *attributes = &request.attributes;
    *attributes = event_attributes(wanted);
    attributes->sample_period = event_period(wanted);
    attributes->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
    perf_snapshot_ask(attributes, STACK_BYTES, perf_sampler_sees_kernel());
    attributes->sample_id_all = 1;
    attributes->exclude_idle = event_samples_by_clock(wanted);
    attributes->inherit_thread = plan->targets.kind == TARGET_PIDS;
    /* Every record takes 64 KB of its ring. */
    size_t cpus = (size_t)perf_event_possible_cpus();
    size_t share_bytes = memory_budget_share(plan->memory_bytes, MEMORY_FOR_RINGS);
    request.ring_bytes = cpus <= 16 ? 8 << 20 : 2 << 20;
    while (request.ring_bytes > MAX(share_bytes / cpus / plan->events.count, SMALLEST_RING_BYTES))
        request.ring_bytes /= 2;

    struct perf_sampler *sampler = memory_zeroed(1, sizeof(*sampler));
    sampler->plan = plan;
    sampler->event = event;
    sampler->counts_more = where->scope != PERF_SCOPE_THREADS || attributes->exclude_kernel;
    sampler->sources = HASH_MAP_OF(struct thread_on_cpu, struct source);
    uint64_t turn_ns = event_samples_by_clock(wanted) ? wanted->interval : COUNTED_EVENT_TURN_NS;
    int result = wanted->interval > 1 ? perf_twins_start(turn_ns, &sampler->twins, error) : 0;
    request.twins = sampler->twins;
    if (!result) {
        result = perf_rings_open(&request, &sampler->rings);
        if (result)
            perf_event_explain(result, wanted->name, error);
    }
    if (result) {
        perf_sampler_free(sampler);
        return result;
    }
    *out = sampler;
    return 0;
}

void perf_sampler_free(struct perf_sampler *sampler)
{
    if (!sampler)
        return;
    perf_rings_free(sampler->rings);
    perf_twins_free(sampler->twins);
    hash_map_free(&sampler->sources);
    free(sampler);
}

struct perf_rings *perf_sampler_rings(struct perf_sampler *sampler)
{
    return sampler->rings;
}

uint64_t perf_sampler_throttles(const struct perf_sampler *sampler)
{
    return sampler->throttles;
}

double perf_sampler_unsampled_share(const struct perf_sampler *sampler)
{
    struct perf_totals totals = perf_rings_totals(sampler->rings);
    uint64_t due = totals.counted / event_period(&sampler->plan->events.items[sampler->event]);
    uint64_t taken = sampler->record_count + (totals.lost ? totals.lost : sampler->reported_lost);
    return sampler->counts_more || sampler->throttles || due < taken + FEWEST_TELLING_SAMPLES
               ? 0
               : (double)(due - taken) / (double)due;
}

/* False if the thread's samples come from another event. */
static bool accept_source(struct perf_sampler *sampler, struct thread_on_cpu key, struct source now)
{
    if (!perf_twins_accept(sampler->twins, &now.event_id, now.time_ns))
        return false;
    if (sampler->sources.count > MOST_REMEMBERED_SOURCES)
        hash_map_free(&sampler->sources);
    struct source *source = hash_map_put(&sampler->sources, &key, NULL);
    /* After a silence the id may belong to a new thread. */
    if (source->event_id != now.event_id && source->time_ns + NS_PER_SECOND > now.time_ns)
        return false;
    now.sample_count = source->sample_count + 1;
    *source = now;
    if (now.sample_count >= SAMPLES_BEFORE_TURNS)
        perf_twins_stir(sampler->twins, now.event_id);
    return true;
}

/* The time's hash stands in for a random number. */
static bool is_passed_over(const struct perf_sampler *sampler, uint64_t time_ns)
{
    return event_samples_by_clock(&sampler->plan->events.items[sampler->event]) &&
           hash_bytes(&time_ns, sizeof(time_ns)) % WHOLE_SHARE < SPARE_SHARE;
}

static struct observation *parse_sample(struct perf_sampler *sampler, int cpu, struct cursor *body)
{
    uint32_t pid = (uint32_t)cursor_little_endian(body, 4);
    uint32_t tid = (uint32_t)cursor_little_endian(body, 4);
    struct source source = {.time_ns = cursor_little_endian(body, 8)};
    source.event_id = cursor_little_endian(body, 8);
    const id_ranges *wanted_ids = &sampler->plan->thread_ids;
    /* The pid is 0 outside our namespace, and -1 for a task that has been reaped. */
    if ((int32_t)pid <= 0 || (wanted_ids->count && !id_ranges_hold(wanted_ids, tid)) ||
        !accept_source(sampler, (struct thread_on_cpu){tid, (uint32_t)cpu}, source) ||
        is_passed_over(sampler, source.time_ns))
        return NULL;

    struct observation *observation = perf_snapshot_parse(body, source.time_ns, pid, tid);
    if (observation) {
        observation->sample.event = sampler->event;
        observation->sample.count = 1;
        observation->sample.weight = sampler->plan->events.items[sampler->event].interval;
    }
    return observation;
}

static struct observation *new_loss(struct perf_sampler *sampler, uint64_t time_ns, uint64_t count)
{
    const struct event *event = &sampler->plan->events.items[sampler->event];
    sampler->reported_lost += count;
    /* Some would have been passed over. */
    count = less_spare_share(event, count);
    /* A ring is shared, so the kernel cannot say whose samples they were. */
    const struct targets *targets = &sampler->plan->targets;
    bool has_one_target = targets->kind == TARGET_PIDS && targets->pids.count == 1;
    return observation_new_loss(time_ns, has_one_target ? (uint32_t)targets->pids.items[0] : 0, 0,
                                sampler->event, count, count * event->interval, "ring full");
}

static void visit(void *context, int cpu, const struct perf_event_header *header,
                  struct cursor *body)
{
    struct perf_sampler *sampler = context;
    struct observation *observation = NULL;
    if (header->type == PERF_RECORD_SAMPLE) {
        sampler->record_count++;
        observation = parse_sample(sampler, cpu, body);
    } else if (header->type == PERF_RECORD_LOST) {
        cursor_bytes(body, 8); /* The event. */
        uint64_t count = cursor_little_endian(body, 8);
        cursor_bytes(body, 8); /* The thread that found room again. */
        observation = new_loss(sampler, cursor_little_endian(body, 8), count);
    } else if (header->type == PERF_RECORD_THROTTLE) {
        sampler->throttles++;
    }
    if (observation)
        vector_push(sampler->out, observation);
}

void perf_sampler_drain(struct perf_sampler *sampler, bool last, observation_list *out)
{
    sampler->out = out;
    perf_rings_drain(sampler->rings, visit, sampler);
    uint64_t lost = last ? perf_rings_totals(sampler->rings).lost : 0;
    if (lost > sampler->reported_lost)
        vector_push(out, new_loss(sampler, 0, lost - sampler->reported_lost));
}
