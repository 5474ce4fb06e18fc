#include "symbolizer/output/report.h"

struct relay {
    sample_visitor visit;
    void *context;
    /* The visitor's latest. */
    int result;
};

static int relay_sample(void *context, const struct profile_sample *sample)
{
    struct relay *relay = context;
    relay->result = relay->visit(relay->context, sample);
    return relay->result;
}

int report_visit(const struct report_source *source, uint32_t event, sample_visitor visit,
                 void *context, struct error *error)
{
    struct relay relay = {.visit = visit, .context = context};
    int result = selection_visit(source->selection, event, relay_sample, &relay);
    return result == relay.result ? result : selection_explain(result, error);
}
