#include "symbolizer/reading/marker_count.h"

#include "symbolizer/base/text.h"
#include "symbolizer/profile/quality.h"

#include <string.h>

void marker_count(struct profile *profile, const char *marker, const struct profile_sample *sample)
{
    struct buffer counter = {0};
    if (strcmp(marker, MARKER_TRUNCATED) == 0) {
        buffer_add_text(&counter, COUNTER_TRUNCATED);
    } else if (strcmp(marker, MARKER_LOST) == 0) {
        buffer_add_text(&counter, COUNTER_LOST_PREFIX "while recording");
    } else if (text_starts_with(marker, MARKER_INCOMPLETE_PREFIX)) {
        const char *cause = marker + strlen(MARKER_INCOMPLETE_PREFIX);
        buffer_format(&counter, COUNTER_INCOMPLETE_PREFIX "%.*s", (int)strcspn(cause, "]"), cause);
    }
    if (counter.count)
        profile_count(profile, profile->threads.items[sample->thread].process,
                      buffer_text(&counter), (uint64_t)sample->count);
    buffer_free(&counter);
}
