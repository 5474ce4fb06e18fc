/* The code cache: which blob of generated code holds an address, and held it at a sample's time. */
#pragma once

#include "symbolizer/base/vector.h"
#include "symbolizer/hotspot/staleness/staleness.h"
#include "symbolizer/hotspot/walk/nmethod.h"

enum blob_kind {
    BLOB_STUB,
    /* Many stubs, each with a name of its own: intrinsics, the call stub. */
    BLOB_ROUTINES,
    /* Passes a call on, shifting its arguments. */
    BLOB_ADAPTER,
    /* Passes a call on and leaves the stack alone. */
    BLOB_DISPATCH,
    /* Rewrites its own return address: safepoints and deoptimisation. */
    BLOB_TRAP,
    BLOB_INTERPRETER,
    BLOB_COMPILED,
    /* What compiled code calls for a native method. */
    BLOB_NATIVE_WRAPPER,
};

/* What a walk needs of each frame's blob comes first, to share a cache line. */
struct blob {
    enum blob_kind kind;
    /* With the return address; 0 if it has no frame of a fixed size. */
    uint32_t frame_bytes;
    /* Something else has been found in its place. */
    bool replaced;

    /* Private. It took the place of an nmethod that was running a moment before. */
    bool follows_running_code;
    /* 0 unless it is an nmethod. */
    uint32_t compile_id;
    uint64_t used_ns;
    struct sighting sighting;
    uint64_t identity;

    /* Its header, its instructions, and its end. */
    uint64_t start;
    uint64_t code_start;
    uint64_t code_end;
    uint64_t end;
    /* From here on, the frame is built. */
    uint64_t frame_complete;
    /* As a stack shows it. NULL for a method. */
    char *name;
    /* Of BLOB_COMPILED and BLOB_NATIVE_WRAPPER. */
    struct nmethod nmethod;
};

struct blobs {
    struct jvm *jvm;
    struct staleness *staleness;
    /* Roughly what the cache takes. */
    size_t bytes;

    /* Private. A blob that was replaced leaves `by_start` and stays in `all`. */
    VECTOR(struct placed_blob) by_start;
    VECTOR(struct blob *) all;
    uint64_t dropped_ns;
    uint32_t last_compile_id;
};

void blobs_init(struct blobs *blobs, struct staleness *staleness);
/* Forgets every blob, and leaves `blobs` usable. */
void blobs_clear(struct blobs *blobs);
/* Now and then frees the copies of methods that no walk has met for a while. They are most of the
 * cache, and `blobs_find` reads them again. */
void blobs_drop_idle_copies(struct blobs *blobs);

bool blobs_contain(const struct blobs *blobs, uint64_t address);
/* The blob whose instructions have held `address` from `time_ns` until now, or NULL. It lives until
 * `blobs_clear`. */
struct blob *blobs_find(struct blobs *blobs, uint64_t address, uint64_t time_ns);
/* Whether `address` is in a BLOB_TRAP. Unlike `blobs_find`, it leaves every method's copy alone. */
bool blobs_is_trap(struct blobs *blobs, uint64_t address);
/* Private to the next. */
bool blobs_check(struct blobs *blobs, struct blob *blob, uint64_t time_ns);
/* Whether a blob that was found earlier held its place at `time_ns`. Mostly reads nothing. */
static inline bool blobs_held_at(struct blobs *blobs, struct blob *blob, uint64_t time_ns)
{
    return (!blob->replaced && staleness_is_settled(blobs->staleness, &blob->sighting, time_ns)) ||
           blobs_check(blobs, blob, time_ns);
}
/* The word that led to `blob` may be a leftover, and so no proof that it ran. */
static inline void blobs_suspect_dead(struct blob *blob)
{
    blob->sighting.may_be_dead = true;
}
/* The JVM has given out all compile ids up to this one. */
uint32_t blobs_last_compile_id(const struct blobs *blobs);
/* Whether a frame may fail to fit `blob` because that is an nmethod from after `time_ns`. */
bool blobs_may_be_newer(struct blobs *blobs, const struct blob *blob, uint64_t time_ns);
