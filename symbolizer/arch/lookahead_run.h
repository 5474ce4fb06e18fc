/* Between the look-ahead's search through the code and each CPU's reading of one instruction. */
#pragma once

#include "symbolizer/arch/lookahead.h"

struct run {
    const struct lookahead_code *code;
    struct lookahead *machine;
    uint64_t pc;
    uint16_t next_unknown;
    /* For `run_instruction` to keep. */
    bool just_set_frame_pointer;

    /* The search's own. */
    size_t instructions_left;
    struct memory_copy window;
    size_t branch_count;
    size_t target_count;
    struct branch *branches;
    uint64_t *targets;
    uint8_t *window_bytes;
};

enum progress { GOES_ON, DEAD_END, ARRIVED };

/* Each CPU implements this. Runs the instruction at `run->pc`, which starts `bytes`, and moves the
 * pc on. */
enum progress run_instruction(struct run *run, const uint8_t *bytes, size_t size);

enum progress run_jump(struct run *run, uint64_t target);
/* Notes the other way of a conditional jump, to be tried if this one leads nowhere. */
void run_branch(struct run *run, uint64_t target);

/* Differs from every other value, so that stores through it can be found again. */
static inline struct expression run_unknown(struct run *run)
{
    return (struct expression){.base = ++run->next_unknown};
}

static inline struct expression run_load(const struct lookahead *machine, struct expression address)
{
    for (size_t i = machine->store_count; i-- > 0;)
        if (memcmp(&machine->stores[i].address, &address, sizeof(address)) == 0)
            return machine->stores[i].value;
    return expression_load(address);
}

static inline enum progress run_store(struct lookahead *machine, struct expression address,
                                      struct expression value)
{
    if (machine->store_count == LOOKAHEAD_STORE_LIMIT)
        return DEAD_END;
    machine->stores[machine->store_count++] = (struct lookahead_store){address, value};
    return GOES_ON;
}

static inline enum progress run_arrive(struct run *run, enum lookahead_end end)
{
    run->machine->end = end;
    return ARRIVED;
}
