/* Opens a JVM for reading from outside, and tries again for as long as that fails. */
#pragma once

#include "collector/process/image.h"

enum java_view_state {
    /* The JVM is starting, or the collector is short of descriptors. */
    JAVA_VIEW_PENDING,
    JAVA_VIEW_OPEN,
    /* These two are unlikely to pass, so the JVM is recorded without a view meanwhile. */
    JAVA_VIEW_UNKNOWN_LAYOUT,
    JAVA_VIEW_UNREADABLE,
};

/* Starts as all zeros. */
struct java_view {
    enum java_view_state state;
    /* For the owner to free. NULL, and `error` says why, unless it is open. */
    struct hotspot *hotspot;
    struct error error;
    /* For its first seconds, a JVM is tried at every call. */
    bool is_young;

    /* Private. */
    uint64_t first_try_ns;
    uint64_t next_try_ns;
    bool was_unknown;
};

/* Returns whether it was time for a try. */
bool java_view_try(struct java_view *view, struct image *image, uint64_t now_ns);
