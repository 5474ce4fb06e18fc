#include "symbolizer/profile/lock_holders.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/search.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/known_events.h"
#include "symbolizer/profile/selection.h"
#include "symbolizer/profile/stall_frames.h"

#include <errno.h>
#include <string.h>

#define UNKNOWN_HOLDER "[holder unknown]"
#define UNKNOWN_STACK "[holder's stack unknown]"

/* What the stack of a stall says. Names are ids in the profile's strings. */
struct holder {
    bool is_of_lock;
    uint32_t lock_class;
    uint32_t name;
    uint32_t stack;
};

/* A stall of one thread at a lock. */
struct hold {
    /* The waiter's process and tid, which stay when it is renamed. */
    uint64_t waiter;
    struct profile_sample stall;
    struct holder holder;
    /* A sample of `lock` is of the same wait. */
    bool is_matched;
};

struct turn {
    struct profile *profile;
    uint32_t stalls_event;
    /* By the profile's event ids. */
    bool *is_lock_event;
    /* By the profile's process ids: whether it has samples of `lock`. */
    bool *has_waits;
    size_t wait_count;
    struct hash_map holders_by_stack;
    VECTOR(struct hold) holds;
    struct sample_log *turned;
};

static uint64_t waiter_of(const struct profile *profile, const struct profile_sample *sample)
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    return (uint64_t)thread->process << 32 | thread->tid;
}

/* The TEXT of a frame `PREFIX TEXT]`, or 0. */
static uint32_t take_part(struct profile *profile, uint32_t frame, const char *prefix)
{
    struct buffer text = {0};
    uint32_t name = profile->functions.items[profile->frames.items[frame].function].name;
    uint32_t part = stall_frame_read(profile_text(profile, name), prefix, &text)
                        ? profile_add_text(profile, buffer_text(&text))
                        : 0;
    buffer_free(&text);
    return part;
}

static struct holder read_holder(struct profile *profile, uint32_t leaf)
{
    struct holder holder = {0};
    VECTOR(uint32_t) blamed_frames = {0};
    uint32_t cause = 0;
    for (uint32_t stack = leaf; stack && !cause; stack = profile->stacks.items[stack].parent) {
        uint32_t frame = profile->stacks.items[stack].frame;
        holder.name = holder.name ?: take_part(profile, frame, STALL_BLAMED_PREFIX);
        holder.lock_class = holder.lock_class ?: take_part(profile, frame, STALL_DETAIL_PREFIX);
        cause = take_part(profile, frame, STALL_CAUSE_PREFIX);
        if (!holder.name && profile->frames.items[frame].kind != FRAME_SUSPECT)
            vector_push(&blamed_frames, frame);
    }
    holder.is_of_lock = strcmp(profile_text(profile, cause), STALL_LOCK) == 0;
    for (size_t i = blamed_frames.count; holder.is_of_lock && holder.name && i > 0; i--)
        holder.stack = profile_add_stack(profile, holder.stack, blamed_frames.items[i - 1]);
    vector_free(&blamed_frames);
    return holder;
}

static void add_turned(struct turn *turn, struct profile_sample sample, struct holder holder,
                       uint32_t class_frame)
{
    struct profile *profile = turn->profile;
    sample.thread = profile_add_thread(
        profile, (struct profile_thread){.process = profile->threads.items[sample.thread].process,
                                         .name = holder.name,
                                         .is_java = 1});
    if (!holder.stack) {
        const char *marker = holder.name ? UNKNOWN_STACK : UNKNOWN_HOLDER;
        holder.stack = profile_add_stack(profile, PROFILE_EMPTY_STACK,
                                         profile_add_named_frame(profile, marker, FRAME_MARKER));
    }
    sample.stack = profile_add_stack(profile, holder.stack, class_frame);
    sample_log_add(turn->turned, &sample);
}

static int take_stall(void *context, const struct profile_sample *sample)
{
    struct turn *turn = context;
    struct profile *profile = turn->profile;
    if (sample->event != turn->stalls_event)
        return 0;
    bool is_new;
    struct holder *holder = hash_map_put(&turn->holders_by_stack, &sample->stack, &is_new);
    if (is_new)
        *holder = read_holder(profile, sample->stack);
    if (holder->is_of_lock)
        vector_push(&turn->holds,
                    (struct hold){waiter_of(profile, sample), *sample, *holder, false});
    return 0;
}

/* Whether `lock` can have no weight for this wait, not even in another of its samples. Without the
 * agent, it misses the short waits for monitors. */
static bool is_unseen_by_lock(const struct turn *turn, const struct hold *hold)
{
    const struct profile *profile = turn->profile;
    uint32_t process = profile->threads.items[hold->stall.thread].process;
    bool has_agent =
        strcmp(profile_text(profile, profile->processes.items[process].java_mode), "outside") != 0;
    return !turn->has_waits[process] ||
           (!hold->is_matched && !has_agent &&
            !text_starts_with(profile_text(profile, hold->holder.lock_class),
                              "java.util.concurrent."));
}

static void add_unseen_waits(struct turn *turn)
{
    struct profile *profile = turn->profile;
    uint32_t event = profile_add_event(profile, LOCK_EVENT, WEIGHT_NANOSECONDS, 0);
    for (size_t i = 0; i < turn->holds.count; i++) {
        const struct hold *hold = &turn->holds.items[i];
        if (!is_unseen_by_lock(turn, hold))
            continue;
        struct profile_sample wait = hold->stall;
        wait.event = event;
        uint32_t function = profile_add_function(
            profile, (struct profile_function){.name = hold->holder.lock_class});
        add_turned(
            turn, wait, hold->holder,
            profile_add_frame(profile, (struct profile_frame){function, .kind = FRAME_CLASS}));
    }
}

static int compare_holds(const void *left, const void *right)
{
    const struct hold *one = left, *other = right;
    if (one->waiter != other->waiter)
        return one->waiter < other->waiter ? -1 : 1;
    return (one->stall.time_ns > other->stall.time_ns) -
           (one->stall.time_ns < other->stall.time_ns);
}

/* The two events time a wait by different means, so only its middle is sure to be in both. */
static struct holder find_holder(struct turn *turn, const struct profile_sample *wait)
{
    /* The time is the end in a recording, and the start in JFR, whose events have other names. */
    const struct profile_event *event = &turn->profile->events.items[wait->event];
    bool is_end = strcmp(profile_text(turn->profile, event->name), LOCK_EVENT) == 0;
    uint64_t start_ns = wait->time_ns - (is_end ? wait->observed : 0);
    const struct hold middle = {.waiter = waiter_of(turn->profile, wait),
                                .stall.time_ns = start_ns + wait->observed / 2};
    struct hold *holds = turn->holds.items;
    size_t next = search_first(i, turn->holds.count, compare_holds(&holds[i], &middle) > 0);
    struct hold *hold = next ? &holds[next - 1] : NULL;
    turn->has_waits[turn->profile->threads.items[wait->thread].process] = true;
    turn->wait_count++;
    if (!hold || hold->waiter != middle.waiter ||
        middle.stall.time_ns >= hold->stall.time_ns + hold->stall.observed)
        return (struct holder){0};
    hold->is_matched = true;
    return hold->holder;
}

static int take_wait(void *context, const struct profile_sample *sample)
{
    struct turn *turn = context;
    const struct profile *profile = turn->profile;
    uint32_t leaf = profile->stacks.items[sample->stack].frame;
    /* A lost sample has no class, and stays what it is. */
    if (turn->is_lock_event[sample->event] && sample->stack &&
        profile->frames.items[leaf].kind == FRAME_CLASS)
        add_turned(turn, *sample, find_holder(turn, sample), leaf);
    else
        sample_log_add(turn->turned, sample);
    return 0;
}

bool lock_holders_apply_to(const char *event)
{
    return strcmp(known_event_find(event)->wholes[0] ?: event, LOCK_EVENT) == 0;
}

static void sort_events(struct turn *turn)
{
    const struct profile *profile = turn->profile;
    turn->is_lock_event = memory_zeroed(profile->events.count + 1, sizeof(bool));
    for (uint32_t id = 0; id < profile->events.count; id++) {
        const char *name = profile_text(profile, profile->events.items[id].name);
        if (strcmp(name, STALLS_EVENT) == 0)
            turn->stalls_event = id;
        turn->is_lock_event[id] = lock_holders_apply_to(name);
    }
}

int lock_holders_turn(struct profile *profile, const char *subject, struct error *error)
{
    struct turn turn = {profile, UINT32_MAX,
                        .holders_by_stack = HASH_MAP_OF(uint32_t, struct holder),
                        .has_waits = memory_zeroed(profile->processes.count + 1, sizeof(bool)),
                        .turned = sample_log_new()};
    sort_events(&turn);
    int result = sample_log_visit(profile->samples, take_stall, &turn);
    vector_sort(&turn.holds, compare_holds);
    if (!result)
        result = sample_log_visit(profile->samples, take_wait, &turn);
    add_unseen_waits(&turn);
    bool knows_holders = turn.holds.count || (turn.stalls_event != UINT32_MAX && !turn.wait_count);
    sample_log_free(profile->samples);
    profile->samples = turn.turned;
    free(turn.is_lock_event);
    free(turn.has_waits);
    hash_map_free(&turn.holders_by_stack);
    vector_free(&turn.holds);
    if (!knows_holders)
        return error_set(
            error, -ENOENT,
            "%s has no stalls at locks, which tell who held them; record with -e lock --stalls 1ms",
            subject);
    return result ? selection_explain(result, error) : 0;
}
