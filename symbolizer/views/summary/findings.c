#include "symbolizer/views/summary/findings.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/profile/jdk_versions.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/profile/quality.h"
#include "symbolizer/report/doubts.h"
#include "symbolizer/report/text_figures.h"
#include "symbolizer/views/summary/hot_paths.h"

#include <math.h>
#include <string.h>

/* A host's processes take some of the screen. */
enum { HOT_PATH_ROWS = 12, FEWER_HOT_PATH_ROWS = 7 };

struct builder {
    struct findings *findings;
    /* The caller's, with threads in pools and processes by name. */
    struct report report;
    struct report_options options;
    struct stack_totals totals;
    struct stack_fold fold;
    VECTOR(struct path_stack) stacks;
    /* From a name to its index in the findings. */
    struct hash_map processes, leaves, pools;
    struct hash_map waits;
    /* From a kind of pair and two names to their amount together. */
    struct hash_map pairs;
    /* From the name of processes and a pid. */
    struct hash_map pids;
    double lost_amount, incomplete_amount;
};

enum pair_kind { PAIR_PROCESS_SITE, PAIR_LEAF_CALLER, PAIR_LEAF_INSIDE };

static double amount_of_pair(struct builder *builder, enum pair_kind kind, uint32_t first,
                             uint32_t second, double added)
{
    double *amount = hash_map_put(&builder->pairs, (uint32_t[]){kind, first, second}, NULL);
    return *amount += added;
}

static struct process_finding *process_named(struct builder *builder, uint32_t name)
{
    uint32_t index = hash_map_intern(&builder->processes, &builder->findings->processes, &name,
                                     (struct process_finding){.name = name});
    return &builder->findings->processes.items[index];
}

static void count_process(struct builder *builder, uint32_t id)
{
    const struct report_source *source = &builder->report.source;
    uint32_t key[] = {naming_process(source->naming, id), source->profile->processes.items[id].pid};
    bool is_new;
    hash_map_put(&builder->pids, key, &is_new);
    struct process_finding *process = is_new ? process_named(builder, key[0]) : NULL;
    if (process && !process->process_count++)
        process->pid = key[1];
}

static void add_to_process(struct builder *builder, const struct stack_facts *facts)
{
    struct process_finding *process = process_named(builder, facts->stack->process);
    process->amount += facts->active_amount;
    double amount = amount_of_pair(builder, PAIR_PROCESS_SITE, process->name, facts->site,
                                   facts->active_amount);
    if (facts->site && amount > process->hottest_amount) {
        process->hottest = facts->site;
        process->hottest_amount = amount;
    }
}

static void add_to_leaf(struct builder *builder, const struct stack_facts *facts, double amount)
{
    uint32_t name = facts->class ?: facts->folded_leaf;
    uint32_t index = hash_map_intern(&builder->leaves, &builder->findings->leaves, &name,
                                     (struct leaf_finding){.name = name});
    struct leaf_finding *leaf = &builder->findings->leaves.items[index];
    leaf->amount += amount;
    double caller_amount = amount_of_pair(builder, PAIR_LEAF_CALLER, name, facts->caller, amount);
    if (caller_amount > leaf->caller_amount) {
        leaf->caller = facts->caller;
        leaf->caller_amount = caller_amount;
    }
    if (facts->is_activity && !facts->class &&
        amount_of_pair(builder, PAIR_LEAF_INSIDE, name, facts->leaf, amount) >
            amount_of_pair(builder, PAIR_LEAF_INSIDE, name, leaf->inside, 0))
        leaf->inside = facts->leaf;
}

static void add_wait(struct builder *builder, const struct stack_facts *facts,
                     enum thread_state state, double amount)
{
    struct wait_finding wait = {facts->stack->process, facts->stack->thread, .state = state};
    /* A thread can lose its CPU anywhere, so where that was says nothing. */
    if (state == THREAD_SLEEPING) {
        wait.activity = facts->folded_leaf;
        wait.site = facts->site;
        wait.call = facts->call;
        wait.is_pinned = facts->is_mounted;
    }
    uint32_t key[] = {wait.process, wait.pool, state,         wait.activity,
                      wait.site,    wait.call, wait.is_pinned};
    uint32_t index = hash_map_intern(&builder->waits, &builder->findings->waits, key, wait);
    builder->findings->waits.items[index].amount += amount;
}

/* Returns the amount in which the thread was not known to wait. */
static double add_states(struct builder *builder, const struct stack_facts *facts)
{
    struct findings *findings = builder->findings;
    struct state_counts counts = stack_totals_states(&builder->totals, facts->stack);
    bool is_idle = facts->active_amount < facts->amount;
    double working_amount = 0;
    for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++) {
        if (counts.of[state] <= 0 || (is_idle && state == THREAD_SLEEPING))
            continue;
        double amount = facts->amount * counts.of[state] / facts->stack->tally.count;
        findings->states[state] += amount;
        if (state == THREAD_RUNNABLE || state == THREAD_SLEEPING)
            add_wait(builder, facts, state, amount);
        else
            working_amount += amount;
    }
    if (is_idle) {
        uint32_t name = facts->stack->thread;
        uint32_t index = hash_map_intern(&builder->pools, &findings->idle_pools, &name,
                                         (struct pool_finding){.name = name});
        findings->idle_pools.items[index].amount += facts->amount - facts->active_amount;
    }
    return working_amount;
}

static void add_stack(struct builder *builder, const struct stack_facts *facts)
{
    struct findings *findings = builder->findings;
    findings->active_amount += facts->active_amount;
    bool is_lost = strcmp(report_name(findings->report, facts->marker), MARKER_LOST) == 0;
    if (facts->marker || facts->has_gap || !facts->leaf)
        *(is_lost ? &builder->lost_amount : &builder->incomplete_amount) += facts->active_amount;
    if (builder->report.source.shows_processes)
        add_to_process(builder, facts);
    double working_amount = findings->has_states ? add_states(builder, facts) : facts->amount;
    findings->parts[facts->part] += working_amount;
    findings->has_classes |= facts->class != 0;
    if (working_amount > 0 && (facts->leaf || facts->class) && facts->part != PART_JIT &&
        facts->part != PART_GC)
        add_to_leaf(builder, facts, working_amount);
}

/* Of equal ones, that with the earlier name. */
#define LARGEST_FIRST(function, type, name)                                 \
    static int function(const void *left, const void *right)                \
    {                                                                       \
        const type *first = left, *second = right;                          \
        if (first->amount != second->amount)                                \
            return first->amount < second->amount ? 1 : -1;                 \
        return (first->name > second->name) - (first->name < second->name); \
    }
LARGEST_FIRST(compare_processes, struct process_finding, name)
LARGEST_FIRST(compare_leaves, struct leaf_finding, name)
LARGEST_FIRST(compare_waits, struct wait_finding, site)
LARGEST_FIRST(compare_pools, struct pool_finding, name)

static void read_totals(struct builder *builder)
{
    struct findings *findings = builder->findings;
    const struct stack_totals *totals = &builder->totals;
    const struct report_source *source = &builder->report.source;
    findings->total = totals->total;
    findings->seconds =
        (double)(source->selection->end_ns - source->selection->start_ns) / (double)NS_PER_SECOND;
    findings->by_weight = figure_ranks_by_weight(&builder->report, totals) && totals->total.weight;
    findings->is_cpu_time = known_event_find(report_event(source)->name)->is_cpu_time;
    findings->has_states = totals->has_states;
    findings->amount = findings->by_weight ? (double)totals->total.weight : totals->total.count;
    findings->approximate_percent = source->doubts ? source->doubts->percent : 0;
}

static void read_stacks(struct builder *builder)
{
    struct findings *findings = builder->findings;
    const struct stack_totals *totals = &builder->totals;
    stack_fold_init(&builder->fold, &builder->report, totals);
    struct stack_surveyor surveyor;
    stack_surveyor_init(&surveyor, &builder->fold);
    for (size_t i = 0; i < totals->stacks.count && findings->amount > 0; i++) {
        struct stack_facts facts =
            stack_facts_find(&surveyor, totals, &totals->stacks.items[i], findings->by_weight);
        add_stack(builder, &facts);
        vector_push(&builder->stacks, hot_paths_stack_of(&facts));
    }
    stack_surveyor_free(&surveyor);
    findings->lost_percent = findings_percent(findings, builder->lost_amount);
    findings->incomplete_percent = findings_percent(findings, builder->incomplete_amount);
    vector_sort(&findings->processes, compare_processes);
    vector_sort(&findings->leaves, compare_leaves);
    vector_sort(&findings->waits, compare_waits);
    vector_sort(&findings->idle_pools, compare_pools);
    bool has_processes = findings->processes.count;
    size_t most_rows = has_processes || findings->has_states || findings->tags.count
                           ? FEWER_HOT_PATH_ROWS
                           : HOT_PATH_ROWS;
    if (findings->stalls.count)
        most_rows -= FINDINGS_STALL_ROWS + 2;
    hot_paths_find(&builder->fold, totals->stacks.items, builder->stacks.items,
                   builder->stacks.count, has_processes ? findings->processes.items[0].name : 0,
                   most_rows, &findings->hot_paths);
    double count = figure_effective_count(totals->total, totals->squares, findings->by_weight);
    findings->margin_points =
        findings->active_amount > 0
            ? fmin(98 / sqrt(count * findings->active_amount / findings->amount), 50)
            : 50;
}

/* Every JVM has short pauses, which are no finding. */
static int find_stalls(struct findings *findings, struct error *error)
{
    struct episodes *stalls = &findings->stalls;
    int result =
        episodes_are_in(findings->report) ? episodes_build(findings->report, 1, stalls, error) : 0;
    if (stalls->count && stalls->longest.items[0].duration_ns < 10 * NS_PER_MS)
        stalls->count = 0;
    return result;
}

int findings_build(const struct report *report, struct findings *findings, struct error *error)
{
    *findings = (struct findings){.report = report};
    struct builder builder = {
        .findings = findings,
        .report = {.source = report->source, .names = report->names},
        .options = *report->options,
        .processes = HASH_MAP_OF(uint32_t, uint32_t),
        .leaves = HASH_MAP_OF(uint32_t, uint32_t),
        .pools = HASH_MAP_OF(uint32_t, uint32_t),
        .waits = HASH_MAP_OF(uint32_t[7], uint32_t),
        .pairs = HASH_MAP_OF(uint32_t[3], double),
        .pids = HASH_MAP_OF(uint32_t[2], bool),
    };
    builder.options.per_thread = builder.options.naming.pools = true;
    builder.report.options = &builder.options;
    struct report_source *source = &builder.report.source;
    source->naming = naming_new(source->profile, &builder.options.naming, report->names);
    int result = stack_totals_build(&builder.report, MARKS_NONE, &builder.totals, error);
    for (size_t i = 0; source->shows_processes && i < builder.totals.processes.count; i++)
        count_process(&builder, builder.totals.processes.items[i]);
    if (!result)
        result = find_stalls(findings, error);
    if (!result) {
        read_totals(&builder);
        result =
            tag_totals_build(report, source->event, findings->by_weight, &findings->tags, error);
    }
    if (!result)
        read_stacks(&builder);
    struct hash_map *maps[] = {&builder.processes, &builder.leaves, &builder.pools,
                               &builder.waits,     &builder.pairs,  &builder.pids};
    for (size_t i = 0; i < ARRAY_COUNT(maps); i++)
        hash_map_free(maps[i]);
    vector_free(&builder.stacks);
    stack_fold_free(&builder.fold);
    stack_totals_free(&builder.totals);
    naming_free(source->naming);
    return result;
}

void findings_free(struct findings *findings)
{
    vector_free(&findings->processes);
    vector_free(&findings->idle_pools);
    vector_free(&findings->waits);
    vector_free(&findings->hot_paths);
    vector_free(&findings->leaves);
    tag_totals_free(&findings->tags);
    episodes_free(&findings->stalls);
}

const char *findings_verdict(const struct findings *findings)
{
    double flawed_percent = findings->lost_percent + findings->incomplete_percent;
    if (findings->margin_points > 15 || flawed_percent > 20)
        return "poor";
    bool is_rough = findings->margin_points > 5 || flawed_percent > 2 ||
                    report_event(&findings->report->source)->caveat;
    return is_rough ? "rough" : "good";
}

void findings_add_jdk_caveat(struct buffer *out, const struct findings *findings)
{
    const struct profile *profile = findings->report->source.profile;
    const char *newest_reason = "";
    unsigned newest = 0;
    size_t start = out->count;
    for (size_t i = 0; i < profile->processes.count; i++) {
        const char *reason = profile_text(profile, profile->processes.items[i].java_reason);
        unsigned version = jdk_copy_caveat(out, reason);
        out->count = start;
        if (version > newest) {
            newest = version;
            newest_reason = reason;
        }
    }
    jdk_copy_caveat(out, newest_reason);
}
