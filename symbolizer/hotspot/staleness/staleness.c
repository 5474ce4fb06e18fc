#include "symbolizer/hotspot/staleness/staleness.h"

#include "symbolizer/base/clock.h"

#include <sys/param.h>

enum {
    LAST_VERSION_SWEEPING_AT_SAFEPOINTS = 11,
    LAST_VERSION_COLLECTING_OLD_METHODS = 11,
    LAST_VERSION_WITH_SWEEPER = 19,
    /* JDK 8 starts again at 0 if the new constant pool holds all of the old one. */
    FIRST_VERSION_RAISING_POOL_VERSION = 11,
    FIRST_VERSION_COUNTING_EVERY_SCAN = 11,
    /* See count_half_scans. */
    HALF_SCANS_TO_FREE_CODE = 3,
    /* From JDK 12 on, a sweep starts once code of 0.5 % of the cache, or of 1.2 MB, has gone out of
     * use. A few large methods can go at once. */
    SWEEPS_PER_CACHE = 200,
    SWEEP_BYTES_LIMIT = 1200 << 10,
    BURST_BYTES = 64 << 10,
    ALL_COUNTS = (1U << COUNT_KINDS) - 1,
    SAFEPOINT_COUNTS = COUNT_BIT(SAFEPOINTS) | COUNT_BIT(SAFEPOINT_TIME),
    COLLECTION_COUNTS = COUNT_BIT(OLD_COLLECTIONS) | COUNT_BIT(CONCURRENT_PAUSES),
    METHOD_COUNTS = COUNT_BIT(UNLOADED) | COUNT_BIT(REDEFINED),
    CODE_COUNTS = COUNT_BIT(COMPILE_ID) | COUNT_BIT(SWEEPS) | COUNT_BIT(UNLOADED) |
                  COUNT_BIT(COMPILED_BYTES) | COLLECTION_COUNTS,
};
/* Adapters and native wrappers are not counted, and a stripped libjvm hides its sweeps. */
static const uint64_t CODE_TRUSTED_FOR_NS = 5000000000;
/* A scan is counted as it begins, and frees code for a while after. */
static const uint64_t SCAN_FREES_FOR_NS = 1000000000;
static const struct counts JVM_START;

static bool has_count(const struct staleness *staleness, enum count count)
{
    return staleness->counters.addresses[count];
}

/* ---- What can happen between two sets of counts ---- */

static bool had_safepoint(const struct counts *from, const struct counts *to)
{
    return counts_growth(from, to, COUNT_SAFEPOINTS) ||
           counts_growth(from, to, COUNT_SAFEPOINT_TIME);
}

static bool may_unload(const struct staleness *staleness, const struct counts *from,
                       const struct counts *to)
{
    /* G1 unloads at its remark, and counts that collection only at its cleanup. */
    bool may_be_uncounted = !staleness->counters.has_perf_data && to->values[COUNT_UNLOADED] &&
                            has_count(staleness, COUNT_SAFEPOINTS) && had_safepoint(from, to);
    return counts_growth(from, to, COUNT_UNLOADED) || may_be_uncounted;
}

/* A concurrent collection has two pauses or more, and each counts as half of it. */
static uint64_t count_half_collections(const struct counts *from, const struct counts *to)
{
    return 2ULL * counts_growth(from, to, COUNT_OLD_COLLECTIONS) +
           counts_growth(from, to, COUNT_CONCURRENT_PAUSES);
}

/* A redefined class's old methods are freed at a safepoint, which from JDK 12 on can be any. */
static bool may_free_old_methods(const struct staleness *staleness, const struct counts *from,
                                 const struct counts *to)
{
    return counts_growth(&JVM_START, to, COUNT_REDEFINED) && had_safepoint(from, to) &&
           (!staleness->collects_old_methods || count_half_collections(from, to));
}

static bool may_replace_old_methods(const struct staleness *staleness, const struct counts *from,
                                    const struct counts *to)
{
    return may_free_old_methods(staleness, from, to) && counts_growth(from, to, COUNT_LOADED);
}

static bool may_replace_method(const struct staleness *staleness, const struct counts *from,
                               const struct counts *to)
{
    return may_unload(staleness, from, to) || may_replace_old_methods(staleness, from, to);
}

static bool has_sweeper(const struct staleness *staleness)
{
    return staleness->jvm->version <= LAST_VERSION_WITH_SWEEPER;
}

static bool has_uncounted_sweeps(const struct staleness *staleness)
{
    return has_sweeper(staleness) && !has_count(staleness, COUNT_SWEEPS);
}

/* The JVM frees a running nmethod only after two scans of the stacks, by the sweeper or by a
 * collection of the old generation. The third half belongs to a second scan. Where sweeps are not
 * counted, what they need stands in: a safepoint up to JDK 11, and later compiled bytes. */
static uint64_t count_half_scans(const struct staleness *staleness, const struct counts *from,
                                 const struct counts *to)
{
    uint64_t halves = count_half_collections(from, to);
    if (!has_uncounted_sweeps(staleness))
        return halves + 2ULL * counts_growth(from, to, COUNT_SWEEPS);
    if (staleness->jvm->version <= LAST_VERSION_SWEEPING_AT_SAFEPOINTS)
        return halves + 2ULL * counts_growth(from, to, COUNT_SAFEPOINTS);
    return halves + counts_growth(from, to, COUNT_COMPILED_BYTES) / staleness->half_sweep_bytes;
}

static bool may_add_code(const struct staleness *staleness, const struct counts *from,
                         const struct counts *to)
{
    return staleness->relocates_code || counts_growth(from, to, COUNT_COMPILED_BYTES) ||
           counts_growth(from, to, COUNT_COMPILE_ID);
}

/* Without a sweeper, one collection frees code that refers to a dead object. Only the compile id
 * can then tell its successor from it. */
static uint64_t half_scans_to_fear(const struct staleness *staleness)
{
    bool ids_tell = has_count(staleness, COUNT_COMPILE_ID) && !staleness->relocates_code;
    return has_sweeper(staleness) || ids_tell ? HALF_SCANS_TO_FREE_CODE : 1;
}

static bool may_replace_code(const struct staleness *staleness, const struct counts *from,
                             const struct counts *to)
{
    return may_unload(staleness, from, to) ||
           (may_add_code(staleness, from, to) &&
            count_half_scans(staleness, from, to) >= half_scans_to_fear(staleness));
}

/* ---- The counts at a sample ---- */

/* The time of a read that has just been made. Samples for the next batch are taken meanwhile. */
static uint64_t read_time_ns(const struct staleness *staleness)
{
    return staleness->is_replayed ? staleness->now_ns : clock_monotonic_ns();
}

/* 1 if the cache is so small or so full that any compilation may start a sweep. */
static uint32_t find_half_sweep_bytes(const struct code_cache *cache)
{
    uint64_t bytes = MIN(cache->reserved_bytes / SWEEPS_PER_CACHE, SWEEP_BYTES_LIMIT);
    return bytes <= BURST_BYTES || code_cache_is_nearly_full(cache)
               ? 1
               : MAX((bytes - BURST_BYTES) / HALF_SCANS_TO_FREE_CODE, 1);
}

static const struct counts *last_counts(const struct staleness *staleness)
{
    return &staleness->looks[(staleness->look_count - 1) % STALENESS_LOOK_LIMIT].counts;
}

static void look(struct staleness *staleness)
{
    struct look look = {.counts = counters_read(&staleness->counters, ALL_COUNTS)};
    if (staleness->jvm->gone)
        return;
    look.time_ns = read_time_ns(staleness);
    staleness->looked_ns = staleness->now_ns;
    if (!staleness->look_count)
        staleness->first = (struct look){staleness->is_replayed ? 0 : look.time_ns, look.counts};
    else if (memcmp(&look.counts, last_counts(staleness), sizeof(look.counts)) == 0)
        return;
    if (!staleness->look_count || count_half_scans(staleness, last_counts(staleness), &look.counts))
        staleness->scanned_ns = look.time_ns;
    if (!staleness->look_count || has_uncounted_sweeps(staleness))
        staleness->half_sweep_bytes = find_half_sweep_bytes(staleness->code_cache);
    staleness->looks[staleness->look_count++ % STALENESS_LOOK_LIMIT] = look;
}

/* Only unloadings are dated before the first look, so this is the one estimate: the JVM scanned its
 * stacks and compiled at the slower of its two average paces, and half a scan has just ended. A
 * small or full code cache keeps no pace. The counts of what may have happened are set back. */
static struct counts estimate_before_first_look(const struct staleness *staleness, uint64_t age_ns)
{
    struct counts counts = staleness->first.counts;
    uint64_t compiled =
        counts_growth(&JVM_START, &counts, COUNT_COMPILED_BYTES) / staleness->half_sweep_bytes;
    uint64_t halves = MIN(count_half_scans(staleness, &JVM_START, &counts), MAX(compiled, 1));
    if (halves && staleness->half_sweep_bytes > 1)
        halves = MIN(halves, 1 + age_ns / MAX(staleness->uptime_ns / halves, 1));
    bool may_have_collected = age_ns > staleness->since_unloading_ns;
    if (may_have_collected || has_sweeper(staleness))
        counts.values[COUNT_CONCURRENT_PAUSES] -= MIN(halves, HALF_SCANS_TO_FREE_CODE);
    counts.values[COUNT_UNLOADED] -= may_have_collected && counts.values[COUNT_UNLOADED];
    counts.values[COUNT_SAFEPOINT_TIME] -= may_have_collected || !staleness->collects_old_methods;
    counts.values[COUNT_COMPILED_BYTES]--;
    counts.values[COUNT_LOADED]--;
    return counts;
}

static struct counts counts_before(const struct staleness *staleness, uint64_t time_ns)
{
    for (size_t back = 1; back <= MIN(staleness->look_count, STALENESS_LOOK_LIMIT); back++) {
        const struct look *look =
            &staleness->looks[(staleness->look_count - back) % STALENESS_LOOK_LIMIT];
        if (look->time_ns <= time_ns)
            return look->counts;
    }
    const struct look *first = &staleness->first;
    return first->time_ns <= time_ns
               ? first->counts
               : estimate_before_first_look(staleness, first->time_ns - time_ns);
}

static void set_moment(struct staleness *staleness, uint64_t time_ns,
                       const struct jvm_counts_copy *copy)
{
    if (time_ns > staleness->looked_ns || !staleness->look_count)
        look(staleness);
    const struct counts *last = last_counts(staleness);
    struct counts before = counts_before(staleness, time_ns), after = *last;
    for (size_t i = 0; i < SNAPSHOT_JVM_COUNTS; i++)
        if (copy->copied >> i & 1)
            before.values[i] = after.values[i] = copy->values[i];
    /* No look can follow an exit. But collections and redefinitions take a safepoint. */
    if (time_ns > staleness->looked_ns && staleness->jvm->gone) {
        uint32_t unread = COUNT_BIT(COMPILED_BYTES);
        if (!(copy->copied & COUNT_BIT(SAFEPOINTS)) || had_safepoint(last, &after))
            unread = ALL_COUNTS;
        after.known &= ~unread | copy->copied;
    }

    struct moment *moment = &staleness->moment;
    moment->serial += memcmp(&before, &moment->before, sizeof(before)) != 0 ||
                      memcmp(&after, &moment->after, sizeof(after)) != 0;
    *moment = (struct moment){time_ns, moment->serial, before, after};
}

static const struct moment *moment_at(struct staleness *staleness, uint64_t time_ns)
{
    if (staleness->moment.time_ns != time_ns)
        set_moment(staleness, time_ns, &(struct jvm_counts_copy){0});
    return &staleness->moment;
}

void staleness_init(struct staleness *staleness, struct objects *objects,
                    const struct code_cache *code_cache, const struct hotspot_target *target)
{
    *staleness = (struct staleness){.jvm = objects->jvm,
                                    .code_cache = code_cache,
                                    .loaders.objects = objects,
                                    .half_sweep_bytes = 1,
                                    .moment.serial = 1};
    counters_init(&staleness->counters, objects->jvm, target);
    staleness->collects_old_methods =
        objects->jvm->version <= LAST_VERSION_COLLECTING_OLD_METHODS &&
        counters_show_unloading_pauses(&staleness->counters);
    look(staleness);
    staleness->uptime_ns = counters_uptime_ns(&staleness->counters);
    /* That span ends now, and is wanted up to the look. */
    uint64_t since_ns = counters_since_unloading_ns(&staleness->counters);
    staleness->since_unloading_ns =
        since_ns - MIN(since_ns, clock_monotonic_ns() - staleness->first.time_ns);
}

void staleness_ignore_clock(struct staleness *staleness)
{
    staleness->is_replayed = true;
    staleness->look_count = 0;
}

void staleness_begin_batch(struct staleness *staleness, uint64_t now_ns)
{
    staleness->now_ns = now_ns;
    staleness->batch++;
    staleness->moment.serial++;
}

void staleness_begin_sample(struct staleness *staleness, uint64_t time_ns,
                            const struct jvm_counts_copy *copy)
{
    staleness->sample_ns = time_ns;
    set_moment(staleness, time_ns, copy);
}

uint32_t staleness_last_compile_id(const struct staleness *staleness)
{
    return last_counts(staleness)->values[COUNT_COMPILE_ID];
}

uint32_t staleness_unloadings(const struct staleness *staleness)
{
    return last_counts(staleness)->values[COUNT_UNLOADED];
}

/* ---- The two questions ---- */

typedef bool replacement_test(const struct staleness *staleness, const struct counts *from,
                              const struct counts *to);

/* A thing was there if it was read both before and after the sample, or if nothing can have
 * replaced it either since it last ran or until it was first read. `is_challenged` asks for a read
 * after. */
static enum presence judge(struct staleness *staleness, struct sighting *sighting,
                           bool is_challenged, replacement_test *may_replace)
{
    const struct moment *moment = &staleness->moment;
    bool is_current = !is_challenged || sighting->checked_ns == staleness->now_ns;
    if (!is_current && !staleness->jvm->gone)
        return PRESENCE_UNCHECKED;

    bool follows_read = moment->time_ns >= sighting->since_ns;
    bool follows_run = moment->time_ns >= sighting->ran_ns;
    bool had_come =
        follows_read ? is_current : !may_replace(staleness, &moment->before, &sighting->since);
    bool has_stayed =
        sighting->ran_ns && follows_run && !may_replace(staleness, &sighting->ran, &moment->after);
    if (!had_come && !has_stayed)
        return PRESENCE_DOUBTFUL;
    if (follows_read)
        sighting->certain_serial = moment->serial;
    if (follows_run) {
        sighting->ran_ns = moment->time_ns;
        sighting->ran = moment->before;
        /* What was compiled until the batch's look has been checked for. */
        sighting->ran.values[COUNT_COMPILED_BYTES] = moment->after.values[COUNT_COMPILED_BYTES];
    }
    return PRESENCE_CERTAIN;
}

/* JDK 8 sweeps in many steps, and its G1 does not count the pause in which it unloads code. */
static bool counts_every_scan(const struct staleness *staleness)
{
    return staleness->counters.has_perf_data && !has_uncounted_sweeps(staleness) &&
           staleness->jvm->version >= FIRST_VERSION_COUNTING_EVERY_SCAN;
}

/* Where no count may show that a blob was freed, time and any new code ask for a read. An nmethod
 * that really ran needs a further scan to be freed. Leftovers in a frame can make dead code seem to
 * run, which the last scan may yet free. */
static bool may_be_freed_unseen(const struct staleness *staleness, const struct sighting *sighting,
                                uint32_t compile_id)
{
    if (compile_id && !sighting->may_be_dead && counts_every_scan(staleness) &&
        sighting->checked_ns >= staleness->scanned_ns + SCAN_FREES_FOR_NS)
        return false;
    return counts_growth(&sighting->ran, &staleness->moment.after, COUNT_COMPILED_BYTES) ||
           staleness->now_ns - sighting->checked_ns >= CODE_TRUSTED_FOR_NS;
}

enum presence staleness_was_code_there(struct staleness *staleness, struct sighting *sighting,
                                       uint32_t compile_id, uint64_t time_ns)
{
    const struct moment *moment = moment_at(staleness, time_ns);
    if (staleness_is_settled(staleness, sighting, time_ns))
        return PRESENCE_CERTAIN;
    const struct counts *ran = &sighting->ran, *after = &moment->after;
    if (has_count(staleness, COUNT_COMPILE_ID) &&
        compile_id > counts_growth(&JVM_START, after, COUNT_COMPILE_ID))
        return PRESENCE_DOUBTFUL;
    bool is_challenged = staleness->relocates_code || count_half_scans(staleness, ran, after) ||
                         may_unload(staleness, ran, after) ||
                         may_be_freed_unseen(staleness, sighting, compile_id);
    return judge(staleness, sighting, is_challenged, may_replace_code);
}

bool staleness_is_method_lasting(struct staleness *staleness, const struct sighting *sighting,
                                 uint64_t time_ns)
{
    const struct counts *after = &moment_at(staleness, time_ns)->after;
    return (sighting->is_never_unloaded || !may_unload(staleness, &JVM_START, after)) &&
           !may_free_old_methods(staleness, &JVM_START, after);
}

enum presence staleness_was_method_there(struct staleness *staleness, struct sighting *sighting,
                                         uint64_t time_ns)
{
    const struct moment *moment = moment_at(staleness, time_ns);
    if (staleness_is_settled(staleness, sighting, time_ns))
        return PRESENCE_CERTAIN;
    /* A freed Method lingers, and leftovers in a frame can lead to it. So it may have been dead
     * when it seemed to run, and any load asks for a read once the JVM may have freed it. */
    bool is_challenged = counts_growth(&sighting->ran, &moment->after, COUNT_LOADED) &&
                         !staleness_is_method_lasting(staleness, sighting, time_ns);
    return judge(staleness, sighting, is_challenged, may_replace_method);
}

void staleness_note_code(struct staleness *staleness, struct sighting *sighting)
{
    sighting->checked_ns = staleness->now_ns;
    /* No nmethod comes back: each has a compile id of its own. */
    if (sighting->since_ns)
        return;
    bool needs_safepoints = has_uncounted_sweeps(staleness) || !staleness->counters.has_perf_data;
    sighting->since_ns = read_time_ns(staleness);
    sighting->since = counters_read(&staleness->counters,
                                    CODE_COUNTS | (needs_safepoints ? SAFEPOINT_COUNTS : 0));
}

static struct counts read_method_counts(struct staleness *staleness)
{
    uint32_t wanted = METHOD_COUNTS | (staleness->counters.has_perf_data ? 0 : SAFEPOINT_COUNTS);
    if (last_counts(staleness)->values[COUNT_REDEFINED])
        wanted |= SAFEPOINT_COUNTS | COLLECTION_COUNTS | COUNT_BIT(LOADED);
    return counters_read(&staleness->counters, wanted);
}

void staleness_note_method(struct staleness *staleness, struct sighting *sighting, uint64_t holder,
                           uint64_t loader)
{
    sighting->checked_ns = staleness->now_ns;
    struct counts now = read_method_counts(staleness);
    if (now.values[COUNT_UNLOADED] && !sighting->is_never_unloaded)
        sighting->is_never_unloaded =
            loaders_keep_for_good(&staleness->loaders, loader, holder, staleness->batch);
    /* A class that is loaded again often comes to lie exactly where it was, and another may have
     * been there meanwhile. A redefined class is told by its ConstantPool's version. */
    bool may_be_back =
        (!sighting->is_never_unloaded && may_unload(staleness, &sighting->ran, &now)) ||
        (staleness->jvm->version < FIRST_VERSION_RAISING_POOL_VERSION &&
         may_replace_old_methods(staleness, &sighting->ran, &now));
    if (!sighting->since_ns || may_be_back) {
        sighting->since_ns = read_time_ns(staleness);
        sighting->since = now;
    }
}

bool staleness_may_be_newer_code(struct staleness *staleness, const struct sighting *sighting,
                                 uint64_t time_ns)
{
    return time_ns < sighting->since_ns &&
           may_add_code(staleness, &moment_at(staleness, time_ns)->before, &sighting->since);
}

bool staleness_may_have_freed_methods(struct staleness *staleness, uint64_t time_ns)
{
    const struct counts *before = &moment_at(staleness, time_ns)->before;
    struct counts now = read_method_counts(staleness);
    return may_unload(staleness, before, &now) || may_free_old_methods(staleness, before, &now);
}
