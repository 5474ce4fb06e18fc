/* The one model that the collector and every reader fill, and that every writer reads.
 *
 * Everything is interned and has a dense id; text fields are ids in `strings`. Tables only grow,
 * and anyone may read them. Memory follows the number of distinct stacks: samples go to a compact
 * log that spills to disk. A profile is not thread-safe. */
#pragma once

#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/id_index.h"
#include "symbolizer/base/string_table.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/profile/frame_kind.h"
#include "symbolizer/profile/frame_merging.h"
#include "symbolizer/profile/sample_log.h"

struct profile_function {
    /* A Java method's own name; else the whole name: demangled, with its arguments. */
    uint32_t name;
    /* A Java method's class, with slashes, as the JVM names it; else the library's file name. */
    uint32_t owner;
    /* A Java method's descriptor: `(I)V`. For native code without a symbol, whose name tells where
     * its function starts, the frame's own address in the file: `0x1a2b`. */
    uint32_t signature;
    uint32_t source_file;
    /* Java access flags. */
    uint32_t modifiers;
};

struct profile_frame {
    uint32_t function;
    /* 0 if unknown. */
    uint32_t line;
    /* An `enum frame_kind`. */
    uint32_t kind;
};

static inline bool profile_frames_equal(struct profile_frame one, struct profile_frame other)
{
    return one.function == other.function && one.line == other.line && one.kind == other.kind;
}

static inline uint32_t profile_frame_hash(struct profile_frame frame)
{
    return id_hash(id_hash(frame.function, frame.line), frame.kind);
}

/* Stacks form a tree. A stack's parent, the same stack less its leaf, has a smaller id. */
struct profile_stack {
    uint32_t parent;
    uint32_t frame;
};
enum { PROFILE_EMPTY_STACK = 0 };

/* One program image: an exec starts another. Any field but the first two may be set later. */
struct profile_process {
    /* 0 if the input does not say. */
    uint32_t pid;
    /* Tells apart processes with one pid: reuse, exec, other hosts. */
    uint64_t identity;
    uint32_t name;
    uint32_t host;
    uint32_t cgroup;
    uint32_t container;
    /* `agent`, `outside` or `off`; empty if it is no JVM. */
    uint32_t java_mode;
    /* Why a JVM got less than was asked. */
    uint32_t java_reason;
    uint32_t java_version;
    /* How far inlined frames can be trusted: `exact`, `exact for new code` or `approximate`. */
    uint32_t java_inlining;
    /* As in pod_name.h; empty outside Kubernetes. */
    uint32_t pod;
    /* As in build_ids.h. */
    uint32_t build_ids;
};

/* A thread under one name: a renamed thread gets another entry. */
struct profile_thread {
    uint32_t process;
    /* 0 if the input does not say. */
    uint32_t tid;
    uint32_t name;
    /* 1 if `name` is a java.lang.Thread's. */
    uint32_t is_java;
    /* Thread.getId(), or 0. */
    uint64_t java_id;
};

/* Sets of tags form a tree, as stacks do. See tags.h. */
struct profile_tag {
    uint32_t parent;
    uint32_t key;
    uint32_t value;
};

/* Recordings store these numbers. */
enum weight_unit { WEIGHT_COUNT, WEIGHT_NANOSECONDS, WEIGHT_BYTES };

/* As JSON and JFR files have it. */
static inline const char *weight_unit_name(enum weight_unit unit)
{
    return unit == WEIGHT_NANOSECONDS ? "ns" : unit == WEIGHT_BYTES ? "bytes" : "count";
}

struct profile_event {
    /* As `-e` takes it. */
    uint32_t name;
    enum weight_unit unit;
    /* In `unit`; 0 if unknown. */
    uint64_t interval;
    /* 0, or which occurrences the recorder kept, if it left out others that no weight stands for:
     * `throttled to 100/s`. Only JFR files have this. */
    uint32_t caveat;
    /* A weight of 0 is true, and does not mean that the input has none. */
    bool has_zero_weights;
};

/* A count that describes the profile's quality; profile/quality.h has the names. */
struct profile_counter {
    uint32_t process;
    uint32_t name;
    uint64_t value;
};
#define PROFILE_NO_PROCESS UINT32_MAX

/* A fact about the whole recording: `host`, `kernel`, `sampler`, `note`… */
struct profile_property {
    uint32_t name;
    uint32_t value;
};

struct profile {
    struct string_table *strings;
    VECTOR(struct profile_function) functions;
    VECTOR(struct profile_frame) frames;
    VECTOR(struct profile_stack) stacks;
    VECTOR(struct profile_process) processes;
    VECTOR(struct profile_thread) threads;
    VECTOR(struct profile_tag) tags;
    VECTOR(struct profile_event) events;
    VECTOR(struct profile_counter) counters;
    VECTOR(struct profile_property) properties;
    /* String ids: what a reader had to leave out or guess, for the user. */
    VECTOR(uint32_t) warnings;
    /* Set before reading: a recording that lacks its end is no cause for a warning. */
    bool allows_open_end;
    /* Set before reading, too. */
    struct frame_merging merging;
    struct sample_log *samples;
    /* Unix time; both 0 if no input has times. */
    uint64_t start_ns;
    uint64_t end_ns;

    /* Private: from content to id. */
    struct id_index function_ids, frame_ids, stack_ids;
    struct hash_map process_ids, thread_ids, event_ids, counter_ids, property_ids, tag_ids;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

uint32_t profile_add_text(struct profile *profile, const char *text);
const char *profile_text(const struct profile *profile, uint32_t id);

/* Each returns the id of the equal entry if there is one. */
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);
/* A frame that has only a name, such as a marker or an allocated class. */
uint32_t profile_add_named_frame(struct profile *profile, const char *name, enum frame_kind kind);
uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_add_process(struct profile *profile, uint32_t pid, uint64_t identity);
uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread);
/* Events are equal by name; the first unit and the first known interval stay. */
uint32_t profile_add_event(struct profile *profile, const char *name, enum weight_unit unit,
                           uint64_t interval);

/* The id of a stack, or ID_NONE if the profile lacks it. */
static inline uint32_t profile_find_stack(const struct profile *profile, uint32_t parent,
                                          uint32_t frame)
{
    const struct profile_stack *stacks = profile->stacks.items;
    /* Most stacks directly follow their parent in the table. Those have no entry in the index. */
    uint32_t next = parent + 1;
    if (next < profile->stacks.count && stacks[next].parent == parent &&
        stacks[next].frame == frame)
        return next;
    return id_index_find(&profile->stack_ids, id_hash(parent, frame), id,
                         stacks[id].parent == parent && stacks[id].frame == frame);
}

/* `frame` without what the profile's merging ignores by now. A reader can use it to look up fewer.
 */
static inline struct profile_frame profile_blur_frame(const struct profile *profile,
                                                      struct profile_frame frame)
{
    const struct frame_merging *merging = &profile->merging;
    if (!merging->is_active || !frame_kind_is_java(frame.kind))
        return frame;
    if (merging->ignores_lines)
        frame.line = 0;
    if (merging->ignores_tiers && frame.kind >= FRAME_C1 && frame.kind <= FRAME_INLINED)
        frame.kind = FRAME_JAVA;
    return frame;
}

/* The frame that a new stack gets in place of `frame`; see frame_merging.h. */
static inline uint32_t profile_stand_in(const struct profile *profile, uint32_t frame)
{
    return frame < profile->merging.stand_ins.count ? profile->merging.stand_ins.items[frame]
                                                    : frame;
}

/* As one from a collapsed file, which has neither a time nor a weight. */
static inline bool profile_lacks_weight(const struct profile *profile,
                                        const struct profile_sample *sample)
{
    return !sample->weight && !sample->time_ns && sample->count > 0 &&
           !profile->events.items[sample->event].has_zero_weights;
}

/* The name of the marker at the root of a stack, or NULL. */
const char *profile_stack_marker(const struct profile *profile, uint32_t stack);

/* Also widens the profile's time range to hold the sample. */
void profile_add_sample(struct profile *profile, const struct profile_sample *sample);
void profile_cover_time(struct profile *profile, uint64_t start_ns, uint64_t end_ns);

void profile_count(struct profile *profile, uint32_t process, const char *name, uint64_t amount);
/* A name may have several values; each pair is kept once. */
void profile_add_property(struct profile *profile, const char *name, const char *value);
void profile_warn(struct profile *profile, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
