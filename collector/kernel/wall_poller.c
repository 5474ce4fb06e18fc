#include "collector/kernel/wall_poller.h"

#include "collector/kernel/kernel_facts.h"
#include "collector/kernel/perf_sampler.h"
#include "collector/kernel/polled_process.h"
#include "collector/procfs/trace_rights.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

/* A shot keeps interrupting its thread until it is collected. */
#define FIRST_COLLECTION_NS (2 * PERF_SHOT_DELAY_NS)
#define COLLECTION_PERIOD_NS (2 * NS_PER_MS)
/* A pass that hangs holds up the other events for no longer. */
#define LONGEST_HOLD_NS (500 * NS_PER_MS)

enum { MOST_UNDRAINED_BYTES = 8 << 20 };

struct wish {
    enum { WISH_CHILD, WISH_COPY, WISH_JAVA_THREAD } kind;
    pid_t pid;
    pid_t tid;
    uint64_t address;
    size_t bytes;
};
typedef VECTOR(struct wish) wish_list;

struct wall_poller {
    /* A copy, as a pass that hangs may outlive the caller's. */
    struct sampling_plan plan;
    struct wall_clock *clock;

    /* The clock's thread has these. */
    struct poll_round round;
    /* From a pid to a pointer to its `struct polled_process`. */
    struct hash_map processes;
    uint64_t collected_ns;
    bool has_noted_tracing;
    bool has_noted_shots;

    pthread_mutex_t lock;
    observation_list undrained;
    size_t undrained_bytes;
    /* Later observations may be yet to come; UINT64_MAX while none is under way. */
    uint64_t reached_ns;
    VECTOR(char *) notes;
    wish_list wishes;
};

static void add_notes(struct wall_poller *poller)
{
    const struct poll_round *round = &poller->round;
    if (round->untraceable_pid && !poller->has_noted_tracing)
        vector_push(&poller->notes,
                    memory_format("waiting threads have no stacks in process %d, which may not be "
                                  "traced: %s",
                                  round->untraceable_pid, trace_rights_refusal()));
    poller->has_noted_tracing = round->untraceable_pid != 0;
    if (round->shot_failure && !poller->has_noted_shots)
        vector_push(&poller->notes,
                    memory_format("some running threads have no stacks: %s",
                                  round->shot_failure == -ENOBUFS
                                      ? "each takes 68 KB of locked memory; raise 'ulimit -l'"
                                  : round->shot_failure == -EMFILE
                                      ? "each takes a descriptor; raise 'ulimit -Hn'"
                                      : "perf events are refused for them; run with sudo"));
    poller->has_noted_shots = round->shot_failure != 0;
}

/* Hands over what has been observed. Returns how many bytes wait for a drain. */
static size_t publish(struct wall_poller *poller, uint64_t reached_ns)
{
    observation_list *observations = &poller->round.observations;
    pthread_mutex_lock(&poller->lock);
    for (size_t i = 0; i < observations->count; i++) {
        vector_push(&poller->undrained, observations->items[i]);
        poller->undrained_bytes += observations->items[i]->size;
    }
    observations->count = 0;
    poller->reached_ns = reached_ns;
    add_notes(poller);
    size_t bytes = poller->undrained_bytes;
    pthread_mutex_unlock(&poller->lock);
    return bytes;
}

static void visit_threads(struct wall_poller *poller,
                          void (*visit)(struct polled_thread *, struct poll_round *))
{
    struct polled_process **process;
    for (size_t position = 0; poller->round.shot_count &&
                              (process = hash_map_next(&poller->processes, &position, NULL));) {
        struct polled_thread *thread;
        for (size_t inner = 0; (thread = hash_map_next(&(*process)->threads, &inner, NULL));)
            visit(thread, &poller->round);
    }
}

static void collect_shots(struct wall_poller *poller)
{
    poller->collected_ns = clock_monotonic_ns();
    visit_threads(poller, polled_thread_collect);
}

/* Within a pass. Returns false if the clock stopped while we waited for a drain. */
static bool pause_pass(void *context)
{
    struct wall_poller *poller = context;
    for (;;) {
        if (clock_monotonic_ns() > poller->collected_ns + COLLECTION_PERIOD_NS)
            collect_shots(poller);
        if (publish(poller, poller->collected_ns) <= MOST_UNDRAINED_BYTES)
            return true;
        if (!wall_clock_sleep_until(poller->clock, clock_monotonic_ns() + NS_PER_MS))
            return false;
    }
}

static struct polled_process *add_process(struct wall_poller *poller, pid_t pid)
{
    bool is_new;
    struct polled_process **process = hash_map_put(&poller->processes, &pid, &is_new);
    if (is_new)
        *process = polled_process_new(pid);
    return *process;
}

static void list_targets(struct wall_poller *poller)
{
    pid_list pids = {0};
    targets_list(&poller->plan.targets, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        if (pids.items[i] != getpid())
            add_process(poller, pids.items[i])->listed_tick = poller->round.tick;
    }
    vector_free(&pids);
}

static void grant(struct wall_poller *poller, const struct wish *wish)
{
    if (wish->kind == WISH_CHILD) {
        add_process(poller, wish->pid);
        return;
    }
    struct polled_process **process = hash_map_find(&poller->processes, &wish->pid);
    struct polled_thread *thread = process ? hash_map_find(&(*process)->threads, &wish->tid) : NULL;
    if (thread && wish->kind == WISH_COPY) {
        thread->is_settled = false;
    } else if (thread) {
        thread->java_address = wish->address;
        thread->java_bytes = wish->bytes;
    }
}

static void grant_wishes(struct wall_poller *poller)
{
    pthread_mutex_lock(&poller->lock);
    wish_list wishes = poller->wishes;
    poller->wishes = (wish_list){0};
    pthread_mutex_unlock(&poller->lock);
    for (size_t i = 0; i < wishes.count; i++)
        grant(poller, &wishes.items[i]);
    vector_free(&wishes);
}

/* Children join the end of the list, and so are seen in the same pass. */
static void look_at_processes(struct wall_poller *poller, pid_list *pids)
{
    const struct targets *targets = &poller->plan.targets;
    pid_list children = {0};
    const struct process_poll poll = {&poller->round, &poller->plan.thread_ids,
                                      targets->kind == TARGET_COMMAND ? &children : NULL,
                                      pause_pass, poller};
    for (size_t i = 0; i < pids->count; i++) {
        struct polled_process *process = add_process(poller, pids->items[i]);
        bool has_left = !targets->pids.count && process->listed_tick != poller->round.tick;
        children.count = 0;
        if (has_left || !polled_process_look(process, &poll)) {
            hash_map_remove(&poller->processes, &pids->items[i]);
            polled_process_free(process, &poller->round);
        }
        for (size_t j = 0; j < children.count; j++) {
            if (!hash_map_find(&poller->processes, &children.items[j]))
                vector_push(pids, add_process(poller, children.items[j])->pid);
        }
    }
    vector_free(&children);
}

static uint64_t rest(struct wall_poller *poller, uint64_t pause_ns)
{
    publish(poller, poller->round.shot_count ? poller->collected_ns : UINT64_MAX);
    return poller->round.shot_count ? pause_ns : 0;
}

static uint64_t pass(void *context, struct wall_clock *clock, uint64_t tick)
{
    (void)clock;
    struct wall_poller *poller = context;
    struct poll_round *round = &poller->round;
    collect_shots(poller);
    /* The first pass waits here until wall_poller_start() is done. */
    publish(poller, poller->collected_ns);
    round->tick = tick;
    grant_wishes(poller);
    if (!poller->plan.targets.pids.count)
        list_targets(poller);
    pid_list pids = {0};
    struct polled_process **process;
    for (size_t position = 0; (process = hash_map_next(&poller->processes, &position, NULL));)
        vector_push(&pids, (*process)->pid);
    look_at_processes(poller, &pids);
    vector_free(&pids);
    round->ended_tick = tick;
    round->ended_ns = poll_round_now_ns(round);
    return rest(poller, FIRST_COLLECTION_NS);
}

static uint64_t follow_up(void *context)
{
    collect_shots(context);
    return rest(context, COLLECTION_PERIOD_NS);
}

static void finish(void *context)
{
    visit_threads(context, polled_thread_settle);
    publish(context, UINT64_MAX);
}

static void release(void *context)
{
    struct wall_poller *poller = context;
    struct polled_process **process;
    for (size_t position = 0; (process = hash_map_next(&poller->processes, &position, NULL));)
        polled_process_free(*process, &poller->round);
    publish(poller, UINT64_MAX);
    for (size_t i = 0; i < poller->undrained.count; i++)
        free(poller->undrained.items[i]);
    for (size_t i = 0; i < poller->notes.count; i++)
        free(poller->notes.items[i]);
    hash_map_free(&poller->processes);
    vector_free(&poller->round.observations);
    vector_free(&poller->undrained);
    vector_free(&poller->notes);
    vector_free(&poller->wishes);
    vector_free(&poller->plan.thread_ids);
    free(poller);
}

int wall_poller_start(const struct sampling_plan *plan, uint32_t event, bool has_perf_events,
                      struct wall_poller **out, struct error *error)
{
    struct wall_poller *poller = memory_zeroed(1, sizeof(*poller));
    *poller = (struct wall_poller){.plan = *plan,
                                   .round = {.event = event,
                                             .clock_offset_ns = kernel_clock_offset_ns(),
                                             .has_perf_events = has_perf_events,
                                             .sees_kernel = perf_sampler_sees_kernel()},
                                   .processes = HASH_MAP_OF(pid_t, struct polled_process *),
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .reached_ns = UINT64_MAX};
    /* A pass that hangs can outlive the plan. */
    poller->plan.thread_ids = (id_ranges){0};
    for (size_t i = 0; i < plan->thread_ids.count; i++)
        vector_push(&poller->plan.thread_ids, plan->thread_ids.items[i]);
    /* Now, as a command has yet to exec. */
    list_targets(poller);
    const struct wall_passes passes = {pass, follow_up, finish, release, poller};
    pthread_mutex_lock(&poller->lock);
    int result =
        wall_clock_start(&passes, plan->events.items[event].interval, &poller->clock, error);
    pthread_mutex_unlock(&poller->lock);
    if (result)
        release(poller);
    else
        *out = poller;
    return result;
}

void wall_poller_stop(struct wall_poller *poller)
{
    wall_clock_stop(poller->clock);
}

void wall_poller_free(struct wall_poller *poller)
{
    if (poller)
        wall_clock_free(poller->clock);
}

struct wall_clock *wall_poller_clock(struct wall_poller *poller)
{
    return poller->clock;
}

uint64_t wall_poller_drain(struct wall_poller *poller, observation_list *out)
{
    pthread_mutex_lock(&poller->lock);
    for (size_t i = 0; i < poller->undrained.count; i++)
        vector_push(out, poller->undrained.items[i]);
    poller->undrained.count = poller->undrained_bytes = 0;
    uint64_t reached_ns = poller->reached_ns;
    pthread_mutex_unlock(&poller->lock);
    uint64_t now_ns = clock_monotonic_ns();
    return MAX(reached_ns, now_ns - MIN(now_ns, LONGEST_HOLD_NS));
}

char *wall_poller_take_note(struct wall_poller *poller)
{
    pthread_mutex_lock(&poller->lock);
    char *note = poller->notes.count ? poller->notes.items[--poller->notes.count] : NULL;
    pthread_mutex_unlock(&poller->lock);
    return note;
}

static void add_wish(struct wall_poller *poller, struct wish wish)
{
    pthread_mutex_lock(&poller->lock);
    vector_push(&poller->wishes, wish);
    pthread_mutex_unlock(&poller->lock);
}

void wall_poller_add_child(struct wall_poller *poller, pid_t pid)
{
    add_wish(poller, (struct wish){.kind = WISH_CHILD, .pid = pid});
}

void wall_poller_copy_thread_again(struct wall_poller *poller, pid_t pid, pid_t tid)
{
    add_wish(poller, (struct wish){.kind = WISH_COPY, .pid = pid, .tid = tid});
}

void wall_poller_describe_thread(struct wall_poller *poller, pid_t pid, pid_t tid, uint64_t address,
                                 size_t bytes)
{
    add_wish(poller, (struct wish){WISH_JAVA_THREAD, pid, tid, address, bytes});
}
