#include "collector/tags/java_tag_search.h"

#include "symbolizer/base/units.h"

#include <sys/param.h>

#define FIRST_PAUSE_NS (5 * NS_PER_MS)
#define LONGEST_PAUSE_NS (4 * NS_PER_SECOND)

/* In objects, each of which takes a few reads. */
enum { MOST_CREDIT = 20000, CREDIT_PER_SECOND = 500 };

struct thread_looks {
    uint32_t class_count;
    uint64_t next_ns;
    uint64_t pause_ns;
};

struct java_tag_search java_tag_search_make(void)
{
    return (struct java_tag_search){.threads = thread_map_make(sizeof(struct thread_looks), NULL),
                                    .credit = MOST_CREDIT};
}

void java_tag_search_free(struct java_tag_search *search)
{
    thread_map_free(&search->threads);
}

static bool has_credit(struct java_tag_search *search, uint64_t now_ns)
{
    double seconds = (double)(now_ns - search->credit_ns) / (double)NS_PER_SECOND;
    search->credit = MIN(search->credit + seconds * CREDIT_PER_SECOND, MOST_CREDIT);
    search->credit_ns = now_ns;
    return search->credit > 0 && !search->has_second_copy;
}

void java_tag_search_thread(struct java_tag_search *search, struct hotspot *hotspot,
                            uint64_t thread, uint64_t now_ns)
{
    if (has_credit(search, now_ns))
        search->credit -= (double)hotspot_find_tag_layout(hotspot, thread, &search->layout,
                                                          &search->has_second_copy);
}

void java_tag_search_sampled(struct java_tag_search *search, struct hotspot *hotspot,
                             const struct snapshot *snapshot, uint64_t now_ns)
{
    struct thread_looks *looks = thread_map_put(&search->threads, snapshot->tid, now_ns);
    uint32_t class_count = hotspot_loaded_class_count(snapshot);
    if (class_count != looks->class_count)
        *looks = (struct thread_looks){.class_count = class_count,
                                       .next_ns = looks->next_ns - looks->pause_ns + 1};
    if (now_ns < looks->next_ns || !has_credit(search, now_ns))
        return;
    looks->pause_ns = MIN(2 * looks->pause_ns ?: FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
    looks->next_ns = now_ns + looks->pause_ns;
    java_tag_search_thread(search, hotspot, hotspot_current_thread(hotspot, snapshot), now_ns);
}
