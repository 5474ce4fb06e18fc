#include "collector/kernel/observation.h"

#include "symbolizer/base/memory.h"

struct observation *observation_new(enum observation_kind kind, uint64_t time_ns, uint32_t pid,
                                    uint32_t tid, size_t data_bytes)
{
    size_t size = sizeof(struct observation) + data_bytes;
    struct observation *observation = memory_resize(NULL, size, 1);
    memset(observation, 0, sizeof(*observation));
    observation->size = size;
    observation->kind = kind;
    observation->time_ns = time_ns;
    observation->pid = pid;
    observation->tid = tid;
    return observation;
}

struct observation *observation_new_loss(uint64_t time_ns, uint32_t pid, uint32_t tid,
                                         uint32_t event, uint64_t count, uint64_t weight,
                                         const char *cause)
{
    struct observation *loss = observation_new(OBSERVED_LOSS, time_ns, pid, tid, 0);
    loss->sample.event = event;
    loss->sample.count = count;
    loss->sample.weight = weight;
    loss->sample.loss_cause = cause;
    return loss;
}

const void *observation_keep(struct observation *observation, size_t *used, const void *bytes,
                             size_t size)
{
    uint8_t *copy = (uint8_t *)observation->data + *used;
    if (size)
        memcpy(copy, bytes, size);
    *used += size;
    return copy;
}
