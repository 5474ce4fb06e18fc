/* The numbers by which readers of a JFR file tell threads apart. A profile has several entries for
 * a thread that was renamed, or whose Java id only some samples know. */
#pragma once

#include "symbolizer/profile/profile.h"

struct jfr_thread_ids {
    /* The constant's key: another for each entry. Some readers show it as the thread's id. */
    uint64_t key;
    /* `javaThreadId`, by which alone VisualVM tells threads apart: another for each thread. It is
     * made up where the thread has none, or another JVM's thread has the same. VisualVM takes it
     * for an index into an array, so those follow the highest true one. */
    uint64_t java_id;
};

/* By thread, for the caller to free. */
struct jfr_thread_ids *jfr_thread_ids_new(const struct profile *profile);
