#include "symbolizer/profile/sample_run.h"

/* `whole * part / parts`, rounded down. */
static uint64_t portion(uint64_t whole, uint64_t part, uint64_t parts)
{
    return (uint64_t)((unsigned __int128)whole * part / parts);
}

/* How many of a run's samples come before `time_ns`. Sample i is at portion(span, i, count - 1). */
static uint64_t samples_before(const struct profile_sample *run, uint64_t count, uint64_t time_ns)
{
    if (time_ns <= run->time_ns)
        return 0;
    uint64_t offset_ns = time_ns - run->time_ns;
    if (offset_ns > run->span_ns)
        return count;
    return (uint64_t)(((unsigned __int128)offset_ns * (count - 1) - 1) / run->span_ns) + 1;
}

bool sample_run_cut(struct profile_sample *run, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t count = (uint64_t)run->count;
    uint64_t first = samples_before(run, count, from_ns);
    uint64_t end = samples_before(run, count, to_ns);
    if (first >= end)
        return false;
    uint64_t first_offset_ns = portion(run->span_ns, first, count - 1);
    run->time_ns += first_offset_ns;
    run->span_ns = portion(run->span_ns, end - 1, count - 1) - first_offset_ns;
    run->weight = portion(run->weight, end, count) - portion(run->weight, first, count);
    run->count = (double)(end - first);
    return true;
}
