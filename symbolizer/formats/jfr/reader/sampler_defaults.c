#include "symbolizer/formats/jfr/reader/sampler_defaults.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

#include <string.h>

enum { RARE_EVENT_COUNT = 1000, FREQUENT_EVENT_COUNT = 1000000 };

static const struct {
    const char *event;
    uint64_t count;
} defaults[] = {
    {"context-switches", 2},
    {"branch-misses", RARE_EVENT_COUNT},
    {"cache-misses", RARE_EVENT_COUNT},
    {"dTLB-load-misses", RARE_EVENT_COUNT},
    {"LLC-load-misses", RARE_EVENT_COUNT},
    {"branch-instructions", FREQUENT_EVENT_COUNT},
    {"bus-cycles", FREQUENT_EVENT_COUNT},
    {"cache-references", FREQUENT_EVENT_COUNT},
    {"cycles", FREQUENT_EVENT_COUNT},
    {"instructions", FREQUENT_EVENT_COUNT},
    {"L1-dcache-load-misses", FREQUENT_EVENT_COUNT},
    {"ref-cycles", FREQUENT_EVENT_COUNT},
};

/* `r01c2`, or `cpu/event=0xc2/`. */
static bool is_raw_counter(const char *event)
{
    if (event[0] == 'r' && event[1] && !event[1 + strspn(event + 1, "0123456789abcdefABCDEF")])
        return true;
    return text_ends_with(event, "/");
}

uint64_t jfr_sampler_default_count(const char *event)
{
    for (size_t i = 0; i < ARRAY_COUNT(defaults); i++) {
        if (strcmp(event, defaults[i].event) == 0)
            return defaults[i].count;
    }
    return is_raw_counter(event) ? RARE_EVENT_COUNT : 1;
}
