/* The sampled native blocks and mappings of one image that may still be there. At the end they are
 * written as the events `nativeleak` and `nativeleak-unconfirmed`.
 *
 * A sample is *followed* if its address is known. Those that are not are taken to share the fate of
 * the latest followed ones with the same stack: see docs/internals/native-memory.md. */
#pragma once

#include "collector/kernel/allocator_probes.h"
#include "collector/pipeline/sample_path.h"

struct leak_ledger;

struct leak_events {
    uint32_t confirmed, unconfirmed;
    uint64_t interval;
};

/* `stages` and `process` must outlive it. */
struct leak_ledger *leak_ledger_new(struct image_stages *stages,
                                    const struct probed_process *process,
                                    struct leak_events events);
void leak_ledger_free(struct leak_ledger *ledger);

/* Takes a named sample of `nativemem`. */
void leak_ledger_add(struct leak_ledger *ledger, const struct sample_draft *draft,
                     const struct native_sample *facts);
/* As NATIVE_RETURNED. */
void leak_ledger_follow(struct leak_ledger *ledger, uint32_t tid, uint64_t ticket,
                        uint64_t address);
/* Returns whether it had any of those bytes. */
bool leak_ledger_unmap(struct leak_ledger *ledger, uint64_t address, uint64_t bytes);
/* As `event_hooks.rename`. */
void leak_ledger_rename(struct leak_ledger *ledger, const struct frame_namer *earlier);

/* From which ticket on every free, and every munmap, was seen. */
struct leak_proof {
    uint64_t blocks_since, mappings_since;
};
/* Call it once, at the end. */
void leak_ledger_write(struct leak_ledger *ledger, struct leak_proof proof, uint64_t end_ns);
