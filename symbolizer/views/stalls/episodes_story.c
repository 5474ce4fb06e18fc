#include "symbolizer/profile/stall_frames.h"
#include "symbolizer/views/stalls/episodes.h"

#include <string.h>

static void add_clause(struct buffer *out, const char *before, const char *text)
{
    if (*text)
        buffer_format(out, "%s%s%s", out->count ? ", " : "", before, text);
}

static const char *words_for_blame(const char *cause)
{
    return strcmp(cause, STALL_LOCK) == 0           ? "held by"
           : strcmp(cause, STALL_TO_SAFEPOINT) == 0 ? "held up by"
                                                    : "asked for by";
}

static void add_blame(struct buffer *story, const struct report *report,
                      const struct stall_parts *parts, bool has_others)
{
    const char *cause = report_name(report, parts->cause);
    const char *detail = report_name(report, parts->detail);
    const char *blamed = report_name(report, parts->blamed_thread);
    if (strcmp(cause, STALL_THROTTLED) == 0) {
        add_clause(story, "", "the cgroup's CPU quota was used up");
    } else if (strcmp(cause, STALL_CPU) == 0) {
        add_clause(story, "the CPU went to ", detail);
        if (*blamed)
            buffer_format(story, " (\"%s\")", blamed);
    } else {
        add_clause(story, "", detail);
        add_clause(story, "", *blamed ? words_for_blame(cause) : "");
        if (*blamed)
            buffer_format(story, " \"%s\"%s", blamed, has_others ? " and others" : "");
        if (parts->blamed_place)
            buffer_format(story, " in %s", report_name(report, parts->blamed_place));
    }
}

void episodes_add_story(const struct episodes *episodes, const struct episode *episode,
                        const struct stall_total *total, struct buffer *out)
{
    const struct report *report = episodes->report;
    const struct stall_parts *parts = &episode->parts;
    if (episodes->source.shows_processes) {
        uint32_t process = episodes->source.profile->threads.items[episode->thread].process;
        add_clause(out, "", report_name(report, naming_process(episodes->source.naming, process)));
    }
    if (total ? parts->place_is_culprit : !parts->blamed_place)
        add_clause(out, "in ", report_name(report, parts->place));
    add_blame(out, report, parts, total && total->has_several_blamed);
}
