/* The buffers from which Java threads allocate (TLABs). hotspot.h has the contracts. */
#pragma once

#include "symbolizer/hotspot/walk/threads.h"

void tlabs_list_unsampled(struct threads *threads, hotspot_tlabs *tlabs);
uint64_t tlabs_follow(struct jvm *jvm, struct hotspot_tlab *tlab);
