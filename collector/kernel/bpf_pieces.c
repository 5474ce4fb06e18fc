#include "collector/kernel/bpf_pieces.h"

#include "symbolizer/base/memory.h"

#include <sys/param.h>

_Static_assert((int)SAMPLER_WHOLE_STACK_BYTES == SNAPSHOT_WHOLE_STACK_BYTES &&
                   (int)SAMPLER_STACK_BYTES == SNAPSHOT_CUT_STACK_BYTES,
               "a stack is copied as far with BPF as from /proc");

/* Returns their number. The first is the top of the stack. */
static size_t find_pieces(const struct sampler_header *header, const bpf_chunks *chunks,
                          const struct sampler_chunk *pieces[SAMPLER_MOST_PIECES])
{
    size_t count = 0;
    for (size_t i = 0; i < chunks->count && count < SAMPLER_MOST_PIECES; i++) {
        const struct sampler_chunk *chunk = chunks->items[i];
        if (bpf_records_belong_together(&chunk->header, header) &&
            chunk->index == SAMPLER_FIRST_PIECE + count)
            pieces[count++] = chunk;
    }
    return count;
}

struct sampler_snapshot *bpf_pieces_join(const struct sampler_snapshot *taken,
                                         const bpf_chunks *chunks)
{
    if (!taken->stack_gap && !(taken->header.flags & SAMPLER_STACK_CUT))
        return NULL;
    const struct sampler_chunk *pieces[SAMPLER_MOST_PIECES];
    size_t count = find_pieces(&taken->header, chunks, pieces);
    size_t first_bytes = taken->stack_gap ? SAMPLER_WINDOW_BYTES : SAMPLER_STACK_BYTES;
    if (!count || pieces[count - 1]->address - taken->stack_address > first_bytes)
        return NULL;

    size_t size = pieces[0]->address + SAMPLER_PIECE_BYTES - taken->stack_address;
    struct sampler_snapshot *joined = memory_resize(NULL, sizeof(*joined) + size, 1);
    /* The first part ends early if its last pages are absent. */
    size_t copied_bytes = MIN(taken->stack_bytes, first_bytes);
    memcpy(joined, taken, sizeof(*joined) + copied_bytes);
    memset(joined->stack + copied_bytes, 0, first_bytes - copied_bytes);
    for (size_t i = 0; i < count; i++)
        memcpy(joined->stack + (pieces[i]->address - taken->stack_address), pieces[i]->bytes,
               SAMPLER_PIECE_BYTES);
    joined->header.flags &= ~SAMPLER_STACK_CUT;
    joined->stack_gap = 0;
    joined->stack_bytes = (uint32_t)size;
    return joined;
}

void bpf_pieces_mark_java_stack(const struct sampler_snapshot *taken, struct snapshot *snapshot)
{
    const struct memory_copy *stack = &snapshot->stack;
    uint64_t offset = SAMPLER_WINDOW_BYTES + taken->stack_gap;
    if (taken->stack_gap && offset < stack->size)
        snapshot->java_stack = (struct memory_copy){stack->address + offset, stack->bytes + offset,
                                                    stack->size - offset};
}
