/* `-I` and `-X`: which stacks hold a frame that a pattern matches. */
#pragma once

#include "symbolizer/profile/frame_name.h"

typedef VECTOR(const char *) pattern_list;

bool patterns_match(const pattern_list *patterns, const char *text);

/* Sets `mark` in `marks[stack]` for each of the profile's stacks that holds a matching frame.
 *
 * A pattern is tried on a frame's plain name and on its name as `shown`. Dots and slashes are the
 * same in a name that may be Java's. A pattern with a parenthesis is also tried on the name with
 * its arguments; one without is not, or `*String*` would match by what the user cannot see. */
void name_filter_mark_stacks(const struct profile *profile, const pattern_list *patterns,
                             const struct naming_options *shown, uint8_t mark, uint8_t *marks);
