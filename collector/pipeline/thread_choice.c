#include "collector/pipeline/thread_choice.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/thread_map.h"

#define LONGEST_SILENCE_NS NS_PER_SECOND

/* A silence lasts this share of the time for which the thread has had its one name. */
enum { SILENCE_DIVISOR = 4, KERNEL_NAME_LENGTH = 15 };

struct name_history {
    uint64_t name_hash;
    uint64_t first_seen_ns;
    /* The sampler cannot see every rename, so such a thread is never silenced. */
    bool was_renamed;
};

struct thread_choice {
    struct session_shared *shared;
    struct thread_map histories;
};

struct thread_choice *thread_choice_new(struct session_shared *shared)
{
    struct thread_choice *choice = memory_zeroed(1, sizeof(*choice));
    choice->shared = shared;
    choice->histories = thread_map_make(sizeof(struct name_history), NULL);
    return choice;
}

void thread_choice_free(struct thread_choice *choice)
{
    if (choice)
        thread_map_free(&choice->histories);
    free(choice);
}

static const struct name_history *note_name(struct thread_choice *choice,
                                            const struct sampled_thread *thread, uint64_t time_ns)
{
    struct name_history *history = thread_map_put(&choice->histories, thread->tid, time_ns);
    uint64_t name_hash = hash_bytes(thread->name, strlen(thread->name));
    if (!history->first_seen_ns)
        *history = (struct name_history){name_hash, time_ns, false};
    history->was_renamed |= history->name_hash != name_hash;
    return history;
}

bool thread_choice_takes(struct thread_choice *choice, const struct sampled_thread *thread,
                         const struct observation *observation)
{
    const struct sampling_plan *plan = &choice->shared->settings->plan;
    if (plan->thread_ids.count && !id_ranges_hold(&plan->thread_ids, thread->tid))
        return false;
    bool fits = !plan->thread_patterns.count;
    for (size_t i = 0; !fits && i < plan->thread_patterns.count; i++)
        fits = text_matches(plan->thread_patterns.items[i], thread->name);
    if (!plan->thread_patterns.count || !observation || !choice->shared->bpf)
        return fits;

    const struct name_history *history = note_name(choice, thread, observation->time_ns);
    uint64_t silence_ns = (observation->time_ns - history->first_seen_ns) / SILENCE_DIVISOR;
    if (!fits && !history->was_renamed)
        bpf_sampler_mute_thread(choice->shared->bpf, observation,
                                silence_ns < LONGEST_SILENCE_NS ? silence_ns : LONGEST_SILENCE_NS);
    return fits;
}

bool thread_choice_may_take(struct thread_choice *choice, const struct sampled_thread *thread)
{
    const struct sampling_plan *plan = &choice->shared->settings->plan;
    bool may_be_cut = !thread->is_java && strlen(thread->name) == KERNEL_NAME_LENGTH;
    struct sampled_thread whole = *thread;
    for (size_t i = 0; may_be_cut && i < plan->thread_patterns.count; i++) {
        /* A pattern is a name that fits it. */
        if (text_starts_with(plan->thread_patterns.items[i], thread->name))
            whole.name = plan->thread_patterns.items[i];
    }
    return thread_choice_takes(choice, &whole, NULL);
}
