/* `alloc` and `live`: the agent's samples of Java heap allocation, with the class as the leaf.
 *
 * HotSpot 11 to 24 samples a thread only from its next TLAB on, which a slow thread in a large heap
 * may not reach in a whole recording. Nothing safe makes another thread begin sooner. So `alloc`
 * watches those TLABs from outside, and writes what goes into them as `[lost]` for its thread. */
#include "collector/events/events.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"

#define LOOK_PERIOD_NS (200 * NS_PER_MS)
#define CAUSE "TLAB older than the recording"

struct unsampled_tlabs {
    struct image_stages *stages;
    uint32_t event;
    uint64_t interval_bytes;
    /* 0 until the agent is at work. */
    uint64_t looked_ns;
    hotspot_tlabs list;
    uint64_t listed_ns;
    /* The threads, by their inner ids, that were being sampled by then. */
    struct hash_map sampled;
    /* Seen and not yet written. They start at half an interval, so that totals are rounded. */
    uint64_t owed_bytes;
};

/* Only some builds of JDK 8 have it, and asking the agent would leave that in the JVM for nothing.
 */
static const char *find_lack(struct image *image, struct hotspot *hotspot)
{
    bool has_heap_sampling = hotspot_feature_version(hotspot) >= 11 ||
                             image_hotspot_target(image).find_symbol(
                                 image, "_ZN17ThreadHeapSampler18_sampling_intervalE");
    return has_heap_sampling ? NULL : AGENT_NO_HEAP_SAMPLING;
}

static void ask_for_all(const struct event *event, struct agent_request *request)
{
    request->alloc_interval_bytes = event->interval;
}

static void ask_for_live(const struct event *event, struct agent_request *request)
{
    request->alloc_interval_bytes = event->interval;
    request->alloc_live = true;
}

static void *begin(struct image_stages *stages, uint32_t index)
{
    struct unsampled_tlabs *tlabs = memory_zeroed(1, sizeof(*tlabs));
    tlabs->stages = stages;
    tlabs->sampled = HASH_MAP_OF(uint32_t, bool);
    tlabs->event = index;
    tlabs->interval_bytes = stages->shared->settings->plan.events.items[index].interval;
    tlabs->owed_bytes = tlabs->interval_bytes / 2;
    return tlabs;
}

static void finish(void *state, const struct image_end *end)
{
    (void)end;
    struct unsampled_tlabs *tlabs = state;
    vector_free(&tlabs->list);
    hash_map_free(&tlabs->sampled);
    free(tlabs);
}

/* As a sampler would: a sample for each interval, to the thread that completes it. */
static void write_bytes(struct unsampled_tlabs *tlabs, const struct hotspot_tlab *tlab,
                        uint64_t bytes)
{
    const struct image_stages *stages = tlabs->stages;
    tlabs->owed_bytes += bytes;
    uint64_t count = tlabs->owed_bytes / tlabs->interval_bytes;
    tlabs->owed_bytes %= tlabs->interval_bytes;
    if (!count)
        return;
    struct sampled_thread thread = {
        .tid = thread_table_outer_tid(stages->threads, tlab->inner_tid, tlabs->looked_ns),
        .name = "",
        .is_java = true};
    struct observed_sample seen = {.inner_tid = tlab->inner_tid, .snapshot.tid = thread.tid};
    seen.snapshot.registers.value[REGISTER_SP] = tlab->stack_address;
    java_process_name_thread(stages->java, &seen, &thread);
    if (!thread_choice_takes(stages->choice, &thread, NULL))
        return;
    sample_writer_add_loss(stages->writer, stages->namer, &thread, CAUSE,
                           (struct profile_sample){.time_ns = tlabs->looked_ns,
                                                   .count = (double)count,
                                                   .weight = count * tlabs->interval_bytes,
                                                   .event = tlabs->event,
                                                   .state = THREAD_RUNNING});
}

/* While the JVM takes a sample, its TLAB looks like one that is not sampled. This tells them apart.
 */
static bool note_sample(void *state, const struct agent_event *report, uint32_t tid)
{
    (void)tid;
    struct unsampled_tlabs *tlabs = state;
    if (!tlabs->looked_ns || report->time_ns <= tlabs->listed_ns)
        hash_map_put(&tlabs->sampled, &report->inner_tid, NULL);
    return false;
}

static void look_at_tlabs(void *state, bool is_last)
{
    struct unsampled_tlabs *tlabs = state;
    uint64_t now_ns = tlabs->stages->batch_start_ns;
    if (tlabs->looked_ns && !is_last && now_ns < tlabs->looked_ns + LOOK_PERIOD_NS)
        return;
    struct hotspot *hotspot = tlabs->stages->java->hotspot;
    struct agent_link *agent = java_process_agent(tlabs->stages->java);
    if (!hotspot || !agent || !(agent_link_features(agent) & AGENT_ALLOCATIONS))
        return;
    /* At the gate only the main thread has run, and the agent has it sampled at once. */
    if (!tlabs->looked_ns && !agent_link_came_at_gate(agent)) {
        hotspot_list_unsampled_tlabs(hotspot, &tlabs->list);
        tlabs->listed_ns = clock_monotonic_ns();
    }
    tlabs->looked_ns = now_ns;
    size_t kept = 0;
    for (size_t i = 0; i < tlabs->list.count; i++) {
        struct hotspot_tlab tlab = tlabs->list.items[i];
        if (hash_map_find(&tlabs->sampled, &tlab.inner_tid))
            continue;
        write_bytes(tlabs, &tlab, hotspot_follow_tlab(hotspot, &tlab));
        if (!tlab.is_over)
            tlabs->list.items[kept++] = tlab;
    }
    tlabs->list.count = kept;
}

#define JAVA_NEEDS(ask)                                                       \
    {                                                                         \
        .needs_jvm = true, .needs_agent = true, .ask_agent = (ask),           \
        .agent_feature = AGENT_ALLOCATIONS, .report_kind = AGENT_EVENT_ALLOC, \
        .report_state = THREAD_RUNNING, .part_from_agent = "alloc",           \
        .part_from_agent_unwalked = "alloc", .find_lack = find_lack           \
    }

/* An event of its own, so that no report, merge or diff takes what is still alive for all that was
 * allocated. */
static const struct event_kind live_kind = {.name = "live", .java = JAVA_NEEDS(ask_for_live)};

const struct event_kind alloc_kinds[] = {
    {
        .name = "alloc",
        .description = "Java heap allocation (needs the agent)",
        .default_interval = 512 << 10,
        .option_help = "Add alloc, with a sample per this many bytes",
        .when_live = &live_kind,
        .java = JAVA_NEEDS(ask_for_all),
        .hooks = {.begin = begin,
                  .end = finish,
                  .intercept_report = note_sample,
                  .after_reports = look_at_tlabs},
    },
    {0},
};
