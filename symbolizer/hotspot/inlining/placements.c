#include "symbolizer/hotspot/inlining/placements.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/hotspot/inlining/exactness.h"
#include "symbolizer/profile/suspects.h"

#include <sys/param.h>

enum {
    ANALYSIS_BYTES_LIMIT = 8 << 20,
    CALLEE_BYTES_LIMIT = 4 << 20,
    PLACEMENT_LIMIT = 1 << 15,
    /* What unrolling and repeating make of a loop's bytecodes. */
    LOOP_FACTOR = 8,
    /* More machine code than this is not explained by a stretch. */
    MOST_BYTES_PER_COST = 12,
    SPARE_BYTES = 96,
    MIXING_BYTES = 32,
};
static const uint64_t IDLE_AFTER_NS = 10 * NS_PER_SECOND;

static const struct java_method UNKNOWN_METHOD = {.serial = 2,
                                                  .class_name = "",
                                                  .name = "[unknown inlined method]",
                                                  .signature = "",
                                                  .source_file = ""};

struct share {
    uint64_t method;
    /* Its first one. */
    uint32_t node;
    uint32_t cost;
};

/* The largest comes first. */
struct share_list {
    size_t count;
    struct share items[SUSPECT_LIMIT];
};

struct analysis {
    const struct blob *blob;
    TAILQ_ENTRY(analysis) link;
    /* What `analysis_bytes` counts for it. */
    size_t bytes;
    uint64_t used_ns;
    /* It was compiled with DebugNonSafepoints. */
    bool is_exact;
    /* The rest is empty until an address needs it. */
    bool is_read;
    struct inline_tree tree;
    struct landmarks landmarks;
    /* The methods without a safepoint, whose code can have been moved anywhere. */
    struct share_list movable;
    bool has_opaque_call;
    bool knows_movable;
};

/* Without frames, the walk's own stand. */
struct placement {
    struct blob *blob;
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
        .by_address = HASH_MAP_OF(uint64_t, struct placement),
    };
    TAILQ_INIT(&placements->by_use);
    callees_init(&placements->callees, blobs, methods);
}

static bool is_idle(const struct placements *placements, const struct analysis *analysis)
{
    return placements->blobs->staleness->now_ns - analysis->used_ns > IDLE_AFTER_NS;
}

static void trim_analyses(struct placements *placements, size_t most_bytes)
{
    struct analysis *analysis = TAILQ_FIRST(&placements->by_use), *next;
    for (; analysis && (placements->analysis_bytes > most_bytes || is_idle(placements, analysis));
         analysis = next) {
        next = TAILQ_NEXT(analysis, link);
        TAILQ_REMOVE(&placements->by_use, analysis, link);
        hash_map_remove(&placements->analyses, &analysis->blob);
        placements->analysis_bytes -= analysis->bytes;
        inline_tree_free(&analysis->tree);
        landmarks_free(&analysis->landmarks);
        free(analysis);
    }
}

static void forget_placements(struct placements *placements)
{
    hash_map_free(&placements->by_address);
    vector_free(&placements->frames);
    vector_free(&placements->suspects);
}

void placements_clear(struct placements *placements)
{
    trim_analyses(placements, 0);
    hash_map_free(&placements->analyses);
    callees_clear(&placements->callees);
    forget_placements(placements);
    flood_free(placements->flood);
    placements->flood = NULL;
    vector_free(&placements->steps);
}

/* Takes it out of the list, until `put_back`. */
static struct analysis *take_analysis(struct placements *placements, const struct blob *blob)
{
    struct analysis **slot = hash_map_put(&placements->analyses, &blob, NULL);
    struct analysis *analysis = *slot;
    if (analysis) {
        TAILQ_REMOVE(&placements->by_use, analysis, link);
        placements->analysis_bytes -= analysis->bytes;
        return analysis;
    }
    analysis = *slot = memory_zeroed(1, sizeof(*analysis));
    analysis->blob = blob;
    analysis->is_exact = exactness_of_method(&blob->nmethod, placements->blobs->jvm);
    return analysis;
}

static void put_back(struct placements *placements, struct analysis *analysis)
{
    analysis->bytes =
        sizeof(*analysis) + analysis->landmarks.bytes + inline_tree_bytes(&analysis->tree);
    analysis->used_ns = placements->blobs->staleness->now_ns;
    placements->analysis_bytes += analysis->bytes;
    TAILQ_INSERT_TAIL(&placements->by_use, analysis, link);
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

static bool is_larger(struct share one, struct share other)
{
    return one.cost != other.cost ? one.cost > other.cost : one.node < other.node;
}

static void keep_if_large(struct share_list *list, struct share share)
{
    size_t place = list->count;
    for (; place && is_larger(share, list->items[place - 1]); place--)
        if (place < SUSPECT_LIMIT)
            list->items[place] = list->items[place - 1];
    if (place < SUSPECT_LIMIT)
        list->items[place] = share;
    list->count = MIN(list->count + 1, SUSPECT_LIMIT);
}

/* Sums the steps by method, and keeps the largest. */
static struct share_list share_out(const struct inline_tree *tree, const stretch *steps,
                                   bool only_hidden)
{
    const struct inline_node *nodes = tree->nodes.items;
    struct hash_map indexes = HASH_MAP_OF(uint64_t, uint32_t);
    VECTOR(struct share) all = {0};
    vector_reserve(&all, SUSPECT_LIMIT);
    for (size_t i = 0, end; i < steps->count; i = end) {
        uint32_t node = steps->items[i].position.node;
        struct share run = {nodes[node].address, node, 0};
        for (end = i; end < steps->count && steps->items[end].position.node == run.node; end++)
            run.cost += weight_of(&steps->items[end]);
        if (only_hidden && !nodes[run.node].is_hidden)
            continue;
        uint32_t index =
            hash_map_intern(&indexes, &all, &run.method, ((struct share){run.method, run.node, 0}));
        all.items[index].cost += run.cost;
    }
    struct share_list largest = {0};
    for (size_t i = 0; i < all.count; i++)
        keep_if_large(&largest, all.items[i]);
    hash_map_free(&indexes);
    vector_free(&all);
    return largest;
}

static bool has_opaque_call(const stretch *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].is_opaque)
            return true;
    return false;
}

/* That search adds many nodes that no other will reach, so it works on a copy of the tree. */
static const struct share_list *movable_methods(struct placements *placements,
                                                struct analysis *analysis)
{
    if (!analysis->knows_movable) {
        stretch *all = &placements->steps;
        all->count = 0;
        struct inline_tree tree;
        inline_tree_copy(&tree, &analysis->tree);
        stretch_of_method(placements->flood, &tree, all);
        analysis->movable = share_out(&tree, all, true);
        inline_tree_free(&tree);
        analysis->has_opaque_call = has_opaque_call(all);
        analysis->knows_movable = true;
    }
    return &analysis->movable;
}

static void add_suspects(struct placements *placements, struct placement *placement,
                         const struct share_list *shares, size_t limit)
{
    for (size_t i = 0; i < shares->count && placement->suspect_count < limit; i++) {
        const struct method *method =
            methods_find_current(placements->callees.methods, shares->items[i].method);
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
static void add_neighbours(struct placements *placements, struct analysis *analysis,
                           const struct landmark_list *landmarks)
{
    const struct landmark *nearest = &landmarks->items[0];
    if (!landmarks->count || nearest->distance_bytes > MIXING_BYTES ||
        nearest->kind != LANDMARK_CHECK)
        return;
    struct surroundings around =
        landmarks_around(&analysis->landmarks, &analysis->tree, nearest->far_offset);
    stretch_between(placements->flood, &analysis->tree, &around, &placements->steps);
}

/* Keeps only the steps that copy an array. Returns the one that was nearest to `origin`. */
static struct position keep_array_copies(struct inline_tree *tree, stretch *steps,
                                         struct position origin)
{
    size_t middle = 0, kept = 0, least_distance = SIZE_MAX;
    while (middle < steps->count && !position_equals(steps->items[middle].position, origin))
        middle++;
    struct position nearest = origin;
    for (size_t i = 0; i < steps->count; i++) {
        if (!inline_tree_copies_array(tree, steps->items[i].position))
            continue;
        size_t distance = MAX(i, middle) - MIN(i, middle);
        if (distance < least_distance) {
            least_distance = distance;
            nearest = steps->items[i].position;
        }
        steps->items[kept++] = steps->items[i];
    }
    steps->count = kept;
    return nearest;
}

/* A call of an arraycopy stub stands for one of the few bytecodes that copy. The compiler may have
 * moved it out of its stretch, or made it for a string concatenation, which has no such bytecode.
 */
static bool place_array_copy(struct placements *placements, struct analysis *analysis,
                             struct position estimate, struct placement *placement)
{
    /* A copy, as in movable_methods(). */
    struct inline_tree tree;
    inline_tree_copy(&tree, &analysis->tree);
    stretch *copies = &placements->steps;
    struct position nearest = keep_array_copies(&tree, copies, estimate);
    bool is_doubtful = !copies->count || !analysis->is_exact;
    if (!copies->count) {
        stretch_of_method(placements->flood, &tree, copies);
        nearest = keep_array_copies(&tree, copies, estimate);
        vector_push(copies, (struct stretch_step){.position = estimate, .cost = 1});
    }
    bool is_placed = add_frames(placements, placement, &tree, nearest);
    if (is_placed) {
        struct share_list shares = share_out(&tree, copies, false);
        add_suspects(placements, placement, &shares, SUSPECT_LIMIT);
    }
    for (size_t i = 0; i < copies->count; i++)
        is_doubtful |= copies->items[i].position.node != nearest.node;
    placement->is_approximate = is_doubtful && tree.nodes.count > 1;
    inline_tree_free(&tree);
    return is_placed;
}

static bool place(struct placements *placements, struct analysis *analysis, uint32_t code_offset,
                  enum callee callee, struct placement *placement)
{
    struct inline_tree *tree = &analysis->tree;
    if (!analysis->is_read) {
        inline_tree_init(tree, &placements->callees, &analysis->blob->nmethod);
        landmarks_read(&analysis->landmarks, placements->blobs, tree, analysis->is_exact);
        analysis->is_read = true;
    }
    inline_tree_resume(tree);
    struct surroundings around = landmarks_around(&analysis->landmarks, tree, code_offset);
    stretch *steps = &placements->steps;
    steps->count = 0;
    stretch_between(placements->flood, tree, &around, steps);
    if (!steps->count)
        vector_push(steps, (struct stretch_step){.cost = 1});
    drop_common_loops(steps);
    if (callee == CALLEE_ARRAY_COPY)
        return place_array_copy(placements, analysis, interpolate(steps, &around), placement);
    bool is_explained =
        surroundings_span_bytes(&around) <= total_weight(steps) * MOST_BYTES_PER_COST + SPARE_BYTES;
    struct share_list shares = share_out(tree, steps, false);
    bool is_opaque = has_opaque_call(steps);
    if (around.loop_bytes)
        keep_loops(steps);
    bool is_placed = add_frames(placements, placement, tree, interpolate(steps, &around));
    if (is_placed) {
        if (!is_explained)
            add_suspects(placements, placement, movable_methods(placements, analysis),
                         SUSPECT_LIMIT / 2);
        if (is_opaque || (!is_explained && analysis->has_opaque_call)) {
            vector_push(&placements->suspects, &UNKNOWN_METHOD);
            placement->suspect_count++;
        }
        add_suspects(placements, placement, &shares, SUSPECT_LIMIT);
        steps->count = 0;
        add_neighbours(placements, analysis, &around.before);
        add_neighbours(placements, analysis, &around.after);
        shares = share_out(tree, steps, false);
        add_suspects(placements, placement, &shares, SUSPECT_LIMIT);
    }
    placement->is_approximate =
        tree->nodes.count > 1 || analysis->movable.count || placement->suspect_count;
    return is_placed;
}

/* False if the code or its methods cannot be read now. */
static bool find_placement(struct placements *placements, uint64_t address, enum callee callee,
                           uint64_t time_ns, struct placement *out)
{
    const struct placement *known = hash_map_find(&placements->by_address, &address);
    if (known && blobs_held_at(placements->blobs, known->blob, time_ns)) {
        *out = *known;
        return true;
    }
    struct blob *blob = blobs_find(placements->blobs, address, time_ns);
    if (!blob || blob->kind != BLOB_COMPILED)
        return false;
    if (placements->by_address.count == PLACEMENT_LIMIT ||
        placements->frames.count + placements->suspects.count > PLACEMENT_LIMIT * SUSPECT_LIMIT)
        forget_placements(placements);
    trim_analyses(placements, ANALYSIS_BYTES_LIMIT);
    callees_trim(&placements->callees, CALLEE_BYTES_LIMIT);
    if (!placements->flood)
        placements->flood = flood_new();

    *out = (struct placement){.blob = blob,
                              .first_frame = placements->frames.count,
                              .first_suspect = placements->suspects.count};
    struct analysis *analysis = take_analysis(placements, blob);
    bool is_placed = exactness_holds_at(&blob->nmethod, placements->blobs->jvm, analysis->is_exact,
                                        address, callee) ||
                     place(placements, analysis, address - blob->code_start, callee, out);
    put_back(placements, analysis);
    if (is_placed)
        *(struct placement *)hash_map_put(&placements->by_address, &address, NULL) = *out;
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

/* The frames of the innermost Java method, with those inlined into it. */
struct innermost {
    size_t first;
    size_t end;
    enum callee callee;
};

/* False if the stack has no Java frame. */
static bool find_innermost(const struct walked_stack *stack, struct innermost *out)
{
    const struct walked_frame *frames = stack->frames.items;
    size_t first = 0;
    while (first < stack->frames.count && !frame_kind_is_java(frames[first].kind))
        first++;
    if (first == stack->frames.count)
        return false;
    size_t end = first + 1;
    while (end < stack->frames.count && frames[end - 1].kind == FRAME_INLINED)
        end++;

    /* On some CPUs the arraycopy stubs call others, such as forward_copy_longs. */
    const char *stub =
        first && frames[first - 1].kind == FRAME_STUB ? frames[first - 1].stub_name : "";
    enum callee callee = !first                 ? CALLEE_NONE
                         : strstr(stub, "copy") ? CALLEE_ARRAY_COPY
                                                : CALLEE_OTHER;
    *out = (struct innermost){first, end, callee};
    return true;
}

void placements_apply(struct placements *placements, struct walked_stack *stack, uint64_t time_ns)
{
    struct innermost innermost;
    if (!find_innermost(stack, &innermost) || !stack->frames.items[innermost.first].address)
        return;
    struct placement placement = {0};
    if (find_placement(placements, stack->frames.items[innermost.first].address, innermost.callee,
                       time_ns, &placement)) {
        if (!placement.frame_count)
            return;
        replace_frames(stack, innermost.first, innermost.end,
                       placements->frames.items + placement.first_frame, placement.frame_count);
    }
    stack->is_approximate = placement.is_approximate || !placement.frame_count;
    stack->suspect_count = placement.suspect_count;
    stack->suspects =
        placement.suspect_count ? placements->suspects.items + placement.first_suspect : NULL;
}

void placements_doubt_call(struct walked_stack *stack)
{
    static const struct java_method *const unknown = &UNKNOWN_METHOD;
    struct innermost innermost;
    if (!find_innermost(stack, &innermost) || innermost.callee == CALLEE_NONE)
        return;
    struct walked_frame holder = stack->frames.items[innermost.end - 1];
    if (holder.kind == FRAME_COMPILED && innermost.callee == CALLEE_ARRAY_COPY) {
        holder.line = 0;
        replace_frames(stack, innermost.first, innermost.end, &holder, 1);
    } else if (!stack->frames.items[innermost.first].address) {
        return;
    }
    stack->is_approximate = true;
    stack->suspects = &unknown;
    stack->suspect_count = 1;
}
