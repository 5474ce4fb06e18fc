/* Was this code there at a sample's time, and was this method?
 *
 * A JVM is read after its sample, and by then other code or another Method may lie at an address.
 * The JVM dates none of that, but it counts what must come first (counts.h). So both answers
 * compare the counts at the sample with those at a time when the thing is known to have been in its
 * place. The counts at a sample are the sampler's copies. Where those are missing, they lie between
 * the last look before the sample and one after it. */
#pragma once

#include "symbolizer/hotspot/layout/code_cache.h"
#include "symbolizer/hotspot/staleness/counts.h"
#include "symbolizer/hotspot/staleness/loaders.h"

enum presence {
    PRESENCE_CERTAIN,
    PRESENCE_DOUBTFUL,
    /* Read it again. If it is still the same, note that and ask again. */
    PRESENCE_UNCHECKED,
};

/* When a cached CodeBlob or Method is known to have been in its place. Starts as zeros. */
struct sighting {
    /* The moment in which the answer was last PRESENCE_CERTAIN. */
    uint64_t certain_serial;
    /* Nothing else has been there from `since_ns` until the batch of `checked_ns`. */
    uint64_t since_ns;
    uint64_t checked_ns;
    /* Of the last sample that ran it, or 0. */
    uint64_t ran_ns;
    /* No later than that sample, and no earlier than the first read. What each sample needs comes
     * first, to touch fewer cache lines. */
    struct counts ran;
    bool is_never_unloaded;
    /* Set by the walk if a word that may be a leftover has led to this code. */
    bool may_be_dead;
    struct counts since;
};

enum { STALENESS_LOOK_LIMIT = 64 };

struct staleness {
    struct jvm *jvm;
    const struct code_cache *code_cache;
    struct counters counters;
    /* The time and number of the current batch. */
    uint64_t now_ns;
    uint64_t batch;
    /* The time of the sample that is being walked. */
    uint64_t sample_ns;
    /* Set after staleness_init. The JVM may copy an nmethod to another place, as it does to fill
     * its hot code heap. The copy keeps its compile id, and no count tells of it. */
    bool relocates_code;

    /* Private. */
    struct loaders loaders;
    bool is_replayed;
    /* The methods of redefined classes are freed only by counted collections. */
    bool collects_old_methods;
    /* How many compiled bytes may stand for half a sweep, where sweeps are not counted. */
    uint32_t half_sweep_bytes;
    /* The first look, and a ring of the last ones that found a change, each dated by its end. */
    struct look {
        uint64_t time_ns;
        struct counts counts;
    } first, looks[STALENESS_LOOK_LIMIT];
    size_t look_count;
    /* The batch that made the last look. */
    uint64_t looked_ns;
    /* The last look that found a new scan of the stacks. */
    uint64_t scanned_ns;
    /* As at the first look. */
    uint64_t uptime_ns;
    uint64_t since_unloading_ns;
    /* The counts at the time last asked about lie between `before` and `after`. The serial grows
     * when those or the batch change. */
    struct moment {
        uint64_t time_ns;
        uint64_t serial;
        struct counts before;
        struct counts after;
    } moment;
};

/* Takes the first look. */
void staleness_init(struct staleness *staleness, struct objects *objects,
                    const struct code_cache *code_cache, const struct hotspot_target *target);
/* For a replay: the batches' times are the only ones, and no sample precedes the first look. */
void staleness_ignore_clock(struct staleness *staleness);
void staleness_begin_batch(struct staleness *staleness, uint64_t now_ns);
/* Takes the sampler's counts, for the questions about `time_ns` that follow. */
void staleness_begin_sample(struct staleness *staleness, uint64_t time_ns,
                            const struct jvm_counts_copy *copy);

/* Whether an earlier answer of PRESENCE_CERTAIN still holds, as it does for most frames. */
static inline bool staleness_is_settled(const struct staleness *staleness,
                                        const struct sighting *sighting, uint64_t time_ns)
{
    return sighting->certain_serial == staleness->moment.serial &&
           time_ns == staleness->moment.time_ns && time_ns >= sighting->since_ns;
}

/* `compile_id` is 0 for a blob that is no nmethod. */
enum presence staleness_was_code_there(struct staleness *staleness, struct sighting *sighting,
                                       uint32_t compile_id, uint64_t time_ns);
enum presence staleness_was_method_there(struct staleness *staleness, struct sighting *sighting,
                                         uint64_t time_ns);

/* Whether the JVM has never been able to free that Method, up to the sample at `time_ns`. */
bool staleness_is_method_lasting(struct staleness *staleness, const struct sighting *sighting,
                                 uint64_t time_ns);

/* Call these just after each read. `loader` is the ClassLoaderData of the Klass `holder`. */
void staleness_note_code(struct staleness *staleness, struct sighting *sighting);
void staleness_note_method(struct staleness *staleness, struct sighting *sighting, uint64_t holder,
                           uint64_t loader);

/* Why a frame does not fit: its code may have been compiled after the sample, or its Method freed.
 */
bool staleness_may_be_newer_code(struct staleness *staleness, const struct sighting *sighting,
                                 uint64_t time_ns);
bool staleness_may_have_freed_methods(struct staleness *staleness, uint64_t time_ns);

/* As of the last look; 0 if the JVM does not tell. */
uint32_t staleness_last_compile_id(const struct staleness *staleness);
/* Changes when classes may have been unloaded. With PerfData, it is their number. */
uint32_t staleness_unloadings(const struct staleness *staleness);
