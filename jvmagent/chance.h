/* Random choices for any thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether something with this chance happens. The generator is SplitMix64. */
static inline bool chance_happens(_Atomic uint64_t *state, double chance)
{
    uint64_t bits = atomic_fetch_add(state, UINT64_C(0x9e3779b97f4a7c15));
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)(bits >> 11) * 0x1p-53 < chance;
}
