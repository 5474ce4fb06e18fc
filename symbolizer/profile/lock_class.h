/* Which parks are waits for a lock, in a recording and in a JFR file alike. */
#pragma once

#include "symbolizer/base/text.h"

/* `blocker_class` has slashes. A thread that parks on anything else, such as a condition, a queue
 * or a pool, waits for work. */
static inline bool lock_class_is_lock(const char *blocker_class)
{
    return (text_starts_with(blocker_class, "java/util/concurrent/locks/") &&
            !text_ends_with(blocker_class, "$ConditionObject")) ||
           text_starts_with(blocker_class, "java/util/concurrent/Semaphore$");
}
