#include "collector/events/stall_evidence.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/units.h"
#include "symbolizer/profile/stall_frames.h"

#include <sys/param.h>

/* The VM thread may have to wait for a CPU before it begins what it was asked. */
#define LONGEST_REQUEST_NS NS_PER_SECOND

static void free_one(struct evidence *evidence)
{
    vector_free(&evidence->blame);
    vector_free(&evidence->passed_on);
}

void stall_evidence_free(struct stall_evidence *kept)
{
    for (size_t i = 0; i < STALL_EVIDENCE_KEPT; i++)
        free_one(&kept->recent[i]);
    free_one(&kept->request);
    free_one(&kept->late);
}

void stall_evidence_rename(struct stall_evidence *kept, struct frame_namer *namer,
                           const struct frame_namer *earlier)
{
    for (size_t i = 0; i < STALL_EVIDENCE_KEPT; i++) {
        frame_namer_adopt(namer, earlier, &kept->recent[i].blame);
        frame_namer_adopt(namer, earlier, &kept->recent[i].passed_on);
    }
    frame_namer_adopt(namer, earlier, &kept->request.blame);
    frame_namer_adopt(namer, earlier, &kept->late.blame);
}

void stall_add_frame(struct frame_namer *namer, const char *prefix, const char *text,
                     named_stack *stack)
{
    char *name = memory_format("%s%s]", prefix, text);
    frame_namer_add_name(namer, name, FRAME_STUB, stack);
    free(name);
}

struct evidence *stall_evidence_add(struct stall_evidence *kept, const struct sample_draft *draft,
                                    uint64_t start_ns, uint64_t end_ns)
{
    const struct observed_sample *sample = &draft->observation->sample;
    struct evidence *evidence = sample->reason == SAMPLER_EVIDENCE_REQUEST ? &kept->request
                                : sample->reason == SAMPLER_EVIDENCE_LATE
                                    ? &kept->late
                                    : &kept->recent[kept->added_count++ % STALL_EVIDENCE_KEPT];
    free_one(evidence);
    *evidence = (struct evidence){draft->thread.tid, sample->reason, sample->lock_id, start_ns,
                                  .end_ns = end_ns};
    stall_add_frame(draft->stages->namer, STALL_BLAMED_PREFIX, draft->thread.name,
                    &evidence->blame);
    named_stack_append(&evidence->blame, &draft->stack);
    return evidence;
}

/* Whether `inner` has all the methods of `outer` at its root. A thread that was elsewhere did not
 * hold the lock yet. */
static bool is_called_from(const struct profile *names, const named_stack *inner,
                           const named_stack *outer)
{
    const struct profile_frame *frames = names->frames.items;
    for (size_t i = 1; i < outer->count; i++) {
        if (i >= inner->count ||
            frames[inner->items[i]].function != frames[outer->items[i]].function)
            return false;
    }
    return true;
}

/* A release shows the method that held the lock. What the thread did for most of the wait says
 * more, or failing that a moment at which it was found running. */
const named_stack *stall_evidence_find_holder(const struct stall_evidence *kept,
                                              const struct frame_namer *namer,
                                              const struct evidence *wait, uint32_t waker_tid)
{
    const struct evidence *release = NULL, *running = NULL;
    for (size_t age = 1; waker_tid && age <= MIN(kept->added_count, STALL_EVIDENCE_KEPT); age++) {
        const struct evidence *each =
            &kept->recent[(kept->added_count - age) % STALL_EVIDENCE_KEPT];
        if (each->tid != waker_tid || each->end_ns < wait->start_ns ||
            each->start_ns > wait->end_ns + NS_PER_MS)
            continue;
        bool is_most = 2 * (each->end_ns - MAX(each->start_ns, wait->start_ns)) >
                       wait->end_ns - wait->start_ns;
        if (each->reason == SAMPLER_EVIDENCE_RELEASE)
            release = release ?: each;
        else if (each->lock_id == wait->lock_id && is_most)
            return each->passed_on.count ? &each->passed_on : NULL;
        else if (!release ||
                 !is_called_from(frame_namer_dictionary(namer), &each->blame, &release->blame))
            continue;
        else if (is_most)
            return &each->blame;
        else if (each->start_ns == each->end_ns)
            running = running ?: each;
    }
    return running ? &running->blame : release ? &release->blame : NULL;
}

const named_stack *stall_evidence_find_asker(const struct stall_evidence *kept, uint32_t tid,
                                             uint64_t start_ns)
{
    const struct evidence *request = &kept->request;
    return tid && request->tid == tid && request->end_ns + LONGEST_REQUEST_NS > start_ns
               ? &request->blame
               : NULL;
}

/* One that still ran in the second half. */
const named_stack *stall_evidence_find_latecomer(const struct stall_evidence *kept,
                                                 uint64_t start_ns, uint64_t reached_ns)
{
    return kept->late.end_ns > start_ns + (reached_ns - start_ns) / 2 ? &kept->late.blame : NULL;
}
