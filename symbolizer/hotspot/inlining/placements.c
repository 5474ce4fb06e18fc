#include "symbolizer/hotspot/inlining/placements.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/hotspot/inlining/stretch.h"
#include "symbolizer/profile/suspects.h"

#include <sys/param.h>

enum {
    ANALYSIS_BYTES_LIMIT = 8 << 20,
    PLACEMENT_LIMIT = 1 << 15,
    /* What unrolling and repeating make of a loop's bytecodes. */
    LOOP_FACTOR = 8,
    /* More machine code than this is not explained by a stretch. */
    MOST_BYTES_PER_COST = 12,
    SPARE_BYTES = 96,
    MIXING_BYTES = 32,
};

static const struct java_method UNKNOWN_METHOD = {.serial = 2,
                                                  .class_name = "",
                                                  .name = "[unknown inlined method]",
                                                  .signature = "",
                                                  .source_file = ""};

struct share {
    uint32_t node;
    uint32_t cost;
};
typedef VECTOR(struct share) share_list;

struct analysis {
    struct inline_tree tree;
    struct landmarks landmarks;
    /* The methods without a safepoint, whose code can have been moved anywhere. */
    share_list movable;
    bool has_opaque_call;
    bool knows_movable;
};

struct placement_key {
    const struct blob *blob;
    uint64_t address;
};

/* Without frames, the walk's own stand. */
struct placement {
    uint32_t first_frame;
    uint32_t first_suspect;
    uint16_t frame_count;
    uint8_t suspect_count;
    bool is_approximate;
};

void placements_init(struct placements *placements, struct blobs *blobs, struct methods *methods)
{
    *placements = (struct placements){
        .blobs = blobs,
        .analyses = HASH_MAP_OF(const struct blob *, struct analysis *),
        .by_address = HASH_MAP_OF(struct placement_key, struct placement),
    };
    callees_init(&placements->callees, methods);
}

static void forget_analyses(struct placements *placements)
{
    struct analysis **slot;
    for (size_t at = 0; (slot = hash_map_next(&placements->analyses, &at, NULL));) {
        if (!*slot)
            continue;
        inline_tree_free(&(*slot)->tree);
        landmarks_free(&(*slot)->landmarks);
        vector_free(&(*slot)->movable);
        free(*slot);
    }
    hash_map_free(&placements->analyses);
    callees_clear(&placements->callees);
    placements->analysis_bytes = 0;
}

void placements_clear(struct placements *placements)
{
    forget_analyses(placements);
    hash_map_free(&placements->by_address);
    vector_free(&placements->frames);
    vector_free(&placements->suspects);
}

static struct analysis *analysis_of(struct placements *placements, const struct blob *blob)
{
    struct analysis **known = hash_map_find(&placements->analyses, &blob);
    if (known)
        return *known;
    struct analysis *analysis = NULL;
    if (!landmarks_are_needless(&blob->nmethod, placements->blobs->jvm)) {
        analysis = memory_zeroed(1, sizeof(*analysis));
        inline_tree_init(&analysis->tree, &placements->callees, &blob->nmethod);
        landmarks_read(&analysis->landmarks, placements->blobs, &analysis->tree);
        placements->analysis_bytes += analysis->landmarks.bytes + analysis->tree.bytes;
    }
    *(struct analysis **)hash_map_put(&placements->analyses, &blob, NULL) = analysis;
    return analysis;
}

static uint32_t weight_of(const struct stretch_step *step)
{
    return step->cost * (step->loop_depth > 1 ? LOOP_FACTOR * LOOP_FACTOR
                         : step->loop_depth   ? LOOP_FACTOR
                                              : 1);
}

static uint64_t total_weight(const stretch *steps)
{
    uint64_t total = 0;
    for (size_t i = 0; i < steps->count; i++)
        total += weight_of(&steps->items[i]);
    return total;
}

/* A loop around all of a stretch says nothing about its parts. */
static void drop_common_loops(stretch *steps)
{
    uint32_t common = UINT32_MAX;
    for (size_t i = 0; i < steps->count; i++)
        common = MIN(common, steps->items[i].loop_depth);
    for (size_t i = 0; i < steps->count; i++)
        steps->items[i].loop_depth -= common;
}

/* A loop in the machine code is one in the bytecodes, if there is any. */
static void keep_loops(stretch *steps)
{
    size_t kept = 0;
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].loop_depth)
            steps->items[kept++] = steps->items[i];
    steps->count = kept ? kept : steps->count;
}

/* The bytecode that is as far through the stretch as the instruction is between its landmarks. */
static struct position interpolate(const stretch *steps, const struct surroundings *around)
{
    uint64_t done = around->loop_bytes     ? around->into_loop_bytes
                    : around->before.count ? around->before.items[0].distance_bytes
                                           : 1;
    uint64_t whole = around->loop_bytes ?: surroundings_span_bytes(around);
    uint64_t left = total_weight(steps) * (done + 2) / (whole + 4);
    size_t index = 0;
    for (; index + 1 < steps->count && left >= weight_of(&steps->items[index]); index++)
        left -= weight_of(&steps->items[index]);
    return steps->items[index].position;
}

static int largest_first(const void *left, const void *right)
{
    const struct share *one = left, *other = right;
    return one->cost != other->cost ? (one->cost < other->cost) - (one->cost > other->cost)
                                    : (one->node > other->node) - (one->node < other->node);
}

/* Sums the steps by method, and keeps the largest. */
static share_list share_out(const struct inline_tree *tree, const stretch *steps, bool only_hidden)
{
    const struct inline_node *nodes = tree->nodes.items;
    struct hash_map indexes = HASH_MAP_OF(uint64_t, uint32_t);
    share_list shares = {0};
    vector_reserve(&shares, SUSPECT_LIMIT);
    for (size_t i = 0; i < steps->count; i++) {
        uint32_t node = steps->items[i].position.node;
        if (only_hidden && !nodes[node].is_hidden)
            continue;
        uint32_t index =
            hash_map_intern(&indexes, &shares, &nodes[node].address, ((struct share){node, 0}));
        shares.items[index].cost += weight_of(&steps->items[i]);
    }
    hash_map_free(&indexes);
    vector_sort(&shares, largest_first);
    shares.count = MIN(shares.count, SUSPECT_LIMIT);
    return shares;
}

static bool has_opaque_call(const stretch *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].is_opaque)
            return true;
    return false;
}

static const share_list *movable_methods(struct analysis *analysis)
{
    if (!analysis->knows_movable) {
        stretch all = {0};
        stretch_of_method(&analysis->tree, &all);
        analysis->movable = share_out(&analysis->tree, &all, true);
        analysis->has_opaque_call = has_opaque_call(&all);
        analysis->knows_movable = true;
        vector_free(&all);
    }
    return &analysis->movable;
}

static void add_suspects(struct placements *placements, struct placement *placement,
                         struct inline_tree *tree, const share_list *shares, size_t limit)
{
    for (size_t i = 0; i < shares->count && placement->suspect_count < limit; i++) {
        const struct method *method = inline_tree_method(tree, shares->items[i].node);
        bool is_new =
            method && &method->names != placements->frames.items[placement->first_frame].method;
        for (size_t j = placement->first_suspect; is_new && j < placements->suspects.count; j++)
            is_new = placements->suspects.items[j] != &method->names;
        if (is_new) {
            vector_push(&placements->suspects, &method->names);
            placement->suspect_count++;
        }
    }
}

static bool add_frames(struct placements *placements, struct placement *placement,
                       struct inline_tree *tree, struct position position)
{
    for (;; position = tree->nodes.items[position.node].call) {
        const struct method *method = inline_tree_method(tree, position.node);
        if (!method) {
            placements->frames.count = placement->first_frame;
            return false;
        }
        vector_push(
            &placements->frames,
            (struct walked_frame){.kind = position.node ? FRAME_INLINED : tree->nmethod->kind,
                                  .line = method_line(method, position.index),
                                  .method = &method->names});
        if (!position.node)
            break;
    }
    placement->frame_count = placements->frames.count - placement->first_frame;
    return true;
}

/* Compilers mix the instructions of neighbouring bytecodes. */
static void add_neighbours(struct analysis *analysis, const struct landmark_list *landmarks,
                           stretch *steps)
{
    const struct landmark *nearest = &landmarks->items[0];
    if (!landmarks->count || nearest->distance_bytes > MIXING_BYTES ||
        nearest->kind != LANDMARK_CHECK)
        return;
    struct surroundings around =
        landmarks_around(&analysis->landmarks, &analysis->tree, nearest->far_offset);
    stretch_between(&analysis->tree, &around, steps);
}

static void add_suspects_of(struct placements *placements, struct placement *placement,
                            struct inline_tree *tree, const stretch *steps)
{
    share_list shares = share_out(tree, steps, false);
    add_suspects(placements, placement, tree, &shares, SUSPECT_LIMIT);
    vector_free(&shares);
}

static bool place(struct placements *placements, struct analysis *analysis, uint32_t code_offset,
                  struct placement *placement)
{
    struct inline_tree *tree = &analysis->tree;
    struct surroundings around = landmarks_around(&analysis->landmarks, tree, code_offset);
    stretch steps = {0};
    stretch_between(tree, &around, &steps);
    if (!steps.count)
        vector_push(&steps, (struct stretch_step){.cost = 1});
    drop_common_loops(&steps);
    bool is_explained = surroundings_span_bytes(&around) <=
                        total_weight(&steps) * MOST_BYTES_PER_COST + SPARE_BYTES;
    share_list shares = share_out(tree, &steps, false);
    bool is_opaque = has_opaque_call(&steps);
    if (around.loop_bytes)
        keep_loops(&steps);
    bool is_placed = add_frames(placements, placement, tree, interpolate(&steps, &around));
    if (is_placed) {
        if (!is_explained)
            add_suspects(placements, placement, tree, movable_methods(analysis), SUSPECT_LIMIT / 2);
        if (is_opaque || (!is_explained && analysis->has_opaque_call)) {
            vector_push(&placements->suspects, &UNKNOWN_METHOD);
            placement->suspect_count++;
        }
        add_suspects(placements, placement, tree, &shares, SUSPECT_LIMIT);
        steps.count = 0;
        add_neighbours(analysis, &around.before, &steps);
        add_neighbours(analysis, &around.after, &steps);
        add_suspects_of(placements, placement, tree, &steps);
    }
    placement->is_approximate = tree->nodes.count > 1 || placement->suspect_count;
    vector_free(&shares);
    vector_free(&steps);
    return is_placed;
}

/* False if the methods cannot be read now. */
static bool find_placement(struct placements *placements, struct placement_key key,
                           struct placement *out)
{
    const struct placement *known = hash_map_find(&placements->by_address, &key);
    if (known) {
        *out = *known;
        return true;
    }
    if (placements->by_address.count == PLACEMENT_LIMIT)
        placements_clear(placements);
    if (placements->analysis_bytes + placements->callees.bytes > ANALYSIS_BYTES_LIMIT)
        forget_analyses(placements);

    *out = (struct placement){.first_frame = placements->frames.count,
                              .first_suspect = placements->suspects.count};
    struct analysis *analysis = analysis_of(placements, key.blob);
    if (!analysis)
        return true;
    size_t bytes_before = analysis->tree.bytes;
    bool is_placed = place(placements, analysis, key.address - key.blob->code_start, out);
    placements->analysis_bytes += analysis->tree.bytes - bytes_before;
    if (is_placed)
        *(struct placement *)hash_map_put(&placements->by_address, &key, NULL) = *out;
    return is_placed;
}

static void replace_frames(struct walked_stack *stack, size_t first, size_t end,
                           const struct walked_frame *frames, size_t count)
{
    size_t kept = stack->frames.count - end;
    vector_reserve(&stack->frames, first + count + kept);
    memmove(stack->frames.items + first + count, stack->frames.items + end, kept * sizeof(*frames));
    memcpy(stack->frames.items + first, frames, count * sizeof(*frames));
    stack->frames.count = first + count + kept;
}

void placements_apply(struct placements *placements, struct walked_stack *stack, uint64_t time_ns)
{
    const struct walked_frame *frames = stack->frames.items;
    size_t first = 0;
    while (first < stack->frames.count && !frame_kind_is_java(frames[first].kind))
        first++;
    if (first == stack->frames.count || !frames[first].address)
        return;
    size_t end = first + 1;
    while (end < stack->frames.count && frames[end - 1].kind == FRAME_INLINED)
        end++;

    struct placement_key key = {blobs_find(placements->blobs, frames[first].address, time_ns),
                                frames[first].address};
    struct placement placement = {0};
    if (key.blob && key.blob->kind == BLOB_COMPILED &&
        find_placement(placements, key, &placement)) {
        if (!placement.frame_count)
            return;
        replace_frames(stack, first, end, placements->frames.items + placement.first_frame,
                       placement.frame_count);
    }
    stack->is_approximate = placement.is_approximate || !placement.frame_count;
    stack->suspect_count = placement.suspect_count;
    stack->suspects =
        placement.suspect_count ? placements->suspects.items + placement.first_suspect : NULL;
}
