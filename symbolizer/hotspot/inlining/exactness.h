/* Where a compiled method's debug points tell which inlined methods run, so that no estimate is
 * needed. */
#pragma once

#include "symbolizer/hotspot/walk/nmethod.h"

/* What the innermost compiled frame has called. */
enum callee { CALLEE_NONE, CALLEE_ARRAY_COPY, CALLEE_OTHER };

/* Whether it has debug points between its safepoints, as DebugNonSafepoints gives. */
bool exactness_of_method(const struct nmethod *nmethod, const struct jvm *jvm);
/* `address` is inside the instruction that is running or calling, and `is_exact` is the above. */
bool exactness_holds_at(const struct nmethod *nmethod, const struct jvm *jvm, bool is_exact,
                        uint64_t address, enum callee callee);
