/* Takes a profile through the filters to what a writer reads, and says why where nothing is left.
 */
#pragma once

#include "symbolizer/report/report.h"

/* Fills in all but `naming`. `event` is as `-e` gives it, or NULL, and `subject` is what messages
 * call the profile. The caller frees `source->selection`, on failure too. */
int report_source_select(struct report_source *source, const struct profile *profile,
                         const struct report_options *options, const char *event,
                         const char *subject, struct error *error);

/* Returns 0 unless the filters have dropped every sample of the source's event. */
int report_source_check_filtered(const struct report_source *source, const char *subject,
                                 struct error *error);

/* If the source's event has no selected samples, turns to the first that has. */
void report_source_turn_to_any_event(struct report_source *source);
