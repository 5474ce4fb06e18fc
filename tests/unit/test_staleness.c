/* A made-up JVM that compiles, collects garbage, loads classes and exits at chosen moments. */
#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/staleness/staleness.h"
#include "tests/unit/made_layout.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { BASE = 0x10000, MOST_COUNTERS = 24, YOUNG = 0, OLD = 1, CONCURRENT = 2, LAST_ID = 500 };
enum { CACHE_START = 0x40000000, CACHE_BYTES = 240 << 20, NMETHOD_BYTES = 1000 };
enum trait { USUAL = 0, STRIPPED = 1, NO_PERF_DATA = 2 };
static const uint64_t UPTIME_NS = 100 * NS_PER_SECOND;

struct perf_entry {
    uint32_t bytes, name_offset, unused[2], value_offset, padding;
    char name[40];
    union {
        uint64_t number;
        char text[40];
    } value;
};

struct memory {
    uint64_t perf_address, heap_address;
    uint32_t first_offset, count;
    uint64_t collections, has_agent, committed_end;
    uint64_t compile_id, sweeps, safepoint_counter, redefined;
    struct perf_entry entries[MOST_COUNTERS];
};

#define ADDRESS(member) (BASE + offsetof(struct memory, member))

struct made_jvm {
    struct jvm jvm;
    struct objects objects;
    struct code_cache code_cache;
    struct staleness staleness;
    unsigned traits;
    struct memory memory;
    uint64_t *loaded, *unloaded, *safepoints, *safepoint_time, *compiled, *clock, *start_ms;
    uint64_t *entries[COUNTERS_COLLECTOR_LIMIT], *exits[COUNTERS_COLLECTOR_LIMIT],
        *invocations[COUNTERS_COLLECTOR_LIMIT];
    /* An old collection unloads a class before one of these reads, and ends before the other. */
    size_t unloading_read, ending_read;
    size_t read_count;
    bool has_exited;
    /* The last sample. */
    uint64_t sample_ns;
    struct jvm_counts_copy copy;
};

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    struct made_jvm *made = context;
    if (made->has_exited)
        return -ESRCH;
    if (++made->read_count == made->unloading_read) {
        made->sample_ns = clock_monotonic_ns() - 1;
        *made->entries[OLD] = UPTIME_NS + 1;
        ++*made->unloaded;
    }
    if (made->read_count == made->ending_read)
        *made->exits[OLD] = *made->clock = UPTIME_NS + 2;
    const struct memory_copy copy = {BASE, (const uint8_t *)&made->memory, sizeof(made->memory)};
    return memory_copy_read(&copy, address, out, size) ? 0 : -EFAULT;
}

static uint64_t find_symbol(void *context, const char *name)
{
    const struct made_jvm *made = context;
    unsigned version = made->jvm.version;
    if (made->traits & STRIPPED)
        return 0;
    if (strstr(name, "_compilation_id"))
        return ADDRESS(compile_id);
    if (strstr(name, "_safepoint_counter"))
        return ADDRESS(safepoint_counter);
    if (strstr(name, version > 11 ? "_redefinition_count" : "_has_redefined_a_class"))
        return ADDRESS(redefined);
    return version < 20 && strstr(name, "_traversals") ? ADDRESS(sweeps) : 0;
}

static struct perf_entry *add_counter(struct made_jvm *made, const char *name)
{
    struct perf_entry *entry = &made->memory.entries[made->memory.count++];
    *entry = (struct perf_entry){.bytes = sizeof(*entry),
                                 .name_offset = offsetof(struct perf_entry, name),
                                 .value_offset = offsetof(struct perf_entry, value)};
    snprintf(entry->name, sizeof(entry->name), "%s", name);
    return entry;
}

static struct perf_entry *add_collector_counter(struct made_jvm *made, size_t index,
                                                const char *name)
{
    char whole[64];
    snprintf(whole, sizeof(whole), "sun.gc.collector.%zu.%s", index, name);
    return add_counter(made, whole);
}

static void describe_layout(struct layout *layout)
{
    const struct made_field rows[] = {
        {FIELD_COUNTERS, 8, ADDRESS(perf_address)},
        {FIELD_COUNTERS_FIRST, 4, 0},
        {FIELD_COUNTERS_COUNT, 4, ADDRESS(count) - ADDRESS(first_offset)},
        {FIELD_COUNTER_BYTES, 4, offsetof(struct perf_entry, bytes)},
        {FIELD_COUNTER_NAME, 4, offsetof(struct perf_entry, name_offset)},
        {FIELD_COUNTER_VALUE, 4, offsetof(struct perf_entry, value_offset)},
        {FIELD_CAN_REDEFINE, 1, ADDRESS(has_agent)},
        {FIELD_HEAP, 8, ADDRESS(heap_address)},
        {FIELD_HEAP_COLLECTIONS, 4, 0},
        {FIELD_SPACE_COMMITTED_END, 8, 0},
    };
    made_layout_fill(layout, rows, ARRAY_COUNT(rows));
}

/* The last collections of each kind ended 10 s ago. */
static void make_heap(struct made_jvm *made, const char *young_name, size_t collector_count)
{
    for (size_t i = 0; i < collector_count; i++) {
        struct perf_entry *name = add_collector_counter(made, i, "name");
        snprintf(name->value.text, sizeof(name->value.text), "%s", i ? "other" : young_name);
        made->entries[i] = &add_collector_counter(made, i, "lastEntryTime")->value.number;
        made->exits[i] = &add_collector_counter(made, i, "lastExitTime")->value.number;
        made->invocations[i] = &add_collector_counter(made, i, "invocations")->value.number;
        *made->exits[i] = UPTIME_NS - 10 * NS_PER_SECOND;
        *made->entries[i] = *made->exits[i] - NS_PER_MS;
    }
}

static void make_jvm(struct made_jvm *made, unsigned version, unsigned traits)
{
    *made = (struct made_jvm){
        .jvm = {.memory = {read_memory, made}, .version = version},
        .objects.jvm = &made->jvm,
        .code_cache = {&made->jvm,
                       CACHE_BYTES,
                       {{CACHE_START, CACHE_START + CACHE_BYTES, .space = ADDRESS(committed_end)}},
                       .heap_count = 1},
        .traits = traits,
        .memory = {.perf_address = traits & NO_PERF_DATA ? 0 : ADDRESS(first_offset),
                   .heap_address = ADDRESS(collections),
                   .first_offset = ADDRESS(entries) - ADDRESS(first_offset),
                   .compile_id = LAST_ID},
    };
    describe_layout(&made->jvm.layout);
    made->safepoints = &add_counter(made, "sun.rt.safepoints")->value.number;
    made->safepoint_time = &add_counter(made, "sun.rt.safepointTime")->value.number;
    made->loaded = &add_counter(made, "java.cls.loadedClasses")->value.number;
    made->unloaded = &add_counter(made, "java.cls.unloadedClasses")->value.number;
    made->compiled = &add_counter(made, "sun.ci.nmethodSize")->value.number;
    made->clock = &add_counter(made, "sun.os.hrt.ticks")->value.number;
    made->start_ms = &add_counter(made, "sun.rt.createVmBeginTime")->value.number;
    *made->clock = UPTIME_NS;
    *made->start_ms = (clock_unix_ns() - UPTIME_NS) / NS_PER_MS;
}

static void take_first_look(struct made_jvm *made)
{
    staleness_init(&made->staleness, &made->objects, &made->code_cache,
                   &(struct hotspot_target){made->jvm.memory, find_symbol});
}

/* Begins a batch with the last sample. */
static void walk(struct made_jvm *made)
{
    struct staleness *staleness = &made->staleness;
    staleness_begin_batch(staleness, staleness->is_replayed ? staleness->now_ns + 20 * NS_PER_MS
                                                            : clock_monotonic_ns());
    staleness_begin_sample(staleness, made->sample_ns, &made->copy);
}

/* With the counts, as BPF does. */
static void sample(struct made_jvm *made)
{
    made->sample_ns = made->staleness.now_ns + NS_PER_MS;
    made->copy.copied = 0;
    for (size_t i = 0; i < SNAPSHOT_JVM_COUNTS; i++)
        if (!read_memory(made, made->staleness.counters.addresses[i], &made->copy.values[i], 4))
            made->copy.copied |= 1U << i;
}

static void start(struct made_jvm *made, unsigned version, unsigned traits)
{
    make_jvm(made, version, traits);
    make_heap(made, "G1 young collection pauses", version == 8 ? 2 : 3);
    take_first_look(made);
    staleness_ignore_clock(&made->staleness);
    sample(made);
    walk(made);
}

static void pause_jvm(struct made_jvm *made)
{
    ++*made->safepoints;
    *made->safepoint_time += NS_PER_MS;
    made->memory.safepoint_counter += 2;
}

static enum presence ask_code(struct made_jvm *made, struct sighting *sighting)
{
    return staleness_was_code_there(&made->staleness, sighting, LAST_ID, made->sample_ns);
}

static enum presence ask_method(struct made_jvm *made, struct sighting *sighting)
{
    return staleness_was_method_there(&made->staleness, sighting, made->sample_ns);
}

/* Of what is first read for the last sample. */
static bool trusts_new_code(struct made_jvm *made)
{
    struct sighting sighting = {0};
    staleness_note_code(&made->staleness, &sighting);
    return ask_code(made, &sighting) == PRESENCE_CERTAIN;
}

static bool trusts_new_method(struct made_jvm *made)
{
    struct sighting sighting = {0};
    staleness_note_method(&made->staleness, &sighting, 0, 0);
    return ask_method(made, &sighting) == PRESENCE_CERTAIN;
}

static void new_code_is_doubted_after_two_scans_and_a_compilation(void **state)
{
    (void)state;
    static const struct {
        unsigned version, traits, sweeps, collections, pauses, safepoints, bytes;
        bool is_trusted;
    } cases[] = {
        {17, USUAL, .sweeps = 1, .bytes = 9 << 20, true},
        {17, USUAL, .sweeps = 2, .bytes = 1, false},
        {17, USUAL, .sweeps = 9, .bytes = 0, true},
        {17, USUAL, .sweeps = 1, .collections = 1, .bytes = 1, false},
        {17, NO_PERF_DATA, .sweeps = 1, .is_trusted = true},
        {17, NO_PERF_DATA, .sweeps = 2, .is_trusted = false},
        {21, USUAL, .pauses = 2, .bytes = 9 << 20, true},
        {21, USUAL, .pauses = 3, .bytes = 1, false},
        {21, STRIPPED, .bytes = 9 << 20, true},
        {21, STRIPPED, .collections = 9, .bytes = 0, true},
        {21, STRIPPED, .collections = 1, .bytes = 1, false},
        {21, STRIPPED, .pauses = 1, .bytes = 1, false},
        {11, STRIPPED, .safepoints = 1, .bytes = 9 << 20, true},
        {11, STRIPPED, .safepoints = 2, .bytes = 1, false},
        {17, STRIPPED, .safepoints = 9, .bytes = 1000 << 10, true},
        {17, STRIPPED, .bytes = 1200 << 10, false},
        {17, STRIPPED | NO_PERF_DATA, .is_trusted = false},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct made_jvm made;
        start(&made, cases[i].version, cases[i].traits);
        sample(&made);
        made.memory.sweeps += cases[i].sweeps;
        *made.invocations[OLD] += cases[i].collections;
        *made.invocations[CONCURRENT] += cases[i].pauses;
        *made.safepoints += cases[i].safepoints;
        *made.compiled += cases[i].bytes;
        walk(&made);
        if (trusts_new_code(&made) != cases[i].is_trusted)
            fail_msg("case %zu", i);
    }
}

static void uncounted_sweeps_of_a_nearly_full_cache_may_follow_any_compilation(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, 17, STRIPPED);
    for (int percent = 85; percent <= 95; percent += 10) {
        made.memory.committed_end = CACHE_START + CACHE_BYTES / 100 * percent;
        sample(&made);
        *made.compiled += NMETHOD_BYTES;
        walk(&made);
        assert_int_equal(trusts_new_code(&made), percent < 90);
    }
}

static void code_that_was_queued_after_the_sample_is_refused_without_any_scan(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, 21, USUAL);
    made.memory.compile_id = LAST_ID - 1;
    sample(&made);
    made.memory.compile_id = LAST_ID;
    walk(&made);
    assert_false(trusts_new_code(&made));
}

static void cached_code_is_read_again_after_a_scan_although_no_compilation_is_counted(void **state)
{
    (void)state;
    struct made_jvm made;
    struct sighting sighting = {0};
    start(&made, 17, USUAL);
    staleness_note_code(&made.staleness, &sighting);
    assert_int_equal(ask_code(&made, &sighting), PRESENCE_CERTAIN);
    for (int sweeps = 0; sweeps <= 1; sweeps++) {
        made.memory.sweeps += sweeps;
        sample(&made);
        walk(&made);
        assert_int_equal(ask_code(&made, &sighting),
                         sweeps ? PRESENCE_UNCHECKED : PRESENCE_CERTAIN);
    }
}

static void wait_a_while(struct made_jvm *made, uint64_t ns)
{
    made->staleness.now_ns += ns;
    sample(made);
    walk(made);
}

static void a_compilation_asks_for_a_read_only_where_code_can_have_been_freed_unseen(void **state)
{
    (void)state;
    static const struct {
        unsigned version, traits, compile_id, ms_from_scan_to_read;
        bool is_read_again, may_be_dead;
    } cases[] = {
        {17, USUAL, LAST_ID, 2000, .is_read_again = false},
        {21, STRIPPED, LAST_ID, 2000, .is_read_again = false},
        {17, USUAL, LAST_ID, 2000, .is_read_again = true, .may_be_dead = true},
        {17, USUAL, LAST_ID, 100, .is_read_again = true},
        {17, USUAL, 0, 2000, .is_read_again = true},
        {17, STRIPPED, LAST_ID, 2000, .is_read_again = true},
        {21, NO_PERF_DATA, LAST_ID, 2000, .is_read_again = true},
        {8, USUAL, LAST_ID, 2000, .is_read_again = true},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct made_jvm made;
        struct sighting sighting = {.may_be_dead = cases[i].may_be_dead};
        struct staleness *staleness = &made.staleness;
        start(&made, cases[i].version, cases[i].traits);
        staleness_note_code(staleness, &sighting);
        ++*made.invocations[OLD];
        wait_a_while(&made, 10 * NS_PER_SECOND);
        wait_a_while(&made, cases[i].ms_from_scan_to_read * NS_PER_MS);
        staleness_note_code(staleness, &sighting);
        assert_int_equal(ask_code(&made, &sighting), PRESENCE_CERTAIN);

        *made.compiled += NMETHOD_BYTES;
        wait_a_while(&made, 2 * NS_PER_SECOND);
        if (staleness_was_code_there(staleness, &sighting, cases[i].compile_id, made.sample_ns) !=
            (cases[i].is_read_again ? PRESENCE_UNCHECKED : PRESENCE_CERTAIN))
            fail_msg("case %zu", i);
        ++*made.invocations[OLD];
        wait_a_while(&made, 0);
        assert_int_equal(ask_code(&made, &sighting), PRESENCE_UNCHECKED);
    }
}

static void a_method_lasts_until_a_class_is_unloaded_or_redefined(void **state)
{
    (void)state;
    enum { LOADS, UNLOADS, REDEFINES };
    for (int deed = LOADS; deed <= REDEFINES; deed++) {
        struct made_jvm made;
        struct sighting sighting = {0};
        start(&made, 21, USUAL);
        staleness_note_method(&made.staleness, &sighting, 0, 0);
        ++*made.loaded;
        *made.unloaded += deed == UNLOADS;
        made.memory.redefined = deed == REDEFINES;
        pause_jvm(&made);
        wait_a_while(&made, 0);
        assert_int_equal(staleness_is_method_lasting(&made.staleness, &sighting, made.sample_ns),
                         deed == LOADS);
    }
}

static void code_that_the_jvm_may_relocate_needs_no_compilation_to_be_replaced(void **state)
{
    (void)state;
    for (int relocates = 0; relocates <= 1; relocates++) {
        struct made_jvm made;
        struct sighting sighting = {0};
        start(&made, 27, USUAL);
        made.staleness.relocates_code = relocates;
        staleness_note_code(&made.staleness, &sighting);
        assert_int_equal(ask_code(&made, &sighting), PRESENCE_CERTAIN);
        sample(&made);
        walk(&made);
        assert_int_equal(ask_code(&made, &sighting),
                         relocates ? PRESENCE_UNCHECKED : PRESENCE_CERTAIN);
        assert_true(trusts_new_code(&made));
        sample(&made);
        ++*made.invocations[OLD];
        walk(&made);
        assert_int_equal(trusts_new_code(&made), !relocates);
    }
}

static void only_a_samples_own_counts_show_that_it_came_after_an_unloading(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, 21, USUAL);
    for (int has_counts = 0; has_counts <= 1; has_counts++) {
        ++*made.unloaded;
        sample(&made);
        made.copy.copied *= has_counts;
        walk(&made);
        assert_int_equal(trusts_new_method(&made), has_counts);
        assert_int_equal(trusts_new_code(&made), has_counts);
    }
    sample(&made);
    ++*made.unloaded;
    walk(&made);
    assert_false(trusts_new_method(&made));
    assert_false(trusts_new_code(&made));
}

static void a_sample_that_waited_for_many_looks_is_held_against_all_of_them(void **state)
{
    (void)state;
    for (size_t looks = 1; looks <= 2 * STALENESS_LOOK_LIMIT; looks *= 2) {
        struct made_jvm made;
        start(&made, 21, USUAL);
        uint64_t early_ns = made.staleness.now_ns + 1;
        ++*made.unloaded;
        for (size_t i = 0; i < looks; i++) {
            ++*made.loaded;
            sample(&made);
            walk(&made);
        }
        made.sample_ns = early_ns;
        made.copy.copied = 0;
        walk(&made);
        assert_false(trusts_new_method(&made));
    }
}

static void after_a_redefinition_any_safepoint_and_a_load_may_replace_a_method(void **state)
{
    (void)state;
    static const unsigned jvms[][2] = {{8, USUAL}, {8, STRIPPED}, {21, USUAL}, {21, STRIPPED}};
    enum { REDEFINES = 1, PAUSES = 2, LOADS = 4, ALL = 7 };
    for (size_t i = 0; i < ARRAY_COUNT(jvms); i++) {
        for (int deeds = 0; deeds <= ALL; deeds++) {
            struct made_jvm made;
            start(&made, jvms[i][0], jvms[i][1]);
            sample(&made);
            made.memory.redefined = deeds & REDEFINES;
            made.memory.has_agent = jvms[i][1] == USUAL || deeds & REDEFINES;
            if (deeds & PAUSES)
                pause_jvm(&made);
            *made.loaded += deeds & LOADS;
            walk(&made);
            assert_int_equal(trusts_new_method(&made), deeds != ALL);
        }
    }
}

static void up_to_jdk_11_it_takes_an_old_collection_if_the_heap_counts_all_of_them(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, 11, USUAL);
    made.memory.redefined = 1;
    for (int pauses = 0; pauses <= 1; pauses++) {
        sample(&made);
        pause_jvm(&made);
        *made.invocations[CONCURRENT] += pauses;
        ++*made.loaded;
        walk(&made);
        assert_int_equal(trusts_new_method(&made), !pauses);
    }
}

static void a_safepoint_that_was_counted_before_the_sample_may_free_methods_after_it(void **state)
{
    (void)state;
    struct made_jvm made;
    start(&made, 17, STRIPPED);
    made.memory.has_agent = true;
    ++*made.safepoints;
    sample(&made);
    ++*made.safepoint_time, ++*made.loaded;
    walk(&made);
    assert_false(trusts_new_method(&made));
}

static void without_perf_data_a_collection_or_a_later_safepoint_may_unload(void **state)
{
    (void)state;
    static const struct {
        bool collects, pauses, is_trusted;
    } steps[] = {
        {false, true, true}, {true, false, false}, {false, false, true}, {false, true, false}};
    struct made_jvm made;
    start(&made, 17, NO_PERF_DATA);
    for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
        sample(&made);
        made.memory.collections += steps[i].collects;
        if (steps[i].pauses)
            pause_jvm(&made);
        walk(&made);
        assert_int_equal(trusts_new_method(&made), steps[i].is_trusted);
    }
}

static void after_an_exit_the_caches_serve_only_samples_whose_counts_vouch_for_them(void **state)
{
    (void)state;
    enum { CALM, NO_COUNTS, RELOADED };
    for (int fate = CALM; fate <= RELOADED; fate++) {
        struct made_jvm made;
        struct sighting code = {0}, method = {0};
        start(&made, 17, USUAL);
        staleness_note_code(&made.staleness, &code);
        staleness_note_method(&made.staleness, &method, 0, 0);
        assert_int_equal(ask_code(&made, &code), PRESENCE_CERTAIN);
        assert_int_equal(ask_method(&made, &method), PRESENCE_CERTAIN);

        *made.compiled += NMETHOD_BYTES;
        ++*made.loaded;
        *made.unloaded += fate == RELOADED;
        sample(&made);
        made.copy.copied *= fate != NO_COUNTS;
        made.has_exited = true;
        walk(&made);
        enum presence expected = fate == CALM ? PRESENCE_CERTAIN : PRESENCE_DOUBTFUL;
        assert_int_equal(ask_code(&made, &code), expected);
        assert_int_equal(ask_method(&made, &method), expected);
    }
}

/* Takes the first look, for a sample that is so old by then. */
static struct made_jvm *look_after(struct made_jvm *made, uint64_t age_ns)
{
    made->sample_ns = clock_monotonic_ns() - age_ns;
    take_first_look(made);
    walk(made);
    return made;
}

static void make_unloading_jvm(struct made_jvm *made, const char *young_name, size_t collectors)
{
    make_jvm(made, 11, USUAL);
    make_heap(made, young_name, collectors);
    *made->unloaded = 7;
}

static void an_unloading_at_any_moment_of_the_first_look_is_noticed(void **state)
{
    (void)state;
    struct made_jvm made;
    make_unloading_jvm(&made, "G1 young collection pauses", 3);
    look_after(&made, 1);
    const size_t reads = made.read_count;
    assert_true(reads > 20 && trusts_new_method(&made));
    for (size_t unloading = 1; unloading <= reads; unloading++) {
        for (size_t ending = unloading; ending <= reads + 1; ending++) {
            make_unloading_jvm(&made, "G1 young collection pauses", 3);
            made.unloading_read = unloading;
            made.ending_read = ending;
            if (trusts_new_method(look_after(&made, 0)))
                fail_msg("missed a collection from read %zu to read %zu", unloading, ending);
        }
    }
}

static void earlier_samples_are_trusted_back_to_the_last_old_collection(void **state)
{
    (void)state;
    struct made_jvm made;
    make_unloading_jvm(&made, "Serial young collection pauses", 2);
    *made.entries[YOUNG] = *made.exits[YOUNG] = UPTIME_NS;
    assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
    assert_false(trusts_new_method(look_after(&made, 10 * NS_PER_SECOND + 1)));

    *made.unloaded = 0;
    made.memory.redefined = *made.invocations[OLD] = 1;
    assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
    assert_false(trusts_new_method(look_after(&made, 10 * NS_PER_SECOND + 1)));

    /* Without the clock, only a later collection shows that time has passed. */
    *made.clock = 0;
    assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
    *made.entries[YOUNG] = *made.exits[YOUNG] = 0;
    assert_false(trusts_new_method(look_after(&made, 1)));
}

static void earlier_samples_are_doubted_once_a_jvm_has_freed_methods_without_a_date(void **state)
{
    (void)state;
    static const struct {
        const char *young_name;
        size_t collector_count;
    } heaps[] = {
        {"G1 incremental collections", 2},
        {"ZGC minor collection pauses", 3},
        {"Shenandoah partial", 2},
        {NULL, 0},
    };
    struct made_jvm made;
    for (size_t i = 0; i < ARRAY_COUNT(heaps); i++) {
        make_unloading_jvm(&made, heaps[i].young_name, heaps[i].collector_count);
        assert_false(trusts_new_method(look_after(&made, 1)));
        *made.unloaded = 0;
        assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
        made.memory.redefined = 1;
        assert_false(trusts_new_method(look_after(&made, 1)));
    }
    make_jvm(&made, 11, NO_PERF_DATA);
    assert_true(trusts_new_method(look_after(&made, NS_PER_SECOND)));
    made.memory.collections = 1;
    assert_false(trusts_new_method(look_after(&made, 1)));
}

static void before_the_first_look_only_a_roomy_cache_is_swept_at_its_average_pace(void **state)
{
    (void)state;
    struct made_jvm made;
    make_jvm(&made, 17, USUAL);
    /* One in 10 s. */
    made.memory.sweeps = 10;
    *made.compiled = 100 << 20;
    assert_true(trusts_new_code(look_after(&made, NS_PER_SECOND)));
    made.memory.sweeps++;
    assert_false(trusts_new_code(&made));
    assert_false(trusts_new_code(look_after(&made, 11 * NS_PER_SECOND)));

    made.code_cache.reserved_bytes = 8 << 20;
    assert_false(trusts_new_code(look_after(&made, 1)));
    made.memory.sweeps = 1;
    assert_true(trusts_new_code(look_after(&made, 1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_code_is_doubted_after_two_scans_and_a_compilation),
        cmocka_unit_test(uncounted_sweeps_of_a_nearly_full_cache_may_follow_any_compilation),
        cmocka_unit_test(code_that_was_queued_after_the_sample_is_refused_without_any_scan),
        cmocka_unit_test(cached_code_is_read_again_after_a_scan_although_no_compilation_is_counted),
        cmocka_unit_test(a_compilation_asks_for_a_read_only_where_code_can_have_been_freed_unseen),
        cmocka_unit_test(a_method_lasts_until_a_class_is_unloaded_or_redefined),
        cmocka_unit_test(code_that_the_jvm_may_relocate_needs_no_compilation_to_be_replaced),
        cmocka_unit_test(only_a_samples_own_counts_show_that_it_came_after_an_unloading),
        cmocka_unit_test(a_sample_that_waited_for_many_looks_is_held_against_all_of_them),
        cmocka_unit_test(after_a_redefinition_any_safepoint_and_a_load_may_replace_a_method),
        cmocka_unit_test(up_to_jdk_11_it_takes_an_old_collection_if_the_heap_counts_all_of_them),
        cmocka_unit_test(a_safepoint_that_was_counted_before_the_sample_may_free_methods_after_it),
        cmocka_unit_test(without_perf_data_a_collection_or_a_later_safepoint_may_unload),
        cmocka_unit_test(after_an_exit_the_caches_serve_only_samples_whose_counts_vouch_for_them),
        cmocka_unit_test(an_unloading_at_any_moment_of_the_first_look_is_noticed),
        cmocka_unit_test(earlier_samples_are_trusted_back_to_the_last_old_collection),
        cmocka_unit_test(earlier_samples_are_doubted_once_a_jvm_has_freed_methods_without_a_date),
        cmocka_unit_test(before_the_first_look_only_a_roomy_cache_is_swept_at_its_average_pace),
    };
    return cmocka_run_group_tests_name("staleness", tests, NULL, NULL);
}
