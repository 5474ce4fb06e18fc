#include "symbolizer/report/report.h"

#include "symbolizer/profile/suspects.h"

struct relay {
    /* NULL to keep the suspects. */
    const struct profile *profile;
    sample_visitor visit;
    void *context;
    /* The visitor's latest. */
    int result;
};

static int relay_sample(void *context, const struct profile_sample *sample)
{
    struct relay *relay = context;
    struct profile_sample shown;
    if (relay->profile) {
        shown = *sample;
        shown.stack = suspects_strip(relay->profile, sample->stack);
        sample = &shown;
    }
    relay->result = relay->visit(relay->context, sample);
    return relay->result;
}

static int relay_all(const struct report_source *source, uint32_t event, struct relay relay,
                     struct error *error)
{
    int result = selection_visit(source->selection, event, relay_sample, &relay);
    return result == relay.result ? result : selection_explain(result, error);
}

int report_visit_with_suspects(const struct report_source *source, uint32_t event,
                               sample_visitor visit, void *context, struct error *error)
{
    return relay_all(source, event, (struct relay){.visit = visit, .context = context}, error);
}

int report_visit(const struct report_source *source, uint32_t event, sample_visitor visit,
                 void *context, struct error *error)
{
    struct relay relay = {source->has_suspects ? source->profile : NULL, visit, context, 0};
    return relay_all(source, event, relay, error);
}
