#include "symbolizer/hotspot/inlining/landmarks.h"

#include "symbolizer/arch/instruction.h"
#include "symbolizer/arch/java_code.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"

#include <sys/param.h>

enum {
    CODE_BYTES_LIMIT = 1 << 20,
    OFFSET_BITS = 21,
    SEARCH_NUMBER_BITS = 11,
    NULL_CHECK_LIMIT = 4096,
    JUMPS_TO_SLOW_PATH_LIMIT = 3,
    SEARCH_STEP_LIMIT = 128,
    TYPICAL_BYTES_PER_MARK = 12,
    RADIX = 128,
};

enum flow { GOES_ON, BRANCHES, JUMPS, RETURNS, STOPS };
enum role {
    ROLE_NONE,
    ROLE_CHECK,
    ROLE_CALL,
    ROLE_TRAP,
    /* A branch to a call. If the call is for a bytecode that is none, the branch is its check. */
    ROLE_MAYBE_CHECK,
    /* A branch or a null check that no search has passed yet. */
    ROLE_UNSTUDIED,
};

/* An instruction that changes the flow, or is a landmark. Offsets are from the start of the code.
 * These are most of what the estimate keeps, hence the bit fields. */
struct flow_mark {
    uint32_t end : OFFSET_BITS;
    uint32_t length : 5;
    uint32_t flow : 3;
    uint32_t role : 3;
    uint32_t target : OFFSET_BITS;
    uint32_t search_number : SEARCH_NUMBER_BITS;
    struct position position;
};

static uint32_t start_of(const struct flow_mark *mark)
{
    return mark->end - mark->length;
}

struct flow_join {
    uint32_t target;
    uint32_t source_mark;
};

/* An entry of HotSpot's ImplicitExceptionTable: where a fault at `start` goes on. */
struct null_check {
    uint32_t start;
    uint32_t target;
};

struct reading {
    struct landmarks *landmarks;
    struct blobs *blobs;
    struct inline_tree *tree;
    const struct nmethod *nmethod;
    uint32_t size;
    VECTOR(struct null_check) null_checks;
    size_t next_null_check;
    size_t next_point;
    bool has_other_points;
    /* The reason for an uncommon trap has been loaded since the last call. */
    bool has_trap_request;
};

static int by_offset(const void *left, const void *right)
{
    uint32_t one = ((const struct null_check *)left)->start,
             other = ((const struct null_check *)right)->start;
    return (one > other) - (one < other);
}

/* The table is a count and that many entries, or empty. */
static void read_null_checks(struct reading *reading)
{
    struct jvm *jvm = reading->blobs->jvm;
    uint64_t table = reading->nmethod->null_checks;
    uint32_t count = 0;
    if (!jvm_read(jvm, table, &count, sizeof(count)) || count > NULL_CHECK_LIMIT)
        return;
    vector_extend(&reading->null_checks, count);
    if (!jvm_read(jvm, table + sizeof(count), reading->null_checks.items,
                  count * sizeof(struct null_check)))
        reading->null_checks.count = 0;
    vector_sort(&reading->null_checks, by_offset);
}

/* The scope of the safepoint at `offset`, or 0. Offsets must not go down from call to call. */
static uint32_t scope_at(struct reading *reading, uint32_t offset)
{
    const struct nmethod *nmethod = reading->nmethod;
    const struct debug_point *points = nmethod->points.items;
    while (reading->next_point < nmethod->points.count &&
           points[reading->next_point].code_offset < offset)
        reading->next_point++;
    if (reading->next_point == nmethod->points.count ||
        points[reading->next_point].code_offset != offset)
        return 0;
    uint32_t scope = points[reading->next_point++].scope;
    struct scope read;
    return reading->has_other_points &&
                   !(nmethod_read_scope(nmethod, reading->blobs->jvm, scope, &read) &&
                     read.has_values)
               ? 0
               : scope;
}

static uint32_t null_check_target(struct reading *reading, uint32_t offset)
{
    const struct null_check *checks = reading->null_checks.items;
    size_t *next = &reading->next_null_check;
    while (*next < reading->null_checks.count && checks[*next].start < offset)
        ++*next;
    return *next < reading->null_checks.count && checks[*next].start == offset &&
                   checks[*next].target <= CODE_BYTES_LIMIT
               ? checks[*next].target
               : 0;
}

static void describe_call(struct reading *reading, struct flow_mark *mark, int64_t distance)
{
    uint32_t scope = scope_at(reading, mark->end);
    const struct memory_copy *code = &reading->nmethod->code;
    uint64_t target = java_code_callee(code, code->address + mark->end + distance);
    bool is_trap = scope && reading->has_trap_request && blobs_is_trap(reading->blobs, target);
    reading->has_trap_request = false;
    mark->flow = is_trap ? STOPS : GOES_ON;
    if (inline_tree_add_safepoint(reading->tree, scope, !is_trap, &mark->position))
        mark->role = is_trap ? ROLE_TRAP : ROLE_CALL;
}

static void describe_other(struct reading *reading, struct flow_mark *mark)
{
    const struct memory_copy *code = &reading->nmethod->code;
    reading->has_trap_request |=
        java_code_requests_trap(code->bytes + start_of(mark), code->size - start_of(mark));
    uint32_t scope = scope_at(reading, start_of(mark));
    if (scope && java_code_is_poll(code->bytes + start_of(mark), code->size - start_of(mark)) &&
        inline_tree_add_safepoint(reading->tree, scope, false, &mark->position))
        mark->role = ROLE_CHECK;
    else
        mark->target = null_check_target(reading, start_of(mark));
}

static void add_instruction(struct reading *reading, uint32_t start,
                            const struct instruction *instruction)
{
    struct flow_mark mark = {.end = start + instruction->length, .length = instruction->length};
    uint64_t target = mark.end + instruction->amount;
    bool stays = target && target < reading->size;
    switch (instruction->effect) {
    case EFFECT_CALL:
        describe_call(reading, &mark, instruction->amount);
        break;
    case EFFECT_BRANCH:
    case EFFECT_JUMP:
        mark.target = stays ? target : 0;
        if (instruction->effect == EFFECT_JUMP)
            mark.flow = stays ? JUMPS : STOPS;
        else
            mark.flow = stays ? BRANCHES : GOES_ON;
        break;
    case EFFECT_RETURN:
        mark.flow = RETURNS;
        break;
    case EFFECT_STOP:
        mark.flow = STOPS;
        break;
    default:
        describe_other(reading, &mark);
    }
    if (mark.target && mark.flow != JUMPS)
        mark.role = ROLE_UNSTUDIED;
    if (mark.flow != GOES_ON || mark.role || mark.target)
        vector_push(&reading->landmarks->marks, mark);
}

/* The index of the first mark that ends after `offset`. */
static size_t mark_from(const struct landmarks *landmarks, uint32_t offset)
{
    return search_first(i, landmarks->marks.count, landmarks->marks.items[i].end > offset);
}

/* The call that the code at `offset` makes before it decides anything, or NULL. */
static const struct flow_mark *call_ahead(const struct landmarks *landmarks, uint32_t offset)
{
    for (size_t jumps = 0; jumps <= JUMPS_TO_SLOW_PATH_LIMIT; jumps++) {
        size_t index = mark_from(landmarks, offset);
        if (index == landmarks->marks.count)
            return NULL;
        const struct flow_mark *mark = &landmarks->marks.items[index];
        if (mark->flow != JUMPS)
            return mark->role == ROLE_CALL || mark->role == ROLE_TRAP ? mark : NULL;
        offset = mark->target;
    }
    return NULL;
}

static void study_branch(const struct landmarks *landmarks, struct flow_mark *mark)
{
    const struct flow_mark *call = call_ahead(landmarks, mark->target);
    mark->role = ROLE_NONE;
    if (!call)
        return;
    mark->role = call->role == ROLE_TRAP || mark->flow == GOES_ON ? ROLE_CHECK : ROLE_MAYBE_CHECK;
    mark->position = call->position;
}

/* A stable radix sort by target, which is several times as fast as qsort here. */
static void sort_joins(struct flow_join *joins, size_t count, uint32_t code_size)
{
    struct flow_join *unsorted = memory_resize(NULL, count, sizeof(*joins));
    for (unsigned shift = 0; count && code_size >> shift; shift += __builtin_ctz(RADIX)) {
        uint32_t starts[RADIX + 1] = {0};
        memcpy(unsorted, joins, count * sizeof(*joins));
        for (size_t i = 0; i < count; i++)
            starts[(unsorted[i].target >> shift) % RADIX + 1]++;
        for (size_t digit = 0; digit < RADIX; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++)
            joins[starts[(unsorted[i].target >> shift) % RADIX]++] = unsorted[i];
    }
    free(unsorted);
}

static void list_joins(struct landmarks *landmarks, uint32_t code_size)
{
    const struct flow_mark *marks = landmarks->marks.items;
    vector_reserve(&landmarks->joins, landmarks->marks.count);
    for (uint32_t i = 0; i < landmarks->marks.count; i++)
        if (marks[i].target && marks[i].target <= code_size)
            vector_push(&landmarks->joins, (struct flow_join){marks[i].target, i});
    sort_joins(landmarks->joins.items, landmarks->joins.count, code_size);
}

/* The bytes from `offset` on that hold no mark. */
static uint32_t skip_plain_code(const struct reading *reading, uint32_t offset)
{
    const struct nmethod *nmethod = reading->nmethod;
    uint32_t end = reading->size;
    if (reading->next_point < nmethod->points.count)
        end = MIN(end, nmethod->points.items[reading->next_point].code_offset);
    if (reading->next_null_check < reading->null_checks.count)
        end = MIN(end, reading->null_checks.items[reading->next_null_check].start);
    return CPU_INSTRUCTION_UNIT_BYTES == 1 && end > offset
               ? instruction_skip_plain(nmethod->code.bytes + offset, nmethod->code.size - offset,
                                        end - offset)
               : 0;
}

void landmarks_read(struct landmarks *landmarks, struct blobs *blobs, struct inline_tree *tree,
                    bool has_other_points)
{
    const struct memory_copy *code = &tree->nmethod->code;
    *landmarks = (struct landmarks){0};
    struct reading reading = {
        .landmarks = landmarks,
        .blobs = blobs,
        .tree = tree,
        .nmethod = tree->nmethod,
        .has_other_points = has_other_points,
        .size = MIN(MIN(tree->nmethod->stubs - code->address, code->size), CODE_BYTES_LIMIT),
    };
    read_null_checks(&reading);
    vector_reserve(&landmarks->marks, reading.size / TYPICAL_BYTES_PER_MARK);
    for (uint32_t offset = 0; offset < reading.size;) {
        struct instruction instruction;
        if (!instruction_decode(code->bytes + offset, code->size - offset, &instruction))
            instruction =
                (struct instruction){.length = CPU_INSTRUCTION_UNIT_BYTES, .effect = EFFECT_STOP};
        add_instruction(&reading, offset, &instruction);
        offset += instruction.length;
        offset += skip_plain_code(&reading, offset);
    }
    landmarks->marks.capacity = landmarks->marks.count;
    landmarks->marks.items =
        memory_resize(landmarks->marks.items, landmarks->marks.count, sizeof(struct flow_mark));
    list_joins(landmarks, MIN(code->size, CODE_BYTES_LIMIT));
    vector_free(&reading.null_checks);
    landmarks->bytes = landmarks->marks.capacity * sizeof(struct flow_mark) +
                       landmarks->joins.capacity * sizeof(struct flow_join);
}

void landmarks_free(struct landmarks *landmarks)
{
    vector_free(&landmarks->marks);
    vector_free(&landmarks->joins);
}

/* A breadth-first search from one instruction, in either direction. */
struct search {
    struct landmarks *landmarks;
    struct inline_tree *tree;
    struct landmark_list *found;
    bool is_backwards;
    size_t count;
    struct search_step {
        uint32_t offset;
        uint32_t distance_bytes;
        /* The target of the last jump backwards on the way. */
        uint32_t loop_start;
    } steps[SEARCH_STEP_LIMIT];
};

static void add_step(struct search *search, struct search_step step)
{
    if (search->count < SEARCH_STEP_LIMIT)
        search->steps[search->count++] = step;
}

static void add_landmark(struct landmark_list *list, struct landmark landmark)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].kind == landmark.kind &&
            position_equals(list->items[i].position, landmark.position))
            return;
    size_t place = list->count;
    for (; place && list->items[place - 1].distance_bytes > landmark.distance_bytes; place--)
        if (place < LANDMARK_LIMIT)
            list->items[place] = list->items[place - 1];
    if (place < LANDMARK_LIMIT)
        list->items[place] = landmark;
    list->count = MIN(list->count + 1, LANDMARK_LIMIT);
}

/* Returns whether the search goes on beyond `mark`. */
static bool pass_mark(struct search *search, struct flow_mark *mark, uint32_t distance_bytes)
{
    if (mark->search_number == search->landmarks->search_number)
        return false;
    mark->search_number = search->landmarks->search_number;
    if (mark->role == ROLE_UNSTUDIED)
        study_branch(search->landmarks, mark);
    struct bytecode bytecode;
    if (mark->role == ROLE_MAYBE_CHECK)
        mark->role = inline_tree_read(search->tree, mark->position, &bytecode, NULL) &&
                             !bytecode_is_call(&bytecode)
                         ? ROLE_CHECK
                         : ROLE_NONE;
    enum landmark_kind kind = mark->role == ROLE_CALL ? LANDMARK_CALL
                              : mark->flow == RETURNS ? LANDMARK_RETURN
                                                      : LANDMARK_CHECK;
    if (!mark->role && kind != LANDMARK_RETURN)
        return true;
    add_landmark(search->found,
                 (struct landmark){kind, mark->position, distance_bytes,
                                   search->is_backwards ? start_of(mark) : mark->end});
    return false;
}

static void search_forwards(struct search *search, struct surroundings *out)
{
    struct landmarks *landmarks = search->landmarks;
    uint32_t origin = search->steps[0].offset;
    for (size_t i = 0; i < search->count; i++) {
        struct search_step step = search->steps[i];
        size_t index = mark_from(landmarks, step.offset);
        if (index == landmarks->marks.count)
            continue;
        struct flow_mark *mark = &landmarks->marks.items[index];
        if (i && !out->loop_bytes && step.offset <= origin && origin < mark->end) {
            out->loop_bytes = step.distance_bytes + origin - step.offset;
            out->into_loop_bytes = (origin - step.loop_start) % MAX(out->loop_bytes, 1);
        }
        if (!pass_mark(search, mark,
                       step.distance_bytes + start_of(mark) - MIN(start_of(mark), step.offset)))
            continue;
        step.distance_bytes += mark->end - step.offset;
        if (mark->flow == GOES_ON || mark->flow == BRANCHES)
            add_step(search, (struct search_step){mark->end, step.distance_bytes, step.loop_start});
        if (mark->flow == JUMPS || mark->flow == BRANCHES)
            add_step(search, (struct search_step){mark->target, step.distance_bytes,
                                                  MIN(mark->target, step.loop_start)});
    }
}

static void step_back_to(struct search *search, struct flow_mark *mark, uint32_t distance_bytes)
{
    if (pass_mark(search, mark, distance_bytes))
        add_step(search, (struct search_step){.offset = start_of(mark),
                                              .distance_bytes =
                                                  distance_bytes + mark->end - start_of(mark)});
}

/* The index of the first join whose target is beyond `offset`. */
static size_t join_after(const struct landmarks *landmarks, uint32_t offset)
{
    return search_first(i, landmarks->joins.count, landmarks->joins.items[i].target > offset);
}

static void search_backwards(struct search *search)
{
    struct landmarks *landmarks = search->landmarks;
    for (size_t i = 0; i < search->count; i++) {
        struct search_step step = search->steps[i];
        size_t index = mark_from(landmarks, step.offset);
        struct flow_mark *mark = index ? &landmarks->marks.items[index - 1] : NULL;
        uint32_t block_start = mark ? mark->end : 0;
        uint32_t distance_bytes = step.distance_bytes + step.offset - block_start;
        if (!mark)
            add_landmark(search->found, (struct landmark){.kind = LANDMARK_ENTRY,
                                                          .distance_bytes = distance_bytes});
        else if (mark->flow == GOES_ON || mark->flow == BRANCHES)
            step_back_to(search, mark, distance_bytes);
        for (size_t next = join_after(landmarks, step.offset);
             next && landmarks->joins.items[next - 1].target >= block_start; next--) {
            struct flow_join join = landmarks->joins.items[next - 1];
            step_back_to(search, &landmarks->marks.items[join.source_mark],
                         step.distance_bytes + step.offset - join.target);
        }
    }
}

static void begin_search(struct landmarks *landmarks)
{
    if (++landmarks->search_number < 1 << SEARCH_NUMBER_BITS)
        return;
    for (size_t i = 0; i < landmarks->marks.count; i++)
        landmarks->marks.items[i].search_number = 0;
    landmarks->search_number = 1;
}

struct surroundings landmarks_around(struct landmarks *landmarks, struct inline_tree *tree,
                                     uint32_t code_offset)
{
    struct surroundings out = {0};
    struct search search = {.landmarks = landmarks, .tree = tree, .found = &out.after};
    add_step(&search, (struct search_step){.offset = code_offset, .loop_start = code_offset});
    begin_search(landmarks);
    search_forwards(&search, &out);

    search.found = &out.before;
    search.is_backwards = true;
    search.count = 1;
    begin_search(landmarks);
    search_backwards(&search);
    return out;
}
