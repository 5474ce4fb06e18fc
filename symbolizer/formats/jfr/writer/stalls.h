/* Stalls as events. Each is an asprof.Stall, which has all that is known of it. A pause or a wait
 * for a lock is also written as the JDK would write it, for tools that know only those types. */
#pragma once

#include "symbolizer/formats/jfr/writer/constants.h"
#include "symbolizer/formats/jfr/writer/routes.h"

enum { JFR_MOST_STALL_COPIES = 2 };

/* `contents` are those of a sample of `stalls`, by `enum jfr_content`. Puts the parts of its stack
 * there, and sets `copies` to the JDK's types that repeat it, or leaves them 0. */
void jfr_stall_describe(struct jfr_constants *constants, const struct profile *profile,
                        const struct profile_sample *sample, uint64_t *contents,
                        enum jfr_type_id copies[JFR_MOST_STALL_COPIES]);

/* Whether `type` may repeat stalls in this file. Beside `lock`, other tools would add up the two.
 */
bool jfr_stall_may_copy(const struct jfr_routes *routes, enum jfr_type_id type);
