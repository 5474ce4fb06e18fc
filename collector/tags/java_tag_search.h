/* Notices that a JVM uses the tags of asprof.Profiler, by looking at the ThreadLocals of threads
 * that are sampled. Most JVMs never do, so looks become rare. A first tag loads a class, after
 * which they are frequent again. */
#pragma once

#include "symbolizer/base/thread_map.h"
#include "symbolizer/hotspot/tags.h"

struct java_tag_search {
    /* All zeros until it is found. */
    struct java_tag_layout layout;
    /* Another class loader has a copy of the classes, whose tags are not read. */
    bool has_second_copy;

    /* Private. */
    struct thread_map threads;
    /* How many more objects may be looked at, as of that time. */
    double credit;
    uint64_t credit_ns;
};

struct java_tag_search java_tag_search_make(void);
void java_tag_search_free(struct java_tag_search *search);

/* Looks at the snapshot's thread, if it is time to. */
void java_tag_search_sampled(struct java_tag_search *search, struct hotspot *hotspot,
                             const struct snapshot *snapshot, uint64_t now_ns);
/* Looks at a java.lang.Thread, unless looks have been many lately. */
void java_tag_search_thread(struct java_tag_search *search, struct hotspot *hotspot,
                            uint64_t thread, uint64_t now_ns);
