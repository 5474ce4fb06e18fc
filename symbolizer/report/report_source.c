#include "symbolizer/report/report_source.h"

#include "symbolizer/profile/known_events.h"
#include "symbolizer/report/text_figures.h"

#include <errno.h>

static int explain_absent(const struct selection *selection, const char *event, const char *subject,
                          struct error *error)
{
    struct buffer present = {0};
    for (size_t i = 0; i < selection->events.count; i++)
        buffer_format(&present, "%s%s", i ? ", " : "", selection->events.items[i].name);
    error_format(error, "%s has no event '%s'; it has: %s", subject, event ? event : DEFAULT_EVENT,
                 present.count ? buffer_text(&present) : "none");
    buffer_free(&present);
    return -ENOENT;
}

static int has_time(void *context, const struct profile_sample *sample)
{
    (void)context;
    return sample->time_ns != 0;
}

int report_source_select(struct report_source *source, const struct profile *profile,
                         const struct report_options *options, const char *event,
                         const char *subject, struct error *error)
{
    *source = (struct report_source){.profile = profile};
    int result =
        selection_new(profile, &options->selection, &options->naming, &source->selection, error);
    if (result)
        return result;
    int index = selection_find_event(source->selection, event);
    if (index < 0)
        return explain_absent(source->selection, event, subject, error);
    source->event = (uint32_t)index;
    for (size_t i = 0; i < profile->frames.count; i++)
        source->has_suspects |= profile->frames.items[i].kind == FRAME_SUSPECT;
    source->shows_processes = source->selection->has_several_processes;

    bool has_range = options->selection.from.kind || options->selection.to.kind;
    if (has_range && report_event(source)->unfiltered_count > 0 &&
        !sample_log_visit(profile->samples, has_time, NULL))
        return error_set(error, -EINVAL,
                         "the samples of %s have no times; leave out --from and --to", subject);
    return 0;
}

void report_source_turn_to_any_event(struct report_source *source)
{
    for (uint32_t i = 0; report_event(source)->count == 0 && i < source->selection->events.count;
         i++) {
        if (source->selection->events.items[i].count > 0)
            source->event = i;
    }
}

int report_source_check_filtered(const struct report_source *source, const char *subject,
                                 struct error *error)
{
    const struct selection_event *event = report_event(source);
    if (event->count > 0 || event->unfiltered_count == 0)
        return 0;
    error_format(error, "the filters leave no samples of the %s that %s has for %s",
                 figure_of_count(event->unfiltered_count).text, subject, event->name);
    struct report_source other = *source;
    report_source_turn_to_any_event(&other);
    if (other.event != source->event)
        return error_set(error, -ENODATA, "%s; loosen them, or try -e %s", error->message,
                         report_event(&other)->name);
    return error_set(error, -ENODATA,
                     "%s; loosen them (a pattern matches a whole name, and * is any text)",
                     error->message);
}
