/* The code cache: which blob of generated code holds an address, and held it at a sample's time. */
#pragma once

#include "symbolizer/base/vector.h"
#include "symbolizer/hotspot/activity.h"
#include "symbolizer/hotspot/nmethod.h"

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

struct blob {
    enum blob_kind kind;
    /* Its header, its instructions, and its end. */
    uint64_t start;
    uint64_t code_start;
    uint64_t code_end;
    uint64_t end;
    /* With the return address; 0 if it has no frame of a fixed size. */
    uint32_t frame_bytes;
    /* From here on, the frame is built. */
    uint64_t frame_complete;
    /* As a stack shows it. NULL for a method. */
    char *name;
    /* Of BLOB_COMPILED and BLOB_NATIVE_WRAPPER. */
    struct nmethod nmethod;

    /* Private. */
    uint64_t identity;
    bool replaced;
    /* It took the place of code that was running a moment before. */
    bool follows_running_code;
    uint64_t first_seen_ns;
    /* No other method can have run here since then. */
    uint64_t in_place_from_ns;
    uint64_t checked_ns;
    uint64_t used_ns;
    uint64_t compilation_epoch;
    uint64_t unloading_epoch;
};

enum { CODE_HEAP_LIMIT = 8 };

struct code_heap {
    uint64_t start;
    uint64_t end;
    uint64_t segment_map;
    unsigned segment_shift;
};

struct blobs {
    struct jvm *jvm;
    struct activity *activity;
    /* Roughly what the cache takes. */
    size_t bytes;

    /* Private. A blob that was replaced leaves `by_start` and stays in `all`. */
    struct code_heap heaps[CODE_HEAP_LIMIT];
    size_t heap_count;
    VECTOR(struct blob *) by_start;
    VECTOR(struct blob *) all;
    /* The last batches that found running code replaced, the newest first. */
    uint64_t replacements_ns[3];
    uint64_t dropped_ns;
};

/* False if the code cache is not as the layout says. Either way, `blobs` is to be freed. */
bool blobs_init(struct blobs *blobs, struct activity *activity);
/* Forgets every blob, and leaves `blobs` usable. */
void blobs_clear(struct blobs *blobs);
/* Now and then frees the copies of methods that no walk has met for a while. They are most of the
 * cache, and `blobs_find` reads them again. */
void blobs_drop_idle_copies(struct blobs *blobs);

bool blobs_contain(const struct blobs *blobs, uint64_t address);
/* The blob whose instructions have held `address` from `time_ns` until now, or NULL. It lives until
 * `blobs_clear`. */
struct blob *blobs_find(struct blobs *blobs, uint64_t address, uint64_t time_ns);
/* Whether a blob that was found earlier is still there. Mostly reads nothing. */
bool blobs_still_hold(struct blobs *blobs, struct blob *blob);
/* Tells that a return address did not fit a blob that was first read after `time_ns`, if so. */
bool blobs_note_misfit(struct blobs *blobs, const struct blob *blob, uint64_t time_ns);
/* Whether a blob that is there now was there at `time_ns`. */
bool blobs_held_at(const struct blobs *blobs, const struct blob *blob, uint64_t time_ns);
