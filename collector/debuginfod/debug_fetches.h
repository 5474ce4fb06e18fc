/* The debug files that one recording gets from the servers in DEBUGINFOD_URLS. Thread-safe.
 *
 * A file is fetched when a name is first needed from it. The worker that needs it waits a moment,
 * and only while the queues have room. After that, samples go without those names until it has
 * come.
 */
#pragma once

#include "symbolizer/elf/debug_source.h"

struct debug_fetches;

/* NULL unless DEBUGINFOD_URLS is set. The other functions accept that. */
struct debug_fetches *debug_fetches_new(bool wants_lines);
/* After the modules that it has served. */
void debug_fetches_free(struct debug_fetches *fetches);
const struct debug_source *debug_fetches_source(struct debug_fetches *fetches);

/* Takes what has come, and starts further fetches. Call it often; it never waits. */
void debug_fetches_step(struct debug_fetches *fetches, bool queues_have_room);
/* Waits a few seconds for those that are not done, and gives up the rest. */
void debug_fetches_finish(struct debug_fetches *fetches);
/* Tells of a file that was not fetched, or late; NULL if there is no news. Release with free(). */
char *debug_fetches_take_note(struct debug_fetches *fetches);
